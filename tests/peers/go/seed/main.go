// Fills a benchmark's own cluster with Pods and ConfigMaps.
//
// The first Pod of each workload goes through the API server, which gives it its defaults and managedFields.
// The other replicas are copies with their own identity, written straight to etcd at a tenth of the cost.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// A namespace's Pods belong to workloads of these sizes, in turn.
var replicas = []int{2, 3, 3, 5, 10, 2, 20, 6, 50, 3, 8, 188}

func main() {
	socket := flag.String("etcd", "", "etcd's Unix socket")
	pods := flag.Int("pods", 0, "how many Pods to put in each namespace that is named")
	configMaps := flag.Int("config-maps", 0, "how many small ConfigMaps to put there, in groups of ten")
	flag.Parse()
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	config.QPS = -1
	client, etcd := typed.NewForConfigOrDie(config), newStore(*socket)
	for _, namespace := range flag.Args() {
		for left, turn := *pods, 0; left > 0; turn++ {
			size := min(left, replicas[turn%len(replicas)])
			addWorkload(client.Pods(namespace), etcd, size)
			left -= size
		}
		for n := range *configMaps {
			group := map[string]string{"group": fmt.Sprint("g", n/10)}
			item := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, Data: group}
			item.ObjectMeta = metav1.ObjectMeta{
				Namespace: namespace, Name: fmt.Sprint("item-", n), UID: uuid.NewUUID(), CreationTimestamp: metav1.Now(), Labels: group,
			}
			etcd.put("configmaps", namespace, item.Name, item)
		}
	}
	etcd.flush()
}

func addWorkload(client typed.PodInterface, etcd *store, size int) {
	ctx := context.Background()
	first := must(client.Create(ctx, newPod(), metav1.CreateOptions{FieldManager: "kube-controller-manager"}))
	setRunning(first)
	first = must(client.UpdateStatus(ctx, first, metav1.UpdateOptions{FieldManager: "kubelet"}))
	first.TypeMeta, first.ResourceVersion = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ""
	for range size - 1 {
		pod := replicaOf(first)
		etcd.put("pods", pod.Namespace, pod.Name, pod)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
