{{- $webhooks := include "trimtab.webhooks" . | fromYaml }}
{{- if $webhooks.certManager }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-webhooks") }}
spec:
  secretName: {{ $webhooks.mounted }}
  dnsNames:
    - trimtab-webhooks.{{ .Release.Namespace }}.svc
  duration: 2160h
  usages: [digital signature, key encipherment, server auth]
  privateKey: {rotationPolicy: Always}
  issuerRef:
    {{- $webhooks.issuerRef | default (dict "kind" "Issuer" "name" "trimtab-webhook-ca") | toYaml | nindent 4 }}
{{- if not $webhooks.issuerRef }}
{{- /* A self-signed leaf would be its own CA, and each renewal would fail requests until caBundle and the Pods agreed. */}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-self-signed") }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-webhook-ca") }}
spec:
  secretName: trimtab-webhook-ca
  isCA: true
  commonName: trimtab-webhook-ca
  duration: 87600h
  {{- /* Longer than a leaf lasts, since only the next leaf brings the renewed CA to caBundle. */}}
  renewBefore: 8760h
  {{- /* With the same key, the old CA and the renewed one each vouch for the other's leaves. */}}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: trimtab-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab-webhook-ca") }}
spec:
  ca: {secretName: trimtab-webhook-ca}
{{- end }}
{{- end }}
