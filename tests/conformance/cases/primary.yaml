a run is given its controller, its primary and the config:
  - primary: {spec: {size: 3}}
  - reconcile:
      - {op: echo, value: "${/controller}", ok: main}
      - {op: echo, value: "${/object}", ok: {kind: Widget, metadata: {name: $id, namespace: $ns}, spec: {size: 3}}}
      - {op: echo, value: "${/config/descriptor/name}", ok: probe}

set-status applies the status whole, and stamps no observedGeneration:
  - reconcile: [{op: set-status, status: {a: 1, b: 2}, ok: null}]
  - object: {kind: Widget, metadata: {name: $id}, status: {a: 1, b: 2, observedGeneration: null}}
  - reconcile: [{op: set-status, status: {b: 3}}]
  - object: {kind: Widget, metadata: {name: $id}, status: {a: null, b: 3}}
  - reconcile: [{op: set-status, status: {}}]
  - object: {kind: Widget, metadata: {name: $id}, status: {$any: [null, {b: null}]}}

set-status merges conditions by type:
  - reconcile: []
  - &theirs
    patch:
      kind: Widget
      name: $id/status
      body:
        status:
          phase: theirs
          conditions:
            - &other {type: Other, status: "True", lastTransitionTime: &old "2020-01-01T00:00:00Z"}
            - {type: Ready, status: "False", reason: First, lastTransitionTime: *old}
  - reconcile: [{op: set-status, status: {conditions: [&second {type: Ready, status: "False", reason: Second}]}}]
  - object: {kind: Widget, metadata: {name: $id}, status: {conditions: [*other, {reason: Second, lastTransitionTime: *old}]}}

set-condition moves lastTransitionTime only with the status, and leaves the rest alone:
  - reconcile: []
  - *theirs
  - reconcile: [{op: set-condition, condition: *second, ok: null}]
  - object:
      kind: Widget
      metadata: {name: $id}
      status: {phase: theirs, conditions: [*other, {reason: Second, lastTransitionTime: *old}]}
  - reconcile: [{op: set-condition, condition: {type: Ready, status: "True", reason: Third}}]
  - object:
      kind: Widget
      metadata: {name: $id}
      status: {conditions: [*other, {status: "True", lastTransitionTime: {$not: {$any: [null, *old]}}}]}

remove-condition removes one, and an absent one is no error:
  - reconcile: []
  - *theirs
  - reconcile: [{op: remove-condition, type: Ready, ok: null}, {op: remove-condition, type: Never, ok: null}]
  - object: {kind: Widget, metadata: {name: $id}, status: {phase: theirs, conditions: [*other]}}

a malformed status or condition is Invalid:
  - reconcile:
      - {op: set-status, status: "[]", error: Invalid}
      - {op: set-condition, condition: {status: "True"}, error: Invalid}
      - {op: set-condition, condition: {type: Ready, status: true}, error: Invalid}

a cluster-scoped primary has a status too:
  - primary: {kind: ClusterWidget, metadata: {labels: {controller: cluster}}}
  - reconcile: [{op: echo, value: "${/controller}", ok: cluster}, {op: set-status, status: {a: 1}}]
  - object: {kind: ClusterWidget, metadata: {name: $id}, status: {a: 1}}

requeue-after brings another run, at the earliest time asked for:
  - reconcile: [{op: requeue-after, ms: 3600000}, {op: requeue-after, ms: 200}, {op: requeue-after, ms: 7200000}]
  - repeats: {times: 2, apart: 200}

requeue-after keeps all 64 bits:
  # Cut to 32 bits, the first would be 1 ms.
  - reconcile: [{op: requeue-after, ms: 4294967297}, {op: requeue-after, ms: 18446744073709551615}]
  - runs: 1

requeue-after counts only if the run succeeds:
  - reconcile: [{op: requeue-after, ms: 1}, {op: fail, reason: Stuck, message: stuck, retry: on-change}]
  - runs: 1

event records an Event of either type about the primary:
  - reconcile:
      - {op: event, type: normal, reason: Made, message: made it}
      - {op: event, type: warning, reason: Broke, message: broke it}
  - event: {type: Normal, reason: Made, note: made it, regarding: {kind: Widget, namespace: $ns}}
  - event: {type: Warning, reason: Broke, note: broke it}
