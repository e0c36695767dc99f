{{- if include "trimtab.ownsCRD" . }}
{{- $crd := .Files.Get "files/handler-crd.yaml" | fromYaml }}
{{- /* Deleting the CRD would delete every Handler, and strand the objects that they finalize. */}}
{{- $_ := set $crd.metadata "annotations" (merge (dict "helm.sh/resource-policy" "keep") ($crd.metadata.annotations | default dict)) }}
{{- toYaml $crd }}
{{- end }}
