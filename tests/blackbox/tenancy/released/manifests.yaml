# What release 279406f printed for the probe with `-n team-a --config-map code --conversion --inject-ca --webhook-url`.
# The test fills in the module and the URL. Never change it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: relics.released.trimtab.dev
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        url: WEBHOOK_URL/convert/team-a/probe
      conversionReviewVersions:
      - v1
  group: released.trimtab.dev
  names:
    kind: Relic
    plural: relics
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              size:
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
  - name: v2
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              size:
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: probe
  labels:
    app.kubernetes.io/part-of: trimtab
  namespace: team-a
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab:team-a:probe
  labels:
    app.kubernetes.io/part-of: trimtab
  namespace: team-a
rules:
- apiGroups:
  - released.trimtab.dev
  resources:
  - relics
  - relics/status
  verbs:
  - "*"
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - "*"
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab:team-a:probe
  labels:
    app.kubernetes.io/part-of: trimtab
  namespace: team-a
roleRef:
  kind: Role
  name: trimtab:team-a:probe
  apiGroup: rbac.authorization.k8s.io
subjects:
- kind: ServiceAccount
  name: probe
  namespace: team-a
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab:team-a:probe:host
  labels:
    app.kubernetes.io/part-of: trimtab
  namespace: team-a
rules:
- apiGroups:
  - ""
  resourceNames:
  - probe
  resources:
  - serviceaccounts
  verbs:
  - get
  - impersonate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab:team-a:probe:host
  labels:
    app.kubernetes.io/part-of: trimtab
  namespace: team-a
roleRef:
  kind: Role
  name: trimtab:team-a:probe:host
  apiGroup: rbac.authorization.k8s.io
subjects:
- kind: ServiceAccount
  name: trimtab
  namespace: trimtab-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: code
  labels:
    app.kubernetes.io/part-of: trimtab
  namespace: team-a
binaryData:
  module.wasm: MODULE
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab:team-a:probe:sources
  labels:
    app.kubernetes.io/part-of: trimtab
  namespace: team-a
rules:
- apiGroups:
  - ""
  resourceNames:
  - code
  resources:
  - configmaps
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab:team-a:probe:sources
  labels:
    app.kubernetes.io/part-of: trimtab
  namespace: team-a
roleRef:
  kind: Role
  name: trimtab:team-a:probe:sources
  apiGroup: rbac.authorization.k8s.io
subjects:
- kind: ServiceAccount
  name: probe
  namespace: team-a
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab:team-a:probe:ca
  labels:
    app.kubernetes.io/part-of: trimtab
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - probe.team-a.trimtab.dev
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - relics.released.trimtab.dev
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab:team-a:probe:ca
  labels:
    app.kubernetes.io/part-of: trimtab
roleRef:
  kind: ClusterRole
  name: trimtab:team-a:probe:ca
  apiGroup: rbac.authorization.k8s.io
subjects:
- kind: ServiceAccount
  name: trimtab
  namespace: trimtab-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: probe.team-a.trimtab.dev
  labels:
    app.kubernetes.io/part-of: trimtab
webhooks:
- name: main.probe.team-a.trimtab.dev
  admissionReviewVersions:
  - v1
  clientConfig:
    url: WEBHOOK_URL/validate/team-a/probe/main
  failurePolicy: Fail
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: In
      values:
      - team-a
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - trimtab-system
  rules:
  - apiGroups:
    - released.trimtab.dev
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - relics
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
---
apiVersion: trimtab.dev/v1
kind: Handler
metadata:
  name: probe
  labels:
    app.kubernetes.io/part-of: trimtab
  namespace: team-a
spec:
  config:
    descriptor:
      name: probe
      controllers:
      - name: main
        finalizer: released.trimtab.dev/cleanup
        for:
          apiVersion: released.trimtab.dev/v1
          kind: Relic
          labels: tier=blue
      converters:
      - kind: Relic
        group: released.trimtab.dev
      crds:
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: relics.released.trimtab.dev
        spec:
          group: released.trimtab.dev
          names:
            kind: Relic
            plural: relics
          scope: Namespaced
          versions:
          - name: v1
            schema:
              openAPIV3Schema:
                properties:
                  spec:
                    properties:
                      size:
                        format: int32
                        type: integer
                    type: object
                type: object
            served: true
            storage: true
          - name: v2
            schema:
              openAPIV3Schema:
                properties:
                  spec:
                    properties:
                      size:
                        format: int32
                        type: integer
                    type: object
                type: object
            served: true
            storage: false
      rules:
      - apiGroups:
        - released.trimtab.dev
        resources:
        - relics
        - relics/status
        verbs:
        - "*"
      - apiGroups:
        - ""
        resources:
        - configmaps
        verbs:
        - "*"
      webhooks:
      - name: main
        for:
          apiVersion: released.trimtab.dev/v1
          kind: Relic
          resource: relics
        type: validating
    reconcile:
    - must: true
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${/object/metadata/name}-child
        data:
          made: by the probe
      op: apply
  module:
    configMap:
      name: code
      key: module.wasm
  namespaces:
  - team-a
  serviceAccountName: probe
  webhooks:
    injectCA: true
