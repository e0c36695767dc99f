package trimtab

import (
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/raw"
)

var errForeignContext = errors.New("this context belongs to no run: pass on the one that the controller's function was given")

// reasoned is an error with a reason. It is an APIStatus, for apierrors.IsNotFound and its like.
type reasoned struct {
	error
	reason string
	status string
}

func (e *reasoned) Unwrap() error { return e.error }

func (e *reasoned) Status() (status metav1.Status) {
	if codec.Decode(e.status, &status) != nil {
		status = metav1.Status{Status: metav1.StatusFailure, Message: e.Error()}
	}
	status.Reason = metav1.StatusReason(e.reason)
	return status
}

// Errorf is [fmt.Errorf] with a reason: one CamelCase word, as in a condition or an Event.
func Errorf(reason, format string, arguments ...any) error {
	return &reasoned{error: fmt.Errorf(format, arguments...), reason: reason}
}

// Reason is the reason of the outermost error that has one. It is ReconcileError if none has, and ""
// for nil.
//
// Reasons are an open set: Kubernetes' (NotFound, Conflict, Forbidden, Invalid, ...), the host's
// (NotDeclared, OutOfScope, AlreadyOwned, UnknownKind, Unavailable, LimitExceeded), the SDK's
// (InvalidObject, InvalidConfig, HttpError) and your own. The functions of
// k8s.io/apimachinery/pkg/api/errors work on the errors of this package too.
func Reason(err error) string {
	if err == nil {
		return ""
	}
	if known, ok := errors.AsType[*reasoned](err); ok {
		return known.reason
	}
	if refusal, ok := errors.AsType[*raw.Error](err); ok {
		return refusal.Reason
	}
	return "ReconcileError"
}

func fromHost(err error) error {
	if refusal, ok := err.(*raw.Error); ok {
		return &reasoned{errors.New(refusal.Message), refusal.Reason, refusal.Status}
	}
	return err
}

// scheduled is an error that says when to try again.
type scheduled struct {
	error
	retry raw.Retry
	delay time.Duration
}

func (e *scheduled) Unwrap() error { return e.error }

func schedule(err error, retry raw.Retry, delay time.Duration) error {
	if err == nil {
		return nil
	}
	return &scheduled{err, retry, delay}
}

// Permanent marks an error so that the run is not retried until the primary, or something that the run
// read, changes. Any other error is retried with back-off. Nil stays nil.
func Permanent(err error) error { return schedule(err, raw.OnChange, 0) }

// IsPermanent says whether the outermost mark on an error is that of [Permanent].
func IsPermanent(err error) bool {
	marked, ok := errors.AsType[*scheduled](err)
	return ok && marked.retry == raw.OnChange
}

// RetryAfter marks an error so that the run is retried after a delay, with no back-off. Nil stays nil.
func RetryAfter(err error, delay time.Duration) error { return schedule(err, raw.After, delay) }

func failure(err error) *raw.Failure {
	if err == nil {
		return nil
	}
	failed := &raw.Failure{Reason: Reason(err), Message: err.Error()}
	if marked, ok := errors.AsType[*scheduled](err); ok {
		failed.Retry, failed.AfterMilliseconds = marked.retry, milliseconds(marked.delay)
	}
	return failed
}

// milliseconds rounds up, so that a run asked for at a deadline does not come before it.
func milliseconds(delay time.Duration) uint64 {
	const unit = uint64(time.Millisecond)
	return (uint64(max(delay, 0)) + unit - 1) / unit
}
