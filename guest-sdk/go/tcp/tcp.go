// Package tcp opens connections through the host. They end with the run.
//
// NAME.NAMESPACE.pod is a Pod, and NAME.NAMESPACE.svc a ready Pod of a Service. Both are reached by a
// port-forward, where a closed port shows at the first read. Any other host needs Module.EgressTCP.
//
// Give [Dial] to a library as its dialer, and [LookupHost] if it resolves names by itself.
package tcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"trimtab.dev/trimtab/raw"
)

const (
	writeSize = 1 << 20
	// A call of the host holds up every goroutine, so a read waits in slices of up to so many milliseconds.
	longestSlice = 100
)

// LookupHost returns the name as it is: the host resolves it, once it has checked it.
func LookupHost(_ context.Context, host string) ([]string, error) { return []string{host}, nil }

// Dial connects to HOST:PORT, by the context's deadline if it has one. The result is a [*Conn]. Its errors
// have the host's reason, which trimtab.Reason returns.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	name, portText, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || !strings.HasPrefix(network, "tcp") {
		return nil, &raw.Error{Reason: "Invalid", Message: fmt.Sprintf("%s %q is not tcp and HOST:PORT", network, address)}
	}
	options := ""
	if deadline, ok := ctx.Deadline(); ok {
		options = fmt.Sprintf(`{"timeoutMs":%d}`, min(max(time.Until(deadline).Milliseconds(), 0), math.MaxUint32))
	}
	host := raw.HostFrom(ctx)
	number, err := host.Connect(name, uint16(port), options)
	if err != nil {
		return nil, err
	}
	return &Conn{host: host, number: number, peer: addr(address)}, nil
}

// Conn is a [net.Conn]. A write that has begun ignores its deadline.
type Conn struct {
	host                        raw.Host
	number                      uint32
	peer                        addr
	closed                      atomic.Bool
	readDeadline, writeDeadline atomic.Pointer[time.Time]
}

// TLS says how the host is to secure a connection. It always verifies the server.
type TLS struct {
	// ServerName is what the server's certificate must name, if not the host.
	ServerName string `json:"serverName,omitempty"`
	// CA holds PEM certificates to trust, in place of the system's and the Handler's.
	CA string `json:"ca,omitempty"`
	// ClientCertificate names a Secret with tls.crt and tls.key, which the module must be allowed to get.
	ClientCertificate string `json:"clientCertificate,omitempty"`
}

// StartTLS has the host encrypt the connection from here on. It returns the server's certificate, in DER.
func (c *Conn) StartTLS(config TLS) ([]byte, error) {
	options, _ := json.Marshal(config) // strings always encode
	return c.host.StartTLS(c.number, string(options))
}

func (c *Conn) check(deadline *atomic.Pointer[time.Time]) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	if at := deadline.Load(); at != nil && !at.IsZero() && !time.Now().Before(*at) {
		return os.ErrDeadlineExceeded
	}
	return nil
}

// Read implements [net.Conn].
func (c *Conn) Read(buffer []byte) (int, error) {
	for slice := uint32(5); len(buffer) > 0; slice = min(2*slice, longestSlice) {
		if err := c.check(&c.readDeadline); err != nil {
			return 0, err
		}
		data, err := c.host.Receive(c.number, uint32(min(len(buffer), math.MaxInt32)), &slice)
		if refusal, ok := errors.AsType[*raw.Error](err); ok && refusal.Reason == "Timeout" {
			runtime.Gosched()
			continue
		}
		if err == nil && len(data) == 0 {
			err = io.EOF
		}
		return copy(buffer, data), err
	}
	return 0, nil
}

// Write implements [net.Conn].
func (c *Conn) Write(data []byte) (sent int, err error) {
	for part := range slices.Chunk(data, writeSize) {
		if err := c.check(&c.writeDeadline); err != nil {
			return sent, err
		}
		if err := c.host.Send(c.number, part); err != nil {
			return sent, err
		}
		sent += len(part)
	}
	return sent, nil
}

// Close implements [net.Conn].
func (c *Conn) Close() error {
	if c.closed.Swap(true) {
		return net.ErrClosed
	}
	c.host.Close(c.number)
	return nil
}

// LocalAddr implements [net.Conn]. A module has no address, so it is a made-up one.
func (c *Conn) LocalAddr() net.Addr { return addr(fmt.Sprint("127.0.0.1:", c.number)) }

// RemoteAddr implements [net.Conn].
func (c *Conn) RemoteAddr() net.Addr { return c.peer }

// SetDeadline implements [net.Conn].
func (c *Conn) SetDeadline(at time.Time) error {
	return errors.Join(c.SetReadDeadline(at), c.SetWriteDeadline(at))
}

// SetReadDeadline implements [net.Conn].
func (c *Conn) SetReadDeadline(at time.Time) error {
	c.readDeadline.Store(&at)
	return nil
}

// SetWriteDeadline implements [net.Conn].
func (c *Conn) SetWriteDeadline(at time.Time) error {
	c.writeDeadline.Store(&at)
	return nil
}

type addr string

func (addr) Network() string  { return "tcp" }
func (a addr) String() string { return string(a) }
