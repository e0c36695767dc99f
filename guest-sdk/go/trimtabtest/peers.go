package trimtabtest

import (
	"bytes"
	"fmt"
	"net"
	"strings"

	"trimtab.dev/trimtab/raw"
)

type connection struct {
	server func(sent []byte) []byte
	unread *bytes.Buffer
}

func podNamed(name string) raw.ObjectRef {
	return raw.ObjectRef{Kind: raw.Kind{APIVersion: "v1", Kind: "Pod"}, Name: name}
}

// lacking fails the test, as a module may well go on after the error.
func (h *host) lacking(what, field string) error {
	h.run.t.Errorf("the run asked for %s, which Harness.%s lacks", what, field)
	return &raw.Error{Reason: "Unavailable", Message: "the harness lacks " + what}
}

func (h *host) Exec(pod string, command []string, stdin []byte, options string) (raw.Output, error) {
	if _, err := h.call(Call{Function: "exec", Target: podNamed(pod), Body: strings.Join(command, " ")}, options); err != nil {
		return raw.Output{}, err
	}
	if h.harness.Exec == nil {
		return raw.Output{}, h.lacking("an exec", "Exec")
	}
	return h.harness.Exec(pod, command, stdin), nil
}

func (h *host) Logs(pod, options string) (string, error) {
	if _, err := h.call(Call{Function: "logs", Target: podNamed(pod)}, options); err != nil {
		return "", err
	}
	if text, ok := h.harness.Logs[pod]; ok {
		return text, nil
	}
	return "", h.lacking("the log of "+pod, "Logs")
}

func (h *host) Connect(name string, port uint16, options string) (number uint32, err error) {
	address := net.JoinHostPort(name, fmt.Sprint(port))
	if _, err := h.call(Call{Function: "connect", Body: address}, options); err != nil {
		return 0, err
	}
	server := h.harness.Servers[address]
	if server == nil {
		return 0, h.lacking("a server at "+address, "Servers")
	}
	opened := &connection{server, bytes.NewBuffer(bytes.Clone(server(nil)))}
	h.note(func(*Run) {
		h.connections = append(h.connections, opened)
		number = uint32(len(h.connections))
	})
	return number, nil
}

func (h *host) with(number uint32, use func(*connection)) error {
	h.lock.Lock()
	defer h.lock.Unlock()
	if number == 0 || int(number) > len(h.connections) || h.connections[number-1] == nil {
		return &raw.Error{Reason: "Invalid", Message: fmt.Sprint("this run has no open connection ", number)}
	}
	use(h.connections[number-1])
	return nil
}

func (h *host) StartTLS(number uint32, options string) ([]byte, error) {
	if _, err := h.call(Call{Function: "start-tls"}, options); err != nil {
		return nil, err
	}
	return nil, h.with(number, func(*connection) {})
}

func (h *host) Send(number uint32, data []byte) error {
	if err := h.send(Call{Function: "send", Body: string(data)}); err != nil {
		return err
	}
	return h.with(number, func(c *connection) { c.unread.Write(c.server(data)) })
}

func (h *host) Receive(number, most uint32, _ *uint32) (data []byte, err error) {
	err = h.with(number, func(c *connection) { data = bytes.Clone(c.unread.Next(int(most))) })
	return data, err
}

func (h *host) Close(number uint32) {
	_ = h.with(number, func(*connection) { h.connections[number-1] = nil }) // closing twice does no harm
}
