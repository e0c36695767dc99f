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

{{/* Empty if the admission policies are off. */}}
{{- define "trimtab.policies" -}}
{{- if dig "enabled" true (.Values.policies | default dict) }}true{{ end }}
{{- end }}

{{/* Always with a memory limit, since the host sizes itself by it. Kubernetes refuses a limit below the request. */}}
{{- define "trimtab.resources" -}}
{{- $resources := .Values.resources | default dict | deepCopy }}
{{- $limits := $resources.limits | default dict }}
{{- if not $limits.memory }}
{{- $request := ($resources.requests | default dict).memory | default 0 }}
{{- $suffix := toString $request | regexFind "[kMGT]i?$" }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $bytes := mulf (toString $request | trimSuffix $suffix) (get $units $suffix) }}
{{- $_ := set $limits "memory" (ternary $request "4Gi" (gt $bytes (mulf 4 $units.Gi))) }}
{{- end }}
{{- set $resources "limits" $limits | toYaml }}
{{- end }}

{{- define "trimtab.ports" -}}
{{- $ports := dict "metrics" 8080 "health" 8081 "console" 8082 "webhooks" 9443 }}
{{- range $name, $port := .Values.ports }}{{ $_ := set $ports $name (int $port) }}{{ end }}
{{- if lt (values $ports | uniq | len) 4 }}
{{- fail "two of `ports` have the same number. Give each its own" }}
{{- end }}
{{- toYaml $ports }}
{{- end }}
