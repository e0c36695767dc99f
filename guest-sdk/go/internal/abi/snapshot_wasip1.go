package abi

import (
	"math/rand/v2"
	"runtime"
	"unsafe"
)

// `trimtab build` initialises the packages, calls prepare and saves the memory, from which every run
// then starts. That memory holds the runtime's random state, and Go has no public way to reseed it.

//go:linkname globalRand runtime.globalRand
var globalRand struct {
	_      uintptr    // lock
	_      [32]byte   // seed
	_      [38]uint64 // state
	seeded bool
}

//go:linkname m0 runtime.m0
var m0 byte

//go:linkname randinit runtime.randinit
func randinit()

//go:linkname mrandinit runtime.mrandinit
func mrandinit(m unsafe.Pointer)

func reseed() {
	globalRand.seeded = false
	randinit()
	mrandinit(unsafe.Pointer(&m0))
}

var (
	// BeforeSnapshot, if set, does work at build time that every run would otherwise repeat.
	BeforeSnapshot func()
	// AfterSnapshot, if set, renews what BeforeSnapshot or a package's initialisation left stale.
	AfterSnapshot func()

	stale bool
)

//go:wasmexport wizer-initialize
func prepare() {
	// The builder gives the same entropy every time here, so equal draws prove that entropy alone
	// decides them. If a later Go breaks that, the module is built without a snapshot.
	reseed()
	first := rand.Uint64()
	reseed()
	if rand.Uint64() != first {
		panic("this version of Go cannot be reseeded after a snapshot")
	}
	if BeforeSnapshot != nil {
		BeforeSnapshot()
	}
	// Or else every run might inherit a collection that is under way, or nearly due.
	runtime.GC()
	stale = true
}

// Resume must come first in every export. It also starts the WASI adapter, whose memory must not
// be taken from the arena while a Reply is open.
func Resume() {
	if !stale {
		return
	}
	stale = false
	reseed()
	if AfterSnapshot != nil {
		AfterSnapshot()
	}
}
