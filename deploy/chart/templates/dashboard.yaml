{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-dashboard" "labels" .Values.dashboard.labels) }}
data:
  trimtab.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
