package myapp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/ptr"
)

// Workers is how many MyApps each side reconciles at once.
const Workers = 8

// Object is any of the kinds here.
type Object interface {
	metav1.Object
	runtime.Object
}

// Cached is what a peer's caches hold for one MyApp. What is missing is nil. Nothing is changed in place.
type Cached struct {
	App        *MyApp
	Database   *Database
	Deployment *appsv1.Deployment
	Service    *corev1.Service
}

// Reconciler sends only the writes that change something.
type Reconciler struct {
	// Apply sends a server-side apply for the object that reply names, or for the status of a MyApp.
	Apply func(ctx context.Context, reply Object, patch []byte) error

	// A reply stands in for the cached object until the watch catches up, or the echo of one write
	// would have the next one sent again.
	apps, deployments, services sync.Map
}

func (r *Reconciler) Reconcile(ctx context.Context, cached Cached) error {
	key := types.NamespacedName{Namespace: cached.App.Namespace, Name: cached.App.Name}
	app := newest(&r.apps, key, cached.App)
	if app.DeletionTimestamp != nil {
		return nil
	}
	if db := cached.Database; app.Spec.Database != "" && (db == nil || !meta.IsStatusConditionTrue(db.Status.Conditions, "Ready")) {
		message := fmt.Sprintf("Database %s is missing or not Ready", app.Spec.Database)
		return r.setStatus(ctx, key, app, nil, metav1.ConditionFalse, "WaitingForDatabase", message)
	}

	deployment := newest(&r.deployments, key, cached.Deployment)
	if !app.hasDeployment(deployment) {
		deployment = &appsv1.Deployment{}
		if err := r.write(ctx, &r.deployments, key, deployment, app.deployment()); err != nil {
			return err
		}
	}
	if !app.hasService(newest(&r.services, key, cached.Service)) {
		if err := r.write(ctx, &r.services, key, &corev1.Service{}, app.service()); err != nil {
			return err
		}
	}

	seen := deployment.Status
	message := fmt.Sprintf("%d of %d Pods are ready", seen.ReadyReplicas, app.Spec.Replicas)
	rolledOut := seen.ObservedGeneration == deployment.Generation && seen.UpdatedReplicas == seen.Replicas
	if rolledOut && seen.ReadyReplicas >= app.Spec.Replicas {
		return r.setStatus(ctx, key, app, &seen.ReadyReplicas, metav1.ConditionTrue, "Available", message)
	}
	return r.setStatus(ctx, key, app, &seen.ReadyReplicas, metav1.ConditionFalse, "Progressing", message)
}

func (r *Reconciler) setStatus(ctx context.Context, key types.NamespacedName, app *MyApp, ready *int32, is metav1.ConditionStatus, reason, message string) error {
	status := Status{app.Generation, ready, slices.Clone(app.Status.Conditions)}
	condition := metav1.Condition{Type: "Ready", Status: is, Reason: reason, Message: message, ObservedGeneration: app.Generation}
	changed := meta.SetStatusCondition(&status.Conditions, condition)
	if !changed && app.Status.ObservedGeneration == app.Generation && ptr.Equal(ready, app.Status.ReadyReplicas) {
		return nil
	}
	return r.write(ctx, &r.apps, key, &MyApp{}, map[string]any{"apiVersion": AppVersion.String(), "kind": "MyApp", "status": status})
}

func (r *Reconciler) write(ctx context.Context, replies *sync.Map, key types.NamespacedName, reply Object, intent any) error {
	patch, err := json.Marshal(intent)
	if err != nil {
		return err
	}
	reply.SetNamespace(key.Namespace)
	reply.SetName(key.Name)
	if err := r.Apply(ctx, reply, patch); err != nil {
		return err
	}
	reply.SetManagedFields(nil)
	replies.Store(key, reply)
	return nil
}

func newest[T interface {
	comparable
	Object
}](replies *sync.Map, key types.NamespacedName, cached T) T {
	held, found := replies.Load(key)
	if !found {
		return cached
	}
	var missing T
	if cached == missing {
		// Not yet seen, or deleted since. Believing the reply only once covers both.
		replies.Delete(key)
		return held.(T)
	}
	if order, _ := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), held.(T).GetResourceVersion()); order < 0 {
		return held.(T)
	}
	replies.Delete(key)
	return cached
}
