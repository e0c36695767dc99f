package trimtab

import (
	"math/rand/v2"
	"reflect"

	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"trimtab.dev/trimtab/internal/abi"
	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/internal/convert"
	"trimtab.dev/trimtab/internal/kinds"
)

func init() {
	abi.BeforeSnapshot = func() {
		for _, goType := range append(kinds.Types(), reflect.TypeFor[admissionRequest](), reflect.TypeFor[convert.Head]()) {
			codec.Prepare(goType)
		}
	}
	// That package seeds itself from the clock when it is initialised.
	abi.AfterSnapshot = func() { utilrand.Seed(rand.Int64()) }
}
