package trimtabtest

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"trimtab.dev/trimtab"
	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/raw"
)

// Run is what one run returned and did.
type Run struct {
	Err error
	// Cleanup is what a finalizer said.
	Cleanup trimtab.Cleanup
	// Violations are why a validator refused. A refusal is no failure: Err is nil.
	Violations field.ErrorList
	// Warnings are those of a validator or a mutator.
	Warnings []string
	// Calls are those that can fail, in order.
	Calls []Call
	// RequeueAfter is the earliest request for another run, or nil.
	RequeueAfter   *time.Duration
	Events         []Event
	Logs           []Log
	Counts, Gauges []Sample

	t testing.TB
}

// Call is one call to the host.
type Call struct {
	// Function is its name in the contract, such as get, apply or set-status, or else http.
	Function string
	Target   trimtab.ObjectRef
	// Body is the JSON that was sent. For remove-condition it is the type, for http "METHOD URL",
	// for exec the command, for connect HOST:PORT, and for send the bytes.
	Body string
	// Options are by their keys in the contract.
	Options map[string]any
}

// Event is an Event about the primary.
type Event struct {
	Type            trimtab.EventType
	Reason, Message string
}

// Log is a line that went to [trimtab.Logger].
type Log struct {
	Level   raw.Level
	Message string
	Fields  map[string]string
}

// Sample is an addition to a counter, or a gauge's value.
type Sample struct {
	Name   string
	Labels map[string]string
	Value  float64
}

// MustSucceed ends the test if the run failed. It returns the run.
func (r *Run) MustSucceed() *Run {
	r.t.Helper()
	if r.Err != nil {
		r.t.Fatalf("the run failed: %s: %v", trimtab.Reason(r.Err), r.Err)
	}
	return r
}

// Writes are the calls that change an object, other than by the primary's status.
func (r *Run) Writes() []Call {
	return slices.DeleteFunc(slices.Clone(r.Calls), func(call Call) bool {
		return !slices.Contains([]string{"apply", "create", "patch", "delete", "post", "prune"}, call.Function)
	})
}

// Condition is the condition of this type as the run left it, or nil.
func (r *Run) Condition(conditionType string) (last *metav1.Condition) {
	r.t.Helper()
	type status struct {
		Conditions []*metav1.Condition `json:"conditions"`
	}
	for _, call := range r.Calls {
		var set []*metav1.Condition
		switch {
		case call.Function == "set-status":
			set = body[status](r, call).Conditions
		case call.Function == "set-condition":
			set = append(set, body[metav1.Condition](r, call))
		case call.Function == "remove-condition" && call.Body == conditionType:
			last = nil
		}
		for _, condition := range set {
			if condition.Type == conditionType {
				last = condition
			}
		}
	}
	return last
}

// Applied are the objects of the kind T that the run applied, in order.
func Applied[T any](r *Run) []*T {
	r.t.Helper()
	return written[T](r, "apply")
}

// Created are the objects of the kind T that the run created, in order.
func Created[T any](r *Run) []*T {
	r.t.Helper()
	return written[T](r, "create")
}

// Status is the last status that the run set, or nil.
func Status[T any](r *Run) *T {
	r.t.Helper()
	for _, call := range slices.Backward(r.Calls) {
		if call.Function == "set-status" {
			return body[T](r, call)
		}
	}
	return nil
}

func written[T any](r *Run, function string) (objects []*T) {
	r.t.Helper()
	kind := trimtab.KindOf[T]()
	for _, call := range r.Calls {
		if call.Function == function && call.Target.Kind == (raw.Kind{APIVersion: kind.APIVersion, Kind: kind.Kind}) {
			objects = append(objects, body[T](r, call))
		}
	}
	return objects
}

func body[T any](r *Run, call Call) *T {
	r.t.Helper()
	value := new(T)
	if err := codec.Decode(call.Body, value); err != nil {
		r.t.Fatalf("what the run sent with %s is no %T: %v", call.Function, *value, err)
	}
	return value
}
