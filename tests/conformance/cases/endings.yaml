a run that succeeds is not repeated:
  - reconcile: [{op: return}]
  - runs: 1

a failure is logged, and retried with back-off:
  - reconcile: [{op: fail, reason: Broken, message: é☃😀 broke, retry: backoff}]
  - log: {message: run failed, reason: Broken, error: é☃😀 broke}
  - repeats: {times: 3}

a failure can name the time of its retry:
  - reconcile: [{op: fail, reason: Busy, message: busy, retry: 300}]
  - repeats: {times: 2, apart: 300}

the time of a retry keeps all 64 bits:
  - reconcile: [{op: fail, reason: Busy, message: busy, retry: 4294967297}]
  - runs: 1

a failure can wait until what it read, or its primary, changes:
  - reconcile: [{op: get, kind: ConfigMap, name: $id}, {op: fail, reason: Stuck, message: stuck, retry: on-change}]
  - runs: 1
  - apply: {kind: ConfigMap, metadata: {name: $id}}
  - again: [{ok: {kind: ConfigMap}}]
  - patch: {kind: Widget, name: $id, body: {spec: {size: 2}}}
  - again: [{}]

a call's error can fail the run with its reason:
  - reconcile: [{op: patch, kind: ConfigMap, name: $id, body: {}, must: true, error: NotFound}]
  - log: {message: run failed, reason: NotFound, error: {$has: $id}}

a panic is logged with its message and a stack trace, and is retried:
  - start: [{op: get, kind: ConfigMap, name: $id}, {op: panic, message: é☃ gave up, unless: /results/0/ok}]
  # Every probe runs a step in a function of this name.
  - log: {message: run failed, reason: Panic, error: {$has: é☃ gave up}, backtrace: {$has: perform}}
  - apply: {kind: ConfigMap, metadata: {name: $id}}
  - again: [{ok: {kind: ConfigMap}}, null]

a panic is counted:
  # No other case makes this controller panic.
  - primary: {kind: ClusterWidget, metadata: {labels: {controller: cluster}}}
  - start: [{op: panic, message: gave up}]
  - metric: {name: controller_runtime_reconcile_panics_total, labels: {controller: cluster}, values: [{$not: 0.0}]}

endless allocation ends the run alone:
  - start: [{op: allocate}]
  - log: {message: run failed, reason: MemoryExceeded}
  - reconcile: []

endless recursion fails the run:
  - start: [{op: recurse}]
  # Which runs out first depends on where a language keeps its stack, and on whether it checks.
  - log: {message: run failed, reason: {$any: [StackOverflow, MemoryExceeded, Panic]}}

finalize takes reconcile's place for a deleted object, and done lets it go:
  - primary: &finalized {metadata: {labels: {controller: cleanup}}}
  - reconcile: [{op: echo, value: "${/object/metadata/finalizers}", ok: [test.trimtab.dev/cleanup]}]
  - finalize:
      - {op: echo, value: ["${/controller}", "${/config/descriptor/name}"], ok: [cleanup, probe]}
      - {op: echo, value: "${/object/metadata/deletionTimestamp}", ok: {$not: null}}
      - {op: create, object: {kind: ConfigMap, metadata: {name: $id}}, options: {ownership: none}}
  - gone: {kind: Widget, name: $id}

pending keeps the finalizer until what the run read changes:
  - apply: {kind: ConfigMap, metadata: {name: $id}}
  - primary: *finalized
  - reconcile: []
  - finalize: [{op: get, kind: ConfigMap, name: $id, ok: {$not: null}}, {op: pending, if: /results/0/ok}]
  - delete: {kind: ConfigMap, name: $id}
  - again: [{ok: null}, null]
  - gone: {kind: Widget, name: $id}

pending is repeated even if nothing changes:
  - host: [--poll-interval, 300ms]
  - primary: *finalized
  - reconcile: []
  - finalize: [{op: pending}]
  - repeats: {times: 3}

a failure of finalize keeps the finalizer, and is retried:
  - primary: *finalized
  - reconcile: []
  - finalize: [{op: fail, reason: Busy, message: busy, retry: 200}]
  - log: {message: run failed, reason: Busy, error: busy}
  - repeats: {times: 2}
  - patch: {kind: Widget, name: $id, body: {metadata: {annotations: {probe/finalize: "[]"}}}}
  - gone: {kind: Widget, name: $id}
