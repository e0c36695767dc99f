// Package trimtab is for writing Kubernetes controllers that trimtab runs as WebAssembly components.
//
// A controller is one function and a declaration of what it touches. The host does the rest: watches,
// caches, queues, retries, finalizers and leader election.
//
//   - Declare with [NewModule], [NewController] and [Export], and name your own types with [Register].
//   - Read with [Get] and [List]. A read is a subscription: the run is repeated when the answer changes.
//   - Write with [Apply], [Create], [Patch], [Delete], [Post] and [Prune].
//   - Report with [SetStatus], [SetCondition], [Event], [Logger], [Count] and [Gauge].
//   - Fail with any error, or say more with [Errorf], [Permanent] and [RetryAfter].
//   - Add webhooks with [NewValidator], [NewMutator] and [NewConversion].
//
// Package egress sends HTTP requests, and package trimtabtest runs a controller under `go test`.
//
// Packages are initialised once, at build time. Every run starts from a copy of that state, so nothing
// that a run puts in a variable outlives it. Keep state in the cluster.
package trimtab
