package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

type object = map[string]any

// client speaks to the API server. client-go would take minutes to compile.
type client struct {
	http                     *http.Client
	roots                    *x509.CertPool
	server, token, namespace string
}

func newClient(path string) (*client, error) {
	var config struct {
		Clusters []struct {
			Cluster struct {
				Server    string
				Authority []byte `json:"certificate-authority-data"`
			}
		}
		Users    []struct{ User struct{ Token string } }
		Contexts []struct{ Context struct{ Namespace string } }
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(text, &config) != nil || len(config.Clusters)*len(config.Users)*len(config.Contexts) != 1 {
		return nil, fmt.Errorf("%s must be JSON, with one cluster, one user and one context", path)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.Clusters[0].Cluster.Authority)
	return &client{
		http:      &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}},
		roots:     roots,
		server:    config.Clusters[0].Cluster.Server,
		token:     config.Users[0].User.Token,
		namespace: config.Contexts[0].Context.Namespace,
	}, nil
}

// path is that of a core resource in the namespace, as in "pods/web/status".
func (c *client) path(rest string) string { return "/api/v1/namespaces/" + c.namespace + "/" + rest }

func (c *client) open(method, path, contentType string, body any) (io.ReadCloser, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequest(method, c.server+path, &content)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", contentType)
	reply, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode >= 300 {
		defer reply.Body.Close()
		why, _ := io.ReadAll(reply.Body)
		return nil, fmt.Errorf("%s %s: %s", method, path, why)
	}
	return reply.Body, nil
}

func (c *client) call(method, path, contentType string, body, into any) error {
	reply, err := c.open(method, path, contentType, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	return json.NewDecoder(reply).Decode(into)
}

func (c *client) get(path string, into any) error { return c.call("GET", path, "", nil, into) }

func (c *client) send(method, path string, body any) error {
	return c.call(method, path, "application/json", body, new(any))
}

func (c *client) patch(path string, body any) error {
	return c.call("PATCH", path, "application/merge-patch+json", body, new(any))
}

func (c *client) apply(path string, body any) error {
	return c.call("PATCH", path+"?fieldManager=stand-in&force=true", "application/apply-patch+yaml", body, new(any))
}

// notify signals each change to a collection, for ever.
func (c *client) notify(path string, changed chan<- struct{}) {
	for ; ; time.Sleep(time.Second) {
		if events, err := c.open("GET", path+"?watch=true", "", nil); err == nil {
			for decoder := json.NewDecoder(events); decoder.Decode(new(json.RawMessage)) == nil; {
				signal(changed)
			}
			events.Close()
		}
	}
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
