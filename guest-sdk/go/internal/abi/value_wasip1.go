package abi

import (
	"encoding/binary"
	"strings"
	"unsafe"
)

// Value is a place in memory that the host has written.
type Value struct{ pointer unsafe.Pointer }

// At is the value so many bytes further on.
func (v Value) At(offset uintptr) Value { return Value{unsafe.Add(v.pointer, offset)} }

// Case is which case of a variant, enum, option or result this is, from 0.
func (v Value) Case() uint8 { return *(*uint8)(v.pointer) }

// Uint32 reads a number or a handle.
func (v Value) Uint32() uint32 { return *(*uint32)(v.pointer) }

func (v Value) contents() (Value, uint32) {
	return Value{unsafe.Add(nil, v.Uint32())}, v.At(4).Uint32()
}

// Text copies a string, or a list of bytes.
func (v Value) Text() string {
	start, length := v.contents()
	return string(unsafe.Slice((*byte)(start.pointer), length))
}

// OptionalText copies an option of a string. None is "".
func (v Value) OptionalText() string {
	if v.Case() == 0 {
		return ""
	}
	return v.At(4).Text()
}

// List copies a list whose items have this size.
func List[T any](v Value, size uintptr, read func(Value) T) []T {
	start, length := v.contents()
	items := make([]T, length)
	for i := range items {
		items[i] = read(start.At(uintptr(i) * size))
	}
	return items
}

// UTF8 makes text fit to pass as a string: the host traps on one that is not UTF-8.
func UTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// Record is memory for the host to read. It keeps alive what it points to.
type Record struct {
	bytes []byte
	texts []string
	lists []*Record
}

// NewRecord returns so many zero bytes, aligned for any type.
func NewRecord(size int) *Record {
	words := make([]uint64, size/8+1)
	return &Record{bytes: unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size)}
}

// Pointer is where the record starts.
func (r *Record) Pointer() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(r.bytes)) }

// SetCase writes which case of a variant, enum, option or result this is.
func (r *Record) SetCase(offset int, index uint8) { r.bytes[offset] = index }

// SetUint64 writes a number.
func (r *Record) SetUint64(offset int, value uint64) {
	binary.LittleEndian.PutUint64(r.bytes[offset:], value)
}

// SetText writes a string.
func (r *Record) SetText(offset int, text string) {
	r.texts = append(r.texts, UTF8(text))
	// Only the copy in r.texts is sure not to be on a stack, which may move.
	text = r.texts[len(r.texts)-1]
	address := uintptr(unsafe.Pointer(unsafe.StringData(text)))
	r.SetUint64(offset, uint64(address)|uint64(len(text))<<32)
}

// SetList writes a list of so many items of this size, and returns the items to be filled in.
func (r *Record) SetList(offset, length, size int) *Record {
	items := NewRecord(length * size)
	r.lists = append(r.lists, items)
	r.SetUint64(offset, uint64(uintptr(items.Pointer()))|uint64(length)<<32)
	return items
}

// SetTexts writes a list of strings.
func (r *Record) SetTexts(offset int, texts []string) {
	items := r.SetList(offset, len(texts), 8)
	for i, text := range texts {
		items.SetText(8*i, text)
	}
}
