package codec

import (
	"encoding"
	"encoding/json"
	"math"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	metaV1 = "k8s.io/apimachinery/pkg/apis/meta/v1"
	second = `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`
	zone   = `(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`
)

// patterns hold types that decode themselves to the text that they parse. The format date-time does
// not: it takes a lower-case z and an offset of 99 hours. Keys are names, so that no package is linked.
var patterns = map[string]string{
	metaV1 + ".Time":      second + `(\.\d{1,9})?` + zone,
	metaV1 + ".MicroTime": second + `\.\d{6}` + zone,
	metaV1 + ".Duration":  `^[+-]?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)$`,
	// controller-gen's own pattern takes a fraction as the exponent.
	"k8s.io/apimachinery/pkg/api/resource.Quantity": `^[^eE]*(Ei?|[eE][+-]?\d{1,9})?$`,
}

// Narrow tightens the schema that controller-gen made for a type, which admits more than the type holds.
func Narrow(schema Fields, goType reflect.Type) {
	if schema == nil {
		return
	}
	if pattern, ok := patterns[goType.PkgPath()+"."+goType.Name()]; ok {
		if schema["pattern"] == nil {
			schema["pattern"] = pattern
		} else if schema["pattern"] != pattern {
			require(schema, Fields{"pattern": pattern})
		}
		return
	}
	if goType == reflect.TypeFor[intstr.IntOrString]() {
		bound(schema, math.MinInt32, math.MaxInt32)
	}
	if decodesItself(goType) {
		return
	}
	switch kind := goType.Kind(); kind {
	case reflect.Pointer:
		Narrow(schema, goType.Elem())
	case reflect.Struct:
		narrowFields(schema, goType)
	case reflect.Map:
		Narrow(child(schema, "additionalProperties"), goType.Elem())
	case reflect.Slice, reflect.Array:
		if kind == reflect.Array && schema["type"] == "array" {
			// The decoder would drop the extra items, and make up the missing ones.
			schema["minItems"], schema["maxItems"] = goType.Len(), goType.Len()
		}
		Narrow(child(schema, "items"), goType.Elem())
	default:
		if schema["type"] == "integer" || schema["type"] == "number" {
			narrowNumber(schema, goType)
		}
	}
}

func narrowFields(schema Fields, goType reflect.Type) {
	for _, field := range fieldsOf(goType) {
		part := schema
		if field.name != "" {
			part = child(child(schema, "properties"), field.name)
		}
		Narrow(part, goType.Field(field.index).Type)
	}
}

// The API server holds integers to int64, which is also int under Wasm.
func narrowNumber(schema Fields, goType reflect.Type) {
	switch goType.Kind() {
	case reflect.Int8, reflect.Int16, reflect.Int32:
		half := math.Ldexp(1, goType.Bits()-1)
		bound(schema, -half, half-1)
	case reflect.Uint8, reflect.Uint16, reflect.Uint32:
		if goType.Kind() == reflect.Uint32 && schema["format"] == "int32" {
			schema["format"] = "int64"
		}
		bound(schema, 0, math.Ldexp(1, goType.Bits())-1)
	case reflect.Uint, reflect.Uint64, reflect.Uintptr:
		bound(schema, 0, math.Inf(1))
	case reflect.Float32:
		bound(schema, -math.MaxFloat32, math.Inf(1))
		if number(schema["maximum"], math.Inf(1)) > math.MaxFloat32 {
			// To check a whole number the API server makes the maximum an int64, so one must fit that.
			require(schema, Fields{"anyOf": []any{Fields{"maximum": math.MaxFloat32}, Fields{"maximum": 9e18}}})
		}
	}
}

// bound sets the minimum and the maximum, unless a marker's are tighter.
func bound(schema Fields, low, high float64) {
	if number(schema["minimum"], math.Inf(-1)) < low {
		schema["minimum"] = low
		delete(schema, "exclusiveMinimum")
	}
	if number(schema["maximum"], math.Inf(1)) > high {
		schema["maximum"] = high
		delete(schema, "exclusiveMaximum")
	}
}

func require(schema, check Fields) {
	all, _ := schema["allOf"].([]any)
	if !slices.ContainsFunc(all, func(one any) bool { return reflect.DeepEqual(one, check) }) {
		schema["allOf"] = append(all, check)
	}
}

func number(value any, otherwise float64) float64 {
	switch value := value.(type) {
	case int64:
		return float64(value)
	case float64:
		return value
	}
	return otherwise
}

func child(schema Fields, key string) Fields {
	found, _ := schema[key].(Fields)
	return found
}

func decodesItself(goType reflect.Type) bool {
	pointer := reflect.PointerTo(goType)
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}
