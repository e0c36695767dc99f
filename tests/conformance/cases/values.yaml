non-ASCII text survives every path:
  - reconcile: []
  - patch:
      kind: Widget
      name: $id
      # Beside the usual, what YAML, JavaScript or C would treat specially.
      body: {spec: {text: &text "é ☃ 😀 日本語 עברית e\u0301 \"\\/<&> \x7F\x85\u2028\uFEFF\0 end"}}
  - reconcile:
      - {op: echo, value: &it "${/object/spec/text}", ok: *text}
      - {op: echo, value: "${/config/sample/text}", ok: é☃😀}
      - {op: length, value: é☃😀, ok: 9}
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id-a}, data: {k: *it}}, ok: &kept {data: {k: *text}}}
      - {op: create, object: {kind: ConfigMap, metadata: {name: $id-b}, data: {k: *it}}, ok: *kept}
      - {op: patch, kind: ConfigMap, name: $id-b, body: {data: {patched: *it}}, ok: {data: {patched: *text}}}
      - {op: get, kind: ConfigMap, name: $id-a, ok: *kept}
      - {op: list, kind: ConfigMap, options: {children: true}, ok: [*kept, *kept]}
      - {op: set-status, status: {ключ: *it}}
      - {op: set-condition, condition: {type: Ready, status: "True", message: *it}}
      - {op: event, type: normal, reason: Said, message: *it}
      - {op: log, message: é☃😀, fields: {ключ: *it}}
      - {op: print, text: "😀☃é\n"}
      - {op: gauge, name: said, labels: {case: $id, text: é☃😀}, value: 1}
  - object: {kind: ConfigMap, metadata: {name: $id-a}, data: {k: *text}}
  - object: {kind: Widget, metadata: {name: $id}, status: {ключ: *text, conditions: [{message: *text}]}}
  - event: {note: *text}
  - log: {message: é☃😀, fields: {ключ: *text}}
  - log: {message: 😀☃é}
  - metric: {name: trimtab_guest_said, labels: {case: $id, text: é☃😀}, values: [1.0]}

non-ASCII text selects, and comes back in an error:
  - apply: {kind: ConfigMap, metadata: {name: $id}, data: {k: é☃😀}}
  - reconcile:
      - {op: list, kind: ConfigMap, options: {labels: case=$id, fields: data.k=é☃😀}, ok: [{metadata: {name: $id}}]}
      - {op: list, kind: ConfigMap, options: {é☃😀: true}, error: {message: {$has: é☃😀}}}

JSON may use any of its escapes:
  - reconcile:
      - op: apply
        object: '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "$id"}, "data": {"k": "\ud83d\ude00\/\u00e9"}}'
        ok: {data: {k: 😀/é}}

64-bit integers keep every digit:
  - apply:
      kind: Widget
      metadata: {name: $id-a}
      spec: &numbers {most: 9223372036854775807, least: -9223372036854775808, odd: 9007199254740993, half: 0.5, one: 1}
  - primary: {spec: *numbers}
  - reconcile:
      - {op: echo, value: "${/object/spec}", ok: *numbers}
      - {op: echo, value: "${/config/sample/integer}", ok: 9223372036854775807}
      - {op: get, kind: Widget, name: $id-a, ok: {spec: *numbers}}
      - {op: apply, object: {kind: Widget, metadata: {name: $id-b}, spec: "${/results/2/ok/spec}"}}
      - {op: patch, kind: Widget, name: $id-a, body: {spec: {copy: *numbers}}, ok: {spec: {copy: *numbers}}}
      - {op: set-status, status: *numbers}
  - object: {kind: Widget, metadata: {name: $id-b}, spec: *numbers}
  - object: {kind: Widget, metadata: {name: $id}, status: *numbers}

an object of 1 MiB is read and written:
  - apply: {kind: ConfigMap, metadata: {name: $id}, data: {k: $mebibyte}}
  - reconcile:
      - {op: get, kind: ConfigMap, name: $id, options: {subscribe: false}, ok: &large {data: {k: $checksum}}}
      - {op: length, value: "${/results/0/ok/data/k}", ok: 1048576}
      - {op: list, kind: ConfigMap, options: {labels: case=$id, subscribe: false}, ok: [*large]}
      - {op: apply, object: {kind: ConfigMap, metadata: {name: $id-a}, data: "${/results/0/ok/data}"}, ok: *large}
  - object: {kind: ConfigMap, metadata: {name: $id-a}, data: {k: $mebibyte}}

a primary of 1 MiB arrives whole:
  - primary: {spec: {text: $mebibyte}}
  - reconcile: [{op: echo, value: "${/object/spec/text}", ok: $checksum}]
