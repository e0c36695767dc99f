{{- define "trimtab.selector" -}}
app.kubernetes.io/name: trimtab
{{- end }}

{{/* Takes `root` and `name`; `labels` adds labels, and `clusterWide` puts the namespace in the name. */}}
{{- define "trimtab.metadata" -}}
metadata:
  {{- if .clusterWide }}
  name: {{ .name }}:{{ .root.Release.Namespace }}
  {{- else }}
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "trimtab.selector" . | nindent 4 }}
    app.kubernetes.io/part-of: trimtab
    app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
    app.kubernetes.io/managed-by: {{ .root.Release.Service }}
    app.kubernetes.io/version: {{ .root.Chart.AppVersion | replace "+" "_" | quote }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "trimtab.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The files that the host checks modules, registries and the API server against, or nothing. */}}
{{- define "trimtab.trust" -}}
{{- range $name, $pem := .Values.modules.signatureKeys }}
{{ $name }}.pub: {{ $pem | quote }}
{{- end }}
{{- with .Values.modules.registryCABundle }}
registry-ca.crt: {{ . | quote }}
{{- end }}
{{- with (include "trimtab.webhooks" . | fromYaml).clientCA }}
webhook-client-ca.crt: {{ . | quote }}
{{- end }}
{{- end }}

{{/* Not empty if this release installs the CRD. Another's would make Helm refuse the whole release. */}}
{{- define "trimtab.ownsCRD" -}}
{{- if .Values.crds.install }}
{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "handlers.trimtab.dev" }}
{{- $name := dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live }}
{{- $namespace := dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live }}
{{- if or (not $live) (and (eq $name .Release.Name) (eq $namespace .Release.Namespace)) }}true{{ end }}
{{- end }}
{{- end }}
