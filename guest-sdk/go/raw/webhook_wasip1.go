package raw

import (
	"reflect"
	"strings"
	"unsafe"

	"trimtab.dev/trimtab/internal/abi"
)

//go:wasmexport trimtab:controller/validator@1.0.0#validate
func exportValidate(webhook, request, config string) unsafe.Pointer {
	return answer(func(guest Validator, reply *abi.Record) error {
		verdict, err := guest.Validate(webhook, request, config)
		violations := reply.SetList(4, len(verdict.Violations), 16)
		for i, violation := range verdict.Violations {
			violations.SetText(16*i, violation.Field)
			violations.SetText(16*i+8, violation.Message)
		}
		reply.SetTexts(12, verdict.Warnings)
		return err
	})
}

//go:wasmexport trimtab:controller/mutator@1.0.0#mutate
func exportMutate(webhook, request, config string) unsafe.Pointer {
	return answer(func(guest Mutator, reply *abi.Record) error {
		mutation, err := guest.Mutate(webhook, request, config)
		if mutation.Before != "" {
			reply.SetCase(4, 1)
			reply.SetText(8, mutation.Before)
		}
		reply.SetText(16, mutation.After)
		reply.SetTexts(24, mutation.Warnings)
		return err
	})
}

//go:wasmexport trimtab:controller/converter@1.0.0#convert
func exportConvert(object, apiVersion, config string) unsafe.Pointer {
	return answer(func(guest Converter, reply *abi.Record) error {
		converted, err := guest.Convert(object, apiVersion, config)
		reply.SetText(4, converted)
		return err
	})
}

// answer lays out a `result<T, string>`. The export writes its T, of at most 28 bytes, from offset 4.
func answer[G any](export func(guest G, reply *abi.Record) error) unsafe.Pointer {
	failure := guarded(func() *Failure {
		guest, ok := exported.(G)
		if !ok {
			return &Failure{Message: "what the program exports is no " + reflect.TypeFor[G]().String()}
		}
		result = abi.NewRecord(32)
		if err := export(guest, result); err != nil {
			return &Failure{Message: err.Error()}
		}
		return nil
	})
	if failure == nil {
		return result.Pointer()
	}
	if failure.Reason == "Panic" {
		// The error may reach whoever made the request, and the stack is not for them.
		imported().Log(LevelError, failure.Message, nil)
		failure.Message, _, _ = strings.Cut(failure.Message, "\n")
	}
	result = abi.NewRecord(12)
	result.SetCase(0, 1)
	result.SetText(4, failure.Message)
	return result.Pointer()
}
