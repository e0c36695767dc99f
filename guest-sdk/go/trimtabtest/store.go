package trimtabtest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"trimtab.dev/trimtab/raw"
)

type stored struct {
	*unstructured.Unstructured
	child bool
}

type store struct {
	objects []stored
	// namespace is the primary's.
	namespace string
}

func newStore(t testing.TB, harness Harness, namespace string) store {
	t.Helper()
	s := store{namespace: namespace}
	for i, object := range slices.Concat(harness.Objects, harness.Children) {
		s.objects = append(s.objects, stored{manifest(t, object), i >= len(harness.Objects)})
	}
	slices.SortStableFunc(s.objects, func(a, b stored) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return s
}

func (s store) within(kind raw.Kind, namespace string) (found []stored) {
	namespace = cmp.Or(namespace, s.namespace)
	for _, object := range s.objects {
		inNamespace := namespace == "*" || object.GetNamespace() == "" || object.GetNamespace() == namespace
		if inNamespace && object.GetAPIVersion() == kind.APIVersion && object.GetKind() == kind.Kind {
			found = append(found, object)
		}
	}
	return found
}

func (s store) get(target raw.ObjectRef) *unstructured.Unstructured {
	for _, object := range s.within(target.Kind, target.Namespace) {
		if object.GetName() == target.Name {
			return object.Unstructured
		}
	}
	return nil
}

func (s store) list(kind raw.Kind, options map[string]any) (found []*unstructured.Unstructured, err error) {
	option := func(key string) string { text, _ := options[key].(string); return text }
	byLabel, labelErr := labels.Parse(option("labels"))
	byField, fieldErr := fields.ParseSelector(option("fields"))
	if err := cmp.Or(labelErr, fieldErr); err != nil {
		return nil, &raw.Error{Reason: "Invalid", Message: err.Error()}
	}
	namespace, children := option("namespace"), options["children"] == true
	if children {
		namespace = cmp.Or(namespace, "*")
	}
	for _, object := range s.within(kind, namespace) {
		if (object.child || !children) && byLabel.Matches(labels.Set(object.GetLabels())) && byField.Matches(object) {
			found = append(found, object.Unstructured)
		}
	}
	return found, nil
}

// Has and Get let a field selector look at any dotted path.
func (s stored) Has(path string) bool { return s.Get(path) != "" }

func (s stored) Get(path string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(s.Object, strings.Split(path, ".")...)
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
