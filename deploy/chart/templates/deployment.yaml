{{- $ports := include "trimtab.ports" . | fromYaml }}
{{- $webhooks := include "trimtab.webhooks" . | fromYaml }}
{{- $console := include "trimtab.console" . | fromYaml }}
{{- $env := .Values.extraEnv | default list }}
{{- /* Server-side apply refuses a variable that is named twice. */}}
{{- $needsPodIP := $console.enabled }}
{{- range $env }}{{ if eq .name "POD_IP" }}{{ $needsPodIP = false }}{{ end }}{{ end }}
{{- if $needsPodIP }}
{{- $env = prepend $env (dict "name" "POD_IP" "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP"))) }}
{{- end }}
{{- $trust := include "trimtab.trust" . }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- /* The host reads these files once, so a change must replace the Pods. */}}
{{- if $trust }}{{ $_ := set $annotations "checksum/trust" (sha256sum $trust) }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "trimtab.metadata" (dict "root" . "name" "trimtab") }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  {{- /* A node's ports serve one Pod, so a new one may have to wait for an old one's node. */}}
  strategy:
    rollingUpdate: {maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "trimtab.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: trimtab
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: trimtab
          image: {{ include "trimtab.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            {{- include "trimtab.args" . | nindent 12 }}
          {{- with $env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $ports.metrics }}}
            - {name: health, containerPort: {{ $ports.health }}}
            {{- if $console.enabled }}
            - {name: console, containerPort: {{ $ports.console }}}
            {{- end }}
            {{- if $webhooks.enabled }}
            - {name: webhooks, containerPort: {{ $ports.webhooks }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources:
            {{- include "trimtab.resources" . | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/trimtab}
            {{- if .Values.modules.volume }}
            - {name: modules, mountPath: /modules, readOnly: true}
            {{- end }}
            {{- if $trust }}
            - {name: trust, mountPath: /etc/trimtab/trust, readOnly: true}
            {{- end }}
            {{- if .Values.metrics.certificateSecret }}
            - {name: metrics-certificate, mountPath: /etc/trimtab/metrics, readOnly: true}
            {{- end }}
            {{- if $webhooks.mounted }}
            - {name: webhook-certificate, mountPath: /etc/trimtab/webhooks, readOnly: true}
            {{- end }}
            {{- if $console.mounted }}
            - {name: console-certificate, mountPath: /etc/trimtab/console, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cache
          {{- .Values.cacheVolume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- with .Values.modules.volume }}
        - name: modules
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- if $trust }}
        - name: trust
          configMap: {name: trimtab-trust}
        {{- end }}
        {{- with .Values.metrics.certificateSecret }}
        - name: metrics-certificate
          secret: {secretName: {{ . | quote }}}
        {{- end }}
        {{- with $webhooks.mounted }}
        - name: webhook-certificate
          secret: {secretName: {{ . | quote }}}
        {{- end }}
        {{- with $console.mounted }}
        - name: console-certificate
          secret: {secretName: {{ . | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
