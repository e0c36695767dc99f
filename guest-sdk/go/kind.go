package trimtab

import (
	"cmp"
	"reflect"

	"trimtab.dev/trimtab/internal/kinds"
)

// Kind is a kind of Kubernetes object. Get one from [KindOf] or [Register], or write one out for
// unstructured objects.
type Kind struct {
	APIVersion string
	Kind       string
	// Plural is the resource's name in rules. It is needed only if it is irregular.
	Plural string
	// ClusterScoped puts the kind's rules among the cluster rules.
	ClusterScoped bool
}

// Register says that the struct T stands for a kind, whose name defaults to T's. Types from k8s.io/api
// are known already. For a kind whose CRD the module brings, Plural and ClusterScoped are the CRD's.
//
//	var MyAppKind = trimtab.Register[MyApp](trimtab.Kind{APIVersion: "myapp.mycompany.com/v1"})
func Register[T any](kind Kind) Kind {
	goType := reflect.TypeFor[T]()
	kind.Kind = cmp.Or(kind.Kind, goType.Name())
	kinds.Register(goType, kinds.Kind(kind))
	return kind
}

// KindOf is the kind that T stands for. It is meant for declarations, and panics if T is neither
// from k8s.io/api nor registered.
func KindOf[T any]() Kind {
	kind, err := kinds.Of(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return Kind(kind)
}
