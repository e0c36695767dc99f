{{- $webhooks := include "trimtab.webhooks" . | fromYaml }}
{{- if $webhooks.enabled }}
{{- /* `trimtab manifests` writes this name and port into every webhook configuration. */ -}}
apiVersion: v1
kind: Service
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-webhooks") }}
spec:
  selector:
    {{- include "trimtab.selector" . | nindent 4 }}
  ports:
    - {name: webhooks, port: 443, targetPort: webhooks}
{{- end }}
{{- with $webhooks.own }}
{{- /* The host fills it in. With no `data` here, an upgrade leaves that alone. */}}
---
apiVersion: v1
kind: Secret
{{ include "trimtab.metadata" (dict "root" $ "name" .) }}
type: Opaque
{{- end }}
