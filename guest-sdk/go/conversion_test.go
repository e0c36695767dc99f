package trimtab

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func gooseAt(version string) Kind { return Kind{APIVersion: "example.com/" + version, Kind: "Goose"} }

// joining converts by copying the config into the spec.
func joining(hub, spoke Kind) Conversion {
	step := func(ctx context.Context, _, to *unstructured.Unstructured) (err error) {
		to.Object["spec"], err = Config[any](ctx)
		return err
	}
	return NewUnstructuredConversion(hub, spoke, step, step)
}

func geeseCRD(stored string, versions ...string) string {
	var listed []string
	for _, version := range versions {
		listed = append(listed, fmt.Sprintf(`{"name": %q, "storage": %t}`, version, version == stored))
	}
	return `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "geese.example.com"},
		"spec": {"group": "example.com", "names": {"kind": "Goose"}, "versions": [` + strings.Join(listed, ",") + `]}}`
}

func TestAKindsVersionsEndInOneCRDThatStoresTheHub(t *testing.T) {
	geese := func() *Module {
		return NewModule("m").Converts(joining(gooseAt("v2"), gooseAt("v1")), joining(gooseAt("v2"), gooseAt("v3")))
	}
	whole := "[" + geeseCRD("v2", "v1", "v2", "v3") + "]"

	withStanza := strings.Replace(geeseCRD("v2", "v2"), `"group"`, `"conversion": {"strategy": "None"}, "group"`, 1)
	separate := geese().Defines([]byte(geeseCRD("v1", "v1"))).Defines([]byte(withStanza)).Defines([]byte(geeseCRD("v3", "v3")))
	describe(t, separate, "crds", whole)
	describe(t, separate, "converters", `[{"group": "example.com", "kind": "Goose"}]`)

	generatedCRDs = whole
	t.Cleanup(func() { generatedCRDs = "" })
	describe(t, geese(), "crds", whole)
}

func TestUnfitConversionsAreRefusedWithTheRemedy(t *testing.T) {
	v1, v2 := gooseAt("v1"), gooseAt("v2")
	geese := func() *Module { return NewModule("m").Converts(joining(v2, v1)) }
	both := []byte(geeseCRD("v2", "v1", "v2"))
	for remedy, module := range map[string]*Module{
		"one custom kind":    geese().Converts(joining(v2, Kind{APIVersion: "example.com/v3", Kind: "Duck"})),
		"two hubs":           geese().Converts(joining(v1, gooseAt("v3"))),
		"version v1 twice":   geese().Converts(joining(v2, v1)),
		"version v2 twice":   geese().Converts(joining(v2, v2)),
		"NewConversion":      geese().Defines([]byte(geeseCRD("v2", "v1", "v2", "v3"))),
		"lacks version v1":   geese().Defines([]byte(geeseCRD("v2", "v2"))),
		"storageversion":     geese().Defines([]byte(geeseCRD("v1", "v1", "v2"))),
		"it to Defines once": geese().Defines(both).Defines(both),
	} {
		_, err := module.Descriptor()
		mustName(t, err, remedy)
	}
}

func TestAConversionGetsTheConfig(t *testing.T) {
	module := guest(func(string) (*Module, error) {
		return NewModule("m").Converts(joining(gooseAt("v2"), gooseAt("v1"))), nil
	})
	const goose = `{"apiVersion": "example.com/v1", "kind": "Goose", "metadata": {"name": "g"}, "spec": {}}`

	for apiVersion, want := range map[string]string{
		"example.com/v1": goose,
		"example.com/v2": `{"apiVersion":"example.com/v2","kind":"Goose","metadata":{"name":"g"},"spec":{"a":1}}`,
	} {
		if got, err := module.convert(silent(t), goose, apiVersion, `{"a": 1}`); got != want {
			t.Errorf("got %s and %v", got, err)
		}
	}
}
