package main

import (
	"maps"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "example.com/myapp/api/v1"
	"trimtab.dev/trimtab/trimtabtest"
)

func reconcileApp(t *testing.T, message string, database *string, objects ...any) *trimtabtest.Run {
	t.Helper()
	app := &v1.MyApp{
		ObjectMeta: metav1.ObjectMeta{Name: "web", Namespace: "shop", Generation: 7},
		Spec:       v1.MyAppSpec{Message: message, Replicas: 2, Database: database},
	}
	return trimtabtest.Reconcile(t, trimtabtest.Harness{Objects: objects}, reconcile, app).MustSucceed()
}

func orders(ready metav1.ConditionStatus) *Database {
	database := &Database{ObjectMeta: metav1.ObjectMeta{Name: "orders"}}
	database.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: ready}}
	return database
}

func TestNothingIsCreatedUntilTheDatabaseIsReady(t *testing.T) {
	for _, objects := range [][]any{nil, {orders(metav1.ConditionFalse)}} {
		run := reconcileApp(t, "hello", new("orders"), objects...)

		if len(run.Writes()) != 0 || run.RequeueAfter != nil {
			t.Errorf("it wrote or polled: %+v", run)
		}
		if got := run.Condition("Ready").Reason; got != "WaitingForDatabase" {
			t.Errorf("the reason is %s", got)
		}
	}
}

func TestAReadyDatabaseLetsTheAppComeUp(t *testing.T) {
	run := reconcileApp(t, "hello", new("orders"), orders(metav1.ConditionTrue))

	deployment := trimtabtest.Applied[appsv1.Deployment](run)[0].Spec
	service := trimtabtest.Applied[corev1.Service](run)[0].Spec
	if *deployment.Replicas != 2 || !maps.Equal(service.Selector, deployment.Template.Labels) {
		t.Errorf("it applied %v", run.Writes())
	}
}

func TestTheMessageIsServedAsItWasWritten(t *testing.T) {
	run := reconcileApp(t, "only $(PRICE)", nil)

	container := trimtabtest.Applied[appsv1.Deployment](run)[0].Spec.Template.Spec.Containers[0]
	if got := container.Args[1]; got != "-text=only $$(PRICE)" {
		t.Errorf("the argument is %s", got)
	}
}

func TestTheAppIsReadyOnceEveryPodIsNewAndReady(t *testing.T) {
	for _, test := range []struct {
		observed       int64
		updated, ready int32
		reason         string
	}{
		{3, 2, 2, "Available"},
		{3, 2, 1, "Progressing"},
		{3, 1, 2, "Progressing"},
		{2, 2, 2, "Progressing"},
	} {
		run := reconcileApp(t, "hello", nil, &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: "web", Generation: 3},
			Status: appsv1.DeploymentStatus{
				ObservedGeneration: test.observed, Replicas: 2, UpdatedReplicas: test.updated, ReadyReplicas: test.ready,
			},
		})

		status := trimtabtest.Status[v1.MyAppStatus](run)
		if status.Conditions[0].Reason != test.reason || *status.ReadyReplicas != test.ready || status.ObservedGeneration != 7 {
			t.Errorf("%+v gives %+v", test, status)
		}
	}
}
