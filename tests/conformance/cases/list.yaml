is sorted by namespace and name, and looks where it is told:
  - apply: {kind: ConfigMap, metadata: {name: $id-b}}
  - apply: {kind: ConfigMap, metadata: {name: $id-a}}
  - apply: {kind: ConfigMap, metadata: {name: $id-c, namespace: $other}}
  - reconcile:
      - op: list
        kind: ConfigMap
        options: {labels: case=$id}
        ok: [&a {metadata: {name: $id-a}}, &b {metadata: {name: $id-b}}]
      - {op: list, kind: ConfigMap, options: {labels: case=$id, namespace: $other}, ok: [&c {metadata: {name: $id-c}}]}
      - {op: list, kind: ConfigMap, options: {labels: case=$id, namespace: "*"}, ok: [*a, *b, *c]}

needs no options:
  - apply: {kind: ClusterWidget, metadata: {name: $id}}
  - reconcile: [{op: list, kind: ClusterWidget, ok: {$has: {kind: ClusterWidget, metadata: {name: $id}}}}]

labels and fields take kubectl's syntax, on any path:
  - apply: {kind: Widget, metadata: {name: $id-a, labels: {tier: web}}, spec: {disk: {size: 1}}}
  - apply: {kind: Widget, metadata: {name: $id-b, labels: {tier: db}}, spec: {disk: {size: 2}}}
  - apply: {kind: Widget, metadata: {name: $id-c}, spec: {}}
  - reconcile:
      - {op: list, kind: Widget, options: {labels: "case=$id,tier in (web,db)"}, ok: [*a, *b]}
      - {op: list, kind: Widget, options: {labels: "case=$id,tier!=web"}, ok: [*b, *c]}
      - {op: list, kind: Widget, options: {labels: "case=$id,!tier"}, ok: [*c]}
      - {op: list, kind: Widget, options: {labels: case=$id, fields: spec.disk.size=2}, ok: [*b]}
      - {op: list, kind: Widget, options: {labels: case=$id, fields: spec.disk.size!=1, live: true}, ok: [*b, *c]}
      - {op: list, kind: Widget, options: {labels: "tier in web"}, error: Invalid}

subscribes to what enters and leaves it:
  - reconcile: [{op: list, kind: ConfigMap, options: {labels: case=$id}, ok: []}]
  - apply: {kind: ConfigMap, metadata: {name: $id-a}}
  - again: [{ok: [*a]}]
  - patch: {kind: ConfigMap, name: $id-a, body: {metadata: {labels: {case: null}}}}
  - again: [{ok: []}]

what it does not select brings no run:
  - reconcile: [{op: list, kind: ConfigMap, options: {labels: "case=$id,tier=web"}, ok: []}]
  - apply: {kind: ConfigMap, metadata: {name: $id}}
  - runs: 1

without subscribe, a new object brings no run:
  - reconcile: [{op: list, kind: ConfigMap, options: {labels: case=$id, subscribe: false}, ok: []}]
  - apply: {kind: ConfigMap, metadata: {name: $id}}
  - runs: 1

live keeps managedFields, and metadataOnly leaves out the content:
  - apply: {kind: ConfigMap, metadata: {name: $id}, data: {k: v}}
  - reconcile:
      - {op: list, kind: ConfigMap, options: {labels: case=$id}, ok: [{kind: ConfigMap, metadata: {managedFields: null}, data: {k: v}}]}
      - {op: list, kind: ConfigMap, options: {labels: case=$id, live: true}, ok: [{metadata: {managedFields: [{}]}}]}
      - op: list
        kind: ConfigMap
        options: {labels: case=$id, metadataOnly: true}
        ok: [{kind: ConfigMap, metadata: {name: $id}, data: null}]

children gives the primary's alone, wherever they are:
  - apply: {kind: ConfigMap, metadata: {name: $id-b}}
  - reconcile:
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id-a}}}
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id-b}, data: {k: v}}, options: {ownership: none}}
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id-c, namespace: $other}}, options: {ownership: tracked}}
      - {op: list, kind: ConfigMap, options: {children: true}, ok: [*a, *c]}
