{{- define "trimtab.args" -}}
{{- $ports := include "trimtab.ports" . | fromYaml }}
{{- $webhooks := include "trimtab.webhooks" . | fromYaml }}
{{- $console := include "trimtab.console" . | fromYaml -}}
- serve
- --leader-elect
- --log-format=json
- --metrics-bind-address=:{{ $ports.metrics }}
- --health-probe-bind-address=:{{ $ports.health }}
- --cache-dir=/var/cache/trimtab
- --module-dir=/modules
{{- if .Values.metrics.secure }}
- --metrics-secure
{{- end }}
{{- if .Values.metrics.certificateSecret }}
{{- if not .Values.metrics.secure }}
{{- fail "metrics.certificateSecret has no use over plain HTTP. Remove it, or set metrics.secure" }}
{{- end }}
- --metrics-cert-path=/etc/trimtab/metrics
{{- end }}
{{- if $webhooks.enabled }}
- --webhook-bind-address=:{{ $ports.webhooks }}
{{- if $webhooks.own }}
- --webhook-cert-secret={{ $webhooks.own }}
{{- else }}
- --webhook-cert-path=/etc/trimtab/webhooks
{{- end }}
{{- if $webhooks.clientCA }}
- --webhook-client-ca=/etc/trimtab/trust/webhook-client-ca.crt
{{- end }}
{{- end }}
{{- if $console.enabled }}
- --console-bind-address=:{{ $ports.console }}
- --console-advertise-host=$(POD_IP)
{{- if $console.mounted }}
- --console-cert-path=/etc/trimtab/console
{{- end }}
{{- end }}
{{- with (.Values.traces | default dict).otlpEndpoint }}
- {{ print "--otlp-endpoint=" . | quote }}
{{- end }}
{{- if gt (int .Values.shards) 1 }}
- --shards={{ int .Values.shards }}
{{- end }}
{{- with .Values.handlerSelector }}
- {{ print "--handler-selector=" . | quote }}
{{- end }}
{{- if ne .Values.logLevel "info" }}
- --log-level={{ .Values.logLevel }}
{{- end }}
{{- range .Values.modules.allowedRegistries }}
- {{ print "--allow-registry=" . | quote }}
{{- end }}
{{- range .Values.modules.registryNetworks }}
- {{ print "--allow-registry-network=" . | quote }}
{{- end }}
{{- if .Values.modules.requireDigest }}
- --require-digest
{{- end }}
{{- range $name, $_ := .Values.modules.signatureKeys }}
- --signature-key=/etc/trimtab/trust/{{ $name }}.pub
{{- end }}
{{- if .Values.modules.registryCABundle }}
- --registry-ca-bundle=/etc/trimtab/trust/registry-ca.crt
{{- end }}
{{- range .Values.egress.allow }}
- {{ print "--allow-egress=" . | quote }}
{{- end }}
{{- range .Values.egress.networks }}
- {{ print "--allow-egress-network=" . | quote }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ . | quote }}
{{- end }}
{{- end }}
