{{- with include "trimtab.trust" . }}
apiVersion: v1
kind: ConfigMap
{{ include "trimtab.metadata" (dict "root" $ "name" "trimtab-trust") }}
data:
  {{- trim . | nindent 2 }}
{{- end }}
