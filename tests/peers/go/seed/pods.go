package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const (
	hexadecimal = "0123456789abcdef"
	// What Kubernetes ends generated names with.
	consonants  = "bcdfghjklmnpqrstvwxz2456789"
	tokenVolume = "kube-api-access-"
	nodes       = 1000
)

var (
	random = rand.New(rand.NewPCG(1, 2))
	words  = strings.Fields(`account audit auth billing cache cart catalog checkout config email event export feed fraud gateway
		image index ingest inventory ledger media metric notify order payment price profile queue quota rank report review
		route search session ship stock stream tax token trace upload user wallet`)
	settings = strings.Fields("URL HOST TIMEOUT ENABLED POOL_SIZE TOPIC BUCKET REGION KEY LEVEL")
)

func pick[T any](from ...T) T { return from[random.IntN(len(from))] }

func noise(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

// newPod invents a workload, and returns a Pod as its ReplicaSet and the admission plugins would make it.
func newPod() *corev1.Pod {
	app, hash := pick(words...)+"-"+pick(words...), noise(consonants, 10)
	version := fmt.Sprintf("%d.%d.%d", random.IntN(5), random.IntN(40), random.IntN(10))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		GenerateName: app + "-" + hash + "-",
		Labels: map[string]string{
			"app.kubernetes.io/name": app, "app.kubernetes.io/version": version, "app.kubernetes.io/managed-by": "Helm",
			"app.kubernetes.io/part-of": pick(words...), "pod-template-hash": hash,
		},
		Annotations: map[string]string{"checksum/config": noise(hexadecimal, 64), "prometheus.io/scrape": "true"},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-" + hash, UID: uuid.NewUUID(),
			Controller: new(true), BlockOwnerDeletion: new(true),
		}},
	}}
	pod.Spec = corev1.PodSpec{ServiceAccountName: app, NodeName: nodeName(random.IntN(nodes)), Volumes: volumes(app)}
	pod.Spec.Containers = []corev1.Container{container(app, version, 3+random.IntN(14), pod.Spec.Volumes)}
	if random.IntN(3) == 0 {
		sidecar := container(pick("envoy", "fluent-bit", "otel-agent"), "1.31.2", 3, pod.Spec.Volumes[:1])
		pod.Spec.Containers = append(pod.Spec.Containers, sidecar)
	}
	return pod
}

func nodeName(node int) string {
	return fmt.Sprintf("ip-10-1-%d-%d.eu-west-1.compute.internal", node/250, node%250)
}

func volumes(app string) []corev1.Volume {
	namespace := corev1.DownwardAPIVolumeFile{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}}
	token := &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3607))}},
		{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
			Items:                []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
		}},
		{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{namespace}}},
	}}
	config := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: app}}
	return []corev1.Volume{
		{Name: tokenVolume + noise(consonants, 5), VolumeSource: corev1.VolumeSource{Projected: token}},
		{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: config}},
		{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: app + "-tls"}}},
		{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}[:1+random.IntN(4)]
}

func container(name, version string, variables int, volumes []corev1.Volume) corev1.Container {
	probe := func(path string) *corev1.Probe {
		get := &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http")}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, InitialDelaySeconds: pick[int32](0, 5, 30)}
	}
	memory := resource.MustParse(pick("128Mi", "256Mi", "512Mi", "2Gi"))
	c := corev1.Container{
		Name:           name,
		Image:          fmt.Sprintf("registry.example.com/%s/%s:%s", pick(words...), name, version),
		Args:           []string{"--config=/etc/config/" + name + ".yaml", "--log-level=" + pick("info", "warn")},
		Ports:          []corev1.ContainerPort{{Name: "http", ContainerPort: 8000 + random.Int32N(1000)}},
		LivenessProbe:  probe(pick("/healthz", "/live")),
		ReadinessProbe: probe(pick("/readyz", "/ready")),
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{"cpu": resource.MustParse(pick("50m", "100m", "500m", "1")), "memory": memory},
			Limits:   corev1.ResourceList{"memory": memory},
		},
		SecurityContext: &corev1.SecurityContext{RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false)},
	}
	for _, word := range random.Perm(len(words))[:variables] {
		variable := corev1.EnvVar{Name: strings.ToUpper(words[word]) + "_" + pick(settings...)}
		if random.IntN(5) == 0 {
			secret := corev1.LocalObjectReference{Name: name}
			variable.ValueFrom = &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: secret, Key: words[word]}}
		} else {
			variable.Value = pick("true", fmt.Sprint(random.IntN(5000)), noise(hexadecimal, 16), "http://"+words[word]+"."+pick(words...)+".svc:8080")
		}
		c.Env = append(c.Env, variable)
	}
	for _, volume := range volumes {
		path := "/etc/" + volume.Name
		if volume.Projected != nil {
			path = "/var/run/secrets/kubernetes.io/serviceaccount"
		}
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: path, ReadOnly: true})
	}
	return c
}

// setRunning gives a Pod the status that a kubelet would, with addresses, IDs and times of its own.
func setRunning(pod *corev1.Pod) {
	born := pod.CreationTimestamp.Time
	after := func() metav1.Time { return metav1.NewTime(born.Add(time.Duration(random.IntN(40)) * time.Second)) }
	var high, low int
	must(fmt.Sscanf(pod.Spec.NodeName, "ip-10-1-%d-%d", &high, &low))
	hostIP, podIP := fmt.Sprintf("10.1.%d.%d", high, low), fmt.Sprintf("10.%d.%d.%d", 64+high, low, 2+random.IntN(250))
	old := pod.Status
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, QOSClass: old.QOSClass, StartTime: new(after()),
		HostIP: hostIP, HostIPs: []corev1.HostIP{{IP: hostIP}}, PodIP: podIP, PodIPs: []corev1.PodIP{{IP: podIP}},
	}
	for _, kind := range []corev1.PodConditionType{"PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: "True", LastTransitionTime: after()})
	}
	for i, c := range pod.Spec.Containers {
		status := corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, ImageID: c.Image + "@sha256:" + noise(hexadecimal, 64),
			ContainerID: "containerd://" + noise(hexadecimal, 64), Ready: true, Started: new(true), RestartCount: pick[int32](0, 0, 0, 1, 4),
			State:              corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: after()}},
			AllocatedResources: c.Resources.Requests, Resources: &c.Resources,
		}
		if i < len(old.ContainerStatuses) {
			status.ImageID = old.ContainerStatuses[i].ImageID
		}
		for _, mount := range c.VolumeMounts {
			status.VolumeMounts = append(status.VolumeMounts, corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: true})
		}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	}
}

var replicasMade int

// replicaOf copies a Pod, and changes all that differs between two Pods of one ReplicaSet.
func replicaOf(first *corev1.Pod) *corev1.Pod {
	pod := first.DeepCopy()
	// A stride that is coprime to the number of suffixes looks random and never repeats.
	replicasMade++
	pod.Name = pod.GenerateName
	for n, i := replicasMade*7_368_787, 0; i < 5; n, i = n/len(consonants), i+1 {
		pod.Name += string(consonants[n%len(consonants)])
	}
	pod.UID, pod.Spec.NodeName = uuid.NewUUID(), nodeName(random.IntN(nodes))
	pod.CreationTimestamp.Time = pod.CreationTimestamp.Add(-time.Duration(random.IntN(1_000_000)) * time.Second)
	pod.Spec.Volumes[0].Name = tokenVolume + noise(consonants, 5)
	for i := range pod.Spec.Containers {
		pod.Spec.Containers[i].VolumeMounts[0].Name = pod.Spec.Volumes[0].Name
	}
	setRunning(pod)
	for _, entry := range pod.ManagedFields {
		entry.FieldsV1.SetRawBytes(bytes.ReplaceAll(entry.FieldsV1.GetRawBytes(), []byte(first.Status.PodIP), []byte(pod.Status.PodIP)))
	}
	return pod
}
