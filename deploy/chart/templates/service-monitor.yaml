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
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        {{- with .Values.metrics.certificateSecret }}
        serverName: trimtab-metrics.{{ $.Release.Namespace }}.svc
        ca:
          secret: {name: {{ . | quote }}, key: ca.crt}
        {{- else }}
        insecureSkipVerify: true
        {{- end }}
      {{- end }}
{{- end }}
