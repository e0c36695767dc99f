package trimtab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"trimtab.dev/trimtab/raw"
)

func nothing[T any](context.Context, *T) error { return nil }

func describe(t *testing.T, module *Module, key, want string) {
	t.Helper()
	text, err := module.Descriptor()
	if err != nil {
		t.Fatal(err)
	}
	var descriptor map[string]any
	var wanted any
	if err := errors.Join(json.Unmarshal(text, &descriptor), json.Unmarshal([]byte(want), &wanted)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(descriptor[key], wanted) {
		t.Errorf("%s should be %s in %s", key, want, text)
	}
}

func TestDeclarationsBecomeMergedRules(t *testing.T) {
	controller := NewController(nothing[corev1.Pod]).
		WithStatus().
		Finalizer("example.com/x", func(context.Context, *corev1.Pod) (Cleanup, error) { return Done, nil }).
		Reads(KindOf[appsv1.Deployment]()).
		Owns(KindOf[appsv1.Deployment]()).
		Allows(KindOf[corev1.Node](), "get")
	module := NewModule("m", controller).Egress("example.com", 443).Rule(rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{"one"}, Verbs: []string{"get"},
	})

	describe(t, module, "rules", `[
		{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch", "patch"]},
		{"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]},
		{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "list", "watch", "create", "patch", "delete"]},
		{"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["one"], "verbs": ["get"]}]`)
	describe(t, module, "clusterRules", `[{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}]`)
	describe(t, module, "egress", `[{"host": "example.com", "port": 443}]`)
}

func TestOnlyWhatWasSetIsDescribed(t *testing.T) {
	tuned := NewController(nothing[corev1.Pod]).
		Named("tuned").Labels("a=b").Fields("spec.c=d").IgnoreStatusChanges().Workers(2).Resync(time.Hour).
		FailureCondition("Ready")

	describe(t, NewModule("m", NewController(nothing[corev1.Pod]), tuned), "controllers", `[
		{"name": "pod", "for": {"apiVersion": "v1", "kind": "Pod"}},
		{"name": "tuned", "for": {"apiVersion": "v1", "kind": "Pod", "labels": "a=b", "fields": "spec.c=d"},
		 "ignoreStatusChanges": true, "failureCondition": "Ready", "workers": 2, "resync": "1h0m0s"}]`)
}

func TestAnUnfitModuleIsRefusedWithTheRemedy(t *testing.T) {
	pods := NewController(nothing[corev1.Pod])
	for remedy, module := range map[string]*Module{
		"Named":      NewModule("m", pods, pods),
		"APIVersion": NewModule("m", NewController(nothing[corev1.Pod]).Reads(Kind{Kind: "Goose"})),
		"Defines":    NewModule("m", pods).Defines([]byte("kind: yaml")),
	} {
		if _, err := module.Descriptor(); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%v does not name %s", err, remedy)
		}
	}
}

func TestAKindsCRDDecidesItsRuleAndKeysItsConditions(t *testing.T) {
	const geese = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": {"name": "geese.example.com"},
		"spec": {"group": "example.com", "scope": "Cluster", "names": {"kind": "Goose", "plural": "geese"},
			"versions": [{"schema": {"openAPIV3Schema": {"properties": {"status": {"properties":
				{"conditions": {%s "items": {"required": ["type"]}}}}}}}}]}}`
	generatedCRDs = "[" + fmt.Sprintf(geese, "") + "]"
	t.Cleanup(func() { generatedCRDs = "" })
	goose := Kind{APIVersion: "example.com/v1", Kind: "Goose"}
	module := NewModule("m", NewUnstructuredController(goose, nothing[unstructured.Unstructured]))

	describe(t, module, "rules", `[]`)
	describe(t, module, "clusterRules", `[{"apiGroups": ["example.com"], "resources": ["geese"], "verbs": ["get", "list", "watch"]}]`)
	describe(t, module, "crds", "["+fmt.Sprintf(geese, `"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"],`)+"]")

	own := fmt.Sprintf(geese, `"x-kubernetes-list-type": "atomic",`)
	describe(t, module.Defines([]byte(own)), "crds", "["+own+"]")
}

func TestOnlyAGeneratedCRDIsNarrowedToTheTypeOfItsVersion(t *testing.T) {
	type Duck struct {
		Age uint `json:"age"`
	}
	const ducks = `{"kind": "CustomResourceDefinition", "metadata": {"name": "ducks.example.com"},
		"spec": {"group": "example.com", "names": {"kind": "Duck", "plural": "ducks"}, "versions": [
			{"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"age": {%s "type": "integer"}}}}},
			{"name": "v2", "schema": {"openAPIV3Schema": {"properties": {"age": {"type": "integer"}}}}}]}}`
	plain := fmt.Sprintf(ducks, "")
	generatedCRDs = "[" + plain + "]"
	t.Cleanup(func() { generatedCRDs = "" })
	Register[Duck](Kind{APIVersion: "example.com/v1"})
	module := NewModule("m", NewController(nothing[corev1.Pod]))

	describe(t, module, "crds", "["+fmt.Sprintf(ducks, `"minimum": 0,`)+"]")
	describe(t, module.Defines([]byte(plain)), "crds", generatedCRDs)
}

// silent is a host for runs that call nothing.
func silent(t *testing.T) context.Context {
	before := slog.Default()
	t.Cleanup(func() { slog.SetDefault(before) })
	return raw.WithHost(t.Context(), struct{ raw.Host }{})
}

func TestARunGetsItsControllerPrimaryAndConfig(t *testing.T) {
	type config struct {
		Limit int64 `json:"limit"`
	}
	var seen []any
	module := configured(func(config) (*Module, error) {
		return NewModule("m", NewController(nothing[corev1.Secret]), NewController(func(ctx context.Context, pod *corev1.Pod) error {
			given, err := Config[config](ctx)
			seen = append(seen, pod.Name, given.Limit)
			return err
		}).Finalizer("example.com/x", func(context.Context, *corev1.Pod) (Cleanup, error) { return Pending, nil })), nil
	})
	const pod = `{"kind": "Pod", "metadata": {"name": "web"}}`

	_, err := module.run(silent(t), "pod", pod, `{"limit": 9007199254740993}`, reconciling)
	if err != nil || !reflect.DeepEqual(seen, []any{"web", int64(9007199254740993)}) {
		t.Errorf("it saw %v, and ended with %v", seen, err)
	}
	for controller, want := range map[string]Cleanup{"pod": Pending, "secret": Done} {
		if got, err := module.run(silent(t), controller, pod, `{}`, finalizing); got != want || err != nil {
			t.Errorf("finalizing with %s gives %v and %v", controller, got, err)
		}
	}
	for _, test := range []struct{ controller, object, config, reason, names string }{
		{"goose", pod, `{}`, "UnknownController", "goose"},
		{"pod", pod, `{"limt": 1}`, "InvalidConfig", "limt"},
		{"pod", `{"kind": "Pod", "metadata": {"name": "web"}, "spec": {"nodeName": 1}}`, `{}`, "InvalidObject", "spec.nodeName"},
	} {
		_, err := module.run(silent(t), test.controller, test.object, test.config, reconciling)
		if Reason(err) != test.reason || !IsPermanent(err) || !strings.Contains(err.Error(), test.names) {
			t.Errorf("%+v gives %s: %v", test, Reason(err), err)
		}
	}
}

func TestAnErrorKeepsItsReasonAndRetryWhenWrapped(t *testing.T) {
	busy := Errorf("Busy", "no %s", "room")
	for _, test := range []struct {
		err  error
		want *raw.Failure
	}{
		{Permanent(nil), nil},
		{errors.New("plain"), &raw.Failure{Reason: "ReconcileError", Message: "plain"}},
		{fmt.Errorf("saving: %w", Permanent(busy)), &raw.Failure{Reason: "Busy", Message: "saving: no room", Retry: raw.OnChange}},
		{RetryAfter(Permanent(busy), 1500*time.Microsecond), &raw.Failure{Reason: "Busy", Message: "no room", Retry: raw.After, AfterMilliseconds: 2}},
		{RetryAfter(busy, -time.Hour), &raw.Failure{Reason: "Busy", Message: "no room", Retry: raw.After}},
	} {
		if got := failure(test.err); !reflect.DeepEqual(got, test.want) {
			t.Errorf("got %+v, want %+v", got, test.want)
		}
	}
}
