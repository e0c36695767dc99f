{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab" "labels" .Values.serviceMonitor.labels) }}
spec:
  # The alerts and the dashboard look for job="trimtab".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
      {{- if .Values.metrics.secure }}
      scheme: https
      authorization:
        credentials: {name: trimtab-scraper, key: token}
      tlsConfig:
        {{- with .Values.metrics.certificateSecret }}
        serverName: trimtab-metrics.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ . | quote }}, key: ca.crt}
        {{- else }}
        insecureSkipVerify: true
        {{- end }}
      {{- end }}
{{- if .Values.metrics.secure }}
{{- /* Prometheus's own token can do far more, and some monitoring stacks refuse to send it. */}}
---
apiVersion: v1
kind: ServiceAccount
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-scraper") }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-scraper") }}
  annotations:
    kubernetes.io/service-account.name: trimtab-scraper
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-scraper" "clusterWide" true) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "trimtab-metrics-reader:{{ .Release.Namespace }}"}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: trimtab-scraper}
{{- end }}
{{- end }}
