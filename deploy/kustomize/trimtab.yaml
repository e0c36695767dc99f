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
---
apiVersion: v1
kind: Namespace
metadata:
  name: trimtab-system
  annotations:
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/part-of: trimtab
    pod-security.kubernetes.io/enforce: restricted
    trimtab.dev/protected: "true"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trimtab
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
  namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-host:trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
rules:
- apiGroups:
  - trimtab.dev
  resources:
  - handlers
  verbs:
  - list
  - watch
- apiGroups:
  - trimtab.dev
  resources:
  - handlers/status
  verbs:
  - patch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-host:trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
roleRef:
  kind: ClusterRole
  name: trimtab-host:trimtab-system
  apiGroup: rbac.authorization.k8s.io
subjects:
- kind: ServiceAccount
  name: trimtab
  namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-host
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
  namespace: trimtab-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - ""
  resourceNames:
  - trimtab-webhook-tls
  resources:
  - secrets
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-host
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
  namespace: trimtab-system
roleRef:
  kind: Role
  name: trimtab-host
  apiGroup: rbac.authorization.k8s.io
subjects:
- kind: ServiceAccount
  name: trimtab
  namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-metrics-reader:trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: v1
kind: Secret
metadata:
  name: trimtab-webhook-tls
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
  namespace: trimtab-system
type: Opaque
---
apiVersion: v1
kind: Service
metadata:
  name: trimtab-metrics
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
  namespace: trimtab-system
spec:
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
  selector:
    app.kubernetes.io/name: trimtab
---
apiVersion: v1
kind: Service
metadata:
  name: trimtab-webhooks
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
  namespace: trimtab-system
spec:
  ports:
  - name: webhooks
    port: 443
    targetPort: webhooks
  selector:
    app.kubernetes.io/name: trimtab
---
apiVersion: v1
kind: Service
metadata:
  name: trimtab-console
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
  namespace: trimtab-system
spec:
  ports:
  - name: console
    port: 8082
    targetPort: console
  selector:
    app.kubernetes.io/name: trimtab
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trimtab
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
  namespace: trimtab-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trimtab
    spec:
      containers:
      - name: trimtab
        args:
        - serve
        - --leader-elect
        - --log-format=json
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        - --cache-dir=/var/cache/trimtab
        - --module-dir=/modules
        - --metrics-secure
        - --webhook-bind-address=:9443
        - --webhook-cert-secret=trimtab-webhook-tls
        - --console-bind-address=:8082
        - --console-advertise-host=$(POD_IP)
        env:
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        image: localhost/trimtab:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 5
        ports:
        - name: metrics
          containerPort: 8080
        - name: health
          containerPort: 8081
        - name: console
          containerPort: 8082
        - name: webhooks
          containerPort: 9443
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          timeoutSeconds: 5
        resources:
          limits:
            memory: 4Gi
          requests:
            cpu: 100m
            memory: 512Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - name: cache
          mountPath: /var/cache/trimtab
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: trimtab
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: trimtab
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: cache
        emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trimtab
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
  namespace: trimtab-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
  unhealthyPodEvictionPolicy: AlwaysAllow
---
# What many namespaces depend on is deleted only on purpose: CRDs, the parts of a platform's converter, and the
# host's namespace, which holds those.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trimtab-deletion.trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  failurePolicy: Fail
  matchConstraints:
    # This matches if the old object or the new one has the label.
    objectSelector:
      matchLabels: {trimtab.dev/protected: "true"}
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE, DELETE]
      - {apiGroups: [trimtab.dev], apiVersions: ["*"], resources: [handlers], operations: [UPDATE, DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps, serviceaccounts], operations: [UPDATE, DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [UPDATE, DELETE]}
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [roles, rolebindings, clusterroles, clusterrolebindings]
        operations: [UPDATE, DELETE]
  variables:
    - name: annotations
      expression: dyn(oldObject).metadata.?annotations.orValue({})
    - name: terminating
      expression: namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp)
    - name: allowed
      expression: |-
        variables.terminating || variables.annotations[?'trimtab.dev/allow-delete'].orValue('') == 'true'
    - name: isCRD
      expression: request.kind.kind == 'CustomResourceDefinition'
    - name: isNamespace
      expression: request.kind.kind == 'Namespace'
    # The object, as kubectl takes it.
    - name: target
      expression: |-
        (variables.isCRD ? 'crd' : request.kind.kind.lowerAscii()) + ' ' + oldObject.metadata.name
          + (variables.isNamespace || namespaceObject == null ? '' : ' -n ' + request.namespace)
    - name: installation
      expression: |-
        variables.annotations[?'trimtab.dev/installation'].orValue('').split('/')
    - name: uninstall
      expression: |-
        'trimtab uninstall ' + (size(variables.installation) == 2
          ? variables.installation[1] + ' -n ' + variables.installation[0]
          : 'NAME -n NAMESPACE')
    - name: cause
      expression: |-
        variables.isCRD
          ? "this CRD is shared, and deleting it deletes every namespace's " + dyn(oldObject).spec.names.kind + ' objects'
          : variables.isNamespace ? 'this namespace holds the converters of shared CRDs, which every namespace depends on'
          : 'this ' + request.kind.kind + " belongs to the platform's converter, which every namespace depends on"
    - name: allow
      expression: |-
        'run `kubectl annotate ' + variables.target + ' trimtab.dev/allow-delete=true --overwrite` and try again'
  validations:
    - expression: request.operation != 'DELETE' || variables.allowed
      reason: Forbidden
      messageExpression: |-
        variables.cause + '. '
          + (variables.isCRD || variables.isNamespace ? 'To delete it all the same, '
            : 'To remove the converter, run `' + variables.uninstall + '`. To delete only this, ')
          + variables.allow
    # For an update the reason stays Invalid: with any other, `kubectl apply` prints the whole patch.
    - expression: |-
        request.operation != 'UPDATE' || variables.allowed
          || dyn(object).metadata.?labels[?'trimtab.dev/protected'].orValue('') == 'true'
      messageExpression: |-
        'the label trimtab.dev/protected must stay: ' + variables.cause
          + '. Print the manifests again with the current trimtab. To remove the label all the same, ' + variables.allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trimtab-deletion.trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  policyName: trimtab-deletion.trimtab-system
  validationActions: [Deny]
---
# One tenant's manifests must not take away what another's objects and controllers rely on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trimtab-crd-changes.trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {trimtab.dev/protected: "true"}
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE]
  matchConditions:
    - name: spec-changes
      expression: object.spec != oldObject.spec
    # A change of the spec raises the generation, which uses the permission up.
    - name: not-allowed
      expression: |-
        oldObject.metadata.?annotations[?'trimtab.dev/allow-change'].orValue('') != string(oldObject.metadata.generation)
  variables:
    - name: was
      expression: dyn(oldObject).spec
    - name: now
      expression: dyn(object).spec
    # The versions that both have.
    - name: versions
      expression: |-
        variables.was.versions.map(was, variables.now.versions.exists(now, now.name == was.name),
          {'was': was, 'now': variables.now.versions.filter(now, now.name == was.name)[0]})

    # Each loss is a line that starts with "\n".
    - name: versionLosses
      expression: |-
        variables.was.versions.map(was, !variables.now.versions.exists(now, now.name == was.name),
          '\n' + was.name + ' is dropped').join()
        + variables.versions.map(v, v.was.served && !v.now.served, '\n' + v.was.name + ' is no longer served').join()
        + variables.was.versions.map(was, was.storage,
          variables.now.versions.map(now, now.storage && now.name != was.name,
            '\nthe storage version changes from ' + was.name + ' to ' + now.name).join()).join()
        + variables.versions.map(v,
          ['status', 'scale'].map(name, v.was.?subresources[?name].hasValue() && !v.now.?subresources[?name].hasValue(),
            '\n' + v.was.name + ' loses the ' + name + ' subresource').join()
          + v.was.?selectableFields.orValue([]).map(field, !(field in v.now.?selectableFields.orValue([])),
            '\n' + v.was.name + ' loses the selectable field ' + field.jsonPath).join()).join()
        + (variables.was.?preserveUnknownFields.orValue(false) && !variables.now.?preserveUnknownFields.orValue(false)
          ? '\npreserveUnknownFields is lost' : '')
    # The old conversion and the new, without caBundle. The API server has filled in the strategy and the port.
    - name: conversions
      expression: |-
        [variables.was, variables.now].map(spec, spec.?conversion.?webhook.orValue({})).map(webhook,
          !has(webhook.clientConfig) ? 'none' :
            (has(webhook.clientConfig.service)
              ? [webhook.clientConfig.service].map(service, service['namespace'] + '/' + service.name
                + ':' + string(service.?port.orValue(443)) + service.?path.orValue(''))[0]
              : webhook.clientConfig.?url.orValue(''))
            + ' (' + webhook.?conversionReviewVersions.orValue([]).map(version, string(version)).join(', ') + ')')
    - name: conversionLosses
      expression: |-
        variables.conversions[0] == variables.conversions[1] ? ''
          : '\nthe conversion webhook changes from ' + variables.conversions[0] + ' to ' + variables.conversions[1]

    # The tables of schema-walk.cel.
    # Keywords that may come or change: notes, those that only allow more, and those that are walked.
    - name: harmless
      expression: |-
        {'description': true, 'title': true, 'example': true, 'externalDocs': true, 'properties': true, 'items': true,
          'nullable': true, 'x-kubernetes-preserve-unknown-fields': true, 'x-kubernetes-int-or-string': true}
    # Keywords that may not go.
    - name: needed
      expression: |-
        ['type', 'default', 'nullable', 'additionalProperties', 'x-kubernetes-preserve-unknown-fields',
          'x-kubernetes-int-or-string', 'x-kubernetes-embedded-resource', 'x-kubernetes-list-type', 'x-kubernetes-map-type']
    # Values that say the same as no keyword.
    - name: implied
      expression: |-
        {'x-kubernetes-list-type': dyn('atomic'), 'x-kubernetes-map-type': dyn('granular'),
          'additionalProperties': dyn(false), 'minLength': dyn(0), 'minItems': dyn(0), 'minProperties': dyn(0)}
    - name: signs
      expression: |-
        {'maximum': 1.0, 'maxLength': 1.0, 'maxItems': 1.0, 'maxProperties': 1.0,
          'minimum': -1.0, 'minLength': -1.0, 'minItems': -1.0, 'minProperties': -1.0}
    - name: exclusive
      expression: |-
        {'exclusiveMaximum': 'maximum', 'exclusiveMinimum': 'minimum'}
    # A bound is a double, so the 64-bit ones are the last doubles inside int64, beyond which no integer is stored.
    - name: ranges
      expression: |-
        {
          'int8': {'minimum': -128.0, 'maximum': 127.0},
          'int16': {'minimum': -32768.0, 'maximum': 32767.0},
          'int32': {'minimum': -2147483648.0, 'maximum': 2147483647.0},
          'int': {'minimum': -2147483648.0, 'maximum': 2147483647.0},
          'int64': {'minimum': -9223372036854774784.0, 'maximum': 9223372036854774784.0},
          'uint8': {'minimum': 0.0, 'maximum': 255.0},
          'uint16': {'minimum': 0.0, 'maximum': 65535.0},
          'uint32': {'minimum': 0.0, 'maximum': 4294967295.0},
          'uint': {'minimum': 0.0, 'maximum': 4294967295.0},
          'uint64': {'minimum': 0.0, 'maximum': 9223372036854774784.0},
          'uint128': {'minimum': 0.0}
        }
    - name: widerFormats
      expression: |-
        {
          'int8': ['int16', 'int32', 'int64'],
          'int16': ['int32', 'int64'],
          'int32': ['int64'],
          'uint8': ['uint16', 'uint32', 'uint64', 'int16', 'int32', 'int64'],
          'uint16': ['uint32', 'uint64', 'int32', 'int64'],
          'uint32': ['uint64', 'int64'],
          'float': ['double']
        }
    # What `trimtab manifests` adds to a string of this format.
    - name: dateTime
      expression: |-
        '^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$'
    - name: tooDeep
      expression: |-
        '\n changes, and is too deep to compare'
    - name: schemaLosses
      expression: |-
        variables.versions.map(v, v.was.schema != v.now.schema,
          {'version': v.was.name, 'was': v.was.schema.openAPIV3Schema, 'now': v.now.schema.openAPIV3Schema}
        ).map(n, (
          type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (type(n.now) != map ? '\n is dropped' : ( n.was.map(k, !(k in n.now) && k in variables.needed && !(k in variables.implied && n.was[k] == variables.implied[k]), '\n loses ' + k) + n.now.map(k, !(k in variables.harmless) && !(k in n.was && n.was[k] == n.now[k]), k == 'required' ? n.now[k].map(field, !(k in n.was && field in n.was[k]), '\n.' + field + ' is newly required').join() : k == 'enum' && k in n.was ? n.was[k].map(value, !(value in n.now[k]), '\n loses the value %s'.format([value])).join() : k == 'x-kubernetes-validations' ? n.now[k].map(added, !(k in n.was && n.was[k].exists(old, old.rule == added.rule && old.?optionalOldSelf.orValue(false) == added.?optionalOldSelf.orValue(false))), '\n gains the rule ' + added.rule.replace('\n', ' ')).join() : ( k in variables.signs ? k.endsWith('Items') && n.was.?type.orValue('') == 'string' || [n.was, dyn(variables.implied), dyn(variables.ranges[?n.was.?format.orValue('')].orValue({}))].exists(old, k in old && double(n.now[k]) * variables.signs[k] >= double(old[k]) * variables.signs[k]) : k in variables.exclusive ? variables.exclusive[k] in n.was && n.was[?variables.exclusive[k]] != n.now[?variables.exclusive[k]] : k == 'pattern' ? !(k in n.was) && n.was.?format.orValue('') == 'date-time' && n.now[k] == variables.dateTime : k == 'format' ? n.now[k] in variables.widerFormats[?n.was.?format.orValue('')].orValue([]) : k == 'additionalProperties' ? (k in n.was ? n.was[k] != true : n.now[k] == true || !('x-kubernetes-preserve-unknown-fields' in n.was)) : !(k in n.was) && k in variables.implied && n.now[k] == variables.implied[k] ) ? '' : (k in n.was ? '\n changes ' : '\n gains ') + k) + ( (has(n.was.properties) ? n.was.properties.map(field, n.was.properties[?field] != n.now.?properties[?field], {'step': dyn('.' + field), 'was': n.was.properties[field], 'now': n.now.?properties[?field].orValue(dyn(null))}) : []) + (has(n.was.items) && n.was.?items != n.now.?items ? [{'step': dyn('[]'), 'was': n.was.items, 'now': n.now.?items.orValue(dyn(null))}] : []) + (has(n.was.additionalProperties) && type(n.was.additionalProperties) == map && n.was.?additionalProperties != n.now.?additionalProperties ? [{'step': dyn('.*'), 'was': n.was.additionalProperties, 'now': n.now.?additionalProperties.orValue(dyn(null))}] : []) ).map(n, (variables.tooDeep).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()).replace('\n', '\n' + n.step)) ).join()
        ).replace('\n ', '\n. ').replace('\n', '\n' + n.version + ' ')).join()

    - name: losses
      expression: |-
        (variables.versionLosses + variables.conversionLosses + variables.schemaLosses).split('\n').filter(loss, loss != '')
    - name: firstLosses
      expression: |-
        [0, 1, 2, 3, 4].map(i, i < size(variables.losses), variables.losses[i])
          .map(loss, size(loss) > 200 ? loss.substring(0, 80) + '...' + loss.substring(size(loss) - 117) : loss).join('; ')
          + (size(variables.losses) > 5 ? '; and ' + string(size(variables.losses) - 5) + ' more' : '')
    - name: remedy
      expression: |-
        'Print the manifests with --no-crds or, as administrator, run `kubectl annotate crd ' + oldObject.metadata.name
          + ' trimtab.dev/allow-change=' + string(oldObject.metadata.generation) + ' --overwrite` and apply again'
  validations:
    # Past its cost limit the API server quotes the expression in place of the message, so the expression has the remedy.
    - expression: >-
        size(variables.losses) == 0
        // If the change is too large to compare, print the manifests with --no-crds or, as administrator, run
        `kubectl annotate crd NAME trimtab.dev/allow-change=$(kubectl get crd NAME -o jsonpath={.metadata.generation})
        --overwrite` and apply again
      messageExpression: |-
        'this CRD is shared, and the change could break other namespaces: ' + variables.firstLosses + '. ' + variables.remedy
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trimtab-crd-changes.trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  policyName: trimtab-crd-changes.trimtab-system
  validationActions: [Deny]
---
# A namespace's deletion takes everything at once, so a module would go before its finalizers had run.
# The namespace controller tries again after a refusal, and writes what each pass found in the namespace's conditions.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trimtab-namespace-deletion.trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {trimtab.dev/outlasts-finalizers: "true"}
    resourceRules:
      - {apiGroups: [trimtab.dev], apiVersions: ["*"], resources: [handlers], operations: [DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps, serviceaccounts], operations: [DELETE]}
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [roles, rolebindings], operations: [DELETE]}
  variables:
    - name: annotations
      expression: dyn(oldObject).metadata.?annotations.orValue({})
    - name: terminating
      expression: namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp)
    - name: finalizers
      expression: |-
        variables.annotations[?'trimtab.dev/finalizers'].orValue('').split(',').map(name, name.trim() != '', name.trim())
    - name: conditions
      expression: dyn(namespaceObject).status.?conditions.orValue([]).filter(c, c.status == 'True')
    # "Failed to delete all resource types, N remaining: ", then one error for each kind.
    - name: errors
      expression: |-
        variables.conditions.map(c, c.type == 'NamespaceDeletionContentFailure', string(c.?message.orValue(''))).join()
    # "Some content in the namespace has finalizers remaining: NAME in N resource instances, ..."
    - name: remaining
      expression: |-
        variables.conditions.map(c, c.type == 'NamespaceFinalizersRemaining', string(c.?message.orValue(''))).join()
    # Starts each refusal. Every host's policy counts the others' refusals too, so it must never change.
    - name: marker
      expression: |-
        'trimtab keeps this '
    # The last pass reached every kind, and met no error but these refusals. A pass that ends at the Pods meets none.
    - name: fullPass
      expression: |-
        variables.errors.contains(variables.marker)
          && variables.errors.find('[0-9]+') == string(size(variables.errors.split(variables.marker)) - 1)
          && !variables.conditions.exists(c,
            c.type in ['NamespaceDeletionDiscoveryFailure', 'NamespaceDeletionGroupVersionParsingFailure'])
    - name: finalized
      expression: |-
        !variables.finalizers.exists(name, variables.remaining.contains(' ' + name + ' in '))
    # A refusal hides the other objects of its kind, and their finalizers. So ConfigMaps go first, then Handlers,
    # and last the rights that Handlers use.
    - name: hasTurn
      expression: |-
        (request.kind.kind == 'ConfigMap' ? [] : request.kind.kind == 'Handler' ? ['ConfigMap'] : ['ConfigMap', 'Handler'])
          .all(kind, !variables.errors.contains(variables.marker + kind + ' '))
    - name: holdsNamespace
      expression: dyn(oldObject).?status.?holdsNamespace.orValue(false) == true
    - name: installation
      expression: |-
        variables.annotations[?'trimtab.dev/installation'].orValue('').split('/')
    - name: uninstall
      expression: |-
        'trimtab uninstall ' + (size(variables.installation) == 2
          ? variables.installation[1] + ' -n ' + variables.installation[0]
          : 'NAME -n NAMESPACE')
  validations:
    - expression: |-
        !variables.terminating
          || variables.fullPass && variables.finalized && variables.hasTurn && !variables.holdsNamespace
      reason: Forbidden
      messageExpression: |-
        variables.marker + request.kind.kind + ' until the finalizers ' + variables.finalizers.join(', ') + ' have run'
          + (variables.holdsNamespace ? ', in other namespaces too' : '')
          + '. If the deletion is stuck, `' + variables.uninstall + '` ends it. To let only this go, run `kubectl label '
          + request.kind.kind.lowerAscii() + ' ' + oldObject.metadata.name + ' -n ' + request.namespace
          + ' trimtab.dev/outlasts-finalizers-`'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trimtab-namespace-deletion.trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  policyName: trimtab-namespace-deletion.trimtab-system
  validationActions: [Deny]
---
# Warns whoever deletes a Handler that objects may still wait for.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trimtab-handler-finalizers.trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [trimtab.dev], apiVersions: ["*"], resources: [handlers], operations: [DELETE]}
  variables:
    - name: annotations
      expression: dyn(oldObject).metadata.?annotations.orValue({})
    - name: terminating
      expression: namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp)
    - name: finalizers
      expression: dyn(oldObject).?status.?finalizers.orValue([]).map(finalizer, string(finalizer.name))
    # A finalizer may be listed for several kinds.
    - name: names
      expression: |-
        [0, 1, 2, 3, 4, 5, 6, 7].map(i,
          i < size(variables.finalizers) && variables.finalizers.indexOf(variables.finalizers[i]) == i,
          variables.finalizers[i]).join(', ') + (size(variables.finalizers) > 8 ? ', ...' : '')
    - name: installation
      expression: |-
        variables.annotations[?'trimtab.dev/installation'].orValue('').split('/')
    - name: uninstall
      expression: |-
        'trimtab uninstall ' + (size(variables.installation) == 2
          ? variables.installation[1] + ' -n ' + variables.installation[0]
          : oldObject.metadata.name + ' -n ' + request.namespace)
  validations:
    - expression: variables.terminating || size(variables.finalizers) == 0
      messageExpression: |-
        'objects that carry the finalizers ' + variables.names + ' cannot be deleted until this Handler is back. `'
          + variables.uninstall + '` finds and frees them'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trimtab-handler-finalizers.trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  policyName: trimtab-handler-finalizers.trimtab-system
  validationActions: [Warn]
