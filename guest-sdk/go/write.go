package trimtab

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/raw"
)

// ObjectRef names an object.
type ObjectRef = raw.ObjectRef

// Apply makes object an owned child by server-side apply, returns it as it now is, and subscribes to
// it. Nothing is sent when nothing would change, so apply everything on every run.
//
// The object is a typed one, an apply configuration from client-go, an unstructured one or a map. If it
// names no namespace it goes in the primary's. Nil fields, and the optional zero structs of built-in
// kinds, are left out, so that the module does not claim them.
func Apply[T any](ctx context.Context, object *T, options ...Option) (*T, error) {
	return write("Apply", raw.HostFrom(ctx).Apply, object, options)
}

// Create makes an owned child and subscribes to it. It is for GenerateName, and for things made once.
func Create[T any](ctx context.Context, object *T, options ...Option) (*T, error) {
	return write("Create", raw.HostFrom(ctx).Create, object, options)
}

func write[T any](call string, send func(object, options string) (string, error), object *T, given []Option) (*T, error) {
	o, err := gather(call, given)
	if err != nil {
		return nil, err
	}
	text, err := encode(codec.Manifest(object))
	if err != nil {
		return nil, err
	}
	return decode[T](send(text, o.text()))
}

// Patch changes part of an object, and returns the API server's reply. Unlike an apply, it is sent every
// time. The body is a merge patch unless an option says otherwise: JSON in a []byte, or a value to encode.
func Patch[T any](ctx context.Context, name string, body any, options ...Option) (*T, error) {
	target, o, err := forObject[T]("Patch", name, options)
	if err != nil {
		return nil, err
	}
	text, err := encode(body, nil)
	if err != nil {
		return nil, err
	}
	return decode[T](raw.HostFrom(ctx).Patch(target, text, o.text()))
}

// Delete deletes an object, by default in the background. One that is already gone is no error.
func Delete[T any](ctx context.Context, name string, options ...Option) error {
	target, o, err := forObject[T]("Delete", name, options)
	if err != nil {
		return err
	}
	text := ""
	if given, ok := take[metav1.DeleteOptions](o, "delete"); ok {
		if text, err = encode(given, nil); err != nil {
			return err
		}
	}
	return fromHost(raw.HostFrom(ctx).Delete(target, text))
}

// Post sends body to a subresource of an object of the kind T, and returns the reply as a Reply.
//
//	_, err := trimtab.Post[corev1.Pod, metav1.Status](ctx, pod.Name, "eviction", &policyv1.Eviction{...})
func Post[T, Reply any](ctx context.Context, name, subresource string, body any, options ...Option) (*Reply, error) {
	target, _, err := forObject[T]("Post", name, options)
	if err != nil {
		return nil, err
	}
	// Not every body is an object of a known kind.
	if manifest, err := codec.Manifest(body); err == nil {
		body = manifest
	}
	text, err := encode(body, nil)
	if err != nil {
		return nil, err
	}
	return decode[Reply](raw.HostFrom(ctx).Post(target, subresource, text))
}

// Prune deletes the primary's children of this kind, in any namespace, that this run has not named in a
// [Get], [Apply], [Create] or [Patch], and returns them. Call it last. It refuses if a write of this run
// has failed.
func Prune[T any](ctx context.Context, options ...Option) ([]ObjectRef, error) {
	kind, _, err := forKind[T]("Prune", options)
	if err != nil {
		return nil, err
	}
	pruned, err := raw.HostFrom(ctx).Prune(kind)
	return pruned, fromHost(err)
}

// encode is the JSON of a value, unless making the value has failed.
func encode(value any, err error) (text string, _ error) {
	if err == nil {
		text, err = codec.Text(value)
	}
	if err != nil {
		return "", Errorf("InvalidObject", "cannot encode what is to be written: %w", err)
	}
	return text, nil
}
