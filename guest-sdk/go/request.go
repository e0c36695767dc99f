package trimtab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/raw"
)

// Operation is what a request does to its object.
type Operation string

// The operations. Only a validator can have OpDelete.
const (
	OpCreate Operation = "CREATE"
	OpUpdate Operation = "UPDATE"
	OpDelete Operation = "DELETE"
)

// Request is what the API server asks a [Webhook] about.
type Request[T any] struct {
	Operation Operation
	// Object is nil on [OpDelete], and OldObject on [OpCreate].
	Object, OldObject *T
	// Name may be empty when the object has a GenerateName.
	Namespace, Name string
	UserInfo        UserInfo
	DryRun          bool
	// Warnings go back to the client, whether or not the request is allowed.
	Warnings []string
}

// UserInfo is who made a request.
type UserInfo struct {
	Username string              `json:"username"`
	UID      string              `json:"uid"`
	Groups   []string            `json:"groups"`
	Extra    map[string][]string `json:"extra"`
}

// Warnf adds a warning, which kubectl prints.
func (r *Request[T]) Warnf(format string, arguments ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, arguments...))
}

// admissionRequest stands in for the type in k8s.io/api, which every module would then link and initialise.
type admissionRequest struct {
	Operation Operation        `json:"operation"`
	Object    *json.RawMessage `json:"object"`
	OldObject *json.RawMessage `json:"oldObject"`
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	UserInfo  UserInfo         `json:"userInfo"`
	DryRun    bool             `json:"dryRun"`
}

// decodeRequest's error wraps a [*codec.Unfit] only if the new object is at fault.
func decodeRequest[T any](text string) (*Request[T], error) {
	var given admissionRequest
	err := codec.Decode(text, &given)
	if err != nil {
		return nil, fmt.Errorf("cannot read the request: %w", err)
	}
	request := &Request[T]{
		Operation: given.Operation, Namespace: given.Namespace, Name: given.Name, UserInfo: given.UserInfo, DryRun: given.DryRun,
	}
	if given.Object != nil {
		if request.Object, err = codec.Object[T](string(*given.Object)); err != nil {
			return nil, fmt.Errorf("the object does not fit this module's type: %w", err)
		}
	}
	if given.OldObject != nil {
		if request.OldObject, err = codec.Object[T](string(*given.OldObject)); err != nil {
			return nil, fmt.Errorf("the stored object does not fit this module's type: %v", err)
		}
	}
	return request, nil
}

func validating[T any](validate func(context.Context, *Request[T]) (field.ErrorList, error)) func(context.Context, string) (raw.Verdict, error) {
	return func(ctx context.Context, text string) (raw.Verdict, error) {
		request, err := decodeRequest[T](text)
		// As an error, it would be a way around a validator whose policy is Ignore.
		if unfit, ok := errors.AsType[*codec.Unfit](err); ok {
			return raw.Verdict{Violations: []raw.Violation{{Field: unfit.Field, Message: unfit.Cause.Error()}}}, nil
		}
		if err != nil {
			return raw.Verdict{}, err
		}
		refusals, err := validate(ctx, request)
		if err != nil {
			return raw.Verdict{}, err
		}
		return raw.Verdict{Violations: violations(refusals), Warnings: request.Warnings}, nil
	}
}

func violations(refusals field.ErrorList) (violations []raw.Violation) {
	for _, refusal := range refusals {
		if refusal == nil {
			continue // from a check that returns a *field.Error, and passed
		}
		violation := raw.Violation{Field: refusal.Field, Message: refusal.ErrorBody()}
		if violation.Field == (*field.Path)(nil).String() {
			violation.Field = ""
		}
		violations = append(violations, violation)
	}
	return violations
}

func mutating[T any](mutate func(context.Context, *Request[T]) error) func(context.Context, string) (raw.Mutation, error) {
	return func(ctx context.Context, text string) (mutation raw.Mutation, err error) {
		request, err := decodeRequest[T](text)
		if err != nil {
			return mutation, err
		}
		// Zero structs stay in both: if one came or went whole, it would take with it the fields that T lacks.
		if _, untyped := any(request.Object).(*unstructured.Unstructured); !untyped {
			if mutation.Before, err = encode(request.Object, nil); err != nil {
				return mutation, err
			}
		}
		if err := mutate(ctx, request); err != nil {
			return mutation, err
		}
		if request.Object == nil {
			return mutation, errors.New("a mutator must leave an object in its request")
		}
		mutation.Warnings = request.Warnings
		mutation.After, err = encode(request.Object, nil)
		return mutation, err
	}
}
