package trimtab

import (
	"cmp"
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"trimtab.dev/trimtab/internal/kinds"
	"trimtab.dev/trimtab/internal/run"
	"trimtab.dev/trimtab/raw"
)

// Object is a pointer to a struct T that embeds [metav1.ObjectMeta], or to an unstructured object. It
// needs no generated DeepCopy. The compiler infers it.
type Object[T any] interface {
	*T
	metav1.Object
}

// Cleanup is the outcome of a finalizer.
type Cleanup = raw.Cleanup

const (
	// Done lets the object go.
	Done = raw.Done
	// Pending keeps the finalizer. The run is repeated as any other is, and at least every 30 seconds.
	Pending = raw.Pending
)

// Controller is one primary kind, the function that reconciles it, and all that the function touches.
//
// The declarations become the module's RBAC rules. They set up no watches: reading an object is what
// brings a run back. Each method changes the controller, and returns it.
type Controller[T any] struct {
	declared
	decode func(ctx context.Context, object, config string) (context.Context, *T, error)
}

// AnyController is a [*Controller] of any kind.
type AnyController interface{ declarations() *declared }

type entry func(ctx context.Context, object, config string) (Cleanup, error)

// declared is a controller without its primary's type.
type declared struct {
	name                string
	primary             Kind
	reconcile, finalize entry
	finalizer           string
	grants              []grant
	labels, fields      string
	ignoreStatusChanges bool
	failureCondition    string
	workers             int
	resync              time.Duration
}

type grant struct {
	kind        Kind
	subresource string
	verbs       []string
}

var (
	readVerbs = []string{"get", "list", "watch"}
	ownVerbs  = []string{"get", "list", "watch", "create", "patch", "delete"}
)

func (d *declared) declarations() *declared { return d }

func (d *declared) nameOrDefault() string { return cmp.Or(d.name, strings.ToLower(d.primary.Kind)) }

// NewController declares a controller of the kind that T stands for. See [KindOf].
func NewController[T any, P Object[T]](reconcile func(context.Context, P) error) *Controller[T] {
	return newController(KindOf[T](), reconcile)
}

// NewUnstructuredController declares a controller of a kind that has no Go type.
func NewUnstructuredController(kind Kind, reconcile func(context.Context, *unstructured.Unstructured) error) *Controller[unstructured.Unstructured] {
	return newController(kind, reconcile)
}

func newController[T any, P Object[T]](kind Kind, reconcile func(context.Context, P) error) *Controller[T] {
	c := &Controller[T]{declared: declared{primary: kind}}
	c.decode = func(ctx context.Context, object, config string) (context.Context, *T, error) {
		primary, err := decode[T](object, nil)
		if err != nil {
			// Only an edit of the primary can mend it, and that starts a run anyway.
			return nil, nil, Permanent(err)
		}
		current := run.Run{Config: config, Group: kinds.Kind(kind).Group(), Generation: P(primary).GetGeneration()}
		return run.With(ctx, current), primary, nil
	}
	c.reconcile = c.entry(func(ctx context.Context, primary *T) (Cleanup, error) { return Done, reconcile(ctx, primary) })
	return c
}

func (c *Controller[T]) entry(function func(context.Context, *T) (Cleanup, error)) entry {
	return func(ctx context.Context, object, config string) (Cleanup, error) {
		ctx, primary, err := c.decode(ctx, object, config)
		if err != nil {
			return Pending, err
		}
		return function(ctx, primary)
	}
}

// Finalizer has the host keep the finalizer name, such as example.com/cleanup, on every primary. Once
// one is deleted, finalize runs in place of reconcile until it says [Done] with no error.
//
// Owned children need none: Kubernetes collects them.
func (c *Controller[T]) Finalizer(name string, finalize func(context.Context, *T) (Cleanup, error)) *Controller[T] {
	c.finalizer, c.finalize = name, c.entry(finalize)
	return c
}

// Named names the controller; the default is its kind in lower case. The name is part of the field
// manager and of the mark on children, so keep it once the module is in use.
func (c *Controller[T]) Named(name string) *Controller[T] {
	c.name = name
	return c
}

// Labels reconciles only the primaries that match this label selector.
func (c *Controller[T]) Labels(selector string) *Controller[T] {
	c.labels = selector
	return c
}

// Fields reconciles only the primaries that match this field selector.
func (c *Controller[T]) Fields(selector string) *Controller[T] {
	c.fields = selector
	return c
}

// IgnoreStatusChanges starts no run when only the primary's own status has changed.
func (c *Controller[T]) IgnoreStatusChanges() *Controller[T] {
	c.ignoreStatusChanges = true
	return c
}

// Workers runs at most this many primaries at once. The default is 4.
func (c *Controller[T]) Workers(workers int) *Controller[T] {
	c.workers = workers
	return c
}

// Resync runs every primary this often, even if nothing has changed. The default is 10 hours.
func (c *Controller[T]) Resync(period time.Duration) *Controller[T] {
	c.resync = period
	return c
}

// WithStatus lets runs write the primary's status and conditions.
func (c *Controller[T]) WithStatus() *Controller[T] {
	return c.AllowsSubresource(c.primary, "status", "patch")
}

// FailureCondition has the host keep the primary's condition of this type, such as Ready, in step with the runs'
// failures: False with the error's reason and message, until a run succeeds. The message goes into the Warning
// Event too, so whoever may read the primary can read it. It implies [Controller.WithStatus].
func (c *Controller[T]) FailureCondition(conditionType string) *Controller[T] {
	c.failureCondition = conditionType
	return c.WithStatus()
}

// Reads lets runs get and list a kind, from the cache.
func (c *Controller[T]) Reads(kind Kind) *Controller[T] { return c.Allows(kind, readVerbs...) }

// Owns lets runs read, apply, create, patch, delete and prune a kind.
func (c *Controller[T]) Owns(kind Kind) *Controller[T] { return c.Allows(kind, ownVerbs...) }

// Allows asks for exactly these verbs, where [Controller.Owns] would be too much. With get alone,
// reads go to the API server and are polled, and the module cannot list.
func (c *Controller[T]) Allows(kind Kind, verbs ...string) *Controller[T] {
	return c.AllowsSubresource(kind, "", verbs...)
}

// AllowsSubresource asks for verbs on a subresource, such as create on a Pod's eviction.
func (c *Controller[T]) AllowsSubresource(kind Kind, subresource string, verbs ...string) *Controller[T] {
	c.grants = append(c.grants, grant{kind, subresource, verbs})
	return c
}
