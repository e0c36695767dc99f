package main

import (
	"context"
	"errors"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"trimtab.dev/peers/myapp"
)

func listWatch(client rest.Interface, resource, namespace string) *cache.ListWatch {
	return cache.NewListWatchFromClient(client, resource, namespace, fields.Everything())
}

// retriever gives Kooper the MyApps of a namespace, without managedFields, and repeats one on demand.
type retriever struct {
	source *cache.ListWatch
	// The same objects as in Kooper's cache, by name.
	apps  sync.Map
	woken chan string
}

func newRetriever(client rest.Interface, namespace string) *retriever {
	return &retriever{source: listWatch(client, "myapps", namespace), woken: make(chan string, 1024)}
}

func (r *retriever) wake(name string) {
	if _, known := r.apps.Load(name); known {
		r.woken <- name
	}
}

func (r *retriever) wakeUsersOf(database string) {
	for name, app := range r.apps.Range {
		if app.(*myapp.MyApp).Spec.Database == database {
			r.woken <- name.(string)
		}
	}
}

func (r *retriever) keep(app *myapp.MyApp) {
	app.ManagedFields = nil
	r.apps.Store(app.Name, app)
}

func (r *retriever) List(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list, err := r.source.ListWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	if options.Continue == "" {
		r.apps.Clear()
	}
	apps := list.(*myapp.MyAppList).Items
	for i := range apps {
		r.keep(&apps[i])
	}
	return list, nil
}

func (r *retriever) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return nil, errors.New("this retriever lists first")
	}
	upstream, err := r.source.WatchWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	merged := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer upstream.Stop()
		for {
			event, open := r.next(upstream, merged.StopChan())
			if !open {
				return
			}
			select {
			case events <- event:
			case <-merged.StopChan():
				return
			}
		}
	}()
	return merged, nil
}

func (r *retriever) next(upstream watch.Interface, stopped <-chan struct{}) (watch.Event, bool) {
	for {
		select {
		case event, open := <-upstream.ResultChan():
			switch event.Type {
			case watch.Added, watch.Modified:
				r.keep(event.Object.(*myapp.MyApp))
			case watch.Deleted:
				r.apps.Delete(event.Object.(*myapp.MyApp).Name)
			}
			return event, open
		case name := <-r.woken:
			if app, known := r.apps.Load(name); known {
				return watch.Event{Type: watch.Modified, Object: app.(*myapp.MyApp)}, true
			}
		case <-stopped:
			return watch.Event{}, false
		}
	}
}
