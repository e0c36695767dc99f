// Package kinds knows which kind of Kubernetes object a Go type stands for.
package kinds

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// Kind is trimtab.Kind.
type Kind struct {
	APIVersion    string
	Kind          string
	Plural        string
	ClusterScoped bool
}

// Group is "" for the core group.
func (k Kind) Group() string {
	if group, _, found := strings.Cut(k.APIVersion, "/"); found {
		return group
	}
	return ""
}

// Resource is the kind's name in a rule.
func (k Kind) Resource() string {
	name := strings.ToLower(k.Kind)
	stem, endsInY := strings.CutSuffix(name, "y")
	switch {
	case k.Plural != "":
		return k.Plural
	case name == "endpoints":
		return name
	case hasSuffix(name, "s", "x", "z", "ch", "sh"):
		return name + "es"
	case endsInY && !hasSuffix(stem, "a", "e", "i", "o", "u"):
		return stem + "ies"
	default:
		return name + "s"
	}
}

func hasSuffix(text string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(text, suffix) {
			return true
		}
	}
	return false
}

var known sync.Map // of reflect.Type to Kind

// Register says that a type stands for a kind.
func Register(goType reflect.Type, kind Kind) { known.Store(goType, kind) }

// Of finds the kind of a registered type, or of one from k8s.io/api.
func Of(goType reflect.Type) (Kind, error) {
	if kind, ok := known.Load(goType); ok {
		return kind.(Kind), nil
	}
	kind, ok := builtIn(goType)
	if !ok {
		return kind, fmt.Errorf("the kind of the Go type %s is not known: name it with trimtab.Register, or for an unstructured object with trimtab.OfKind", goType)
	}
	Register(goType, kind)
	return kind, nil
}

// Types are those that have been registered or looked up.
func Types() (types []reflect.Type) {
	for goType := range known.Range {
		types = append(types, goType.(reflect.Type))
	}
	return types
}
