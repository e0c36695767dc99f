package main

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	v1 "example.com/myapp/api/v1"
)

// What a MyApp is made of. The host adds the namespace and the owner reference.

const port = 5678

func labelsFor(app *v1.MyApp) map[string]string {
	return map[string]string{"app.kubernetes.io/name": "myapp", "app.kubernetes.io/instance": app.Name}
}

func deploymentFor(app *v1.MyApp) *appsv1.Deployment {
	// The kubelet would expand $(NAME) in an argument.
	text := strings.ReplaceAll(app.Spec.Message, "$", "$$")
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: app.Name, Labels: labelsFor(app)},
		Spec: appsv1.DeploymentSpec{
			Replicas: &app.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labelsFor(app)},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labelsFor(app)},
				Spec: corev1.PodSpec{Containers: []corev1.Container{{
					Name:  "web",
					Image: "hashicorp/http-echo:1.0.0",
					Args:  []string{fmt.Sprintf("-listen=:%d", port), "-text=" + text},
					Ports: []corev1.ContainerPort{{ContainerPort: port}},
				}}},
			},
		},
	}
}

func serviceFor(app *v1.MyApp) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: app.Name, Labels: labelsFor(app)},
		Spec: corev1.ServiceSpec{
			Selector: labelsFor(app),
			Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(port)}},
		},
	}
}
