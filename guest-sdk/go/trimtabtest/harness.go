// Package trimtabtest runs the functions of controllers and webhooks under plain `go test`, with no
// WebAssembly and no cluster.
//
// A [Harness] serves reads from objects in memory, and a [Run] holds the calls that were made. It does
// not imitate the host: writes change nothing, declarations are not checked, and nothing is merged,
// defaulted or pruned. `trimtab render` runs a module through the real engine.
package trimtabtest

import (
	"context"
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"trimtab.dev/trimtab"
	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/internal/run"
	"trimtab.dev/trimtab/raw"
)

// Harness is the world that a run sees. The zero Harness is an empty one, and no run changes it.
//
//   - Get and List find the matching objects. One that names no namespace is in every namespace.
//   - Apply and Create return what was sent, with the status, UID and generation of its namesake here.
//   - Patch returns the object here, unchanged, or fails with NotFound.
//   - Post returns what was sent, and Prune nothing.
type Harness struct {
	// Objects are typed, or unstructured with their apiVersion and kind.
	Objects []any
	// Children are objects that a list with [trimtab.Children] finds too.
	Children []any
	// Config is the Handler's spec.config: JSON in a []byte, or a value to encode.
	Config any
	// HTTP answers the requests that package egress sends with the run's context.
	HTTP http.Handler
	// Subresources are what a get of one finds, by NAME/SUBRESOURCE.
	Subresources map[string]any
	// Exec answers every exec.
	Exec func(pod string, command []string, stdin []byte) trimtab.Output
	// Logs are by Pod.
	Logs map[string]string
	// Servers answer package tcp, by HOST:PORT. Each is given no bytes as a connection opens, and then each
	// write. A read past what it has returned finds the connection closed.
	Servers map[string]func(sent []byte) []byte
	// Fail is asked about each call that can fail. If it returns an error, the call fails with that
	// error's [trimtab.Reason].
	Fail func(Call) error
}

// Reconcile runs a reconcile function. An error that it returns is in [Run.Err].
func Reconcile[T any](t testing.TB, harness Harness, reconcile func(context.Context, *T) error, primary *T) *Run {
	t.Helper()
	return Finalize(t, harness, func(ctx context.Context, primary *T) (trimtab.Cleanup, error) {
		return trimtab.Done, reconcile(ctx, primary)
	}, primary)
}

// Finalize runs a finalizer's function.
func Finalize[T any](t testing.TB, harness Harness, finalize func(context.Context, *T) (trimtab.Cleanup, error), primary *T) *Run {
	t.Helper()
	object := manifest(t, primary)
	current := run.Run{Group: object.GroupVersionKind().Group, Generation: object.GetGeneration()}
	ctx, host := start(t, harness, current, object.GetNamespace())
	host.run.Cleanup, host.run.Err = finalize(ctx, primary)
	return host.run
}

func start(t testing.TB, harness Harness, current run.Run, namespace string) (context.Context, *host) {
	t.Helper()
	current.Config = "{}"
	if harness.Config != nil {
		current.Config = text(t, harness.Config)
	}
	host := &host{harness: harness, store: newStore(t, harness, namespace), run: &Run{t: t}}
	return raw.WithHost(run.With(t.Context(), current), host), host
}

func manifest(t testing.TB, object any) *unstructured.Unstructured {
	t.Helper()
	fields, err := codec.Manifest(object)
	if err != nil {
		t.Fatal(err)
	}
	return &unstructured.Unstructured{Object: fields}
}

func text(t testing.TB, value any) string {
	t.Helper()
	encoded, err := codec.Text(value)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}
