package trimtab

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/internal/kinds"
	"trimtab.dev/trimtab/raw"
)

// Option adjusts a call. Each says which calls take it; any other fails with the reason Invalid.
type Option struct {
	name  string
	calls []string
	key   string
	value any
}

func option(name, key string, value any, calls ...string) Option {
	return Option{name, calls, key, value}
}

// InNamespace works in another namespace than the primary's. It is for every call that takes a name,
// and for [List]. Cluster-scoped kinds ignore it.
func InNamespace(namespace string) Option {
	return option("InNamespace", "namespace", namespace, "Get", "List", "Patch", "Delete", "Post", "Exec", "Logs")
}

// AllNamespaces has [List] look in every namespace that the Handler may see.
func AllNamespaces() Option { return option("AllNamespaces", "namespace", "*", "List") }

// OfKind names the kind where the call's type does not: for an unstructured object, a map or a
// [metav1.PartialObjectMetadata], which reads only metadata. It is for every call but [Apply] and [Create].
func OfKind(kind Kind) Option {
	return option("OfKind", "kind", kind, "Get", "List", "Patch", "Delete", "Post", "Prune")
}

// Live has [Get] or [List] ask the API server in place of the cache, and keep managedFields.
func Live() Option { return option("Live", "live", true, "Get", "List") }

// Unsubscribed has [Get] or [List] not repeat the run when the answer changes.
func Unsubscribed() Option { return option("Unsubscribed", "subscribe", false, "Get", "List") }

// MatchingLabels has [List] select by label, in kubectl's syntax: app=web,tier in (a,b),!legacy.
func MatchingLabels(selector string) Option {
	return option("MatchingLabels", "labels", selector, "List")
}

// MatchingFields has [List] select by any dotted path, such as spec.database=main. The host indexes it.
func MatchingFields(selector string) Option {
	return option("MatchingFields", "fields", selector, "List")
}

// Children has [List] select only the primary's children, wherever they are.
func Children() Option { return option("Children", "children", true, "List") }

// Tracked has [Apply] or [Create] make a child with no owner reference, in any namespace. Remove it
// with [Prune], in a finalizer too.
func Tracked() Option { return option("Tracked", "ownership", "tracked", "Apply", "Create") }

// Unowned has [Apply] set fields on someone else's object, or [Create] make one that is no child.
func Unowned() Option { return option("Unowned", "ownership", "none", "Apply", "Create") }

// Adopt has [Apply] take over an existing object that has no controller, which is otherwise AlreadyOwned.
func Adopt() Option { return option("Adopt", "adopt", true, "Apply") }

// Force says whether [Apply] takes fields from other managers. It does by default, unless [Unowned].
func Force(force bool) Option { return option("Force", "force", force, "Apply") }

// Replace has [Apply] delete the child and make it anew if it cannot be changed in place, as with a Job's
// template. What the old one held is lost.
func Replace() Option { return option("Replace", "replace", true, "Apply") }

// MustExist has [Apply] fail with NotFound in place of creating the object.
func MustExist() Option { return option("MustExist", "mustExist", true, "Apply") }

// Subresource has [Get], [Apply] or [Patch] work on a subresource, such as status or scale. To get one of
// another type than its object's, add [OfKind].
func Subresource(name string) Option {
	return option("Subresource", "subresource", name, "Get", "Apply", "Patch")
}

// JSONPatch has [Patch] take its body as a list of operations (RFC 6902).
func JSONPatch() Option { return option("JSONPatch", "type", "json", "Patch") }

// StrategicPatch has [Patch] take its body as a strategic merge patch, which built-in kinds accept.
func StrategicPatch() Option { return option("StrategicPatch", "type", "strategic", "Patch") }

// DeleteOptions gives [Delete] a propagation policy, a grace period or preconditions.
func DeleteOptions(options metav1.DeleteOptions) Option {
	return option("DeleteOptions", "delete", options, "Delete")
}

// options are a call's options, by the contract's keys.
type options map[string]any

func gather(call string, given []Option) (options, error) {
	gathered := options{}
	for _, o := range given {
		if o.key == "" {
			continue // the zero Option, which a caller may pass for "none"
		}
		if !slices.Contains(o.calls, call) {
			return nil, Permanent(Errorf("Invalid", "%s does not take the option %s, which is for %v", call, o.name, o.calls))
		}
		gathered[o.key] = o.value
	}
	return gathered, nil
}

// take removes an option that is not sent under its key.
func take[T any](o options, key string) (T, bool) {
	value, ok := o[key].(T)
	delete(o, key)
	return value, ok
}

func (o options) text() string {
	if len(o) == 0 {
		return ""
	}
	text, _ := codec.Text(o) // strings and booleans always encode
	return text
}

// forKind gathers the options of a call on the kind that T, or OfKind, stands for.
func forKind[T any](call string, given []Option) (raw.Kind, options, error) {
	o, err := gather(call, given)
	if err != nil {
		return raw.Kind{}, nil, err
	}
	kind, named := take[Kind](o, "kind")
	if !named {
		found, err := kinds.Of(reflect.TypeFor[T]())
		if err != nil {
			return raw.Kind{}, nil, Permanent(Errorf("UnknownKind", "%w", err))
		}
		kind = Kind(found)
	}
	if _, partial := any((*T)(nil)).(*metav1.PartialObjectMetadata); partial && (call == "Get" || call == "List") {
		o["metadataOnly"] = true
	}
	return raw.Kind{APIVersion: kind.APIVersion, Kind: kind.Kind}, o, nil
}

// forObject is forKind for a call that names one object.
func forObject[T any](call, name string, given []Option) (raw.ObjectRef, options, error) {
	kind, o, err := forKind[T](call, given)
	namespace, _ := take[string](o, "namespace")
	return raw.ObjectRef{Kind: kind, Namespace: namespace, Name: name}, o, err
}
