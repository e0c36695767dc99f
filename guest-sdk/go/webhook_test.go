package trimtab_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"trimtab.dev/trimtab"
	"trimtab.dev/trimtab/trimtabtest"
)

type Server struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec serverSpec `json:"spec"`
}

type serverSpec struct {
	Host   string `json:"host"`
	Port   string `json:"port,omitempty"`
	Secret string `json:"secret,omitempty"`
}

type ServerV1 struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Address string `json:"address"`
		Secret  string `json:"secret,omitempty"`
	} `json:"spec"`
}

var (
	_ = trimtab.Register[Server](trimtab.Kind{APIVersion: "example.com/v2"})
	_ = trimtab.Register[ServerV1](trimtab.Kind{APIVersion: "example.com/v1", Kind: "Server"})
)

func servers() *trimtab.Module {
	validator := trimtab.NewValidator(validate).Reads(trimtab.KindOf[corev1.Secret]())
	return trimtab.NewModule("servers").
		Webhooks(validator, trimtab.NewMutator(setDefaults)).
		Converts(trimtab.NewConversion(toHub, fromHub))
}

func validate(ctx context.Context, request *trimtab.Request[Server]) (field.ErrorList, error) {
	var refusals field.ErrorList
	spec, path := request.Object.Spec, field.NewPath("spec")
	if old := request.OldObject; old != nil && old.Spec.Host != spec.Host {
		refusals = append(refusals, field.Forbidden(path.Child("host"), "it cannot be changed"))
	}
	if spec.Secret == "" {
		request.Warnf("%s is open to all", request.Name)
	} else if secret, err := trimtab.Get[corev1.Secret](ctx, spec.Secret); err != nil {
		return nil, err
	} else if secret == nil {
		refusals = append(refusals, field.NotFound(path.Child("secret"), spec.Secret))
	}
	return refusals, nil
}

func setDefaults(_ context.Context, request *trimtab.Request[Server]) error {
	if request.Object.Spec.Port == "" {
		request.Object.Spec.Port = "443"
	}
	return nil
}

func toHub(_ context.Context, from *ServerV1, to *Server) (err error) {
	to.Spec.Secret = from.Spec.Secret
	to.Spec.Host, to.Spec.Port, err = net.SplitHostPort(from.Spec.Address)
	return err
}

func fromHub(_ context.Context, from *Server, to *ServerV1) error {
	to.Spec.Secret = from.Spec.Secret
	to.Spec.Address = net.JoinHostPort(from.Spec.Host, from.Spec.Port)
	return nil
}

func serverWith(spec serverSpec) *Server {
	return &Server{metav1.ObjectMeta{Name: "web", Namespace: "shop", Labels: map[string]string{"a": "b"}}, spec}
}

func TestAModuleOfWebhooksAloneAsksOnlyForWhatTheyRead(t *testing.T) {
	descriptor, err := servers().Descriptor()
	equal(t, err, nil)
	const server = `"for":{"apiVersion":"example.com/v2","kind":"Server","resource":"servers"}`
	equal(t, string(descriptor), `{"name":"servers","controllers":[],`+
		`"webhooks":[{"name":"server","type":"validating",`+server+`},{"name":"server","type":"mutating",`+server+`}],`+
		`"converters":[{"group":"example.com","kind":"Server"}],`+
		`"rules":[{"verbs":["get","list"],"apiGroups":[""],"resources":["secrets"]}]}`)
}

func TestTheKitValidatesWithReadsInTheRequestsNamespace(t *testing.T) {
	secretIn := func(namespace string) trimtabtest.Harness {
		return trimtabtest.Harness{Objects: []any{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "key", Namespace: namespace}}}}
	}
	harness := secretIn("elsewhere")
	server, old := serverWith(serverSpec{Host: "b", Secret: "key"}), serverWith(serverSpec{Host: "a"})

	run := trimtabtest.Validate(t, harness, validate, trimtab.Request[Server]{Object: server, OldObject: old})
	equal(t, run.MustSucceed().Violations.ToAggregate().Error(), `[spec.host: Forbidden: it cannot be changed, spec.secret: Not found: "key"]`)

	run = trimtabtest.Validate(t, secretIn("shop"), validate, trimtab.Request[Server]{Object: server})
	equal(t, run.MustSucceed().Violations, nil)

	run = trimtabtest.Validate(t, harness, validate, trimtab.Request[Server]{Object: old})
	equal(t, run.MustSucceed().Warnings, []string{"web is open to all"})
}

func TestTheKitInfersTheOperationAndForbidsWrites(t *testing.T) {
	server := serverWith(serverSpec{})
	for want, request := range map[trimtab.Operation]trimtab.Request[Server]{
		trimtab.OpCreate: {Object: server},
		trimtab.OpUpdate: {Object: server, OldObject: server},
		trimtab.OpDelete: {OldObject: server},
	} {
		run := trimtabtest.Validate(t, trimtabtest.Harness{}, func(ctx context.Context, request *trimtab.Request[Server]) (field.ErrorList, error) {
			equal(t, request.Operation, want)
			return field.ErrorList{field.Required(nil, "")}, trimtab.Delete[corev1.Pod](ctx, "p")
		}, request)
		equal(t, trimtab.Reason(run.Err), "Forbidden")
		equal(t, run.Violations, nil)
	}
}

func TestTheKitMutatesInPlace(t *testing.T) {
	harness, server := trimtabtest.Harness{}, serverWith(serverSpec{Host: "a"})

	trimtabtest.Mutate(t, harness, setDefaults, trimtab.Request[Server]{Object: server}).MustSucceed()
	equal(t, server.Spec, serverSpec{Host: "a", Port: "443"})

	trimtabtest.Mutate(t, harness, func(_ context.Context, request *trimtab.Request[Server]) error {
		request.Object = serverWith(serverSpec{Host: "b"})
		return nil
	}, trimtab.Request[Server]{Object: server}).MustSucceed()
	equal(t, server.Spec, serverSpec{Host: "b"})
}

func TestAConversionKeepsTheMetadataThereAndBack(t *testing.T) {
	harness, conversion := trimtabtest.Harness{}, trimtab.NewConversion(toHub, fromHub)
	server := serverWith(serverSpec{Host: "a", Port: "80", Secret: "key"})
	var v1 ServerV1
	var back Server

	trimtabtest.Convert(t, harness, server, &v1, conversion).MustSucceed()
	trimtabtest.Convert(t, harness, &v1, &back, conversion).MustSucceed()
	equal(t, v1.Spec.Address, "a:80")
	equal(t, &back, server)

	v1.Spec.Address = "portless"
	_, failed := errors.AsType[*net.AddrError](trimtabtest.Convert(t, harness, &v1, &back, conversion).Err)
	equal(t, failed, true)
}

func TestOneSpokeReachesAnotherByWayOfTheHub(t *testing.T) {
	alpha := trimtab.Kind{APIVersion: "example.com/v1alpha1", Kind: "Server"}
	var read error
	untyped := trimtab.NewUnstructuredConversion(trimtab.KindOf[Server](), alpha,
		func(ctx context.Context, from, to *unstructured.Unstructured) error {
			_, read = trimtab.Get[corev1.Pod](ctx, "p")
			to.Object["spec"] = map[string]any{"host": from.Object["host"], "port": "80"}
			return nil
		},
		func(_ context.Context, from, to *unstructured.Unstructured) (err error) {
			to.Object["host"], _, err = unstructured.NestedString(from.Object, "spec", "host")
			return err
		})
	conversions := []trimtab.Conversion{trimtab.NewConversion(toHub, fromHub), untyped}
	versioned := func(apiVersion string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": "Server"}}
	}
	first, back := versioned(alpha.APIVersion), versioned(alpha.APIVersion)
	first.SetName("web")
	first.Object["host"] = "a"
	var v1 ServerV1

	trimtabtest.Convert(t, trimtabtest.Harness{}, first, &v1, conversions...).MustSucceed()
	trimtabtest.Convert(t, trimtabtest.Harness{}, &v1, back, conversions...).MustSucceed()
	equal(t, v1.Spec.Address, "a:80")
	equal(t, back, first)
	equal(t, trimtab.Reason(read), "Forbidden")

	for _, pair := range [][2]string{{"example.com/v1", "example.com/v9"}, {"example.com/v9", "example.com/v2"}, {"other.com/v1", "other.com/v2"}} {
		err := trimtabtest.Convert(t, trimtabtest.Harness{}, versioned(pair[0]), versioned(pair[1]), conversions...).Err
		if err == nil || !strings.Contains(err.Error(), "from "+pair[0]+" Server to "+pair[1]) {
			t.Errorf("%v gives %v", pair, err)
		}
	}
}
