package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	utilexec "k8s.io/utils/exec"
)

const (
	idleTimeout     = time.Hour
	creationTimeout = 30 * time.Second
)

// serve is the kubelet's API. Only a client with a certificate from the cluster's CA gets in.
func (n *node) serve(listener net.Listener) error {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("/exec/{namespace}/{pod}/{container}", n.withPod((*pod).serveExec))
	routes.Handle("/containerLogs/{namespace}/{pod}/{container}", n.withPod((*pod).serveLogs))
	routes.Handle("/portForward/{namespace}/{pod}", n.withPod((*pod).servePortForward))
	return http.Serve(tls.NewListener(listener, &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    n.api.roots,
	}), routes)
}

func (n *node) withPod(serve func(*pod, http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		pod := n.pod(request.PathValue("pod"))
		if pod == nil {
			http.Error(w, "pod does not exist", http.StatusNotFound)
		} else if !pod.isReachable() {
			select {
			case <-request.Context().Done():
			case <-time.After(creationTimeout):
			}
			http.Error(w, "the node cannot be reached", http.StatusGatewayTimeout)
		} else if err := serve(pod, w, request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
}

func (p *pod) serveLogs(w http.ResponseWriter, request *http.Request) error {
	journal := p.log.Load()
	if request.FormValue("previous") == "true" {
		journal = p.previous.Load()
	}
	if journal == nil {
		return errors.New("the container has no such log")
	}
	_, err := io.Copy(w, journal.read(request.Form))
	return err
}

func (p *pod) serveExec(w http.ResponseWriter, request *http.Request) error {
	options, err := remotecommand.NewOptions(request)
	if err == nil {
		remotecommand.ServeExec(w, request, p, p.object().Name, "", request.PathValue("container"), request.Form["command"],
			options, idleTimeout, creationTimeout, remotecommand.SupportedStreamingProtocols)
	}
	return err
}

func (p *pod) servePortForward(w http.ResponseWriter, request *http.Request) error {
	options, err := portforward.NewV4Options(request)
	if err == nil {
		portforward.ServePortForward(w, request, p, p.object().Name, "", options, idleTimeout, creationTimeout, portforward.SupportedProtocols)
	}
	return err
}

// ExecInContainer implements [remotecommand.Executor]. As with a real runtime, the command outlives its caller.
func (p *pod) ExecInContainer(_ context.Context, _, _, name string, words []string, in io.Reader, out, errs io.WriteCloser,
	_ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration) error {
	container := p.running.Load()
	if container == nil {
		return fmt.Errorf("container not found (%q)", name)
	}
	command := container.command(context.Background(), words)
	command.Stdin, command.Stdout, command.Stderr = in, out, errs
	err := command.Run()
	if command.ProcessState != nil && !command.ProcessState.Success() {
		return utilexec.CodeExitError{Err: err, Code: exitCode(command.ProcessState)}
	}
	return err
}

// PortForward implements [portforward.PortForwarder].
func (p *pod) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	connection, err := net.Dial("tcp", net.JoinHostPort(p.address, fmt.Sprint(port)))
	if err != nil {
		return err
	}
	defer connection.Close()
	ended := make(chan error, 2)
	for _, ends := range [][2]io.ReadWriter{{connection, stream}, {stream, connection}} {
		go func() {
			_, err := io.Copy(ends[0], ends[1])
			ended <- err
		}()
	}
	return <-ended
}
