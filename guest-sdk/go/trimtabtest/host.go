package trimtabtest

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"trimtab.dev/trimtab"
	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/raw"
)

// host is the raw.Host of one run.
type host struct {
	harness Harness
	store   store
	// forbids is nil for a controller.
	forbids func(function string) bool

	// A run may call from several goroutines.
	lock sync.Mutex
	run  *Run
	// connections are by their numbers, from 1.
	connections []*connection
}

func (h *host) note(change func(*Run)) {
	h.lock.Lock()
	defer h.lock.Unlock()
	change(h.run)
}

// call records a call that can fail, and returns its options.
func (h *host) call(call Call, options string) (map[string]any, error) {
	if options != "" {
		if err := codec.Decode(options, &call.Options); err != nil {
			return nil, err
		}
	}
	h.note(func(r *Run) { r.Calls = append(r.Calls, call) })
	if h.forbids != nil && h.forbids(call.Function) {
		return nil, &raw.Error{Reason: "Forbidden", Message: "this webhook may not call " + call.Function}
	}
	if h.harness.Fail != nil {
		if err := h.harness.Fail(call); err != nil {
			return nil, &raw.Error{Reason: trimtab.Reason(err), Message: err.Error()}
		}
	}
	return call.Options, nil
}

func (h *host) send(call Call) error {
	_, err := h.call(call, "")
	return err
}

func (h *host) Get(target raw.ObjectRef, options string) (string, error) {
	given, err := h.call(Call{Function: "get", Target: target}, options)
	if part, ok := given["subresource"].(string); ok {
		if found, ok := h.harness.Subresources[target.Name+"/"+part]; ok {
			return codec.Text(found)
		} else if part != "status" {
			return "", nil
		}
	}
	if found := h.store.get(target); err == nil && found != nil {
		return codec.Text(found)
	}
	return "", err
}

func (h *host) List(kind raw.Kind, options string) (texts []string, err error) {
	given, err := h.call(Call{Function: "list", Target: raw.ObjectRef{Kind: kind}}, options)
	if err != nil {
		return nil, err
	}
	found, err := h.store.list(kind, given)
	for _, object := range found {
		texts = append(texts, text(h.run.t, object))
	}
	return texts, err
}

func (h *host) Apply(object, options string) (string, error) {
	return h.write("apply", object, options)
}

func (h *host) Create(object, options string) (string, error) {
	return h.write("create", object, options)
}

func (h *host) write(function, body, options string) (string, error) {
	var sent unstructured.Unstructured
	if err := codec.Decode(body, &sent); err != nil {
		return "", err
	}
	kind := raw.Kind{APIVersion: sent.GetAPIVersion(), Kind: sent.GetKind()}
	target := raw.ObjectRef{Kind: kind, Namespace: sent.GetNamespace(), Name: sent.GetName()}
	if _, err := h.call(Call{Function: function, Target: target, Body: body}, options); err != nil {
		return "", err
	}
	if namesake := h.store.get(target); namesake != nil {
		sent.SetUID(namesake.GetUID())
		sent.SetGeneration(namesake.GetGeneration())
		if status, ok := namesake.Object["status"]; ok {
			sent.Object["status"] = status
		}
	}
	return codec.Text(&sent)
}

func (h *host) Patch(target raw.ObjectRef, body, options string) (string, error) {
	if _, err := h.call(Call{Function: "patch", Target: target, Body: body}, options); err != nil {
		return "", err
	}
	if found := h.store.get(target); found != nil {
		return codec.Text(found)
	}
	return "", &raw.Error{Reason: "NotFound", Message: "the harness has no " + target.Kind.Kind + " " + target.Name}
}

func (h *host) Delete(target raw.ObjectRef, options string) error {
	_, err := h.call(Call{Function: "delete", Target: target}, options)
	return err
}

func (h *host) Post(target raw.ObjectRef, subresource, body string) (string, error) {
	return body, h.send(Call{Function: "post", Target: target, Body: body, Options: map[string]any{"subresource": subresource}})
}

func (h *host) Prune(kind raw.Kind) ([]raw.ObjectRef, error) {
	return nil, h.send(Call{Function: "prune", Target: raw.ObjectRef{Kind: kind}})
}

func (h *host) SetStatus(status string) error {
	return h.send(Call{Function: "set-status", Body: status})
}

func (h *host) SetCondition(condition string) error {
	return h.send(Call{Function: "set-condition", Body: condition})
}

func (h *host) RemoveCondition(conditionType string) error {
	return h.send(Call{Function: "remove-condition", Body: conditionType})
}

func (h *host) RequeueAfter(milliseconds uint64) {
	delay := time.Duration(milliseconds) * time.Millisecond
	h.note(func(r *Run) {
		if r.RequeueAfter == nil || delay < *r.RequeueAfter {
			r.RequeueAfter = &delay
		}
	})
}

func (h *host) Event(eventType raw.EventType, reason, message string) {
	h.note(func(r *Run) { r.Events = append(r.Events, Event{eventType, reason, message}) })
}

func (h *host) Log(level raw.Level, message string, fields []raw.Field) {
	h.run.t.Log(message, fields)
	h.note(func(r *Run) { r.Logs = append(r.Logs, Log{level, message, toMap(fields)}) })
}

func (h *host) Count(name string, labels []raw.Field, by float64) {
	h.note(func(r *Run) { r.Counts = append(r.Counts, Sample{name, toMap(labels), by}) })
}

func (h *host) Gauge(name string, labels []raw.Field, value float64) {
	h.note(func(r *Run) { r.Gauges = append(r.Gauges, Sample{name, toMap(labels), value}) })
}

func (h *host) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := h.send(Call{Function: "http", Body: request.Method + " " + request.URL.String()}); err != nil {
		return nil, err
	}
	if h.harness.HTTP == nil {
		return nil, errors.New("the run sent a request, but Harness.HTTP is nil")
	}
	served := request.Clone(request.Context())
	if served.Body == nil {
		served.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	h.harness.HTTP.ServeHTTP(recorder, served)
	response := recorder.Result()
	response.Request = request
	return response, nil
}

func toMap(fields []raw.Field) map[string]string {
	values := map[string]string{}
	for _, field := range fields {
		values[field.Key] = field.Value
	}
	return values
}
