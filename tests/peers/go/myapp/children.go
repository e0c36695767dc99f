package myapp

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
)

const (
	image = "hashicorp/http-echo:1.0.0"
	port  = 5678
)

func (app *MyApp) labels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "myapp", "app.kubernetes.io/instance": app.Name}
}

func (app *MyApp) labelled(labels map[string]string) bool {
	return labels["app.kubernetes.io/name"] == "myapp" && labels["app.kubernetes.io/instance"] == app.Name
}

func (app *MyApp) args() []string {
	return []string{"-listen=:5678", "-text=" + strings.ReplaceAll(app.Spec.Message, "$", "$$")}
}

func (app *MyApp) owner() *metaac.OwnerReferenceApplyConfiguration {
	return metaac.OwnerReference().WithAPIVersion(AppVersion.String()).WithKind("MyApp").
		WithName(app.Name).WithUID(app.UID).WithController(true).WithBlockOwnerDeletion(true)
}

func (app *MyApp) deployment() *appsac.DeploymentApplyConfiguration {
	container := coreac.Container().WithName("web").WithImage(image).WithArgs(app.args()...).
		WithPorts(coreac.ContainerPort().WithContainerPort(port))
	template := coreac.PodTemplateSpec().WithLabels(app.labels()).WithSpec(coreac.PodSpec().WithContainers(container))
	return appsac.Deployment(app.Name, app.Namespace).WithLabels(app.labels()).WithOwnerReferences(app.owner()).
		WithSpec(appsac.DeploymentSpec().WithReplicas(app.Spec.Replicas).
			WithSelector(metaac.LabelSelector().WithMatchLabels(app.labels())).WithTemplate(template))
}

func (app *MyApp) service() *coreac.ServiceApplyConfiguration {
	return coreac.Service(app.Name, app.Namespace).WithLabels(app.labels()).WithOwnerReferences(app.owner()).
		WithSpec(coreac.ServiceSpec().WithSelector(app.labels()).
			WithPorts(coreac.ServicePort().WithPort(80).WithTargetPort(intstr.FromInt32(port))))
}

// hasDeployment says whether every field that we set is as we would set it.
func (app *MyApp) hasDeployment(live *appsv1.Deployment) bool {
	if live == nil || !metav1.IsControlledBy(live, app) || !app.labelled(live.Labels) {
		return false
	}
	template := &live.Spec.Template
	return *live.Spec.Replicas == app.Spec.Replicas && app.labelled(template.Labels) &&
		slices.ContainsFunc(template.Spec.Containers, func(c corev1.Container) bool {
			return c.Name == "web" && c.Image == image && slices.Equal(c.Args, app.args()) &&
				slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
		})
}

func (app *MyApp) hasService(live *corev1.Service) bool {
	return live != nil && metav1.IsControlledBy(live, app) && app.labelled(live.Labels) &&
		app.labelled(live.Spec.Selector) &&
		slices.ContainsFunc(live.Spec.Ports, func(p corev1.ServicePort) bool {
			return p.Port == 80 && p.TargetPort.IntVal == port
		})
}
