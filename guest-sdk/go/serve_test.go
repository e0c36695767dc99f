package trimtab

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"trimtab.dev/trimtab/raw"
)

func serving(webhooks ...*Webhook) guest {
	return func(string) (*Module, error) { return NewModule("m").Webhooks(webhooks...), nil }
}

func allowing[T any](context.Context, *Request[T]) (field.ErrorList, error) { return nil, nil }

func mustName(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%v does not name %s", err, want)
	}
}

func TestAWebhooksOptionsAreDescribed(t *testing.T) {
	goose := Kind{APIVersion: "example.com/v1", Kind: "Goose"}
	module := NewModule("m").
		Defines([]byte(`{"spec": {"group": "example.com", "names": {"kind": "Goose", "plural": "geese"}}}`)).
		Webhooks(NewUnstructuredValidator(goose, allowing).
			Named("keep").Operations(OpDelete).FailurePolicy(Ignore).Allows(KindOf[corev1.Namespace](), "get"))

	describe(t, module, "webhooks", `[{"name": "keep", "type": "validating", "operations": ["DELETE"], "failurePolicy": "Ignore",
		"for": {"apiVersion": "example.com/v1", "kind": "Goose", "resource": "geese"}}]`)
	describe(t, module, "rules", `[]`)
	describe(t, module, "clusterRules", `[{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}]`)
}

func TestAModuleWithoutWebhooksHasNoneOfTheirKeys(t *testing.T) {
	const want = `{"name":"m","controllers":[{"name":"pod","for":{"apiVersion":"v1","kind":"Pod"}}],` +
		`"rules":[{"verbs":["get","list","watch"],"apiGroups":[""],"resources":["pods"]}]}`
	if got, err := NewModule("m", NewController(nothing[corev1.Pod])).Descriptor(); string(got) != want {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestAnUnfitWebhookIsRefusedWithTheRemedy(t *testing.T) {
	pods := NewValidator(allowing[corev1.Pod])
	for remedy, webhooks := range map[string][]*Webhook{
		"Named":        {pods, pods},
		"APIVersion":   {NewUnstructuredValidator(Kind{Kind: "Goose"}, allowing)},
		"NewValidator": {NewMutator(nothing[Request[corev1.Pod]]).Operations(OpDelete)},
	} {
		_, err := NewModule("m").Webhooks(webhooks...).Descriptor()
		mustName(t, err, remedy)
	}
}

func TestAValidatorGetsItsRequestAndConfigAndGivesEveryViolation(t *testing.T) {
	var seen Request[corev1.Pod]
	module := serving(NewMutator(nothing[Request[corev1.Pod]]), NewValidator(func(ctx context.Context, request *Request[corev1.Pod]) (field.ErrorList, error) {
		seen = *request
		config, err := Config[map[string]string](ctx)
		request.Warnf("ask %s", config["owner"])
		return field.ErrorList{field.Invalid(field.NewPath("spec", "containers").Index(0), 7, "odd"), nil, field.Forbidden(nil, "kept")}, err
	}))
	const request = `{"uid": "1", "operation": "DELETE", "namespace": "shop", "name": "web", "dryRun": true,
		"userInfo": {"username": "ann", "uid": "2", "groups": ["dev"], "extra": {"a": ["b"]}},
		"object": null, "oldObject": {"metadata": {"name": "web"}}}`

	verdict, err := module.validate(silent(t), "pod", request, `{"owner": "bob"}`)
	want := raw.Verdict{Warnings: []string{"ask bob"}, Violations: []raw.Violation{
		{Field: "spec.containers[0]", Message: "Invalid value: 7: odd"}, {Message: "Forbidden: kept"},
	}}
	if err != nil || !reflect.DeepEqual(verdict, want) {
		t.Errorf("got %+v and %v", verdict, err)
	}
	if !reflect.DeepEqual(seen, Request[corev1.Pod]{
		Operation: OpDelete, Namespace: "shop", Name: "web", DryRun: true,
		UserInfo:  UserInfo{"ann", "2", []string{"dev"}, map[string][]string{"a": {"b"}}},
		OldObject: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}},
	}) {
		t.Errorf("it saw %+v", seen)
	}

	_, err = module.validate(silent(t), "pod", request, `{"owner": 1}`)
	mustName(t, err, "the config does not fit")
	_, err = module.validate(silent(t), "goose", request, `{}`)
	mustName(t, err, `no validating webhook "goose"`)
	_, err = module.validate(silent(t), "pod", `[`, `{}`)
	mustName(t, err, "cannot read the request")
}

func TestAnObjectThatDoesNotFitHasItsFieldNamed(t *testing.T) {
	module := serving(NewValidator(allowing[corev1.Pod]), NewMutator(nothing[Request[corev1.Pod]]))
	for path, object := range map[string]string{
		"spec.nodeName":   `{"spec": {"hostname": "a", "nodeName": {"b": 1}}}`,
		"spec.containers": `{"spec": {"containers": {"name": "a"}}}`,
		"spec.hostname":   `{"spec": {"hostname": ["a"]}}`,

		"spec.containers[1].resources.limits.cpu": `{"spec": {"containers": [{}, {"resources": {"limits": {"cpu": "lots"}}}]}}`,
	} {
		verdict, err := module.validate(silent(t), "pod", `{"object": `+object+`}`, `{}`)
		if err != nil || len(verdict.Violations) != 1 || verdict.Violations[0].Field != path {
			t.Errorf("%s gives %+v and %v", path, verdict, err)
		}
		_, err = module.validate(silent(t), "pod", `{"object": {}, "oldObject": `+object+`}`, `{}`)
		mustName(t, err, "stored object does not fit this module's type: "+path+": ")
		_, err = module.mutate(silent(t), "pod", `{"object": `+object+`}`, `{}`)
		mustName(t, err, path+": ")
	}
}

func TestOnlyATypedMutationSaysWhatItStartedFrom(t *testing.T) {
	module := serving(
		NewMutator(func(_ context.Context, request *Request[corev1.Service]) error {
			request.Object.Spec.ClusterIP = "None"
			request.Warnf("headless")
			return nil
		}),
		NewUnstructuredMutator(KindOf[corev1.Service](), func(_ context.Context, request *Request[unstructured.Unstructured]) error {
			request.Object.SetName("web")
			return nil
		}).Named("untyped"),
		NewMutator(func(context.Context, *Request[corev1.Service]) error { return errors.New("no luck") }).Named("failing"),
		NewMutator(func(_ context.Context, request *Request[corev1.Service]) error {
			request.Object = nil
			return nil
		}).Named("emptying"),
	)
	const request = `{"object": {"spec": {"novel": 9007199254740993}}}`

	for name, want := range map[string]raw.Mutation{
		"service": {
			Before:   `{"metadata":{},"spec":{},"status":{"loadBalancer":{}}}`,
			After:    `{"metadata":{},"spec":{"clusterIP":"None"},"status":{"loadBalancer":{}}}`,
			Warnings: []string{"headless"},
		},
		"untyped": {After: `{"metadata":{"name":"web"},"spec":{"novel":9007199254740993}}`},
	} {
		if got, err := module.mutate(silent(t), name, request, `{}`); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v and %v", name, got, err)
		}
	}
	for name, want := range map[string]string{"failing": "no luck", "emptying": "must leave an object"} {
		_, err := module.mutate(silent(t), name, request, `{}`)
		mustName(t, err, want)
	}
}
