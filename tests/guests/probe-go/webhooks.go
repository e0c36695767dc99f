package main

import (
	"errors"
	"strconv"

	"trimtab.dev/trimtab/raw"
)

func (probe) Validate(webhook, request, config string) (raw.Verdict, error) {
	reply, err := answer("validate", admissionScope(webhook, request), config)
	verdict := raw.Verdict{Warnings: reply.texts("warnings")}
	violations, _ := reply["violations"].([]any)
	for _, item := range violations {
		violation := step(item.(object))
		verdict.Violations = append(verdict.Violations, raw.Violation{Field: violation.text("field"), Message: violation.text("message")})
	}
	return verdict, err
}

func (probe) Mutate(webhook, request, config string) (raw.Mutation, error) {
	scope := admissionScope(webhook, request)
	reply, err := answer("mutate", scope, config)
	return raw.Mutation{Before: reply.json("before", ""), After: reply.json("after", scope["object"]), Warnings: reply.texts("warnings")}, err
}

func (probe) Convert(text, apiVersion, config string) (string, error) {
	scope := object{"object": parse(text), "apiVersion": apiVersion}
	reply, err := answer("convert", scope, config)
	return reply.json("converted", scope["object"]), err
}

func admissionScope(webhook, text string) object {
	request := parse(text)
	subject := lookup(request, "/object")
	if subject == nil {
		subject = lookup(request, "/oldObject")
	}
	return object{"webhook": webhook, "request": request, "object": subject}
}

// answer runs a script, and returns the value of its last result if that is an object.
func answer(call string, scope object, config string) (step, error) {
	if failure := run(call, scope, config).failure; failure != nil {
		return nil, errors.New(failure.Message)
	}
	results, _ := scope["results"].([]any)
	value, _ := lookup(results, "/"+strconv.Itoa(len(results)-1)+"/ok").(object)
	return value, nil
}

func (s step) json(key string, absent any) string {
	if s[key] == nil {
		return asText(absent)
	}
	return asText(s[key])
}

func (s step) texts(key string) (texts []string) {
	items, _ := s[key].([]any)
	for _, item := range items {
		texts = append(texts, asText(item))
	}
	return texts
}
