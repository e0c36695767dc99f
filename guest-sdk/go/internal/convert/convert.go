// Package convert takes objects between the versions of a kind, by way of its hub.
package convert

import (
	"context"
	"encoding/json"
	"fmt"

	"trimtab.dev/trimtab/internal/codec"
	"trimtab.dev/trimtab/internal/kinds"
)

// Spoke is trimtab.Conversion.
type Spoke struct {
	hub, spoke     kinds.Kind
	toHub, fromHub step
}

type step func(ctx context.Context, object string, metadata json.RawMessage) (string, error)

// Head is what routing reads of an object.
type Head struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
}

// NewSpoke joins a version to its hub.
func NewSpoke[H, S any](hub, spoke kinds.Kind, toHub func(context.Context, *S, *H) error, fromHub func(context.Context, *H, *S) error) Spoke {
	return Spoke{hub, spoke, newStep(hub, toHub), newStep(spoke, fromHub)}
}

// Kinds are the two versions that it joins.
func (s Spoke) Kinds() (hub, spoke kinds.Kind) { return s.hub, s.spoke }

func newStep[From, To any](kind kinds.Kind, convert func(context.Context, *From, *To) error) step {
	return func(ctx context.Context, object string, metadata json.RawMessage) (string, error) {
		from, err := codec.Object[From](object)
		if err != nil {
			return "", fmt.Errorf("the object does not fit this module's type: %w", err)
		}
		// Or else a function that forgot the metadata would erase labels and annotations.
		start, _ := codec.Text(Head{kind.APIVersion, kind.Kind, metadata}) // it came from JSON
		to, err := codec.Object[To](start)
		if err != nil {
			return "", err
		}
		if err := convert(ctx, from, to); err != nil {
			return "", err
		}
		fields, err := codec.ToFields(to)
		if err != nil {
			return "", err
		}
		fields["apiVersion"], fields["kind"] = kind.APIVersion, kind.Kind
		return codec.Text(fields)
	}
}

// To takes an object to another version, in one step to the hub and one from it.
func To(ctx context.Context, spokes []Spoke, object, apiVersion string) (string, error) {
	for {
		var head Head
		if err := codec.Decode(object, &head); err != nil {
			return "", fmt.Errorf("cannot read the object: %w", err)
		}
		if head.APIVersion == apiVersion {
			return object, nil
		}
		next := nextStep(spokes, head, apiVersion)
		if next == nil {
			return "", fmt.Errorf("no conversion leads from %s %s to %s", head.APIVersion, head.Kind, apiVersion)
		}
		var err error
		if object, err = next(ctx, object, head.Metadata); err != nil {
			return "", err
		}
	}
}

// nextStep is nil unless apiVersion is then at most one more step away.
func nextStep(spokes []Spoke, from Head, apiVersion string) step {
	between := func(hub, spoke string) *Spoke {
		for i, s := range spokes {
			if s.hub.Kind == from.Kind && s.hub.APIVersion == hub && s.spoke.APIVersion == spoke {
				return &spokes[i]
			}
		}
		return nil
	}
	if s := between(from.APIVersion, apiVersion); s != nil {
		return s.fromHub
	}
	for _, s := range spokes {
		hub := s.hub.APIVersion
		if s.spoke.Kind == from.Kind && s.spoke.APIVersion == from.APIVersion && (hub == apiVersion || between(hub, apiVersion) != nil) {
			return s.toHub
		}
	}
	return nil
}
