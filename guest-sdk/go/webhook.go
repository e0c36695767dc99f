package trimtab

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"trimtab.dev/trimtab/raw"
)

// Webhook is an admission webhook: one kind, the function that validates or mutates it, and all that the
// function reads. Each method changes the webhook, and returns it.
//
// The function may call [Get] and [List], which ask the API server and default to the request's namespace,
// and use [Config] and [Logger]. Writes and HTTP are Forbidden. An error or a panic is no verdict: the
// [FailurePolicy] decides.
type Webhook struct {
	name          string
	kind          Kind
	operations    []Operation
	failurePolicy FailurePolicy
	grants        []grant

	// One of these is set.
	validate func(ctx context.Context, request string) (raw.Verdict, error)
	mutate   func(ctx context.Context, request string) (raw.Mutation, error)
}

// FailurePolicy is what the API server does when a webhook gives no verdict.
type FailurePolicy string

const (
	// Fail refuses the request.
	Fail FailurePolicy = "Fail"
	// Ignore goes on without the webhook.
	Ignore FailurePolicy = "Ignore"
)

// NewValidator declares a validating webhook for the kind that T stands for. The request is refused if the
// list has an entry, or if its object does not fit T.
func NewValidator[T any](validate func(context.Context, *Request[T]) (field.ErrorList, error)) *Webhook {
	return &Webhook{kind: KindOf[T](), validate: validating(validate)}
}

// NewUnstructuredValidator is [NewValidator] for a kind that has no Go type.
func NewUnstructuredValidator(kind Kind, validate func(context.Context, *Request[unstructured.Unstructured]) (field.ErrorList, error)) *Webhook {
	return &Webhook{kind: kind, validate: validating(validate)}
}

// NewMutator declares a mutating webhook for the kind that T stands for. The function changes
// [Request.Object]. Only its changes are sent, so fields that T lacks survive.
func NewMutator[T any](mutate func(context.Context, *Request[T]) error) *Webhook {
	return &Webhook{kind: KindOf[T](), mutate: mutating(mutate)}
}

// NewUnstructuredMutator is [NewMutator] for a kind that has no Go type.
func NewUnstructuredMutator(kind Kind, mutate func(context.Context, *Request[unstructured.Unstructured]) error) *Webhook {
	return &Webhook{kind: kind, mutate: mutating(mutate)}
}

// Named names the webhook; the default is its kind in lower case. A validator and a mutator may share a name.
func (w *Webhook) Named(name string) *Webhook {
	w.name = name
	return w
}

// Operations says which requests it gets. The default is [OpCreate] and [OpUpdate].
func (w *Webhook) Operations(operations ...Operation) *Webhook {
	w.operations = operations
	return w
}

// FailurePolicy says what happens when it gives no verdict. The default is [Fail].
func (w *Webhook) FailurePolicy(policy FailurePolicy) *Webhook {
	w.failurePolicy = policy
	return w
}

// Reads lets the function get and list a kind. The request's own objects need no declaration.
func (w *Webhook) Reads(kind Kind) *Webhook { return w.Allows(kind, "get", "list") }

// Allows asks for exactly these verbs, such as get alone.
func (w *Webhook) Allows(kind Kind, verbs ...string) *Webhook {
	w.grants = append(w.grants, grant{kind: kind, verbs: verbs})
	return w
}

func (w *Webhook) nameOrDefault() string { return cmp.Or(w.name, strings.ToLower(w.kind.Kind)) }

// The types of webhook, as the descriptor spells them.
const (
	validatingType = "validating"
	mutatingType   = "mutating"
)

func (w *Webhook) webhookType() string {
	if w.mutate != nil {
		return mutatingType
	}
	return validatingType
}
