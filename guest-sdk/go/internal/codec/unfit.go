package codec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Unfit is a part of an object that its Go type cannot hold.
type Unfit struct {
	// Field is a path such as spec.ports[1].port, or empty for the object as a whole.
	Field string
	Cause error
}

func (u *Unfit) Error() string {
	return strings.TrimPrefix(u.Field+": "+u.Cause.Error(), ": ")
}

// Object decodes a T. Its error is an [*Unfit].
func Object[T any](text string) (*T, error) {
	object := new(T)
	err := Decode(text, object)
	if err == nil {
		return object, nil
	}
	var whole any
	_ = Decode(text, &whole) // what is not JSON has no field to blame
	unfit := locate(whole, err, func(part any) error {
		text, _ := Text(part) // it came from JSON
		return Decode(text, new(T))
	})
	unfit.Field = strings.TrimPrefix(unfit.Field, ".")
	return nil, unfit
}

// locate finds the smallest part of value that fails on its own. The decoder's errors have no indices,
// and name no field at all when a type decodes itself, as a Quantity or a Time does.
func locate(value any, cause error, try func(any) error) *Unfit {
	within := func(step string, part any, wrap func(any) any) *Unfit {
		tryPart := func(part any) error { return try(wrap(part)) }
		err := tryPart(part)
		if err == nil {
			return nil
		}
		unfit := locate(part, err, tryPart)
		unfit.Field = step + unfit.Field
		return unfit
	}
	// If it fails even when empty, the value is of the wrong shape and its parts are not to blame.
	if fields, ok := value.(Fields); ok && try(Fields{}) == nil {
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if unfit := within("."+key, fields[key], func(part any) any { return Fields{key: part} }); unfit != nil {
				return unfit
			}
		}
	}
	if items, ok := value.([]any); ok && try([]any{}) == nil {
		for i, item := range items {
			if unfit := within(fmt.Sprintf("[%d]", i), item, func(part any) any { return []any{part} }); unfit != nil {
				return unfit
			}
		}
	}
	return &Unfit{Cause: cause}
}
