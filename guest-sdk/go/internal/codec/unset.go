package codec

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
)

// dropUnset removes from encoded what encoding/json wrote for fields that nobody set: `null`, and the
// `strategy: {}` or `targetPort: 0` of a zero struct. An apply would claim those fields.
func dropUnset(value reflect.Value, encoded any) {
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	switch encoded := encoded.(type) {
	case []any:
		if value.Kind() == reflect.Slice && value.Len() == len(encoded) {
			for i, item := range encoded {
				dropUnset(value.Index(i), item)
			}
		}
	case Fields:
		switch {
		case value.Kind() == reflect.Struct:
			dropUnsetFields(value, encoded)
		case value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.String:
			for key, item := range value.Seq2() {
				dropUnset(item, encoded[key.String()])
			}
		}
	}
}

func dropUnsetFields(value reflect.Value, encoded Fields) {
	for _, field := range fieldsOf(value.Type()) {
		if field.name == "" {
			dropUnset(value.Field(field.index), encoded)
			continue
		}
		item, present := encoded[field.name]
		switch {
		case !present:
		case item == nil, field.zeroIsUnset && value.Field(field.index).IsZero():
			delete(encoded, field.name)
		default:
			dropUnset(value.Field(field.index), item)
		}
	}
}

type field struct {
	index int
	// name is empty for an embedded struct.
	name        string
	zeroIsUnset bool
}

var fieldCache sync.Map // of reflect.Type to []field

func fieldsOf(goType reflect.Type) []field {
	if cached, ok := fieldCache.Load(goType); ok {
		return cached.([]field)
	}
	// The API server reads built-in kinds into these same structs, so to it zero and absent are one.
	// In a custom resource they differ: `spec: {}` gets defaults.
	builtIn := strings.HasPrefix(goType.PkgPath(), "k8s.io/")
	var fields []field
	for declared := range goType.Fields() {
		name, options, _ := strings.Cut(declared.Tag.Get("json"), ",")
		if name == "-" || !declared.IsExported() && !declared.Anonymous {
			continue
		}
		if !declared.Anonymous {
			name = cmp.Or(name, declared.Name)
		}
		optional := strings.Contains(options, "omitempty")
		fields = append(fields, field{declared.Index[0], name, optional && (builtIn || name == "status")})
	}
	fieldCache.Store(goType, fields)
	return fields
}

func prepareFields(goType reflect.Type) {
	switch goType.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if goType.Elem() != goType {
			prepareFields(goType.Elem())
		}
	case reflect.Struct:
		if _, done := fieldCache.Load(goType); !done {
			for _, field := range fieldsOf(goType) {
				prepareFields(goType.Field(field.index).Type)
			}
		}
	}
}

// HasField says whether a struct, or a pointer to one, has a field of this name in JSON.
func HasField(object any, name string) bool {
	return hasField(reflect.TypeOf(object), name)
}

func hasField(goType reflect.Type, name string) bool {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if goType.Kind() != reflect.Struct {
		return false
	}
	for _, field := range fieldsOf(goType) {
		if field.name == name || field.name == "" && hasField(goType.Field(field.index).Type, name) {
			return true
		}
	}
	return false
}
