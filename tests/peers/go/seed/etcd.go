package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// etcd takes 128 operations and 1.5 MiB in a transaction.
const batch = 50

// store writes objects as the API server stores them. It needs one gRPC call, which is not worth the
// minutes that etcd's client takes to compile.
type store struct {
	client  http.Client
	encoder runtime.Encoder
	txn     []byte
	puts    int
}

func newStore(socket string) *store {
	transport := &http.Transport{
		Protocols:   new(http.Protocols),
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) },
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return &store{client: http.Client{Transport: transport}, encoder: protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)}
}

// field appends a length-delimited protobuf field.
func field(message []byte, number byte, value []byte) []byte {
	return append(binary.AppendUvarint(append(message, number<<3|2), uint64(len(value))), value...)
}

func (s *store) put(resource, namespace, name string, object runtime.Object) {
	key := fmt.Appendf(nil, "/registry/%s/%s/%s", resource, namespace, name)
	// TxnRequest.success, RequestOp.request_put, and PutRequest's key and value.
	s.txn = field(s.txn, 2, field(nil, 2, field(field(nil, 1, key), 2, must(runtime.Encode(s.encoder, object)))))
	if s.puts++; s.puts == batch {
		s.flush()
	}
}

func (s *store) flush() {
	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(s.txn))), s.txn...)
	reply := must(s.client.Post("http://localhost/etcdserverpb.KV/Txn", "application/grpc", bytes.NewReader(frame)))
	defer reply.Body.Close()
	must(io.Copy(io.Discard, reply.Body))
	if reply.Trailer.Get("grpc-status") != "0" {
		panic(fmt.Sprint("etcd refused a transaction: ", reply.Header, reply.Trailer))
	}
	s.txn, s.puts = s.txn[:0], 0
}
