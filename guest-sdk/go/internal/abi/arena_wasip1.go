package abi

import "unsafe"

// The host asks for memory at moments when the module may not call out, and the garbage collector
// calls out to read the clock. So what the host writes goes in an arena that Go does not manage.

const chunkSize = 1 << 20

type position struct {
	chunk  int
	offset uintptr
}

var (
	// Most runs fit in here, and so never grow the memory.
	firstChunk [chunkSize / 2]byte
	chunks     [128][]byte
	next       position
)

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

// It runs before the runtime has started too, for the WASI adapter's stack.
//
//go:wasmexport cabi_realloc
//go:nosplit
func realloc(old unsafe.Pointer, oldSize, align, size uintptr) unsafe.Pointer {
	if chunks[0] == nil {
		chunks[0] = firstChunk[:]
	}
	for {
		if chunks[next.chunk] == nil {
			length := max(size+align, chunkSize<<(next.chunk/16))
			chunks[next.chunk] = unsafe.Slice((*byte)(sbrk(length)), length)
		}
		chunk := chunks[next.chunk]
		base := unsafe.Pointer(unsafe.SliceData(chunk))
		start := next.offset + -(uintptr(base)+next.offset)&(align-1)
		if start+size <= uintptr(len(chunk)) {
			next.offset = start + size
			copy(chunk[start:start+size], unsafe.Slice((*byte)(old), oldSize))
			return unsafe.Add(base, start)
		}
		next = position{chunk: next.chunk + 1}
	}
}

var (
	openReplies int
	beforeFirst position
)

// Reply is room for the result of one imported function. What it points to is valid until Close.
type Reply struct{ area [8]uint64 }

// Open returns a Reply, which the caller must Close.
func Open() *Reply {
	// Copying a result out can yield to another goroutine, so replies may overlap.
	if openReplies == 0 {
		beforeFirst = next
	}
	openReplies++
	return new(Reply)
}

// Close frees what the host wrote.
func (*Reply) Close() {
	openReplies--
	if openReplies == 0 {
		next = beforeFirst
	}
}

// Pointer is the import's last argument.
func (r *Reply) Pointer() unsafe.Pointer { return unsafe.Pointer(&r.area) }

// At is the value at this offset of the result.
func (r *Reply) At(offset uintptr) Value { return Value{r.Pointer()}.At(offset) }
