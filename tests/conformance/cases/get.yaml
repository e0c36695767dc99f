gives the object without its managedFields, from the cache:
  - apply: {kind: ConfigMap, metadata: {name: $id}, data: {k: v}}
  - reconcile:
      - op: get
        kind: ConfigMap
        name: $id
        ok: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $ns, managedFields: null}, data: {k: v}}
  - requests: {verb: get, name: $id, bodies: []}

a miss is no error, and subscribes:
  - reconcile: [{op: get, kind: ConfigMap, name: $id, ok: null}]
  - apply: {kind: ConfigMap, metadata: {name: $id}, data: {k: first}}
  - again: [{ok: {data: {k: first}}}]
  - patch: {kind: ConfigMap, name: $id, body: {data: {k: second}}}
  - again: [{ok: {data: {k: second}}}]
  - delete: {kind: ConfigMap, name: $id}
  - again: [{ok: null}]

the namespace is the one named, or else the primary's:
  - apply: {kind: ConfigMap, metadata: {name: $id, namespace: $other}}
  - reconcile:
      - {op: get, kind: ConfigMap, name: $id, namespace: $other, ok: {metadata: {namespace: $other}}}
      - {op: get, kind: ConfigMap, name: $id, ok: null}

a cluster-scoped kind ignores the namespace:
  - apply: {kind: ClusterWidget, metadata: {name: $id}}
  - reconcile:
      - {op: get, kind: ClusterWidget, name: $id, ok: {metadata: {name: $id}}}
      - {op: get, kind: ClusterWidget, name: $id, namespace: nowhere, ok: {metadata: {name: $id}}}

a cluster-scoped primary has no namespace to lend:
  - primary: {kind: ClusterWidget, metadata: {labels: {controller: cluster}}}
  - reconcile:
      - {op: get, kind: ConfigMap, name: $id, error: Invalid}
      - {op: list, kind: ConfigMap, error: Invalid}
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id}}, error: Invalid}
      - {op: get, kind: ConfigMap, name: $id, namespace: $ns, ok: null}

live asks the API server, keeps managedFields, and subscribes:
  - apply: {kind: ConfigMap, metadata: {name: $id}}
  - reconcile:
      - {op: get, kind: ConfigMap, name: $id, options: {live: true}, ok: {metadata: {managedFields: [{manager: test}]}}}
  - requests: {verb: get, name: $id, bodies: {$not: []}}
  - patch: {kind: ConfigMap, name: $id, body: {data: {k: v}}}
  - again: [{ok: {data: {k: v}}}]

metadataOnly leaves out the content:
  - apply: {kind: ConfigMap, metadata: {name: $id}, data: {k: v}}
  - reconcile:
      - op: get
        kind: ConfigMap
        name: $id
        options: {metadataOnly: true}
        ok: &bare {apiVersion: v1, kind: ConfigMap, metadata: {labels: {case: $id}}, data: null}
      - {op: get, kind: ConfigMap, name: $id, options: {metadataOnly: true, live: true}, ok: *bare}

without subscribe, a change brings no run:
  - apply: {kind: ConfigMap, metadata: {name: $id}, data: {k: v}}
  - reconcile: [{op: get, kind: ConfigMap, name: $id, options: {subscribe: false}, ok: {data: {k: v}}}]
  - patch: {kind: ConfigMap, name: $id, body: {data: {k: changed}}}
  - runs: 1
