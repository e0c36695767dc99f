apiVersion: v1
kind: ServiceAccount
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-host" "clusterWide" true) }}
rules:
  - {apiGroups: [trimtab.dev], resources: [handlers], verbs: [list, watch]}
  - {apiGroups: [trimtab.dev], resources: [handlers/status], verbs: [patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-host" "clusterWide" true) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "trimtab-host:{{ .Release.Namespace }}"}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: trimtab}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-host") }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}
  {{- with (include "trimtab.webhooks" . | fromYaml).own }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ . }}], verbs: [get, update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-host") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trimtab-host}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: trimtab}
