{{- if include "trimtab.ownsCRD" . }}
{{- $crd := .Files.Get "files/handler-crd.yaml" | fromYaml }}
{{- /* Deleting the CRD would delete every Handler, and strand the objects that they finalize. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- toYaml $crd }}
{{- end }}
