package main

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// parse reads JSON, keeping numbers as they were written. No text is null.
func parse(text string) (value any) {
	if text == "" {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return must(value, err)
}

// asText is a string as it is, and anything else as JSON.
func asText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	return asJSON(value)
}

func asJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(must(text.String(), err), "\n")
}

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

func lookup(value any, pointer string) any {
	tokens := strings.Split(pointer, "/")
	if tokens[0] != "" {
		return nil
	}
	for _, token := range tokens[1:] {
		items, _ := value.([]any)
		fields, _ := value.(object)
		value = fields[unescape.Replace(token)]
		if index, err := strconv.Atoi(token); err == nil && index >= 0 && index < len(items) {
			value = items[index]
		}
	}
	return value
}

func mapStrings(value any, change func(string) any) any {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = mapStrings(item, change)
		}
		return items
	case object:
		fields := object{}
		for key, field := range value {
			fields[key] = mapStrings(field, change)
		}
		return fields
	default:
		return value
	}
}

var placeholder = regexp.MustCompile(`\$\{[^}]*\}`)

func interpolate(text string, scope object) any {
	valueOf := func(match string) any { return lookup(scope, match[2:len(match)-1]) }
	if text != "" && placeholder.FindString(text) == text {
		return valueOf(text)
	}
	return placeholder.ReplaceAllStringFunc(text, func(match string) string { return asText(valueOf(match)) })
}
