{{- if (include "trimtab.console" . | fromYaml).enabled }}
apiVersion: v1
kind: Service
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-console") }}
spec:
  selector:
    {{- include "trimtab.selector" . | nindent 4 }}
  ports:
    - {name: console, port: 8082, targetPort: console}
{{- end }}
