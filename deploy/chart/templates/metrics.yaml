apiVersion: v1
kind: Service
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-metrics") }}
spec:
  selector:
    {{- include "trimtab.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-metrics-reader" "clusterWide" true) }}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
{{- if .Values.metrics.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-metrics-reader" "clusterWide" true) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "trimtab-metrics-reader:{{ .Release.Namespace }}"}
subjects:
  {{- range .Values.metrics.readers }}
  - {kind: ServiceAccount, namespace: {{ .namespace | quote }}, name: {{ .name | quote }}}
  {{- end }}
{{- end }}
