// The MyApp controller on Kooper. Its arguments are the namespaces to work in.
//
// A Kooper controller has one kind and keeps its cache to itself. So the children and Databases come from
// client-go's informers, and a change to one reaches the queue as an event for its MyApp.
package main

import (
	"context"
	"log"
	"os"
	"sync"

	"github.com/spotahome/kooper/v2/controller"
	kooperlog "github.com/spotahome/kooper/v2/log"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"trimtab.dev/peers/myapp"
	"trimtab.dev/peers/progress"
)

type clients struct{ apps, databases, deployments, services rest.Interface }

func main() {
	myapp.AddToScheme(scheme.Scheme)
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	config.QPS, config.DisableCompression = -1, true
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	connect := func(path string, version schema.GroupVersion, contentType string) rest.Interface {
		config := rest.CopyConfig(config)
		config.APIPath, config.GroupVersion, config.ContentType = path, &version, contentType
		return must(rest.RESTClientFor(config))
	}
	c := clients{
		apps:        connect("/apis", myapp.AppVersion, runtime.ContentTypeJSON),
		databases:   connect("/apis", myapp.DatabaseVersion, runtime.ContentTypeJSON),
		deployments: connect("/apis", appsv1.SchemeGroupVersion, runtime.ContentTypeProtobuf),
		services:    connect("/api", corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf),
	}
	var running sync.WaitGroup
	for _, namespace := range os.Args[1:] {
		running.Go(func() { log.Fatal(c.run(context.Background(), namespace)) })
	}
	running.Wait()
}

func (c clients) run(ctx context.Context, namespace string) error {
	apps := newRetriever(c.apps, namespace)
	wakeOwner := func(child metav1.Object) {
		if owner := metav1.GetControllerOfNoCopy(child); owner != nil && owner.Kind == "MyApp" {
			apps.wake(owner.Name)
		}
	}
	databases := inform(ctx, c.databases, "databases", namespace, &myapp.Database{}, func(db metav1.Object) { apps.wakeUsersOf(db.GetName()) })
	deployments := inform(ctx, c.deployments, "deployments", namespace, &appsv1.Deployment{}, wakeOwner)
	services := inform(ctx, c.services, "services", namespace, &corev1.Service{}, wakeOwner)
	cache.WaitForCacheSync(ctx.Done(), databases.HasSynced, deployments.HasSynced, services.HasSynced)

	logic := myapp.Reconciler{Apply: c.apply}
	handle := func(ctx context.Context, object runtime.Object) error {
		app := object.(*myapp.MyApp)
		err := logic.Reconcile(ctx, myapp.Cached{
			App:        app,
			Database:   get[myapp.Database](databases, namespace, app.Spec.Database),
			Deployment: get[appsv1.Deployment](deployments, namespace, app.Name),
			Service:    get[corev1.Service](services, namespace, app.Name),
		})
		if err == nil {
			progress.Step()
		}
		return err
	}
	return must(controller.New(&controller.Config{
		Name:                 "myapp",
		Handler:              controller.HandlerFunc(handle),
		Retriever:            apps,
		Logger:               kooperlog.NewStd(false),
		MetricsRecorder:      controller.DummyMetricsRecorder,
		ConcurrentWorkers:    myapp.Workers,
		ProcessingJobRetries: 10,
		DisableResync:        true,
	})).Run(ctx)
}

func (c clients) apply(ctx context.Context, reply myapp.Object, patch []byte) error {
	var request *rest.Request
	switch reply.(type) {
	case *appsv1.Deployment:
		request = c.deployments.Patch(types.ApplyPatchType).Resource("deployments")
	case *corev1.Service:
		request = c.services.Patch(types.ApplyPatchType).Resource("services")
	default:
		request = c.apps.Patch(types.ApplyPatchType).Resource("myapps").SubResource("status")
	}
	return request.Namespace(reply.GetNamespace()).Name(reply.GetName()).
		Param("fieldManager", "kooper").Param("force", "true").Body(patch).Do(ctx).Into(reply)
}

func inform(ctx context.Context, client rest.Interface, resource, namespace string, kind runtime.Object, changed func(metav1.Object)) cache.SharedInformer {
	informer := cache.NewSharedInformer(listWatch(client, resource, namespace), kind, 0)
	_ = informer.SetTransform(func(object any) (any, error) {
		object.(metav1.Object).SetManagedFields(nil)
		return object, nil
	})
	notify := func(object any) {
		if gone, is := object.(cache.DeletedFinalStateUnknown); is {
			object = gone.Obj
		}
		changed(object.(metav1.Object))
	}
	must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notify, UpdateFunc: func(_, object any) { notify(object) }, DeleteFunc: notify,
	}))
	go informer.RunWithContext(ctx)
	return informer
}

func get[T any](informer cache.SharedInformer, namespace, name string) *T {
	object, _, _ := informer.GetStore().GetByKey(namespace + "/" + name)
	found, _ := object.(*T)
	return found
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
