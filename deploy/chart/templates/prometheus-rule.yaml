{{- if .Values.prometheusRule.enabled }}
{{- /* Each release watches only its own replicas. */}}
{{- $own := printf "job=\"trimtab\", namespace=%q" .Release.Namespace -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab" "labels" .Values.prometheusRule.labels) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "job=\"trimtab\"" $own | fromYaml | toYaml | nindent 2 }}
{{- end }}
