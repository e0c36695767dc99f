{{- if include "trimtab.policies" . }}
{{- /* CEL has no recursion, so one level of the walk is nested in itself, as `trimtab install` does it. */}}
{{- $depth := 16 }}
{{- $lines := list }}
{{- range .Files.Get "files/schema-walk.cel" | trim | splitList "\n" }}
{{- if and (trim .) (not (trim . | hasPrefix "//")) }}{{ $lines = append $lines (trim .) }}{{ end }}
{{- end }}
{{- $text := .Files.Get "files/policies.yaml" | replace "HOST_NAMESPACE" .Release.Namespace }}
{{- range until $depth }}{{ $text = replace "SCHEMA_WALK" (join " " $lines) $text }}{{ end }}
{{- range replace "SCHEMA_WALK" "variables.tooDeep" $text | splitList "\n---\n" }}
{{- /* The split took the last line's end, which is part of a block scalar. */}}
{{- $object := print . "\n" | fromYaml }}
{{- $name := $object.metadata.name }}
{{- $_ := set $object.metadata "labels" (include "trimtab.metadata" (dict "root" $ "name" $name) | fromYaml).metadata.labels }}
{{- /* CRDs outlast an uninstall, so their guards do too. */}}
{{- if has (splitList "." $name | first) (list "trimtab-deletion" "trimtab-crd-changes") }}
{{- $_ := set $object.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
