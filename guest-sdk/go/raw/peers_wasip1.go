package raw

import (
	"runtime"
	"unsafe"

	"trimtab.dev/trimtab/internal/abi"
)

// A list of bytes is passed as a string is.

//go:wasmimport trimtab:controller/pods@1.0.0 exec
func importExec(pod string, command unsafe.Pointer, count uint32, stdin string, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/pods@1.0.0 logs
func importLogs(pod string, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/network@1.0.0 connect
func importConnect(host string, port uint32, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/network@1.0.0 start-tls
func importStartTLS(connection uint32, hasOptions bool, options string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/network@1.0.0 send
func importSend(connection uint32, data string, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/network@1.0.0 receive
func importReceive(connection, most uint32, hasTimeout bool, timeout uint32, reply unsafe.Pointer)

//go:wasmimport trimtab:controller/network@1.0.0 close
func importClose(connection uint32)

func readBytes(v abi.Value) []byte { return []byte(v.Text()) }

func readOutput(v abi.Value) Output {
	return Output{ExitCode: int32(v.Uint32()), Stdout: readBytes(v.At(4)), Stderr: readBytes(v.At(12))}
}

func (host) Exec(pod string, command []string, stdin []byte, options string) (Output, error) {
	words := abi.NewRecord(8 * len(command))
	for i, word := range command {
		words.SetText(8*i, word)
	}
	defer runtime.KeepAlive(words)
	return call(readOutput, func(reply unsafe.Pointer) {
		importExec(abi.UTF8(pod), words.Pointer(), uint32(len(command)), string(stdin), options != "", abi.UTF8(options), reply)
	})
}

func (host) Logs(pod, options string) (string, error) {
	return call(abi.Value.Text, func(reply unsafe.Pointer) { importLogs(abi.UTF8(pod), options != "", abi.UTF8(options), reply) })
}

func (host) Connect(name string, port uint16, options string) (uint32, error) {
	return call(abi.Value.Uint32, func(reply unsafe.Pointer) {
		importConnect(abi.UTF8(name), uint32(port), options != "", abi.UTF8(options), reply)
	})
}

func (host) StartTLS(connection uint32, options string) ([]byte, error) {
	return call(readBytes, func(reply unsafe.Pointer) { importStartTLS(connection, options != "", abi.UTF8(options), reply) })
}

func (host) Send(connection uint32, data []byte) error {
	return callForError(func(reply unsafe.Pointer) { importSend(connection, string(data), reply) })
}

func (host) Receive(connection, most uint32, timeout *uint32) ([]byte, error) {
	var milliseconds uint32
	if timeout != nil {
		milliseconds = *timeout
	}
	return call(readBytes, func(reply unsafe.Pointer) { importReceive(connection, most, timeout != nil, milliseconds, reply) })
}

func (host) Close(connection uint32) { importClose(connection) }
