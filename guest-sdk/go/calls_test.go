package trimtab_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"trimtab.dev/trimtab"
	"trimtab.dev/trimtab/egress"
	"trimtab.dev/trimtab/raw"
	"trimtab.dev/trimtab/trimtabtest"
)

type Widget struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec   struct{}     `json:"spec,omitempty"`
	Status widgetStatus `json:"status,omitempty"`
}

type widgetStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions"`
}

var widgets = trimtab.Register[Widget](trimtab.Kind{APIVersion: "example.com/v1"})

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func try(t *testing.T, harness trimtabtest.Harness, calls func(context.Context) error) *trimtabtest.Run {
	t.Helper()
	primary := &Widget{ObjectMeta: metav1.ObjectMeta{Name: "w", Namespace: "shop", Generation: 7}}
	return trimtabtest.Reconcile(t, harness, func(ctx context.Context, _ *Widget) error { return calls(ctx) }, primary)
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func bodies(run *trimtabtest.Run) (bodies []string) {
	for _, call := range run.MustSucceed().Calls {
		bodies = append(bodies, call.Body)
	}
	return bodies
}

func TestEveryOptionReachesTheHostUnderItsKey(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: named("p")}
	run := try(t, trimtabtest.Harness{Objects: []any{pod}}, func(ctx context.Context) error {
		return errors.Join(
			errorOf(trimtab.Get[corev1.Pod](ctx, "p", trimtab.InNamespace("n"), trimtab.Live(), trimtab.Unsubscribed())),
			errorOf(trimtab.List[metav1.PartialObjectMetadata](ctx, trimtab.OfKind(widgets), trimtab.AllNamespaces(),
				trimtab.MatchingLabels("a=b"), trimtab.MatchingFields("c=d"), trimtab.Children())),
			errorOf(trimtab.Apply(ctx, pod, trimtab.Unowned(), trimtab.Force(false), trimtab.MustExist(), trimtab.Adopt(), trimtab.Replace())),
			errorOf(trimtab.Create(ctx, pod, trimtab.Tracked())),
			errorOf(trimtab.Patch[corev1.Pod](ctx, "p", []byte("[]"), trimtab.JSONPatch(), trimtab.Subresource("status"))),
			errorOf(trimtab.Patch[corev1.Pod](ctx, "p", map[string]any{}, trimtab.StrategicPatch())),
			trimtab.Delete[corev1.Pod](ctx, "p", trimtab.DeleteOptions(*metav1.NewDeleteOptions(0))),
			errorOf(trimtab.Post[corev1.Pod, metav1.Status](ctx, "p", "eviction", &policyv1.Eviction{})),
			errorOf(trimtab.Prune[corev1.Pod](ctx)),
		)
	}).MustSucceed()

	var calls []string
	for _, call := range run.Calls {
		calls = append(calls, fmt.Sprint(call.Function, " ", call.Target.Kind.Kind, " ", call.Target.Namespace, "/", call.Target.Name, " ", call.Options))
	}
	equal(t, calls, []string{
		"get Pod n/p map[live:true subscribe:false]",
		"list Widget / map[children:true fields:c=d labels:a=b metadataOnly:true namespace:*]",
		"apply Pod /p map[adopt:true force:false mustExist:true ownership:none replace:true]",
		"create Pod /p map[ownership:tracked]",
		"patch Pod /p map[subresource:status type:json]",
		"patch Pod /p map[type:strategic]",
		"delete Pod /p map[gracePeriodSeconds:0]",
		"post Pod /p map[subresource:eviction]",
		"prune Pod / map[]",
	})
	equal(t, run.Calls[7].Body, `{"apiVersion":"policy/v1","kind":"Eviction"}`)
}

func TestAMistakenCallIsRefusedBeforeItIsSent(t *testing.T) {
	for remedy, call := range map[string]func(context.Context) error{
		"Get does not take the option Adopt": func(ctx context.Context) error {
			return errorOf(trimtab.Get[Widget](ctx, "w", trimtab.Adopt()))
		},
		"trimtab.OfKind":   func(ctx context.Context) error { return errorOf(trimtab.List[unstructured.Unstructured](ctx)) },
		"trimtab.Register": func(ctx context.Context) error { return errorOf(trimtab.Apply(ctx, &widgetStatus{})) },
		"an apiVersion":    func(ctx context.Context) error { return errorOf(trimtab.Apply(ctx, &map[string]any{})) },
		"is nil":           func(ctx context.Context) error { return errorOf(trimtab.Apply[Widget](ctx, nil)) },
	} {
		run := try(t, trimtabtest.Harness{}, call)
		if len(run.Calls) != 0 || run.Err == nil || !strings.Contains(run.Err.Error(), remedy) {
			t.Errorf("want %q and no calls, got %v and %v", remedy, run.Err, run.Calls)
		}
	}
}

func TestAnApplyClaimsOnlyWhatWasSet(t *testing.T) {
	deployment := &appsv1.Deployment{ObjectMeta: named("d")}
	deployment.Spec.Replicas = new(int32(0))
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "<é>"}}
	deployment.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	service := &corev1.Service{ObjectMeta: named("s"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	loose := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "K", "big": int64(1<<63 - 1), "none": nil}}

	equal(t, bodies(try(t, trimtabtest.Harness{}, func(ctx context.Context) error {
		return errors.Join(errorOf(trimtab.Apply(ctx, deployment)), errorOf(trimtab.Apply(ctx, service)),
			errorOf(trimtab.Apply(ctx, &Widget{ObjectMeta: named("w")})), errorOf(trimtab.Apply(ctx, loose)))
	})), []string{
		`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"d"},"spec":{"replicas":0,"template":{"spec":{"containers":[{"name":"<é>"}],"volumes":[{"emptyDir":{},"name":"v"}]}}}}`,
		`{"apiVersion":"v1","kind":"Service","metadata":{"name":"s"},"spec":{"ports":[{"port":80}]}}`,
		`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"},"spec":{}}`,
		`{"apiVersion":"v1","big":9223372036854775807,"kind":"K","none":null}`,
	})
	equal(t, deployment.Kind, "")
}

func TestObservedGenerationIsFilledInOnlyWhereItBelongs(t *testing.T) {
	equal(t, bodies(try(t, trimtabtest.Harness{}, func(ctx context.Context) error {
		return errors.Join(
			trimtab.SetStatus(ctx, widgetStatus{Conditions: []metav1.Condition{trimtab.Ready("R", "m")}}),
			trimtab.SetStatus(ctx, &widgetStatus{ObservedGeneration: 3}),
			trimtab.SetStatus(ctx, map[string]any{"observedGeneration": nil}),
			trimtab.SetStatus(ctx, map[string]any{"phase": "Up"}),
			trimtab.SetCondition(ctx, trimtab.NotReady("R", "m")),
		)
	})), []string{
		`{"conditions":[{"message":"m","observedGeneration":7,"reason":"R","status":"True","type":"Ready"}],"observedGeneration":7}`,
		`{"observedGeneration":3}`,
		`{"observedGeneration":7}`,
		`{"phase":"Up"}`,
		`{"message":"m","observedGeneration":7,"reason":"R","status":"False","type":"Ready"}`,
	})

	run := trimtabtest.Reconcile(t, trimtabtest.Harness{}, func(ctx context.Context, _ *appsv1.Deployment) error {
		return trimtab.SetCondition(ctx, trimtab.Ready("R", "m"))
	}, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Generation: 7}})
	equal(t, run.MustSucceed().Condition("Ready").ObservedGeneration, 0)
}

func TestReadsFindWhatTheHarnessHolds(t *testing.T) {
	pod := func(namespace, name, node string) *corev1.Pod {
		metadata := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"node": node}}
		return &corev1.Pod{ObjectMeta: metadata, Spec: corev1.PodSpec{NodeName: node}}
	}
	harness := trimtabtest.Harness{Objects: []any{pod("shop", "b", "x"), pod("shop", "a", "y")}, Children: []any{pod("far", "c", "x")}}
	try(t, harness, func(ctx context.Context) error {
		for want, option := range map[string]trimtab.Option{
			"ab": {}, "cab": trimtab.AllNamespaces(), "c": trimtab.Children(),
			"a": trimtab.MatchingLabels("node in (y)"), "b": trimtab.MatchingFields("spec.nodeName=x"),
		} {
			pods, err := trimtab.List[corev1.Pod](ctx, option)
			got := ""
			for _, pod := range pods {
				got += pod.Name
			}
			equal(t, []any{got, err}, []any{want, nil})
		}
		missing, err := trimtab.Get[corev1.Pod](ctx, "c")
		equal(t, missing, nil)
		return err
	}).MustSucceed()
}

func TestAHostErrorIsAKubernetesError(t *testing.T) {
	harness := trimtabtest.Harness{Fail: func(trimtabtest.Call) error { return trimtab.Errorf("Conflict", "changed") }}
	run := try(t, harness, func(ctx context.Context) error {
		return fmt.Errorf("saving: %w", errorOf(trimtab.Apply(ctx, &Widget{})))
	})

	equal(t, []any{trimtab.Reason(run.Err), apierrors.IsConflict(run.Err), apierrors.IsNotFound(run.Err), run.Err.Error()},
		[]any{"Conflict", true, false, "saving: changed"})
}

func TestReportsAreRecorded(t *testing.T) {
	run := try(t, trimtabtest.Harness{}, func(ctx context.Context) error {
		logger := trimtab.Logger(ctx).With("a", 1).WithGroup("g")
		logger.Warn("first", slog.Group("h", "b", true))
		logger.Debug("second")
		trimtab.Count(ctx, "runs", map[string]string{"k": "v"}, 2)
		trimtab.Gauge(ctx, "size", nil, 3)
		trimtab.Event(ctx, trimtab.Warning, "R", "m")
		trimtab.RequeueAfter(ctx, time.Minute)
		trimtab.RequeueAfter(ctx, time.Hour)
		return errors.Join(trimtab.SetCondition(ctx, trimtab.Ready("R", "m")), trimtab.RemoveCondition(ctx, "Ready"))
	}).MustSucceed()

	equal(t, run.Logs, []trimtabtest.Log{
		{Level: raw.LevelWarn, Message: "first", Fields: map[string]string{"a": "1", "g.h.b": "true"}},
		{Level: raw.LevelDebug, Message: "second", Fields: map[string]string{"a": "1"}},
	})
	equal(t, run.Counts, []trimtabtest.Sample{{Name: "runs", Labels: map[string]string{"k": "v"}, Value: 2}})
	equal(t, run.Gauges, []trimtabtest.Sample{{Name: "size", Labels: map[string]string{}, Value: 3}})
	equal(t, run.Events, []trimtabtest.Event{{Type: trimtab.Warning, Reason: "R", Message: "m"}})
	equal(t, *run.RequeueAfter, time.Minute)
	equal(t, run.Condition("Ready"), nil)
}

func fetchVersion(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://example.com/version", nil)
	if err != nil {
		return "", err
	}
	response, err := egress.Client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	version, err := io.ReadAll(response.Body)
	return string(version), err
}

func TestTheHarnessAnswersOrRefusesHTTPRequests(t *testing.T) {
	harness := trimtabtest.Harness{HTTP: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "served ", r.URL.Path)
	})}
	fetch := func(ctx context.Context) error {
		version, err := fetchVersion(ctx)
		trimtab.Event(ctx, trimtab.Normal, "Fetched", version)
		return err
	}
	equal(t, try(t, harness, fetch).MustSucceed().Events[0].Message, "served /version")

	harness.Fail = func(trimtabtest.Call) error { return trimtab.Errorf("NotDeclared", "no") }
	equal(t, trimtab.Reason(try(t, harness, fetch).Err), "NotDeclared")
}
