package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// With this annotation a Pod is as on a node that the control plane has lost: not Ready, deaf to exec, logs,
// port-forward and deletion, and still running.
const unreachable = "stand-in.trimtab.dev/unreachable"

const restartDelay = time.Second

type pod struct {
	node    *node
	address string
	changed chan struct{}
	// forget kills it, once the API server no longer has it.
	forget context.CancelFunc

	latest        atomic.Pointer[corev1.Pod]
	running       atomic.Pointer[container]
	log, previous atomic.Pointer[journal]
}

func startPod(node *node, object *corev1.Pod, address string) *pod {
	ctx, forget := context.WithCancel(context.Background())
	p := &pod{node: node, address: address, changed: make(chan struct{}, 1), forget: forget}
	p.update(object)
	go p.run(ctx)
	return p
}

func (p *pod) object() *corev1.Pod { return p.latest.Load() }

func (p *pod) update(object *corev1.Pod) {
	p.latest.Store(object)
	signal(p.changed)
}

func (p *pod) isReachable() bool { return p.object().Annotations[unreachable] == "" }

func (p *pod) isDeleted() bool { return p.object().DeletionTimestamp != nil && p.isReachable() }

func (p *pod) run(ctx context.Context) {
	status := &status{pod: p, started: metav1.Now()}
	for ctx.Err() == nil && !p.isDeleted() {
		if !status.isFinal() {
			if err := p.runContainer(ctx, status); err != nil {
				log.Printf("%s: %v", p.object().Name, err)
				status.state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "RunContainerError", Message: err.Error()}}
			}
		}
		status.report()
		if !p.isDeleted() {
			time.Sleep(restartDelay)
		}
	}
	now := object{"gracePeriodSeconds": 0, "preconditions": object{"uid": p.object().UID}}
	for ctx.Err() == nil && p.node.api.send("DELETE", p.node.api.path("pods/"+p.object().Name), now) != nil {
		time.Sleep(restartDelay)
	}
}

func (p *pod) runContainer(ctx context.Context, status *status) error {
	spec := p.object().Spec.Containers[0]
	container, err := p.node.prepare(p.object(), p.address)
	if err != nil {
		return err
	}
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	output := &journal{pod: p.object().Name}
	command := container.command(ctx, slices.Concat(spec.Command, spec.Args))
	command.Stdout, command.Stderr = output, output
	if err := command.Start(); err != nil {
		return err
	}
	p.previous.Store(p.log.Swap(output))
	p.running.Store(container)
	defer p.running.Store(nil)
	status.begin(fmt.Sprint("process://", command.Process.Pid))

	ended, readiness := make(chan error), make(chan bool)
	go func() { ended <- command.Wait() }()
	go probe(ctx, container, spec.ReadinessProbe, readiness)
	for isStopping := false; ; {
		status.report()
		if p.isDeleted() && !isStopping {
			isStopping = true
			command.Process.Signal(syscall.SIGTERM)
			time.AfterFunc(time.Duration(*p.object().DeletionGracePeriodSeconds)*time.Second, kill)
		}
		select {
		case <-ended:
			status.end(exitCode(command.ProcessState))
			return nil
		case status.passesProbe = <-readiness:
		case <-p.changed:
		}
	}
}

// probe sends the container's readiness after each try. Only an exec probe can fail.
func probe(ctx context.Context, container *container, spec *corev1.Probe, readiness chan<- bool) {
	isReady, failuresLeft, period := true, int32(0), time.Second
	for {
		if spec != nil && spec.Exec != nil {
			limited, cancel := context.WithTimeout(ctx, time.Duration(spec.TimeoutSeconds)*time.Second)
			if container.command(limited, spec.Exec.Command).Run() == nil {
				failuresLeft = spec.FailureThreshold
			} else {
				failuresLeft = max(failuresLeft-1, 0)
			}
			cancel()
			isReady, period = failuresLeft > 0, time.Duration(spec.PeriodSeconds)*time.Second
		}
		select {
		case readiness <- isReady:
			time.Sleep(period)
		case <-ctx.Done():
			return
		}
	}
}
