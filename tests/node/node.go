package main

import (
	"errors"
	"fmt"
	"log"
	"net"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// node is the scheduler and the kubelet of one namespace.
type node struct {
	api    *client
	dir    string
	images map[string]string
	subnet string
	// started counts Pods, to give each the next address.
	started int

	mutex sync.Mutex
	pods  map[string]*pod
}

// name tells the local control plane's Pod marker to leave the namespace alone.
func (n *node) name() string { return "stand-in-" + n.api.namespace }

func (n *node) register(address *net.TCPAddr) error {
	path := "/api/v1/nodes/" + n.name()
	status := corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(address.Port)}},
	}
	return errors.Join(
		n.addStorageClass(),
		n.api.apply(path, object{"apiVersion": "v1", "kind": "Node", "metadata": object{"name": n.name()}}),
		n.api.patch(path+"/status", object{"status": status}),
	)
}

func (n *node) follow() {
	changed := make(chan struct{}, 1)
	go n.api.notify(n.api.path("pods"), changed)
	go n.api.notify(n.api.path("persistentvolumeclaims"), changed)
	for range changed {
		if err := errors.Join(n.syncClaims(), n.syncPods()); err != nil {
			log.Print(err)
			time.AfterFunc(time.Second, func() { signal(changed) })
		}
	}
}

func (n *node) syncPods() (failure error) {
	var list corev1.PodList
	if err := n.api.get(n.api.path("pods"), &list); err != nil {
		return err
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	kept := map[string]*pod{}
	for _, listed := range list.Items {
		known := n.pods[listed.Name]
		switch {
		case known != nil && known.object().UID == listed.UID:
			known.update(&listed)
			kept[listed.Name] = known
			delete(n.pods, listed.Name)
		case listed.Spec.NodeName == n.name():
			n.started++
			kept[listed.Name] = startPod(n, &listed, fmt.Sprint(n.subnet, 2+n.started%250))
		case listed.Spec.NodeName == "" && len(listed.Spec.SchedulingGates) == 0:
			binding := object{"metadata": object{"name": listed.Name}, "target": object{"name": n.name()}}
			failure = errors.Join(failure, n.api.send("POST", n.api.path("pods/"+listed.Name+"/binding"), binding))
		}
	}
	for _, gone := range n.pods {
		gone.forget()
	}
	n.pods = kept
	return failure
}

func (n *node) pod(name string) *pod {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.pods[name]
}
