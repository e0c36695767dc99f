package raw

import (
	"runtime"
	"unsafe"

	"trimtab.dev/trimtab/internal/abi"
)

// An option of a string is passed as a flag and a string, and a record as its fields.

//go:wasmimport trimtab:controller/reader@1.0.0 get
func importGet(apiVersion, kind string, hasNamespace bool, namespace, name string, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/reader@1.0.0 list
func importList(apiVersion, kind string, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/writer@1.0.0 apply
func importApply(object string, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/writer@1.0.0 create
func importCreate(object string, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/writer@1.0.0 patch
func importPatch(apiVersion, kind string, hasNamespace bool, namespace, name, body string, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/writer@1.0.0 delete
func importDelete(apiVersion, kind string, hasNamespace bool, namespace, name string, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/writer@1.0.0 post
func importPost(apiVersion, kind string, hasNamespace bool, namespace, name, subresource, body string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/writer@1.0.0 prune
func importPrune(apiVersion, kind string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/primary@1.0.0 set-status
func importSetStatus(status string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/primary@1.0.0 set-condition
func importSetCondition(condition string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/primary@1.0.0 remove-condition
func importRemoveCondition(conditionType string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/primary@1.0.0 requeue-after
func importRequeueAfter(milliseconds uint64)

//go:wasmimport trimtab:controller/primary@1.0.0 event
func importEvent(eventType uint32, reason, message string)

//go:wasmimport trimtab:controller/telemetry@1.0.0 log
func importLog(level uint32, message string, fields unsafe.Pointer, count uint32)

//go:wasmimport trimtab:controller/telemetry@1.0.0 count
func importCount(name string, labels unsafe.Pointer, count uint32, by float64)

//go:wasmimport trimtab:controller/telemetry@1.0.0 gauge
func importGauge(name string, labels unsafe.Pointer, count uint32, value float64)

type host struct{}

func imported() Host { return host{} }

// call makes a call whose result is a `result<T, error>`.
func call[T any](read func(abi.Value) T, send func(reply unsafe.Pointer)) (value T, err error) {
	reply := abi.Open()
	defer reply.Close()
	send(reply.Pointer())
	payload := reply.At(4)
	if reply.At(0).Case() == 0 {
		return read(payload), nil
	}
	return value, &Error{Reason: payload.Text(), Message: payload.At(8).Text(), Status: payload.At(16).OptionalText()}
}

func callForError(send func(reply unsafe.Pointer)) error {
	_, err := call(func(abi.Value) struct{} { return struct{}{} }, send)
	return err
}

func readTexts(v abi.Value) []string { return abi.List(v, 8, abi.Value.Text) }

func readRefs(v abi.Value) []ObjectRef {
	return abi.List(v, 36, func(v abi.Value) ObjectRef {
		kind := Kind{APIVersion: v.Text(), Kind: v.At(8).Text()}
		return ObjectRef{Kind: kind, Namespace: v.At(16).OptionalText(), Name: v.At(28).Text()}
	})
}

func withFields(fields []Field, send func(start unsafe.Pointer, count uint32)) {
	record := abi.NewRecord(16 * len(fields))
	for i, field := range fields {
		record.SetText(16*i, field.Key)
		record.SetText(16*i+8, field.Value)
	}
	send(record.Pointer(), uint32(len(fields)))
	runtime.KeepAlive(record)
}

func (k Kind) flat() (apiVersion, kind string) { return abi.UTF8(k.APIVersion), abi.UTF8(k.Kind) }

func (r ObjectRef) flat() (apiVersion, kind, namespace, name string) {
	apiVersion, kind = r.Kind.flat()
	return apiVersion, kind, abi.UTF8(r.Namespace), abi.UTF8(r.Name)
}

func (host) Get(target ObjectRef, options string) (string, error) {
	apiVersion, kind, namespace, name := target.flat()
	return call(abi.Value.OptionalText, func(reply unsafe.Pointer) {
		importGet(apiVersion, kind, namespace != "", namespace, name, options != "", abi.UTF8(options), reply)
	})
}

func (host) List(of Kind, options string) ([]string, error) {
	apiVersion, kind := of.flat()
	return call(readTexts, func(reply unsafe.Pointer) {
		importList(apiVersion, kind, options != "", abi.UTF8(options), reply)
	})
}

func (host) Apply(object, options string) (string, error) {
	return call(abi.Value.Text, func(reply unsafe.Pointer) {
		importApply(abi.UTF8(object), options != "", abi.UTF8(options), reply)
	})
}

func (host) Create(object, options string) (string, error) {
	return call(abi.Value.Text, func(reply unsafe.Pointer) {
		importCreate(abi.UTF8(object), options != "", abi.UTF8(options), reply)
	})
}

func (host) Patch(target ObjectRef, body, options string) (string, error) {
	apiVersion, kind, namespace, name := target.flat()
	return call(abi.Value.Text, func(reply unsafe.Pointer) {
		importPatch(apiVersion, kind, namespace != "", namespace, name, abi.UTF8(body), options != "", abi.UTF8(options), reply)
	})
}

func (host) Delete(target ObjectRef, options string) error {
	apiVersion, kind, namespace, name := target.flat()
	return callForError(func(reply unsafe.Pointer) {
		importDelete(apiVersion, kind, namespace != "", namespace, name, options != "", abi.UTF8(options), reply)
	})
}

func (host) Post(target ObjectRef, subresource, body string) (string, error) {
	apiVersion, kind, namespace, name := target.flat()
	return call(abi.Value.Text, func(reply unsafe.Pointer) {
		importPost(apiVersion, kind, namespace != "", namespace, name, abi.UTF8(subresource), abi.UTF8(body), reply)
	})
}

func (host) Prune(of Kind) ([]ObjectRef, error) {
	apiVersion, kind := of.flat()
	return call(readRefs, func(reply unsafe.Pointer) { importPrune(apiVersion, kind, reply) })
}

func (host) SetStatus(status string) error {
	return callForError(func(reply unsafe.Pointer) { importSetStatus(abi.UTF8(status), reply) })
}

func (host) SetCondition(condition string) error {
	return callForError(func(reply unsafe.Pointer) { importSetCondition(abi.UTF8(condition), reply) })
}

func (host) RemoveCondition(conditionType string) error {
	return callForError(func(reply unsafe.Pointer) { importRemoveCondition(abi.UTF8(conditionType), reply) })
}

func (host) RequeueAfter(milliseconds uint64) { importRequeueAfter(milliseconds) }

func (host) Event(eventType EventType, reason, message string) {
	importEvent(uint32(eventType), abi.UTF8(reason), abi.UTF8(message))
}

func (host) Log(level Level, message string, fields []Field) {
	withFields(fields, func(start unsafe.Pointer, count uint32) {
		importLog(uint32(level), abi.UTF8(message), start, count)
	})
}

func (host) Count(name string, labels []Field, by float64) {
	withFields(labels, func(start unsafe.Pointer, count uint32) { importCount(abi.UTF8(name), start, count, by) })
}

func (host) Gauge(name string, labels []Field, value float64) {
	withFields(labels, func(start unsafe.Pointer, count uint32) { importGauge(abi.UTF8(name), start, count, value) })
}
