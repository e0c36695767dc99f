package main

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	_ "trimtab.dev/trimtab/egress" // routes http.DefaultTransport through egress.Transport
	"trimtab.dev/trimtab/raw"
)

func perform(s step) (any, error) {
	kind := raw.Kind{APIVersion: s.text("apiVersion"), Kind: s.text("kind")}
	target := raw.ObjectRef{Kind: kind, Namespace: s.text("namespace"), Name: s.text("name")}
	options := ""
	if s["options"] != nil {
		options = asText(s["options"])
	}
	connection := uint32(s.number("connection", 0))
	switch s.text("op") {
	case "get":
		return parsed(host().Get(target, options))
	case "list":
		texts, err := host().List(kind, options)
		return parsed("["+strings.Join(texts, ",")+"]", err)
	case "apply":
		return parsed(host().Apply(asText(s["object"]), options))
	case "create":
		return parsed(host().Create(asText(s["object"]), options))
	case "patch":
		return parsed(host().Patch(target, asText(s["body"]), options))
	case "delete":
		return nil, host().Delete(target, options)
	case "post":
		return parsed(host().Post(target, s.text("subresource"), asText(s["body"])))
	case "prune":
		return prune(kind)
	case "set-status":
		return nil, host().SetStatus(asText(s["status"]))
	case "set-condition":
		return nil, host().SetCondition(asText(s["condition"]))
	case "remove-condition":
		return nil, host().RemoveCondition(s.text("type"))
	case "http":
		return request(s)
	case "exec":
		var command []string
		for _, word := range s["command"].([]any) {
			command = append(command, asText(word))
		}
		output, err := host().Exec(s.text("pod"), command, []byte(s.text("stdin")), options)
		return object{"exitCode": output.ExitCode, "stdout": string(output.Stdout), "stderr": string(output.Stderr)}, err
	case "logs":
		return host().Logs(s.text("pod"), options)
	case "connect":
		number, err := host().Connect(s.text("host"), uint16(must(strconv.Atoi(asText(s["port"])))), options)
		return parsed(strconv.Itoa(int(number)), err)
	case "start-tls":
		certificate, err := host().StartTLS(connection, options)
		return len(certificate), err
	case "send":
		return nil, host().Send(connection, []byte(s.text("data")))
	case "receive":
		var timeout *uint32
		if s["timeout"] != nil {
			timeout = new(uint32(s.number("timeout", 0)))
		}
		data, err := host().Receive(connection, uint32(s.number("most", 4096)), timeout)
		return string(data), err
	case "close":
		host().Close(connection)
	case "requeue-after":
		host().RequeueAfter(s.number("ms", 0))
	case "event":
		host().Event(map[string]raw.EventType{"warning": raw.Warning}[s.text("type")], s.text("reason"), s.text("message"))
	case "log":
		levels := map[string]raw.Level{"debug": raw.LevelDebug, "": raw.LevelInfo, "info": raw.LevelInfo, "warn": raw.LevelWarn, "error": raw.LevelError}
		host().Log(levels[s.text("level")], s.text("message"), s.fields("fields"))
	case "count":
		host().Count(s.text("name"), s.fields("labels"), must(strconv.ParseFloat(asText(s["value"]), 64)))
	case "gauge":
		host().Gauge(s.text("name"), s.fields("labels"), must(strconv.ParseFloat(asText(s["value"]), 64)))
	default:
		return local(s), nil
	}
	return nil, nil
}

func parsed(text string, err error) (any, error) { return parse(text), err }

func prune(kind raw.Kind) (any, error) {
	pruned, err := host().Prune(kind)
	targets := []any{}
	for _, ref := range pruned {
		target := object{"apiVersion": ref.APIVersion, "kind": ref.Kind.Kind, "namespace": nil, "name": ref.Name}
		if ref.Namespace != "" {
			target["namespace"] = ref.Namespace
		}
		targets = append(targets, target)
	}
	return targets, err
}

// request uses no http.Client, which would follow redirects.
func request(s step) (any, error) {
	outgoing, err := http.NewRequest(s.text("method"), s.text("url"), strings.NewReader(s.text("body")))
	if err != nil {
		return nil, err
	}
	for _, field := range s.fields("headers") {
		outgoing.Header.Add(field.Key, field.Value)
	}
	response, err := http.DefaultTransport.RoundTrip(outgoing)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	headers := object{}
	for name, values := range response.Header {
		headers[strings.ToLower(name)] = values[len(values)-1]
	}
	return object{"status": response.StatusCode, "headers": headers, "body": string(must(io.ReadAll(response.Body)))}, nil
}
