log keeps its level, message and fields:
  - reconcile:
      - {op: log, level: debug, message: one}
      - {op: log, level: info, message: two, fields: {a: "1", b: ""}}
      - {op: log, level: warn, message: three}
      - {op: log, level: error, message: "four %s {}\nmore"}
  - log: {level: DEBUG, message: one, handler: probe, controller: main, fields: null}
  - log: {level: INFO, message: two, fields: {a: "1", b: ""}}
  - log: {level: WARN, message: three}
  - log: {level: ERROR, message: "four %s {}\nmore"}

standard output and error reach the log, with a last line that has no end:
  - reconcile: [{op: print, text: "one\ntwo"}, {op: print, text: "three\n", stream: stderr}]
  - log: {message: one, stream: stdout}
  - log: {message: two, stream: stdout}
  - log: {message: three, stream: stderr}

count adds up under the host's prefix and labels:
  - reconcile:
      - {op: count, name: jobs, labels: {case: $id, result: good}, value: 1.5, repeat: 3}
      - {op: count, name: jobs, labels: {case: $id, result: bad}, value: 1}
  - metric:
      name: trimtab_guest_jobs_total
      labels: {case: $id, result: good, handler: probe, controller: main}
      values: [4.5]
  - metric: {name: trimtab_guest_jobs_total, labels: {case: $id, result: bad}, values: [1.0]}

gauge keeps the last value, for as long as its primary lives:
  - reconcile:
      - {op: gauge, name: depth, labels: {case: $id}, value: 7}
      - {op: gauge, name: depth, labels: {case: $id}, value: -0.1}
  - metric: {name: trimtab_guest_depth, labels: {case: $id, handler: probe}, values: [-0.1]}
  - delete: {kind: Widget, name: $id}
  - metric: {name: trimtab_guest_depth, labels: {case: $id}, values: []}

a bad measurement is dropped, and the run goes on:
  - reconcile:
      - {op: count, name: odd, labels: {case: $id}, value: 2}
      - {op: count, name: odd, labels: {case: $id}, value: NaN}
      - {op: count, name: odd, labels: {case: $id}, value: -1}
      - {op: gauge, name: not a name, value: 1}
  - metric: {name: trimtab_guest_odd_total, labels: {case: $id}, values: [2.0]}
