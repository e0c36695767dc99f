// The MyApp controller on controller-runtime. Its arguments are the namespaces to work in.
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"trimtab.dev/peers/myapp"
	"trimtab.dev/peers/progress"
)

const byDatabase = "spec.database"

func main() {
	pods := flag.Bool("pods", false, "only keep a cache of Pods")
	flag.Parse()
	ctrllog.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
	if err := run(signals.SetupSignalHandler(), flag.Args(), *pods); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, namespaces []string, pods bool) error {
	myapp.AddToScheme(scheme.Scheme)
	strip := cache.TransformStripManagedFields()
	caching := cache.Options{DefaultTransform: strip, DefaultUnsafeDisableDeepCopy: new(true)}
	if pods {
		caching.DefaultTransform = func(pod any) (any, error) {
			progress.Step()
			return strip(pod)
		}
	}
	if len(namespaces) > 0 {
		caching.DefaultNamespaces = map[string]cache.Config{}
	}
	for _, namespace := range namespaces {
		caching.DefaultNamespaces[namespace] = cache.Config{}
	}
	rest := config.GetConfigOrDie()
	rest.QPS, rest.DisableCompression = -1, true
	mgr, err := manager.New(rest, manager.Options{Cache: caching, Metrics: server.Options{BindAddress: "127.0.0.1:0"}})
	if err != nil {
		return err
	}
	if pods {
		_, err = mgr.GetCache().GetInformer(ctx, &corev1.Pod{})
	} else {
		err = addController(ctx, mgr)
	}
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

type reconciler struct {
	client.Client
	logic myapp.Reconciler
}

func addController(ctx context.Context, mgr manager.Manager) error {
	r := &reconciler{Client: client.WithFieldOwner(mgr.GetClient(), "controller-runtime")}
	r.logic.Apply = r.apply
	database := func(app client.Object) []string { return []string{app.(*myapp.MyApp).Spec.Database} }
	if err := mgr.GetFieldIndexer().IndexField(ctx, &myapp.MyApp{}, byDatabase, database); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		For(&myapp.MyApp{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		Watches(&myapp.Database{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: myapp.Workers}).
		Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (_ reconcile.Result, err error) {
	var cached myapp.Cached
	key := request.NamespacedName
	if cached.App, err = get[myapp.MyApp](ctx, r, key); cached.App == nil {
		return
	}
	if name := cached.App.Spec.Database; name != "" {
		if cached.Database, err = get[myapp.Database](ctx, r, client.ObjectKey{Namespace: key.Namespace, Name: name}); err != nil {
			return
		}
	}
	if cached.Deployment, err = get[appsv1.Deployment](ctx, r, key); err != nil {
		return
	}
	if cached.Service, err = get[corev1.Service](ctx, r, key); err != nil {
		return
	}
	if err = r.logic.Reconcile(ctx, cached); err == nil {
		progress.Step()
	}
	return
}

func (r *reconciler) apply(ctx context.Context, reply myapp.Object, body []byte) error {
	patch := client.RawPatch(types.ApplyPatchType, body)
	if _, isApp := reply.(*myapp.MyApp); isApp {
		return r.Status().Patch(ctx, reply, patch, client.ForceOwnership)
	}
	return r.Patch(ctx, reply, patch, client.ForceOwnership)
}

func (r *reconciler) usersOf(ctx context.Context, db client.Object) (requests []reconcile.Request) {
	var apps myapp.MyAppList
	if err := r.List(ctx, &apps, client.InNamespace(db.GetNamespace()), client.MatchingFields{byDatabase: db.GetName()}); err != nil {
		ctrllog.FromContext(ctx).Error(err, "cannot list the users of a Database")
	}
	for i := range apps.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&apps.Items[i])})
	}
	return requests
}

// get returns nil for what does not exist.
func get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (*T, error) {
	object := new(T)
	if err := reader.Get(ctx, key, P(object)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
