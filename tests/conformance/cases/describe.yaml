gives the descriptor, from the config:
  - describe:
      config:
        descriptor: &descriptor
          name: described
          controllers: [{name: main, for: {apiVersion: v1, kind: ConfigMap}}]
          rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}]
      outcome: {code: 0, stdout: {$has: described}}

its error reaches the user:
  - describe:
      config: {describe: [{op: fail, message: é☃ is no size}]}
      outcome: {code: 1, stderr: {$has: é☃ is no size}}

its panic reaches the user:
  - describe:
      config: {describe: [{op: panic, message: gave up}]}
      outcome: {code: 1, stderr: {$has: gave up}}

has access to nothing:
  - describe:
      config:
        descriptor: *descriptor
        describe:
          - {op: list, apiVersion: v1, kind: ConfigMap}
          - {op: http, url: "http://$granted/"}
          - {op: fail, message: "${/results/0/error/reason} and ${/results/1/error/reason}"}
      outcome: {code: 1, stderr: {$has: Forbidden and Forbidden}}
