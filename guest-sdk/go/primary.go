package trimtab

import (
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/internal/run"
	"trimtab.dev/trimtab/raw"
)

const observedGeneration = "observedGeneration"

// SetStatus sets the primary's whole status, except that conditions merge by type with those already
// there. Nothing is sent when nothing would change.
//
// Leave ObservedGeneration zero, in the status and in its conditions: it becomes the primary's
// generation. The host sets LastTransitionTime.
func SetStatus(ctx context.Context, status any) error {
	return report(ctx, raw.HostFrom(ctx).SetStatus, status, func(fields codec.Fields, current run.Run) {
		if _, present := fields[observedGeneration]; present || codec.HasField(status, observedGeneration) {
			stamp(fields, current)
		}
		conditions, _ := fields["conditions"].([]any)
		for _, condition := range conditions {
			if condition, ok := condition.(codec.Fields); ok {
				stampCondition(condition, current)
			}
		}
	})
}

// SetCondition sets one of the primary's conditions, as [SetStatus] would, and leaves the rest of its
// status alone.
func SetCondition(ctx context.Context, condition metav1.Condition) error {
	return report(ctx, raw.HostFrom(ctx).SetCondition, condition, stampCondition)
}

// RemoveCondition removes one of the primary's conditions, and leaves the rest of its status alone.
func RemoveCondition(ctx context.Context, conditionType string) error {
	return fromHost(raw.HostFrom(ctx).RemoveCondition(conditionType))
}

// Ready is the condition Ready=True.
func Ready(reason, message string) metav1.Condition {
	return metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

// NotReady is the condition Ready=False.
func NotReady(reason, message string) metav1.Condition {
	return metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

// RequeueAfter asks for another run if this one succeeds; the earliest request counts. Use it for time
// and for things outside the cluster. What a run reads needs no polling.
func RequeueAfter(ctx context.Context, delay time.Duration) {
	raw.HostFrom(ctx).RequeueAfter(milliseconds(delay))
}

// EventType says whether an Event is routine.
type EventType = raw.EventType

// The types of Event.
const (
	Normal  = raw.Normal
	Warning = raw.Warning
)

// Event records an Event about the primary. Equal Events merge. It needs no declaration.
func Event(ctx context.Context, eventType EventType, reason, message string) {
	raw.HostFrom(ctx).Event(eventType, reason, message)
}

func report(ctx context.Context, send func(string) error, value any, complete func(codec.Fields, run.Run)) error {
	current, ok := run.From(ctx)
	if !ok {
		return errForeignContext
	}
	fields, err := codec.ToFields(value)
	if err == nil {
		complete(fields, current)
	}
	text, err := encode(fields, err)
	if err != nil {
		return err
	}
	return fromHost(send(text))
}

func stamp(fields codec.Fields, current run.Run) {
	if given := fields[observedGeneration]; (given == nil || given == int64(0)) && current.Generation != 0 {
		fields[observedGeneration] = current.Generation
	}
}

func stampCondition(condition codec.Fields, current run.Run) {
	// The conditions of Deployments, Jobs and others in the old groups lack the field.
	if strings.Contains(current.Group, ".") {
		stamp(condition, current)
	}
}
