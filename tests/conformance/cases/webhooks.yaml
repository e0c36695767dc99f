validate sees the operation, both objects, the user and dry-run:
  - validate:
      object: {spec: {text: é☃😀, integer: 9223372036854775807}}
      request: {operation: UPDATE, dryRun: true, oldObject: {spec: {text: old}}, userInfo: {username: zoë}}
      script:
        - {op: echo, value: "${/webhook}", ok: main}
        - {op: echo, value: "${/config/sample/text}", ok: é☃😀}
        - op: echo
          value: "${/request}"
          ok:
            operation: UPDATE
            dryRun: true
            namespace: $ns
            userInfo: {username: zoë}
            oldObject: {spec: {text: old}}
            object: {spec: {text: é☃😀, integer: 9223372036854775807}}
      response: {allowed: true, warnings: [], status: null}
  - validate:
      request: {operation: DELETE}
      script: [{op: echo, value: "${/request}", ok: {object: null, oldObject: {metadata: {name: $id}}}}]
      response: {allowed: true}

validate refuses with field paths, and warns:
  - validate:
      script:
        - op: echo
          value:
            violations: [{field: "spec.items[0].größe", message: is too small}, {field: "", message: "two\nlines"}]
            warnings: [careful ☃]
      response:
        allowed: false
        warnings: [careful ☃]
        status:
          code: 422
          message: 'spec.items[0].größe: is too small; two\nlines'
          details: {kind: Widget, name: $id, causes: [{field: "spec.items[0].größe", message: is too small}, {field: ""}]}

a webhook reads within its rules, in the request's namespace, and cannot write:
  - apply: {kind: ConfigMap, metadata: {name: $id}, data: {k: v}}
  - validate:
      script:
        - {op: get, kind: ConfigMap, name: $id, ok: {data: {k: v}}}
        - {op: get, kind: ConfigMap, name: $id, namespace: $other, ok: null}
        - {op: list, kind: ConfigMap, options: {labels: case=$id, fields: data.k=v}, ok: [{metadata: {name: $id}}]}
        - {op: list, kind: ConfigMap, options: {labels: case=$id, namespace: "*", metadataOnly: true}, ok: [{data: null}]}
        - {op: list, kind: ConfigMap, options: {children: true}, error: Invalid}
        - {op: get, kind: LimitRange, name: $id, error: NotDeclared}
        - {op: get, kind: ConfigMap, name: $id, namespace: kube-system, error: OutOfScope}
        - {op: get, kind: Secret, name: $id, error: Forbidden}
        - {op: apply, object: {kind: ConfigMap, metadata: {name: $id}, data: {k: changed}}, error: Forbidden}
        - {op: create, object: {kind: ConfigMap, metadata: {name: $id-new}}, error: Forbidden}
        - {op: patch, kind: ConfigMap, name: $id, body: {data: {k: changed}}, error: Forbidden}
        - {op: delete, kind: ConfigMap, name: $id, error: Forbidden}
        - {op: post, kind: Pod, name: $id, subresource: eviction, body: {}, error: Forbidden}
        - {op: prune, kind: ConfigMap, error: Forbidden}
        - {op: set-status, status: {}, error: Forbidden}
        - {op: set-condition, condition: {type: Ready, status: "True", reason: Fine}, error: Forbidden}
        - {op: remove-condition, type: Ready, error: Forbidden}
        - {op: http, url: "http://$granted/", error: Forbidden}
        - {op: log, message: from a webhook}
      response: {allowed: true}
  - log: {message: from a webhook, webhook: main}
  - object: {kind: ConfigMap, metadata: {name: $id}, data: {k: v}}

each request has a new instance:
  - validate: {script: [{op: instance, ok: 1}], response: {allowed: true}}
  - mutate: {script: [{op: instance, ok: 1}], response: {allowed: true, patch: null}}

an error or a panic is no verdict:
  - validate: {script: [{op: fail, message: no idea ☃}], failure: {$has: no idea ☃}}
  - mutate: {script: [{op: fail, message: no idea}], failure: {$has: no idea}}
  - validate: {script: [{op: panic, message: out of cheese}], failure: {$has: out of cheese}}
  - mutate: {script: [{op: echo, value: {after: "[1]"}}], failure: {$has: JSON object}}

mutate patches only what changed between before and after:
  - mutate:
      object: {spec: {unknown: 9223372036854775807, known: 1, gone: 1}}
      script:
        - op: echo
          value:
            before: {spec: {known: 1, gone: 1, zero: 0}, status: {}}
            after: {spec: {known: 9007199254740993, zero: 0, a/b~: é☃😀}, status: {}}
            warnings: [defaulted]
      response:
        allowed: true
        patchType: JSONPatch
        warnings: [defaulted]
        object:
          metadata: {name: $id}
          spec: {unknown: 9223372036854775807, known: 9007199254740993, gone: null, zero: null, a/b~: é☃😀}
          status: null

with no before, mutate gives the whole object:
  - mutate:
      object: {spec: {large: $mebibyte}}
      script:
        - op: echo
          quiet: true
          value:
            after: {apiVersion: "${/object/apiVersion}", kind: Widget, metadata: "${/object/metadata}", spec: {large: "${/object/spec/large}", added: 1}}
      response: {patch: [{op: add, path: /spec/added, value: 1}]}

convert takes an object to a version, and can change only its labels and annotations of the metadata:
  - convert:
      object: {metadata: {namespace: kube-system, uid: kept, labels: {old: "1"}}, spec: {size: 9223372036854775807}}
      script:
        - {op: echo, value: "${/apiVersion}", ok: test.trimtab.dev/v2}
        - {op: get, kind: ConfigMap, name: $id, namespace: $ns, error: Forbidden}
        - op: echo
          value:
            converted: {kind: Other, metadata: {name: other, uid: other, labels: {new: "1"}}, spec: {größe: "${/object/spec/size}"}}
      response:
        result: {status: Success}
        convertedObjects:
          - apiVersion: test.trimtab.dev/v2
            kind: Widget
            metadata: {name: $id, namespace: kube-system, uid: kept, labels: {new: "1", old: null}, annotations: null}
            spec: {größe: 9223372036854775807, size: null}

a conversion that fails names the object:
  - convert:
      script: [{op: fail, message: no way back}]
      response: {result: {status: Failure, message: {$has: "$id to test.trimtab.dev/v2: no way back"}}, convertedObjects: []}
