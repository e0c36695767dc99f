package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"time"
)

var (
	instance  int
	allocated [][]byte
	turns     uint64
)

// local performs the steps that need nothing but the language and WASI.
func local(s step) any {
	duration := time.Duration(s.number("ms", 0)) * time.Millisecond
	switch op := s.text("op"); op {
	case "echo":
		return s["value"]
	case "length":
		items, _ := s["value"].([]any)
		return len(items) + len(s.text("value"))
	case "text":
		return strings.Repeat(s.text("value"), int(s.number("times", 1)))
	case "random":
		return fmt.Sprintf("%016x", rand.Uint64())
	case "now":
		return time.Now().UnixMilli()
	case "instance":
		instance++
		return instance
	case "ambient":
		files, _ := os.ReadDir("/")
		return object{"variables": len(os.Environ()), "files": len(files)}
	case "panic":
		panic(s.text("message"))
	case "print":
		stream := os.Stdout
		if s.text("stream") == "stderr" {
			stream = os.Stderr
		}
		must(stream.WriteString(s.text("text")))
	case "sleep":
		time.Sleep(duration)
	case "spin":
		// Without a time it never calls the host, so only preemption can end it.
		for start := time.Now(); s["ms"] == nil || time.Since(start) < duration; {
			for range 100_000 {
				turns++
			}
		}
	case "allocate":
		for range s.number("mib", math.MaxUint64) {
			allocated = append(allocated, bytes.Repeat([]byte{1}, 1<<20))
		}
	case "recurse":
		return recurse(1)
	default:
		panic(fmt.Sprintf("the probe has no op %q", op))
	}
	return nil
}

func recurse(depth uint64) uint64 {
	if depth == 0 {
		return 0
	}
	return recurse(depth+1) ^ depth
}
