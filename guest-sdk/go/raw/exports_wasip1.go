package raw

import (
	"fmt"
	"runtime/debug"
	"unsafe"

	"trimtab.dev/trimtab/internal/abi"
)

// The host reads the result after the export has returned.
var result *abi.Record

//go:wasmexport trimtab:controller/descriptor@1.0.0#describe
func exportDescribe(config string) unsafe.Pointer {
	var text string
	var err error
	failure := guarded(func() *Failure {
		text, err = exported.Describe(config)
		if err != nil {
			return &Failure{Message: err.Error()}
		}
		return nil
	})
	result = abi.NewRecord(12)
	if failure != nil {
		result.SetCase(0, 1)
		text = failure.Message
	}
	result.SetText(4, text)
	return result.Pointer()
}

//go:wasmexport trimtab:controller/reconciler@1.0.0#reconcile
func exportReconcile(controller, object, config string) unsafe.Pointer {
	return outcome(Done, guarded(func() *Failure { return exported.Reconcile(controller, object, config) }))
}

//go:wasmexport trimtab:controller/reconciler@1.0.0#finalize
func exportFinalize(controller, object, config string) unsafe.Pointer {
	var cleanup Cleanup
	failure := guarded(func() (failure *Failure) {
		cleanup, failure = exported.Finalize(controller, object, config)
		return failure
	})
	return outcome(cleanup, failure)
}

// guarded turns a panic into a failure, whose stack the host logs along with it.
func guarded(export func() *Failure) (failure *Failure) {
	abi.Resume()
	if exported == nil {
		return &Failure{Reason: "InvalidModule", Message: "the program exports no module: call Export from an init function, because main does not run"}
	}
	defer func() {
		if cause := recover(); cause != nil {
			failure = &Failure{Reason: "Panic", Message: fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())}
		}
	}()
	return export()
}

// outcome lays out a `result<cleanup, failure>`, which reads as a `result<_, failure>` too.
func outcome(cleanup Cleanup, failure *Failure) unsafe.Pointer {
	result = abi.NewRecord(40)
	if failure == nil {
		result.SetCase(8, uint8(cleanup))
		return result.Pointer()
	}
	result.SetCase(0, 1)
	result.SetText(8, failure.Reason)
	result.SetText(16, failure.Message)
	result.SetCase(24, uint8(failure.Retry))
	result.SetUint64(32, failure.AfterMilliseconds)
	return result.Pointer()
}
