makes an owned child in the primary's namespace:
  - reconcile:
      - {op: echo, value: "${/object/metadata/uid}"}
      - op: apply
        object: &plain {kind: ConfigMap, metadata: {name: $id}, data: {k: v}}
        ok:
          metadata:
            namespace: $ns
            labels: {trimtab.dev/owner: {$not: null}}
            ownerReferences: [{kind: Widget, name: $id, uid: {$same: /0/ok}, controller: true}]
      - {op: get, kind: ConfigMap, name: $id, ok: {$same: /1/ok}}
  - object: {kind: ConfigMap, metadata: {name: $id, managedFields: [{manager: trimtab/probe/main}]}, data: {k: v}}

sends nothing when it would change nothing, and still gives the object:
  - reconcile: [{op: apply, object: {kind: ConfigMap, metadata: {name: $id-a}, data: {k: v}}}]
  - reconcile:
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id-a}, data: {k: v}}, ok: {metadata: {uid: {$not: null}}}}
      - {op: return}
  - requests: {verb: patch, name: $id-a, bodies: [{data: {k: v}}]}

subscribes, and so mends a child that drifts or goes:
  - reconcile: [{op: apply, object: *plain}]
  - patch: {kind: ConfigMap, name: $id, body: {data: {k: drifted}}}
  - object: *plain
  - delete: {kind: ConfigMap, name: $id}
  - object: *plain

drops a field that it no longer sets:
  - reconcile: [{op: apply, object: {kind: ConfigMap, metadata: {name: $id}, data: {k: v, old: v}}}]
  - reconcile: [{op: apply, object: *plain, options: {ownership: owned}, ok: {data: {k: v, old: null}}}]

a tracked child has no owner reference, and may be in another namespace:
  - reconcile:
      - {op: apply, object: &abroad {kind: ConfigMap, metadata: {name: $id, namespace: $other}}, error: Invalid}
      - op: apply
        object: *abroad
        options: {ownership: tracked}
        ok: {metadata: {namespace: $other, ownerReferences: null, labels: {trimtab.dev/owner: {$not: null}}}}

ownership none sets fields on someone else's object:
  - apply: {kind: ConfigMap, metadata: {name: $id}, data: {theirs: v}}
  - reconcile:
      - op: apply
        object: *plain
        options: {ownership: none}
        ok: {metadata: {ownerReferences: null, labels: {trimtab.dev/owner: null}}, data: {k: v, theirs: v}}

force is off by default for ownership none:
  - apply: &theirs {kind: ConfigMap, metadata: {name: $id}, data: {k: theirs}}
  - reconcile:
      - {op: apply, object: *plain, options: {ownership: none}, error: Conflict}
      - {op: apply, object: *plain, options: {ownership: none, force: true}, ok: {data: {k: v}}}

force can be turned off for a child:
  - reconcile: [{op: apply, object: *plain, options: {force: false}}]
  - patch: {kind: ConfigMap, name: $id, body: {data: {k: theirs}}}
  - again: [{error: Conflict}]
  - object: *theirs

takes over an object only with adopt:
  - apply: *theirs
  - reconcile:
      - {op: apply, object: *plain, error: {reason: AlreadyOwned, message: {$has: adopt}}}
      - {op: apply, object: *plain, options: {adopt: true}, ok: {metadata: {ownerReferences: [{name: $id}]}, data: {k: v}}}

never adopts what has another controller:
  - apply:
      kind: ConfigMap
      metadata:
        name: $id
        # The garbage collector leaves an object alone if it does not know its owner's kind.
        ownerReferences: [{apiVersion: example.com/v1, kind: Rival, name: rival, uid: "1", controller: true}]
  - reconcile: [{op: apply, object: *plain, options: {adopt: true}, error: {reason: AlreadyOwned, message: {$has: rival}}}]

mustExist changes an object and never makes one:
  - reconcile: [{op: apply, object: *plain, options: {ownership: none, mustExist: true}, error: NotFound}]
  - gone: {kind: ConfigMap, name: $id}
  - apply: {kind: ConfigMap, metadata: {name: $id}}
  - again: [{ok: {data: {k: v}}}]

replace makes anew a child that cannot be changed, and nothing else does:
  - reconcile: [{op: apply, object: {kind: ConfigMap, metadata: {name: $id}, immutable: true, data: {k: v}}}]
  - reconcile:
      - {op: apply, object: &other {kind: ConfigMap, metadata: {name: $id}, immutable: true, data: {k: w}}, error: Invalid}
      - {op: apply, object: *other, options: {replace: true}, ok: {data: {k: w}}}

subresource writes another object's status:
  - apply: {kind: Widget, metadata: {name: $id-a}, spec: {size: 1}}
  - reconcile:
      - op: apply
        object: {kind: Widget, metadata: {name: $id-a}, status: {seen: true}}
        options: {ownership: none, subresource: status}
        ok: {spec: {size: 1}, status: {seen: true}}

a second, different apply of one object in a run is refused:
  - reconcile:
      - {op: apply, object: *plain}
      - {op: apply, object: *plain}
      - {op: apply, object: *theirs, error: Invalid}
