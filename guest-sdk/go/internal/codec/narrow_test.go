package codec

import (
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func narrowed[T any](t *testing.T, generated, want string) {
	t.Helper()
	var schema, got, wanted Fields
	if err := Decode(generated, &schema); err != nil {
		t.Fatal(err)
	}
	// Twice, as two types may stand for one kind.
	Narrow(schema, reflect.TypeFor[T]())
	Narrow(schema, reflect.TypeFor[T]())
	text, err := json.Marshal(schema)
	if err := errors.Join(err, json.Unmarshal(text, &got), json.Unmarshal([]byte(want), &wanted)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s should have %s, not %s", reflect.TypeFor[T](), want, text)
	}
}

func TestASchemaIsNarrowedToItsType(t *testing.T) {
	const integer, octet = `{"type": "integer"}`, `{"type": "integer", "minimum": 0, "maximum": 255}`
	type Inner struct {
		N *uint8 `json:"n"`
	}
	type outer struct {
		Inner `json:",inline"`
	}
	narrowed[int8](t, integer, `{"type": "integer", "minimum": -128, "maximum": 127}`)
	narrowed[uint](t, integer, `{"type": "integer", "minimum": 0}`)
	narrowed[int](t, integer, integer)
	narrowed[named](t, integer, integer)
	narrowed[uint32](t, `{"type": "integer", "format": "int32"}`, `{"type": "integer", "format": "int64", "minimum": 0, "maximum": 4294967295}`)
	narrowed[uint8](t, `{"type": "integer", "minimum": 1, "maximum": 300, "exclusiveMaximum": true}`, `{"type": "integer", "minimum": 1, "maximum": 255}`)
	narrowed[float32](t, `{"type": "number", "minimum": 0}`,
		`{"type": "number", "minimum": 0, "allOf": [{"anyOf": [{"maximum": 3.4028234663852886e38}, {"maximum": 9e18}]}]}`)
	narrowed[intstr.IntOrString](t, `{}`, `{"minimum": -2147483648, "maximum": 2147483647}`)
	narrowed[[]byte](t, `{"type": "string"}`, `{"type": "string"}`)
	narrowed[[2]byte](t, `{"type": "array", "items": `+integer+`}`, `{"type": "array", "minItems": 2, "maxItems": 2, "items": `+octet+`}`)
	narrowed[map[string]outer](t, `{"additionalProperties": {"properties": {"n": `+integer+`}}}`, `{"additionalProperties": {"properties": {"n": `+octet+`}}}`)
}

func agrees[T any](t *testing.T, texts ...string) {
	t.Helper()
	schema := Fields{}
	Narrow(schema, reflect.TypeFor[T]())
	pattern := regexp.MustCompile(schema["pattern"].(string))
	for _, text := range texts {
		if err := Decode(strconv.Quote(text), new(T)); pattern.MatchString(text) != (err == nil) {
			t.Errorf("the pattern of %s and its decoder (%v) disagree on %q", reflect.TypeFor[T](), err, text)
		}
	}
}

func TestAPatternAdmitsWhatItsTypeParses(t *testing.T) {
	const at = "2030-01-02T03:04:05"
	times := []string{at + "Z", at + "z", at + ".123456-07:00", at + ".1Z", at + "x1Z", at + "+99:00", at + "Ztail"}
	agrees[metav1.Time](t, times...)
	agrees[metav1.MicroTime](t, times...)
	agrees[metav1.Duration](t, "0", "1h30m", "-.5s", "1µs", "", "1", "1d", "soon")
	agrees[resource.Quantity](t, "1", "1.5Gi", "1E", "1Ei", "1e-3", "1e1.5")
}

// named decodes itself, so its width says nothing of what it takes.
type named uint8

func (*named) UnmarshalJSON([]byte) error { return nil }
