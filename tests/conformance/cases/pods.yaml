exec passes arguments and input as they are, and returns both outputs and the exit code:
  - reconcile:
      - op: exec
        pod: web
        command: [bash, -c, 'cat; printf "%s|" "$@" >&2; exit 3', name, "a b&c=%20", "é☃😀"]
        stdin: "in\né☃😀"
        options: &there {namespace: $other}
        ok: {exitCode: 3, stdout: "in\né☃😀", stderr: "a b&c=%20|é☃😀|"}
      - {op: exec, pod: web, command: [cat], options: {namespace: $other, container: main}, ok: {exitCode: 0, stdout: ""}}

1 MiB goes into a command and comes back:
  - primary: {spec: {text: $mebibyte}}
  - reconcile: [{op: exec, pod: web, command: [cat], stdin: "${/object/spec/text}", options: *there, ok: {stdout: $checksum}}]

exec says what it lacks:
  - reconcile:
      - {op: exec, pod: web, command: ["true"], error: NotFound}
      - {op: exec, pod: web, command: [], options: *there, error: Invalid}
      - {op: exec, pod: web, command: ["true"], options: {namespace: $other, container: absent}, error: {message: {$has: absent}}}
      - {op: exec, pod: web, command: ["true"], options: {namespace: kube-system}, error: OutOfScope}
      - {op: exec, pod: web, command: ["true"], options: {tty: true}, error: {reason: Invalid, message: {$has: tty}}}

a command has bounds:
  - reconcile:
      - {op: exec, pod: web, command: [sleep, "100"], options: {namespace: $other, timeoutMs: 200}, error: Timeout}
      - {op: exec, pod: web, command: [head, -c9000000, /dev/zero], options: *there, error: LimitExceeded}
      - {op: text, value: "0123456789", times: 2000, quiet: true}
      - {op: exec, pod: web, command: [echo, "${/results/2/ok}"], options: *there, error: LimitExceeded}

logs have their options:
  - reconcile:
      - {op: logs, pod: web, options: *there, ok: "one\né☃😀\n"}
      - {op: logs, pod: web, options: {namespace: $other, container: main, tailLines: 1}, ok: "é☃😀\n"}
      - {op: logs, pod: web, options: {namespace: $other, previous: true}, ok: "earlier\n"}
      - {op: logs, pod: web, options: {namespace: $other, timestamps: true}, ok: {$has: "Z one\n"}}
      - {op: sleep, ms: 1100}
      - {op: logs, pod: web, options: {namespace: $other, sinceSeconds: 1}, ok: ""}
      - {op: logs, pod: web, error: NotFound}

get reads a subresource:
  - apply:
      kind: ReplicationController
      metadata: {name: $id}
      spec: {replicas: 4, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}
  - reconcile:
      - {op: get, kind: ReplicationController, name: $id, options: &scale {subresource: scale}, ok: {kind: Scale, spec: {replicas: 4}}}
      - {op: get, kind: ReplicationController, name: $id-absent, options: *scale, ok: null}
      - {op: get, kind: ReplicationController, name: $id, options: {subresource: status}, error: NotDeclared}
      - {op: get, kind: Pod, name: web, namespace: $other, options: {subresource: log}, error: Invalid}

a webhook cannot reach into a Pod:
  - validate:
      script:
        - {op: exec, pod: web, command: ["true"], options: *there, error: Forbidden}
        - {op: logs, pod: web, options: *there, error: Forbidden}
        - {op: get, kind: ReplicationController, name: $id, options: *scale, error: Forbidden}
        - {op: connect, host: web.$other.svc, port: 80, error: Forbidden}
        - {op: connect, host: 127.0.0.1, port: $open, error: Forbidden}
      response: {allowed: true}
