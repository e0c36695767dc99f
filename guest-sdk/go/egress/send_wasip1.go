package egress

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unsafe"

	"trimtab.dev/trimtab/internal/abi"
	"trimtab.dev/trimtab/raw"
)

const (
	writeSize = 4096 // the most that one write takes
	readSize  = 64 << 10

	otherMethod         = 9
	streamClosed        = 1
	httpResponseTimeout = 33
	internalError       = 38
)

func init() {
	// It stays an *http.Transport, because libraries assert that it is one.
	if transport, ok := http.DefaultTransport.(*http.Transport); ok {
		// Or else HTTP/2 would register https too.
		transport.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{}
		transport.RegisterProtocol("http", Transport{})
		transport.RegisterProtocol("https", Transport{})
	}
}

func send(request *http.Request) (*http.Response, error) {
	var content []byte
	if request.Body != nil {
		var err error
		if content, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	outgoing, err := head(request, len(content))
	if err != nil {
		return nil, err
	}
	body := child(requestBody, outgoing)
	options, hasOptions := timeout(request.Context())
	future, err := fallible(0, func(reply unsafe.Pointer) { handle(outgoing, hasOptions, options, reply) })
	if err != nil {
		return nil, err
	}
	defer dropFuture(future)

	// A refusal closes the body early, and the response says more about it than the write does.
	write(body, content)
	ready := subscribe(future)
	block(ready)
	dropPollable(ready)
	// The result is inside an option and another result, which cannot fail the first time.
	incoming, err := fallible(16, func(reply unsafe.Pointer) { futureResponse(future, reply) })
	if err != nil {
		return nil, err
	}
	defer dropResponse(incoming)
	return read(incoming, request)
}

func invalid(format string, arguments ...any) error {
	return &raw.Error{Reason: "Invalid", Message: fmt.Sprintf(format, arguments...)}
}

func head(request *http.Request, length int) (uint32, error) {
	scheme := slices.Index([]string{"http", "https"}, request.URL.Scheme)
	if scheme < 0 {
		return 0, invalid("the URL must start with http:// or https://")
	}
	header := http.Header{}
	for name, values := range request.Header {
		header[name] = values
	}
	// As in net/http, these come from the request itself.
	header.Del("Host")
	header.Del("Content-Length")
	if length > 0 {
		header.Set("Content-Length", strconv.Itoa(length))
	}
	fields := newFields()
	for name, values := range header {
		for _, value := range values {
			if !succeeds(func(reply unsafe.Pointer) { appendField(fields, abi.UTF8(name), value, reply) }) {
				dropFields(fields)
				return 0, invalid("the host does not accept the header %q, or its value", name)
			}
		}
	}
	outgoing := newRequest(fields)
	failed := setMethod(outgoing, otherMethod, abi.UTF8(cmp.Or(request.Method, http.MethodGet))) |
		setScheme(outgoing, true, uint32(scheme), "") |
		setAuthority(outgoing, true, abi.UTF8(request.URL.Host)) |
		setPathWithQuery(outgoing, true, abi.UTF8(request.URL.RequestURI()))
	if failed != 0 {
		dropRequest(outgoing)
		return 0, invalid("the host does not accept this method or URL")
	}
	return outgoing, nil
}

// timeout sets only the first byte's, since a response arrives whole.
func timeout(ctx context.Context) (options uint32, ok bool) {
	deadline, ok := ctx.Deadline()
	if ok {
		options = newOptions()
		setFirstByteTimeout(options, true, uint64(max(time.Until(deadline), 1)))
	}
	return options, ok
}

func write(body uint32, content []byte) {
	stream := child(outgoingStream, body)
	for chunk := range slices.Chunk(content, writeSize) {
		if !succeeds(func(reply unsafe.Pointer) { writeStream(stream, string(chunk), reply) }) {
			break
		}
	}
	dropOutputStream(stream)
	succeeds(func(reply unsafe.Pointer) { finishBody(body, false, 0, reply) })
}

func read(incoming uint32, request *http.Request) (*http.Response, error) {
	body := child(responseBody, incoming)
	defer dropIncomingBody(body)
	stream := child(incomingStream, body)
	defer dropInputStream(stream)
	var content bytes.Buffer
	for {
		if err := readChunk(stream, &content); err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
	}
	status := int(responseStatus(incoming))
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", status, http.StatusText(status)),
		StatusCode:    status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        readHeader(incoming),
		Body:          io.NopCloser(&content),
		ContentLength: int64(content.Len()),
		Request:       request,
	}, nil
}

func readChunk(stream uint32, into *bytes.Buffer) error {
	reply := abi.Open()
	defer reply.Close()
	readStream(stream, readSize, reply.Pointer())
	switch {
	case reply.At(0).Case() == 0:
		into.WriteString(reply.At(4).Text())
		return nil
	case reply.At(4).Case() == streamClosed:
		return io.EOF
	default:
		return &raw.Error{Reason: "HttpError", Message: "the response ended early"}
	}
}

func readHeader(incoming uint32) http.Header {
	fields := responseFields(incoming)
	defer dropFields(fields)
	reply := abi.Open()
	defer reply.Close()
	fieldEntries(fields, reply.Pointer())
	header := http.Header{}
	for _, entry := range abi.List(reply.At(0), 16, func(v abi.Value) abi.Value { return v }) {
		header.Add(entry.Text(), entry.At(8).Text())
	}
	return header
}

// child takes a resource's body or stream, which fails only the second time.
func child(take func(parent uint32, reply unsafe.Pointer), parent uint32) uint32 {
	reply := abi.Open()
	defer reply.Close()
	take(parent, reply.Pointer())
	return reply.At(4).Uint32()
}

func succeeds(call func(reply unsafe.Pointer)) bool {
	reply := abi.Open()
	defer reply.Close()
	call(reply.Pointer())
	return reply.At(0).Case() == 0
}

// fallible makes a call that leaves a `result<HANDLE, error-code>` at this offset.
func fallible(offset uintptr, call func(reply unsafe.Pointer)) (uint32, error) {
	reply := abi.Open()
	defer reply.Close()
	call(reply.Pointer())
	payload := reply.At(offset + 8)
	if reply.At(offset).Case() == 0 {
		return payload.Uint32(), nil
	}
	switch code := payload.Case(); code {
	case internalError:
		return 0, refusal(payload.At(8).OptionalText())
	case httpResponseTimeout:
		return 0, timedOut{&raw.Error{Reason: "HttpError", Message: "there was no response by the deadline"}}
	default:
		return 0, &raw.Error{Reason: "HttpError", Message: fmt.Sprintf("the request failed with case %d of wasi:http's error-code", code)}
	}
}

// refusal reads the host's `Reason: message`.
func refusal(text string) error {
	reason, message, found := strings.Cut(text, ": ")
	if !found || strings.ContainsFunc(reason, func(r rune) bool { return !unicode.IsLetter(r) }) {
		reason, message = "HttpError", text
	}
	return &raw.Error{Reason: reason, Message: message}
}

// timedOut is recognised as net/http's own timeouts are.
type timedOut struct{ error }

func (timedOut) Timeout() bool { return true }

func (t timedOut) Unwrap() []error { return []error{t.error, context.DeadlineExceeded} }
