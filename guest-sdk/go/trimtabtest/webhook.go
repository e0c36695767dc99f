package trimtabtest

import (
	"cmp"
	"context"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"trimtab.dev/trimtab"
	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/internal/convert"
	"trimtab.dev/trimtab/internal/run"
)

// Validate runs a validator's function. Its verdict is in [Run.Violations] and [Run.Warnings].
//
// What the request leaves empty of Operation, Namespace and Name follows from its objects. As in the host,
// writes and HTTP are Forbidden.
func Validate[T any](t testing.TB, harness Harness, validate func(context.Context, *trimtab.Request[T]) (field.ErrorList, error), request trimtab.Request[T]) *Run {
	t.Helper()
	var violations field.ErrorList
	r := Mutate(t, harness, func(ctx context.Context, request *trimtab.Request[T]) (err error) {
		violations, err = validate(ctx, request)
		return err
	}, request)
	for _, violation := range violations {
		if violation != nil && r.Err == nil {
			r.Violations = append(r.Violations, violation)
		}
	}
	return r
}

// Mutate runs a mutator's function, which changes the request's Object in place. The rest is as for [Validate].
func Mutate[T any](t testing.TB, harness Harness, mutate func(context.Context, *trimtab.Request[T]) error, request trimtab.Request[T]) *Run {
	t.Helper()
	given, operation := request.Object, trimtab.OpUpdate
	switch {
	case given == nil && request.OldObject == nil:
		t.Fatal("a request needs an Object, an OldObject or both")
	case given == nil:
		operation = trimtab.OpDelete
	case request.OldObject == nil:
		operation = trimtab.OpCreate
	}
	object := manifest(t, cmp.Or(given, request.OldObject))
	request.Operation = cmp.Or(request.Operation, operation)
	request.Namespace, request.Name = cmp.Or(request.Namespace, object.GetNamespace()), cmp.Or(request.Name, object.GetName())

	ctx, host := start(t, harness, run.Run{}, request.Namespace)
	host.forbids = func(function string) bool { return !slices.Contains([]string{"get", "list"}, function) }
	host.run.Err = mutate(ctx, &request)
	host.run.Warnings = request.Warnings
	if given != nil && request.Object != nil {
		*given = *request.Object // the function may have put another in its place
	}
	return host.run
}

// Convert fills in to with from, by way of the hub. The version to reach is that of to's type, or the
// apiVersion that an unstructured one has been given. As in the host, every call is Forbidden.
func Convert[From, To any](t testing.TB, harness Harness, from *From, to *To, conversions ...trimtab.Conversion) *Run {
	t.Helper()
	var spokes []convert.Spoke
	for _, conversion := range conversions {
		spokes = append(spokes, convert.Spoke(conversion))
	}
	ctx, host := start(t, harness, run.Run{}, "")
	host.forbids = func(string) bool { return true }
	converted, err := convert.To(ctx, spokes, text(t, manifest(t, from)), manifest(t, to).GetAPIVersion())
	if err == nil {
		*to = *new(To)
		err = codec.Decode(converted, to)
	}
	host.run.Err = err
	return host.run
}
