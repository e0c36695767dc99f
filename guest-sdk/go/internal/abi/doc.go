// Package abi moves values across the component model's canonical ABI, and makes an instance that
// starts from a snapshot as fresh as one that does not. It is empty outside WebAssembly.
package abi
