// Command probe does what a test's script says, and reports what happened. ../probe/README.md has the protocol.
package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"trimtab.dev/trimtab/raw"
)

const (
	partCodePoints = 1500
	longestString  = 1024
)

func init() { raw.Export(probe{}) }

func main() {}

func host() raw.Host { return raw.HostFrom(context.Background()) }

type probe struct{}

func (probe) Describe(text string) (string, error) {
	config := parse(text)
	if _, end := runScript(lookup(config, "/describe"), object{"config": config}); end.failure != nil {
		return "", errors.New(end.failure.Message)
	}
	if descriptor := lookup(config, "/descriptor"); descriptor != nil {
		return asText(descriptor), nil
	}
	return "", errors.New("the probe needs `descriptor` in its config")
}

func (probe) Reconcile(controller, primary, config string) *raw.Failure {
	return run("reconcile", object{"controller": controller, "object": parse(primary)}, config).failure
}

func (probe) Finalize(controller, primary, config string) (raw.Cleanup, *raw.Failure) {
	end := run("finalize", object{"controller": controller, "object": parse(primary)}, config)
	return end.cleanup, end.failure
}

func run(call string, scope object, configText string) ending {
	primary, config := scope["object"], parse(configText)
	scope["config"] = config
	reports := lookup(config, "/quiet") != true
	if reports {
		header := object{"call": call}
		for _, key := range []string{"uid", "resourceVersion", "generation"} {
			header[key] = lookup(primary, "/metadata/"+key)
		}
		say("begin", asText(header))
	}
	steps := lookup(config, "/"+call)
	if annotation, ok := lookup(primary, "/metadata/annotations/probe~1"+call).(string); ok {
		steps = parse(annotation)
	}
	results, end := runScript(steps, scope)
	if reports {
		rest := []rune(asText(mapStrings(results, abridge)))
		for ; len(rest) > partCodePoints; rest = rest[partCodePoints:] {
			say("more", string(rest[:partCodePoints]))
		}
		say("end", string(rest))
	}
	return end
}

func abridge(text string) any {
	if len(text) <= longestString {
		return text
	}
	return fmt.Sprintf("<%d bytes, crc32 %08x>", len(text), crc32.ChecksumIEEE([]byte(text)))
}

func say(what, text string) { host().Log(raw.LevelInfo, "probe:"+what+" "+text, nil) }
