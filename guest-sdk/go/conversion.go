package trimtab

import (
	"context"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/internal/convert"
	"trimtab.dev/trimtab/internal/kinds"
)

// Conversion joins one version of a kind, a spoke, to the version that is stored, the hub. An object goes
// from one spoke to another by way of the hub.
type Conversion convert.Spoke

// NewConversion declares the conversion between the versions that Hub and Spoke stand for. Each function
// fills in its last argument, which starts with a copy of the other's metadata. It may change labels and
// annotations, and use [Config] and [Logger]. It cannot read or write.
func NewConversion[Hub, Spoke any](toHub func(context.Context, *Spoke, *Hub) error, fromHub func(context.Context, *Hub, *Spoke) error) Conversion {
	return Conversion(convert.NewSpoke(kinds.Kind(KindOf[Hub]()), kinds.Kind(KindOf[Spoke]()), toHub, fromHub))
}

// NewUnstructuredConversion is [NewConversion] for versions that have no Go types.
func NewUnstructuredConversion(hub, spoke Kind, toHub, fromHub func(ctx context.Context, from, to *unstructured.Unstructured) error) Conversion {
	return Conversion(convert.NewSpoke(kinds.Kind(hub), kinds.Kind(spoke), toHub, fromHub))
}

// versioned is a kind that the module converts.
type versioned struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	// versions are names such as v1. The hub's is first.
	versions []string
}

func versionedKinds(conversions []convert.Spoke) (all []*versioned, _ error) {
	for _, conversion := range conversions {
		hub, spoke := conversion.Kinds()
		if hub.Group() == "" || hub.Kind == "" || hub.Group() != spoke.Group() || hub.Kind != spoke.Kind {
			return nil, fmt.Errorf("a conversion joins two versions of one custom kind, but one has %+v and %+v", hub, spoke)
		}
		hubVersion, spokeVersion := path.Base(hub.APIVersion), path.Base(spoke.APIVersion)
		at := slices.IndexFunc(all, func(v *versioned) bool { return v.Group == hub.Group() && v.Kind == hub.Kind })
		if at < 0 {
			at, all = len(all), append(all, &versioned{hub.Group(), hub.Kind, []string{hubVersion}})
		}
		v := all[at]
		if v.versions[0] != hubVersion {
			return nil, fmt.Errorf("%s has two hubs, %s and %s: convert every other version to the same one", v.Kind, v.versions[0], hubVersion)
		}
		if slices.Contains(v.versions, spokeVersion) {
			return nil, fmt.Errorf("%s has version %s twice: give each version but the hub one conversion", v.Kind, spokeVersion)
		}
		v.versions = append(v.versions, spokeVersion)
	}
	return all, nil
}

// merge leaves one CRD for the kind, which has all of its versions and stores the hub.
func (v *versioned) merge(crds []crd) ([]crd, error) {
	var others []crd
	var merged crd
	var versions []any
	var names []string
	hub := v.versions[0]
	for _, c := range crds {
		if c.text("spec", "group") != v.Group || c.text("spec", "names", "kind") != v.Kind {
			others = append(others, c)
			continue
		}
		listed, _ := nested[[]any](c, "spec", "versions")
		for _, item := range listed {
			version, _ := item.(codec.Fields)
			name := crd(version).text("name")
			switch {
			case !slices.Contains(v.versions, name):
				return nil, fmt.Errorf("the CRD of %s has version %q, which has no conversion: declare one with NewConversion", v.Kind, name)
			case slices.Contains(names, name):
				return nil, fmt.Errorf("two CRDs of %s have version %s: give it to Defines once", v.Kind, name)
			// A CRD with one version has to store it, so only one with several has made a choice.
			case len(listed) > 1 && version["storage"] == true && name != hub:
				return nil, fmt.Errorf("the CRD of %s stores %s, but the hub is %s: put +kubebuilder:storageversion on the hub", v.Kind, name, hub)
			case name == hub:
				merged = c
			}
			version["storage"] = name == hub
			versions, names = append(versions, version), append(names, name)
		}
	}
	if len(others) == len(crds) {
		return crds, nil // as under `go test`, where none is generated
	}
	for _, name := range v.versions {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the CRD of %s lacks version %s: give its package a +groupName marker, or its CRD to Defines", v.Kind, name)
		}
	}
	spec, _ := nested[codec.Fields](merged, "spec")
	spec["versions"] = versions
	delete(spec, "conversion") // the host's to set
	return append(others, merged), nil
}
