package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

const nobody = 65534

// container is how a Pod's commands are run.
type container struct {
	dir string
	env []string
	// paths puts a volume's folder wherever a command or a variable has its mountPath.
	paths *strings.Replacer
}

func (n *node) prepare(pod *corev1.Pod, address string) (*container, error) {
	spec := pod.Spec.Containers[0]
	programs, known := n.images[spec.Image]
	if !known || len(pod.Spec.Containers)+len(pod.Spec.InitContainers) > 1 || len(spec.Command) == 0 {
		return nil, fmt.Errorf("a Pod needs one container, with a command and one of these images: %v", n.images)
	}
	var pairs []string
	for _, mount := range spec.VolumeMounts {
		index := slices.IndexFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		folder, err := n.folderOf(pod, pod.Spec.Volumes[index])
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, mount.MountPath, folder)
	}
	// Pods share the machine's network, so a server must bind to its Pod's address alone.
	env := []string{"PATH=" + programs + ":/usr/bin:/bin", "HOSTNAME=" + pod.Name, "BIND_ADDRESS=" + address}
	paths := strings.NewReplacer(pairs...)
	for _, variable := range spec.Env {
		value, err := n.valueOf(variable, address)
		if err != nil {
			return nil, err
		}
		env = append(env, variable.Name+"="+paths.Replace(value))
	}
	return &container{dir: n.dir, env: env, paths: paths}, nil
}

func (n *node) valueOf(variable corev1.EnvVar, address string) (string, error) {
	switch source := variable.ValueFrom; {
	case source == nil:
		if service, found := strings.CutSuffix(variable.Value, "."+n.api.namespace+".svc"); found {
			return n.behind(service)
		}
		return variable.Value, nil
	case source.SecretKeyRef != nil:
		var secret corev1.Secret
		err := n.api.get(n.api.path("secrets/"+source.SecretKeyRef.Name), &secret)
		return string(secret.Data[source.SecretKeyRef.Key]), err
	case source.FieldRef != nil && source.FieldRef.FieldPath == "status.podIP":
		return address, nil
	}
	return "", fmt.Errorf("%s may come only from a Secret or from status.podIP", variable.Name)
}

// behind stands in for DNS and kube-proxy: it gives the address of a ready Pod of a Service.
func (n *node) behind(name string) (string, error) {
	var service corev1.Service
	if err := n.api.get(n.api.path("services/"+name), &service); err != nil {
		return "", err
	}
	var terms []string
	for key, value := range service.Spec.Selector {
		terms = append(terms, key+"%3D"+value)
	}
	var pods corev1.PodList
	if err := n.api.get(n.api.path("pods?labelSelector="+strings.Join(terms, ",")), &pods); err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		if slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.Ready }) {
			return pod.Status.PodIP, nil
		}
	}
	return "", fmt.Errorf("no Pod of Service %s is ready", name)
}

// command runs as the first process of its own PID namespace, so that all that it starts ends with it. It is
// not root there, which some servers refuse to be.
func (c *container) command(ctx context.Context, words []string) *exec.Cmd {
	// env looks the program up on the container's PATH.
	command := exec.CommandContext(ctx, "/usr/bin/env", "--")
	for _, word := range words {
		command.Args = append(command.Args, c.paths.Replace(word))
	}
	command.Dir, command.Env = c.dir, c.env
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	return command
}

func exitCode(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
