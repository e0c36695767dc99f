{{- $webhooks := include "trimtab.webhooks" . | fromYaml }}
{{- $console := include "trimtab.console" . | fromYaml }}
{{- $replicas := dict "podSelector" (dict "matchLabels" (include "trimtab.selector" . | fromYaml)) }}
{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab") }}
spec:
  podSelector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  policyTypes:
    - Ingress
    {{- if .Values.networkPolicy.egress }}
    - Egress
    {{- end }}
  {{- /* Probes need no rule, as a node may always reach its Pods. A rule with no peers would admit everyone. */}}
  ingress:
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports:
        - {port: metrics, protocol: TCP}
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if $webhooks.enabled }}
    {{- /* No selector names the API server on every network, so here everyone is the default. */}}
    - ports:
        - {port: webhooks, protocol: TCP}
      {{- with .Values.networkPolicy.webhooksFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- if $console.enabled }}
    - ports:
        - {port: console, protocol: TCP}
      from:
        {{- prepend (.Values.networkPolicy.consoleFrom | default list) $replicas | toYaml | nindent 8 }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
    {{- if $console.enabled }}
    - ports:
        - {port: {{ (include "trimtab.ports" $ | fromYaml).console }}, protocol: TCP}
      to:
        {{- list $replicas | toYaml | nindent 8 }}
    {{- end }}
  {{- end }}
{{- end }}
