// Command myapp gives a MyApp a Deployment and a Service that serve its message, once its Database is ready.
package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "example.com/myapp/api/v1"
	"trimtab.dev/trimtab"
)

func init() {
	controller := trimtab.NewController(reconcile).
		FailureCondition("Ready").
		Reads(databaseKind).
		Owns(trimtab.KindOf[appsv1.Deployment]()).
		Owns(trimtab.KindOf[corev1.Service]())
	trimtab.Export(trimtab.NewModule("myapp", controller).Version("0.1.0"))
}

func main() {}

func reconcile(ctx context.Context, app *v1.MyApp) error {
	if name := app.Spec.Database; name != nil {
		// No watch to set up: this read brings us back when the Database appears or changes.
		database, err := trimtab.Get[Database](ctx, *name)
		if err != nil {
			return err
		}
		if !database.isReady() {
			return trimtab.SetStatus(ctx, waitingFor(*name))
		}
	}
	deployment, err := trimtab.Apply(ctx, deploymentFor(app))
	if err != nil {
		return err
	}
	if _, err := trimtab.Apply(ctx, serviceFor(app)); err != nil {
		return err
	}
	return trimtab.SetStatus(ctx, statusOf(app, deployment))
}

func waitingFor(database string) v1.MyAppStatus {
	message := fmt.Sprintf("Database %s is missing or not Ready", database)
	return v1.MyAppStatus{Conditions: []metav1.Condition{trimtab.NotReady("WaitingForDatabase", message)}}
}

func statusOf(app *v1.MyApp, deployment *appsv1.Deployment) v1.MyAppStatus {
	seen := deployment.Status
	// Pods of an older template are ready too, but serve the old message.
	rolledOut := seen.ObservedGeneration == deployment.Generation && seen.UpdatedReplicas == seen.Replicas
	message := fmt.Sprintf("%d of %d Pods are ready", seen.ReadyReplicas, app.Spec.Replicas)
	condition := trimtab.NotReady("Progressing", message)
	if rolledOut && seen.ReadyReplicas >= app.Spec.Replicas {
		condition = trimtab.Ready("Available", message)
	}
	return v1.MyAppStatus{ReadyReplicas: &seen.ReadyReplicas, Conditions: []metav1.Condition{condition}}
}
