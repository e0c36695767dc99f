// Package run carries what a run knows of itself in its context.
package run

import "context"

// Run is what the SDK and its test kit give to each run.
type Run struct {
	// Config is the Handler's spec.config, as JSON.
	Config string
	// Group and Generation are the primary's.
	Group      string
	Generation int64
}

type key struct{}

// With returns a context that belongs to the run.
func With(ctx context.Context, run Run) context.Context { return context.WithValue(ctx, key{}, run) }

// From is the context's run, if it has one.
func From(ctx context.Context) (Run, bool) {
	run, ok := ctx.Value(key{}).(Run)
	return run, ok
}
