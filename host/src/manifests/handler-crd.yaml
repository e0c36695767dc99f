apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: handlers.trimtab.dev
  labels:
    app.kubernetes.io/part-of: trimtab
    trimtab.dev/protected: "true"
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: trimtab.dev
  scope: Namespaced
  names: {kind: Handler, listKind: HandlerList, plural: handlers, singular: handler}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Module, type: string, jsonPath: .status.module.name}
        - {name: Version, type: string, jsonPath: .status.module.version}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Degraded, type: string, jsonPath: '.status.conditions[?(@.type=="Degraded")].status'}
        - {name: Failing, type: integer, jsonPath: .status.failing.objects}
        - {name: Cause, type: string, jsonPath: .status.failing.reason}
        - {name: Seen, type: date, jsonPath: .status.lastHeartbeatTime}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Digest, type: string, priority: 1, jsonPath: .status.digest}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: One installation of a trimtab module, with an identity, a scope and limits.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [module, serviceAccountName]
              properties:
                module:
                  description: Where the module comes from. A file or a ConfigMap may hold it gzipped.
                  type: object
                  x-kubernetes-validations:
                    - rule: "[has(self.image), has(self.configMap), has(self.file)].exists_one(given, given)"
                      message: set exactly one of image, configMap and file
                    - rule: has(self.image) || !has(self.pullSecret) && !has(self.recheck)
                      message: pullSecret and recheck go with image
                    - rule: "!has(self.recheck) || !has(self.image) || !self.image.contains('@')"
                      message: recheck follows a tag, so image must have no digest
                  properties:
                    image:
                      description: A Wasm artifact in an OCI registry, by tag or digest. A tag stays on the digest that it first loaded with.
                      type: string
                      maxLength: 512
                      x-kubernetes-validations:
                        - rule: self.matches('^(oci://)?[A-Za-z0-9][A-Za-z0-9._:-]*(/[a-z0-9][a-z0-9._-]*)*(:[A-Za-z0-9_][A-Za-z0-9._-]*)?(@sha256:[0-9a-f]{64})?$')
                          message: must be an image, such as registry.example.com/team/myapp:1.0
                    pullSecret:
                      description: A Secret of type kubernetes.io/dockerconfigjson in the Handler's namespace, read as its ServiceAccount.
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'
                    recheck:
                      description: How often the image's tag is resolved again. By default never.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches('^([0-9]+([.][0-9]+)?(h|m|s|ms))+$') && duration(self) >= duration('1s')
                          message: must be a duration of at least 1s, such as 10m
                    file:
                      description: A bare file name under the host's --module-dir.
                      type: string
                      maxLength: 255
                      x-kubernetes-validations:
                        - rule: self.matches('^[A-Za-z0-9_][A-Za-z0-9._+@-]*$')
                          message: must be a bare file name, such as myapp.wasm
                    configMap:
                      description: A ConfigMap in the Handler's namespace, read as its ServiceAccount.
                      type: object
                      required: [name]
                      properties:
                        name: {type: string, maxLength: 253, pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'}
                        key: {type: string, maxLength: 253, minLength: 1, default: module.wasm}
                signature:
                  description: Requires a cosign signature, which only an image can have. It holds for the last good module too.
                  type: object
                  required: [publicKeys]
                  properties:
                    publicKeys:
                      description: PEM public keys, of which one must have signed the image's digest.
                      type: array
                      minItems: 1
                      maxItems: 16
                      x-kubernetes-list-type: atomic
                      items: {type: string, maxLength: 8192}
                serviceAccountName:
                  description: The account, in the Handler's namespace, as which every request for the module is made.
                  type: string
                  maxLength: 253
                  pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'
                namespaces:
                  description: Where the module may work. By default the Handler's own namespace; ["*"] is the whole cluster.
                  type: array
                  maxItems: 256
                  x-kubernetes-list-type: set
                  x-kubernetes-validations:
                    - rule: size(self) == 1 || !('*' in self)
                      message: '"*" is the whole cluster, and must stand alone'
                  items: {type: string, maxLength: 63, pattern: '^(\*|[a-z0-9]([a-z0-9-]*[a-z0-9])?)$'}
                config:
                  description: Any JSON, passed to the module when it describes itself and at every run.
                  x-kubernetes-preserve-unknown-fields: true
                egress:
                  description: Where the module may send HTTP requests or open connections, if it declares them and the host allows them too.
                  type: array
                  maxItems: 64
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [host]
                    properties:
                      host:
                        description: A lower-case name, an address, *.example.com or *.
                        type: string
                        maxLength: 253
                        pattern: '^(\*|(\*\.)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$'
                      port: {type: integer, minimum: 1, maximum: 65535, default: 443}
                      protocol: {description: "What it may speak there. Absent, http, which includes HTTPS.", type: string, enum: [http, tcp]}
                caBundle:
                  description: PEM certificates that the module's HTTPS requests and TLS connections trust, beside the system's.
                  type: object
                  required: [configMap]
                  properties:
                    configMap:
                      description: A ConfigMap in the Handler's namespace, read as its ServiceAccount.
                      type: object
                      required: [name]
                      properties:
                        name: {type: string, maxLength: 253, pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'}
                        key: {type: string, maxLength: 253, minLength: 1, default: ca.crt}
                limits:
                  description: Limits within the host's ceilings.
                  type: object
                  properties:
                    memory:
                      description: The memory of one run. By default 128Mi.
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                        - rule: "type(self) == int ? self > 0 : self.matches('^[0-9]*[.]?[0-9]+(Ki|Mi|Gi|k|M|G)?$')"
                          message: must be a size, such as 128Mi
                    cpuTime:
                      description: The CPU time of one run. By default 2s.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches('^([0-9]+([.][0-9]+)?(h|m|s|ms))+$') && duration(self) > duration('0s')
                          message: must be a positive duration, such as 200ms or 2s
                    timeout:
                      description: The wall time of one run. By default 60s.
                      type: string
                      maxLength: 32
                      x-kubernetes-validations:
                        - rule: self.matches('^([0-9]+([.][0-9]+)?(h|m|s|ms))+$') && duration(self) > duration('0s')
                          message: must be a positive duration, such as 60s
                    apiRate:
                      description: Requests a second, to the API server and by egress. By default 100.
                      type: integer
                      minimum: 1
                      maximum: 1000000
                controllers:
                  description: Overrides of what the module's descriptor says, by the controller's name.
                  type: object
                  maxProperties: 64
                  additionalProperties:
                    type: object
                    properties:
                      workers: {description: Runs at once., type: integer, minimum: 1, maximum: 1000000}
                      resync:
                        description: How often every object is reconciled though nothing has changed.
                        type: string
                        maxLength: 32
                        x-kubernetes-validations:
                          - rule: self.matches('^([0-9]+([.][0-9]+)?(h|m|s|ms))+$') && duration(self) >= duration('1s')
                            message: must be a duration of at least 1s, such as 10h
                      labels: {description: A label selector that replaces the module's own., type: string, maxLength: 4096}
                webhooks:
                  type: object
                  properties:
                    injectCA:
                      description: The host keeps caBundle current in this Handler's webhook configurations and CRDs. It needs the right to patch them.
                      type: boolean
                    tokenHash:
                      description: The SHA-256 of the token that ends its webhooks' paths. They can read only for a caller that has the token.
                      type: string
                      pattern: '^[0-9a-f]{64}$'
                conversionOnly:
                  description: Runs the module's converters, and none of its controllers or admission webhooks.
                  type: boolean
                record:
                  description: Keeps recordings of runs in the host's memory, for trimtab replay. They hold the objects that the runs read.
                  type: object
                  required: [runs]
                  properties:
                    runs: {description: Which runs are kept., type: string, enum: [Failures, All]}
                    secrets: {description: "Keep the data of Secrets, and tokens.", type: boolean}
                    http: {description: "Keep the headers, queries and bodies of HTTP.", type: boolean}
                    streams: {description: "Keep the content of exec, logs and TCP connections.", type: boolean}
                suspend:
                  description: Stops the handler's runs, reads and webhooks. Nothing is deleted.
                  type: boolean
            status:
              type: object
              # So that GitOps tools wait for the host before they call a new Handler healthy.
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer, format: int64}
                digest: {description: The SHA-256 of the last module that loaded., type: string}
                image: {description: "The image of that module, if it has one, with its manifest's digest.", type: string}
                module:
                  description: The last module that loaded, by its own account.
                  type: object
                  properties:
                    name: {type: string}
                    version: {type: string}
                webhooks: {description: "That module has webhooks, so every replica loads it.", type: boolean}
                lastHeartbeatTime:
                  description: When a host last stood behind the conditions. It does so every five minutes.
                  type: string
                  format: date-time
                finalizers:
                  description: The finalizers that it adds, and earlier ones that objects may still carry.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [name, apiVersion, kind, namespaces]
                    properties:
                      name: {type: string}
                      apiVersion: {type: string}
                      kind: {type: string}
                      namespaces: {type: array, items: {type: string}}
                holdsNamespace:
                  description: Its namespace's deletion must wait for finalizers that the namespace's conditions do not show.
                  type: boolean
                failing:
                  description: The objects whose last run or webhook call failed, and the commonest reason.
                  type: object
                  properties:
                    objects: {type: integer}
                    reason: {type: string}
                webhookFailure:
                  description: A recent failure of a webhook, on any replica. Degraded repeats it.
                  type: object
                  properties:
                    reason: {type: string}
                    message: {type: string}
                    time: {type: string, format: date-time}
                    objects: {type: integer}
                lastGood:
                  description: The source, config and limits that last loaded. After a restart they run if the spec's do not.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                conditions:
                  description: Ready says whether the spec is running. Degraded says what is refused while it runs. Granted says what the module asks for and lacks.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 316}
                      status: {type: string, enum: ["True", "False", "Unknown"]}
                      reason: {type: string, maxLength: 1024}
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
