package main

import (
	"log"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// status is what the node says of a Pod.
type status struct {
	pod         *pod
	started     metav1.Time
	state, last corev1.ContainerState
	process     string
	starts      int32
	passesProbe bool

	sent       corev1.ContainerStatus
	readySince metav1.Time
}

func (s *status) begin(process string) {
	if s.state.Terminated != nil {
		s.last = s.state
	}
	s.state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	s.process, s.starts = process, s.starts+1
}

func (s *status) end(code int) {
	ended := corev1.ContainerStateTerminated{ExitCode: int32(code), StartedAt: s.state.Running.StartedAt, FinishedAt: metav1.Now()}
	s.state, s.passesProbe = corev1.ContainerState{Terminated: &ended}, false
}

// isFinal says whether the container has ended, and its restart policy leaves it at that.
func (s *status) isFinal() bool {
	policy, ended := s.pod.object().Spec.RestartPolicy, s.state.Terminated
	return ended != nil && (policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && ended.ExitCode == 0)
}

func (s *status) phase() corev1.PodPhase {
	switch {
	case s.starts == 0:
		return corev1.PodPending
	case !s.isFinal():
		return corev1.PodRunning
	case s.state.Terminated.ExitCode == 0:
		return corev1.PodSucceeded
	}
	return corev1.PodFailed
}

// report writes the status, if it has changed.
func (s *status) report() {
	pod, api := s.pod.object(), s.pod.node.api
	container := corev1.ContainerStatus{
		Name: pod.Spec.Containers[0].Name, Image: pod.Spec.Containers[0].Image, ContainerID: s.process,
		State: s.state, LastTerminationState: s.last, RestartCount: max(s.starts-1, 0),
		Ready: s.passesProbe && s.pod.isReachable(),
	}
	if reflect.DeepEqual(container, s.sent) {
		return
	}
	if container.Ready != s.sent.Ready || s.readySince.IsZero() {
		s.readySince = metav1.Now()
	}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: s.readySince}
	if container.Ready {
		ready.Status = corev1.ConditionTrue
	}
	status := corev1.PodStatus{
		Phase: s.phase(), PodIP: s.pod.address, PodIPs: []corev1.PodIP{{IP: s.pod.address}}, StartTime: &s.started,
		Conditions: []corev1.PodCondition{ready}, ContainerStatuses: []corev1.ContainerStatus{container},
	}
	if err := api.patch(api.path("pods/"+pod.Name+"/status"), object{"metadata": object{"uid": pod.UID}, "status": status}); err != nil {
		log.Print(err)
		return
	}
	s.sent = container
}
