package trimtab

import (
	"context"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/raw"
)

// Get reads an object in the primary's namespace, from the cache. If there is none it returns nil and
// no error. Either way the run is repeated when the object appears, changes or goes.
func Get[T any](ctx context.Context, name string, options ...Option) (*T, error) {
	target, o, err := forObject[T]("Get", name, options)
	if err != nil {
		return nil, err
	}
	text, err := raw.HostFrom(ctx).Get(target, o.text())
	if text == "" {
		return nil, fromHost(err)
	}
	return decode[T](text, err)
}

// List reads the objects in the primary's namespace, from the cache, sorted by namespace and name. The
// run is repeated when the answer would change.
func List[T any](ctx context.Context, options ...Option) ([]*T, error) {
	kind, o, err := forKind[T]("List", options)
	if err != nil {
		return nil, err
	}
	texts, err := raw.HostFrom(ctx).List(kind, o.text())
	if err != nil {
		return nil, fromHost(err)
	}
	objects := make([]*T, len(texts))
	for i, text := range texts {
		if objects[i], err = decode[T](text, nil); err != nil {
			return nil, err
		}
		texts[i] = "" // so that a long list is not held twice
	}
	return objects, nil
}

// decode reads the host's answer.
func decode[T any](text string, err error) (*T, error) {
	if err != nil {
		return nil, fromHost(err)
	}
	object := new(T)
	if err := codec.Decode(text, object); err != nil {
		var unfit metav1.PartialObjectMetadata
		_ = codec.Decode(text, &unfit) // only to name it
		name := path.Join(unfit.Namespace, unfit.Name)
		return nil, Errorf("InvalidObject", "%s %s does not fit this module's type: %w", unfit.Kind, name, err)
	}
	return object, nil
}
