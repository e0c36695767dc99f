{{- /*
`helm upgrade --reuse-values` keeps the old chart's defaults, so any of these keys may be absent.
Each template gives YAML with every default of values.yaml filled in.
*/}}

{{/* `mounted` names the Secret that the Pods mount, and `own` the one that the host fills. Empty if webhooks are off. */}}
{{- define "trimtab.webhooks" -}}
{{- $given := .Values.webhooks | default dict }}
{{- $certManager := $given.certManager | default dict }}
{{- $own := "trimtab-webhook-tls" }}
{{- if dig "enabled" true $given }}
{{- if and $given.certificateSecret $certManager.enabled }}
{{- fail "webhooks take one certificate. Remove webhooks.certificateSecret or webhooks.certManager.enabled" }}
{{- end }}
{{- if and $certManager.issuerRef (not $certManager.enabled) }}
{{- fail "webhooks.certManager.issuerRef has no use alone. Remove it, or set webhooks.certManager.enabled" }}
{{- end }}
{{- if eq ($given.certificateSecret | default "") $own }}
{{- fail (printf "%s is the host's own Secret, which Helm makes and deletes. Give webhooks.certificateSecret another name" $own) }}
{{- end }}
enabled: true
clientCA: {{ $given.clientCA | default "" | quote }}
{{- if $certManager.enabled }}
certManager: true
issuerRef: {{ $certManager.issuerRef | default dict | toJson }}
mounted: trimtab-webhook-issued
{{- else if $given.certificateSecret }}
mounted: {{ $given.certificateSecret | quote }}
{{- else }}
own: {{ $own }}
{{- end }}
{{- end }}
{{- end }}

{{/* Empty if the console is off. */}}
{{- define "trimtab.console" -}}
{{- $given := .Values.console | default dict }}
{{- if dig "enabled" true $given }}
enabled: true
mounted: {{ $given.certificateSecret | default "" | quote }}
{{- end }}
{{- end }}
