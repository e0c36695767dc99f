package trimtab

import (
	"context"
	"math"
	"time"

	"trimtab.dev/trimtab/raw"
)

// Output is how a command ended.
type Output = raw.Output

// Exec runs a program in a Pod, with no shell, and waits for its end or the context's deadline. An exit
// code other than 0 is no error. The arguments show in the cluster's audit log, so pass secrets on stdin.
// It needs [Controller.Execs].
func Exec(ctx context.Context, pod string, command []string, stdin []byte, options ...Option) (Output, error) {
	o, err := gather("Exec", options)
	if err != nil {
		return Output{}, err
	}
	if deadline, ok := ctx.Deadline(); ok {
		o["timeoutMs"] = min(milliseconds(time.Until(deadline)), math.MaxUint32)
	}
	output, err := raw.HostFrom(ctx).Exec(pod, command, stdin, o.text())
	return output, fromHost(err)
}

// Logs reads a Pod's log as it is now. It needs [Controller.ReadsLogs].
func Logs(ctx context.Context, pod string, options ...Option) (string, error) {
	o, err := gather("Logs", options)
	if err != nil {
		return "", err
	}
	text, err := raw.HostFrom(ctx).Logs(pod, o.text())
	return text, fromHost(err)
}

// Container tells [Exec] or [Logs] which, if the Pod has several.
func Container(name string) Option { return option("Container", "container", name, "Exec", "Logs") }

// TailLines has [Logs] give only the last so many lines.
func TailLines(count uint32) Option { return option("TailLines", "tailLines", count, "Logs") }

// SinceSeconds has [Logs] give only the lines of the last so many seconds.
func SinceSeconds(count uint32) Option { return option("SinceSeconds", "sinceSeconds", count, "Logs") }

// Previous has [Logs] give the log from before the container's last restart.
func Previous() Option { return option("Previous", "previous", true, "Logs") }

// Timestamps has [Logs] begin each line with its time.
func Timestamps() Option { return option("Timestamps", "timestamps", true, "Logs") }

var (
	podKind     = Kind{APIVersion: "v1", Kind: "Pod"}
	serviceKind = Kind{APIVersion: "v1", Kind: "Service"}
)

// Execs lets runs [Exec] in any Pod of the Handler's namespaces.
func (c *Controller[T]) Execs() *Controller[T] {
	return c.AllowsSubresource(podKind, "exec", "get", "create")
}

// ReadsLogs lets runs read the [Logs] of Pods.
func (c *Controller[T]) ReadsLogs() *Controller[T] { return c.AllowsSubresource(podKind, "log", "get") }

// ConnectsToPods lets runs connect to any port of a Pod, with package tcp.
func (c *Controller[T]) ConnectsToPods() *Controller[T] {
	return c.AllowsSubresource(podKind, "portforward", "get", "create")
}

// ConnectsToServices lets runs connect to a Service, for which the host reads it and its Pods.
func (c *Controller[T]) ConnectsToServices() *Controller[T] {
	return c.ConnectsToPods().Reads(serviceKind).Reads(podKind)
}
