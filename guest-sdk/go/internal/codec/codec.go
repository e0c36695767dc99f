// Package codec turns Go values into the contract's JSON text, and back.
package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"trimtab.dev/trimtab/internal/kinds"
)

// Fields is a JSON object.
type Fields = map[string]any

// Decode reads JSON as the API server does: keys match exactly, and integers keep 64 bits.
func Decode(text string, into any) error {
	if object, ok := into.(*unstructured.Unstructured); ok {
		into = &object.Object
	}
	return kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), into)
}

// DecodeStrict is Decode, but refuses unknown and repeated keys.
func DecodeStrict(text string, into any) error {
	unknown, err := kjson.UnmarshalStrict([]byte(text), into)
	return errors.Join(append(unknown, err)...)
}

// Text is a value's JSON. Bytes are taken to be JSON already.
func Text(value any) (string, error) {
	if text, ok := value.([]byte); ok {
		return string(text), nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// ToFields is a copy of a value that encodes as a JSON object, less what its author did not set.
func ToFields(value any) (Fields, error) {
	text, err := Text(value)
	if err != nil {
		return nil, err
	}
	var fields Fields
	if err := Decode(text, &fields); err != nil || fields == nil {
		return nil, fmt.Errorf("the %T is nil, or does not encode as a JSON object", value)
	}
	dropUnset(reflect.ValueOf(value), fields)
	return fields, nil
}

// Manifest is ToFields for a whole object, with the apiVersion and kind that Go types leave empty.
func Manifest(object any) (Fields, error) {
	fields, err := ToFields(object)
	if err != nil {
		return nil, err
	}
	if fields["apiVersion"] == nil || fields["kind"] == nil {
		goType := reflect.Indirect(reflect.ValueOf(object)).Type()
		if goType.Kind() == reflect.Map || goType == reflect.TypeFor[unstructured.Unstructured]() {
			return nil, errors.New("an unstructured object must have an apiVersion and a kind")
		}
		kind, err := kinds.Of(goType)
		if err != nil {
			return nil, err
		}
		fields["apiVersion"], fields["kind"] = kind.APIVersion, kind.Kind
	}
	return fields, nil
}

// Prepare fills the caches that encoding and decoding a type need, which takes milliseconds.
func Prepare(goType reflect.Type) {
	object := reflect.New(goType).Interface()
	// Whatever fails here fails again in the run, where it can be reported.
	_, _ = ToFields(object)
	_ = Decode(`{"metadata":{}}`, object)
	prepareFields(goType)
}
