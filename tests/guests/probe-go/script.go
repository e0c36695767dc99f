package main

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"trimtab.dev/trimtab/raw"
)

type step object

func (s step) text(key string) string {
	text, _ := s[key].(string)
	return text
}

func (s step) number(key string, absent uint64) uint64 {
	if number, err := strconv.ParseUint(asJSON(s[key]), 10, 64); err == nil {
		return number
	}
	return absent
}

func (s step) fields(key string) (fields []raw.Field) {
	given, _ := s[key].(object)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		fields = append(fields, raw.Field{Key: name, Value: asText(given[name])})
	}
	return fields
}

func (s step) isDue(scope object) bool {
	holds := func(key string) bool {
		value := asJSON(lookup(scope, s.text(key)))
		if expected, ok := s["equals"]; ok {
			return value == asJSON(expected)
		}
		return !slices.Contains([]string{"null", "false", "0", `""`, "[]", "{}"}, value)
	}
	return (s["if"] == nil || holds("if")) && (s["unless"] == nil || !holds("unless"))
}

type ending struct {
	cleanup raw.Cleanup
	failure *raw.Failure
}

func (s step) ending() (end ending, ends bool) {
	switch s.text("op") {
	case "return":
	case "pending":
		end.cleanup = raw.Pending
	case "fail":
		end.failure = &raw.Failure{Reason: s.text("reason"), Message: s.text("message")}
		if s.text("retry") == "on-change" {
			end.failure.Retry = raw.OnChange
		} else if s["retry"] != nil && s.text("retry") == "" {
			end.failure.Retry, end.failure.AfterMilliseconds = raw.After, s.number("retry", 0)
		}
	default:
		return end, false
	}
	return end, true
}

// runScript returns the results that are to be reported, and how the run ends.
func runScript(script any, scope object) ([]any, ending) {
	steps, _ := script.([]any)
	results, reported := []any{}, []any{}
	scope["results"] = results
	for _, item := range steps {
		template := step(item.(object))
		turns := template.number("repeat", 1)
		if !template.isDue(scope) {
			turns = 0
		}
		var result any
		var refusal *raw.Error
		for turn := uint64(0); turn < turns && refusal == nil; turn++ {
			scope["i"] = turn
			filled := step(mapStrings(item, func(text string) any { return interpolate(text, scope) }).(object))
			if end, ends := filled.ending(); ends {
				return reported, end
			}
			result, refusal = outcome(perform(filled))
		}
		results = append(results, result)
		scope["results"] = results
		if result != nil && refusal == nil && template["quiet"] == true {
			result = object{"ok": nil}
		}
		reported = append(reported, result)
		if refusal != nil && template["must"] == true {
			return reported, ending{failure: &raw.Failure{Reason: refusal.Reason, Message: refusal.Message}}
		}
	}
	return reported, ending{}
}

func outcome(value any, err error) (object, *raw.Error) {
	if err == nil {
		return object{"ok": value}, nil
	}
	refusal, ok := errors.AsType[*raw.Error](err)
	if !ok {
		refusal = &raw.Error{Reason: "Invalid", Message: err.Error()}
	}
	return object{"error": object{"reason": refusal.Reason, "message": refusal.Message, "status": parse(refusal.Status)}}, refusal
}
