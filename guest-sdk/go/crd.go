package trimtab

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/internal/kinds"
)

// generatedCRDs is a JSON list of what controller-gen made. `trimtab build` sets it by this name.
var generatedCRDs string

type crd codec.Fields

func (c crd) text(path ...string) string {
	text, _, _ := unstructured.NestedString(c, path...)
	return text
}

func allCRDs(explicit []any) ([]crd, error) {
	var crds, generated []crd
	for _, definition := range explicit {
		fields, err := codec.ToFields(definition)
		if err != nil {
			return nil, fmt.Errorf("a CRD given to Defines is unfit: %w", err)
		}
		if fields["kind"] == nil {
			fields["apiVersion"], fields["kind"] = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
		}
		crds = append(crds, fields)
	}
	if generatedCRDs != "" {
		if err := codec.Decode(generatedCRDs, &generated); err != nil {
			return nil, err
		}
	}
	for _, candidate := range generated {
		name := candidate.text("metadata", "name")
		if !slices.ContainsFunc(crds, func(c crd) bool { return c.text("metadata", "name") == name }) {
			candidate.narrowToTypes()
			crds = append(crds, candidate)
		}
	}
	for _, c := range crds {
		c.keyConditionsByType()
	}
	return crds, nil
}

// narrowToTypes makes each version refuse what its registered type cannot decode.
func (c crd) narrowToTypes() {
	versions, _ := nested[[]any](c, "spec", "versions")
	for _, version := range versions {
		version, _ := version.(codec.Fields)
		schema, _ := nested[codec.Fields](version, "schema", "openAPIV3Schema")
		apiVersion := fmt.Sprint(c.text("spec", "group"), "/", version["name"])
		for _, goType := range kinds.Types() {
			if kind, _ := kinds.Of(goType); kind.APIVersion == apiVersion && kind.Kind == c.text("spec", "names", "kind") {
				codec.Narrow(schema, goType)
			}
		}
	}
}

// Without this the list is atomic, and one writer's apply erases another's conditions.
func (c crd) keyConditionsByType() {
	versions, _ := nested[[]any](c, "spec", "versions")
	for _, version := range versions {
		version, _ := version.(codec.Fields)
		conditions, _ := nested[codec.Fields](version, "schema", "openAPIV3Schema", "properties", "status", "properties", "conditions")
		required, _ := nested[[]any](conditions, "items", "required")
		if slices.Contains(required, "type") && conditions["x-kubernetes-list-type"] == nil {
			conditions["x-kubernetes-list-type"] = "map"
			conditions["x-kubernetes-list-map-keys"] = []string{"type"}
		}
	}
}

func nested[T any](fields codec.Fields, path ...string) (T, bool) {
	found, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	value, ok := found.(T)
	return value, ok
}

// asDefined takes the plural and the scope from the kind's CRD, so that markers need not be repeated.
func asDefined(kind kinds.Kind, crds []crd) kinds.Kind {
	for _, c := range crds {
		if c.text("spec", "group") == kind.Group() && c.text("spec", "names", "kind") == kind.Kind {
			kind.Plural, kind.ClusterScoped = c.text("spec", "names", "plural"), c.text("spec", "scope") == "Cluster"
		}
	}
	return kind
}
