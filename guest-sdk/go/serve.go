package trimtab

import (
	"context"
	"fmt"

	"trimtab.dev/trimtab/internal/convert"
	"trimtab.dev/trimtab/internal/run"
	"trimtab.dev/trimtab/raw"
)

// Package raw looks for these at run time.
var _ interface {
	raw.Validator
	raw.Mutator
	raw.Converter
} = guest(nil)

func (g guest) Validate(webhook, request, config string) (raw.Verdict, error) {
	return g.validate(context.Background(), webhook, request, config)
}

func (g guest) Mutate(webhook, request, config string) (raw.Mutation, error) {
	return g.mutate(context.Background(), webhook, request, config)
}

func (g guest) Convert(object, apiVersion, config string) (string, error) {
	return g.convert(context.Background(), object, apiVersion, config)
}

func (g guest) validate(ctx context.Context, name, request, config string) (raw.Verdict, error) {
	webhook, err := g.webhook(ctx, validatingType, name, config)
	if err != nil {
		return raw.Verdict{}, err
	}
	return webhook.validate(run.With(ctx, run.Run{Config: config}), request)
}

func (g guest) mutate(ctx context.Context, name, request, config string) (raw.Mutation, error) {
	webhook, err := g.webhook(ctx, mutatingType, name, config)
	if err != nil {
		return raw.Mutation{}, err
	}
	return webhook.mutate(run.With(ctx, run.Run{Config: config}), request)
}

func (g guest) convert(ctx context.Context, object, apiVersion, config string) (string, error) {
	module, err := g.start(ctx, config)
	if err != nil {
		return "", err
	}
	return convert.To(run.With(ctx, run.Run{Config: config}), module.conversions, object, apiVersion)
}

func (g guest) webhook(ctx context.Context, webhookType, name, config string) (*Webhook, error) {
	module, err := g.start(ctx, config)
	if err != nil {
		return nil, err
	}
	for _, webhook := range module.webhooks {
		if webhook.webhookType() == webhookType && webhook.nameOrDefault() == name {
			return webhook, nil
		}
	}
	return nil, fmt.Errorf("module %s has no %s webhook %q", module.name, webhookType, name)
}
