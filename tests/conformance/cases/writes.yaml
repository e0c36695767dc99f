create generates a name, and makes a child by default:
  - reconcile:
      - {op: list, kind: ConfigMap, options: {children: true}, ok: []}
      - op: create
        unless: /results/0/ok
        object: {kind: ConfigMap, metadata: {generateName: $id-}}
        ok: {metadata: {name: {$has: $id-}, namespace: $ns, ownerReferences: [{name: $id, controller: true}]}}
      - {op: list, kind: ConfigMap, options: {children: true}, ok: [{$same: /1/ok}]}

create subscribes to what it made:
  - reconcile:
      - {op: create, object: &map {kind: ConfigMap, metadata: {name: $id}, data: {k: v}}, ok: {data: {k: v}}}
  - delete: {kind: ConfigMap, name: $id}
  - object: *map

create subscribes to what it finds in its way:
  - apply: *map
  - reconcile: [{op: create, object: *map, error: {reason: AlreadyExists, status: {code: 409}}}]
  - delete: {kind: ConfigMap, name: $id}
  - again: [{ok: {data: {k: v}}}]

create takes an ownership:
  - reconcile:
      - op: create
        object: {kind: ConfigMap, metadata: {name: $id-a, namespace: $other}}
        options: {ownership: tracked}
        ok: {metadata: {ownerReferences: null}}
      - {op: create, object: *map, options: {ownership: none}, ok: {metadata: {ownerReferences: null, labels: null}}}
      - {op: list, kind: ConfigMap, options: {children: true}, ok: [{metadata: {name: $id-a}}]}

patch merges by default, and takes a JSON patch:
  - apply: *map
  - reconcile:
      - {op: patch, kind: ConfigMap, name: $id, body: {data: {k: null, a: "1"}}, ok: {data: {k: null, a: "1"}}}
      - {op: patch, kind: ConfigMap, name: $id, body: {data: {b: "2"}}, options: {type: merge}, ok: {data: {a: "1", b: "2"}}}
      - op: patch
        kind: ConfigMap
        name: $id
        body: [{op: move, from: /data/a, path: /data/c}]
        options: {type: json}
        ok: {data: {a: null, c: "1"}}
      - {op: get, kind: ConfigMap, name: $id, options: {subscribe: false}, ok: {$same: /2/ok}}

patch of type strategic merges a list by its key:
  - apply: &pod {kind: Pod, metadata: {name: $id}, spec: {containers: [{name: a, image: a}, {name: b, image: b}]}}
  - reconcile:
      - op: patch
        kind: Pod
        name: $id
        body: {spec: {containers: [{name: b, image: new}]}}
        options: {type: strategic}
        ok: {spec: {containers: [{image: a}, {image: new}]}}

patch reaches a subresource in another namespace:
  - apply: {kind: Widget, metadata: {name: $id, namespace: $other}}
  - reconcile:
      - op: patch
        kind: Widget
        name: $id
        namespace: $other
        body: {status: {seen: true}}
        options: {subresource: status}
        ok: {metadata: {namespace: $other}, status: {seen: true}}

delete propagates in the background, and what is gone is no error:
  - apply: *map
  - reconcile:
      - {op: delete, kind: ConfigMap, name: $id, ok: null}
      - {op: get, kind: ConfigMap, name: $id, ok: null}
      - {op: delete, kind: ConfigMap, name: $id-never, ok: null}
  - gone: {kind: ConfigMap, name: $id}
  - requests: {verb: delete, name: $id, bodies: [{propagationPolicy: Background}]}

delete takes DeleteOptions:
  - apply: *map
  - reconcile:
      - {op: delete, kind: ConfigMap, name: $id, options: {preconditions: {uid: another}}, error: Conflict}
      - {op: delete, kind: ConfigMap, name: $id, options: {dryRun: [All]}}
      - {op: get, kind: ConfigMap, name: $id, ok: {data: {k: v}}}
      - {op: delete, kind: ConfigMap, name: $id, options: {propagationPolicy: Orphan, gracePeriodSeconds: 0}}
  - requests: {verb: delete, name: $id, bodies: {$has: {propagationPolicy: Orphan, gracePeriodSeconds: 0}}}

post evicts a Pod:
  - apply: *pod
  - reconcile:
      - op: post
        kind: Pod
        name: $id
        subresource: eviction
        body: {apiVersion: policy/v1, kind: Eviction, metadata: {name: $id}}
        ok: {kind: Status, status: Success}
  - gone: {kind: Pod, name: $id}

post gives the subresource's reply:
  - apply: {kind: ServiceAccount, metadata: {name: $id}}
  - reconcile:
      - op: post
        kind: ServiceAccount
        name: $id
        subresource: token
        body: {spec: {audiences: [nobody]}}
        quiet: true
      - {op: echo, value: ["${/results/0/ok/kind}", "${/results/0/ok/spec/audiences}"], ok: [TokenRequest, [nobody]]}

prune deletes the children that the run did not name, and returns them:
  - apply: {kind: ConfigMap, metadata: {name: $id-stranger}}
  - reconcile:
      - {op: apply, object: {kind: ConfigMap, metadata: {name: "$id-${/i}"}}, repeat: 4}
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id-4, namespace: $other}}, options: {ownership: tracked}}
  - reconcile:
      - {op: get, kind: ConfigMap, name: $id-0}
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id-1}}}
      - {op: patch, kind: ConfigMap, name: $id-2, body: {}}
      - {op: create, object: {kind: ConfigMap, metadata: {name: $id-5}}}
      - op: prune
        kind: ConfigMap
        ok:
          - {apiVersion: v1, kind: ConfigMap, namespace: $ns, name: $id-3}
          - {apiVersion: v1, kind: ConfigMap, namespace: $other, name: $id-4}
      - {op: prune, kind: ConfigMap, ok: []}
  - gone: {kind: ConfigMap, name: $id-3}
  - gone: {kind: ConfigMap, name: $id-4, namespace: $other}
  - object: {kind: ConfigMap, metadata: {name: $id-0}}
  - object: {kind: ConfigMap, metadata: {name: $id-stranger}}

prune gives a cluster-scoped child no namespace:
  - reconcile: [{op: apply, object: {kind: ClusterWidget, metadata: {name: $id}}, options: {ownership: tracked}}]
  - reconcile: [{op: prune, kind: ClusterWidget, ok: [{kind: ClusterWidget, namespace: null, name: $id}]}]

prune refuses once a write has failed:
  - reconcile: [{op: apply, object: *map}]
  - reconcile:
      - {op: patch, kind: ConfigMap, name: $id-never, body: {}, error: NotFound}
      - {op: prune, kind: ConfigMap, error: {reason: Conflict, message: {$has: failed}}}
  - object: *map
