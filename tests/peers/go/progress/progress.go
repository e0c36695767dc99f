// Package progress tells the benchmark how far a peer has come.
package progress

import (
	"fmt"
	"os"
	"sync/atomic"
)

var count atomic.Int64

// Step counts one reconcile, or one cached object. Every tenth is logged.
func Step() {
	if n := count.Add(1); n%10 == 0 {
		fmt.Fprintf(os.Stderr, "{\"progress\":%d}\n", n)
	}
}
