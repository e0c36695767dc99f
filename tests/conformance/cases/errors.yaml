the API server's errors come with its Status:
  - apply: {kind: ConfigMap, metadata: {name: $id}}
  - reconcile:
      - op: patch
        kind: ConfigMap
        name: $id-never
        body: {}
        error: {reason: NotFound, message: {$has: $id-never}, status: {kind: Status, code: 404}}
      - op: patch
        kind: ConfigMap
        name: $id
        body: {metadata: {resourceVersion: "1"}}
        error: {reason: Conflict, status: {code: 409}}
      - op: create
        object: {kind: ConfigMap, metadata: {name: $id-bad}, data: {not a key: v}}
        error: {reason: Invalid, status: {code: 422, details: {causes: [{field: "data[not a key]"}]}}}

a field that the kind lacks is Invalid:
  - apply: {kind: ConfigMap, metadata: {name: $id}}
  - reconcile:
      - op: apply
        object: &misspelt {kind: ConfigMap, metadata: {name: $id-a}, date: {k: v}}
        error: &named {reason: Invalid, message: {$has: date}}
      - {op: create, object: *misspelt, error: *named}
      - {op: patch, kind: ConfigMap, name: $id, body: {date: {k: v}}, error: *named}

what is declared but not granted is Forbidden:
  - reconcile:
      - {op: get, kind: Secret, name: $id, error: {reason: Forbidden, message: {$has: secrets}, status: {code: 403}}}

what is not declared is NotDeclared, in every call:
  - reconcile:
      - op: get
        kind: LimitRange
        name: $id
        error: &undeclared {reason: NotDeclared, message: {$has: limitranges}, status: null}
      - {op: list, kind: LimitRange, error: *undeclared}
      - {op: apply, object: {kind: LimitRange, metadata: {name: $id}}, error: *undeclared}
      - {op: create, object: {kind: LimitRange, metadata: {name: $id}}, error: *undeclared}
      - {op: patch, kind: LimitRange, name: $id, body: {}, error: *undeclared}
      - {op: delete, kind: LimitRange, name: $id, error: *undeclared}
      - {op: post, kind: Pod, name: $id, subresource: binding, body: {}, error: NotDeclared}
      - {op: prune, kind: LimitRange, error: *undeclared}

a namespace outside the handler's is OutOfScope:
  - reconcile:
      - {op: get, kind: ConfigMap, name: $id, namespace: default, error: {reason: OutOfScope, message: {$has: default}}}
      - {op: list, kind: ConfigMap, options: {namespace: default}, error: OutOfScope}
      - {op: delete, kind: ConfigMap, name: $id, namespace: default, error: OutOfScope}

a kind that is not served is UnknownKind:
  - reconcile:
      - {op: get, apiVersion: example.com/v1, kind: Gadget, name: $id, error: {reason: UnknownKind, message: {$has: Gadget}}}
      - {op: list, kind: Gadget, error: UnknownKind}

an API server that does not answer is Unavailable:
  - disconnect: $id
  - reconcile:
      - {op: get, kind: ConfigMap, name: $id, options: {live: true}, error: {reason: Unavailable, status: null}}
      - {op: create, object: {kind: ConfigMap, metadata: {name: $id-a}}}
      - {op: patch, kind: ConfigMap, name: $id, body: {}, error: Unavailable}

an unknown option is refused by name:
  - reconcile:
      - op: get
        kind: ConfigMap
        name: $id
        options: &odd {colour: red}
        error: &refused {reason: Invalid, message: {$has: colour}}
      - {op: list, kind: ConfigMap, options: *odd, error: *refused}
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id}}, options: *odd, error: *refused}
      - {op: create, object: {kind: ConfigMap, metadata: {name: $id}}, options: *odd, error: *refused}
      - {op: patch, kind: ConfigMap, name: $id, body: {}, options: *odd, error: *refused}
      - {op: delete, kind: ConfigMap, name: $id, options: *odd, error: *refused}
  - gone: {kind: ConfigMap, name: $id}

text that is not JSON is Invalid:
  - reconcile:
      - {op: get, kind: ConfigMap, name: $id, options: "{", error: Invalid}
      - {op: apply, object: "{", error: Invalid}
      - {op: create, object: "", error: Invalid}
      - {op: patch, kind: ConfigMap, name: $id, body: "{", error: Invalid}
      - {op: post, kind: Pod, name: $id, subresource: eviction, body: "{", error: Invalid}
      - {op: set-status, status: "{", error: Invalid}
      - {op: set-condition, condition: "{", error: Invalid}
