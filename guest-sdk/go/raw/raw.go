// Package raw is trimtab's contract, wit/controller.wit, with nothing in between: JSON text in and
// out, and no Kubernetes library. Most modules want package trimtab instead.
//
// An empty string stands for the contract's `none`.
package raw

import "context"

// Kind names a kind of object.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// ObjectRef names an object. An empty Namespace is the primary's.
type ObjectRef struct {
	Kind
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Error is a call that the host or the API server refused.
type Error struct {
	Reason  string
	Message string
	// Status is the API server's Status as JSON, if it sent one.
	Status string
}

func (e *Error) Error() string { return e.Reason + ": " + e.Message }

// EventType says whether an Event is routine.
type EventType uint8

// The types of Event.
const (
	Normal EventType = iota
	Warning
)

// Level is the severity of a log line.
type Level uint8

// The levels, from the least severe.
const (
	LevelDebug Level = iota
	LevelInfo
	LevelWarn
	LevelError
)

// Field is a field of a log line, or a label of a metric.
type Field struct{ Key, Value string }

// Output is how a command ended.
type Output struct {
	ExitCode       int32
	Stdout, Stderr []byte
}

// Host is what a module imports. Every error is an [*Error]. The contract may gain functions, so an
// implementation outside the SDK should embed a Host.
type Host interface {
	Get(target ObjectRef, options string) (string, error)
	List(kind Kind, options string) ([]string, error)

	Apply(object, options string) (string, error)
	Create(object, options string) (string, error)
	Patch(target ObjectRef, body, options string) (string, error)
	Delete(target ObjectRef, options string) error
	Post(target ObjectRef, subresource, body string) (string, error)
	Prune(kind Kind) ([]ObjectRef, error)

	SetStatus(status string) error
	SetCondition(condition string) error
	RemoveCondition(conditionType string) error
	RequeueAfter(milliseconds uint64)
	Event(eventType EventType, reason, message string)

	Exec(pod string, command []string, stdin []byte, options string) (Output, error)
	Logs(pod, options string) (string, error)

	Connect(host string, port uint16, options string) (uint32, error)
	StartTLS(connection uint32, options string) ([]byte, error)
	Send(connection uint32, data []byte) error
	// Receive waits without end if timeout, in milliseconds, is nil.
	Receive(connection, most uint32, timeout *uint32) ([]byte, error)
	Close(connection uint32)

	Log(level Level, message string, fields []Field)
	Count(name string, labels []Field, by float64)
	Gauge(name string, labels []Field, value float64)
}

type hostKey struct{}

// WithHost returns a context whose calls go to host. It is how tests stand in for trimtab.
func WithHost(ctx context.Context, host Host) context.Context {
	return context.WithValue(ctx, hostKey{}, host)
}

// HostFrom returns the host that [WithHost] gave, or else trimtab. Outside WebAssembly there is no
// trimtab to return, and it panics.
func HostFrom(ctx context.Context) Host {
	if host, ok := ctx.Value(hostKey{}).(Host); ok {
		return host
	}
	return imported()
}

// Retry says when a failed run is tried again.
type Retry uint8

const (
	// Backoff retries with exponential back-off.
	Backoff Retry = iota
	// After retries after [Failure.AfterMilliseconds].
	After
	// OnChange does not retry until the primary, or something that the run read, changes.
	OnChange
)

// Failure is why a run failed.
type Failure struct {
	Reason            string
	Message           string
	Retry             Retry
	AfterMilliseconds uint64
}

// Cleanup is the outcome of a finalizer.
type Cleanup uint8

const (
	// Done lets the object go.
	Done Cleanup = iota
	// Pending keeps the finalizer. The run is repeated as any other is, and at least every 30 seconds.
	Pending
)

// Guest is what a module exports. A nil *Failure is success. To have webhooks, it is also a [Validator],
// a [Mutator] or a [Converter].
type Guest interface {
	Describe(config string) (string, error)
	Reconcile(controller, object, config string) *Failure
	Finalize(controller, object, config string) (Cleanup, *Failure)
}

var exported Guest

// Export makes guest the module. Call it once, from an init function: main does not run.
func Export(guest Guest) {
	if exported != nil {
		panic("a program holds one module, but Export was called twice")
	}
	exported = guest
}
