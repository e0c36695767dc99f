# With these values the chart makes what `trimtab install` prints, but for the Namespace.
# Names are fixed, because `trimtab manifests` names the account `trimtab` and the Service `trimtab-webhooks`:
# install one release in a namespace.

image:
  # Where you pushed the image of deploy/Containerfile.
  repository: localhost/trimtab
  # By default the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

crds:
  # Install and upgrade the Handler CRD, unless it is there and not this release's. An uninstall leaves it.
  install: true

policies:
  # ValidatingAdmissionPolicies that keep shared CRDs from being deleted or narrowed, and a module in a
  # terminating namespace until its finalizers have run. The two that guard CRDs stay after an uninstall,
  # and after this is turned off: trimtab-deletion.NAMESPACE and trimtab-crd-changes.NAMESPACE.
  enabled: true

replicas: 2
# Handlers are spread over this many Leases, which the replicas share evenly. With 1, one replica does all the work.
shards: 1
# Run only the Handlers that match this label selector, such as `pool=batch` or `!pool`.
handlerSelector: ""
logLevel: info

modules:
  # The registries that Handlers may pull from, such as registry.example.com/modules. With none, any.
  allowedRegistries: []
  # The private ranges that registries may be in, such as 10.0.0.0/8.
  registryNetworks: []
  # Refuse a Handler whose image has no digest.
  requireDigest: false
  # Cosign public keys in PEM, by a name of your choice. With any, only signed modules run: no files or ConfigMaps.
  # With Helm: --set-file modules.signatureKeys.vendor=cosign.pub
  signatureKeys: {}
  # PEM certificates that pulls trust, beside the system's.
  registryCABundle: ""
  # The source of a volume for the files that Handlers name, such as {persistentVolumeClaim: {claimName: modules}}.
  # It is mounted at /modules, which is otherwise the image's own folder.
  volume: {}

egress:
  # Where modules may send HTTP requests, such as vault.example.com or "*.example.com:8443",
  # and where they may connect, such as tcp://db.example.com:5432.
  allow: []
  # The private ranges that those names may resolve to, such as 10.0.0.0/8.
  networks: []

# The source of the volume for compiled code. By default an emptyDir.
cacheVolume: {}

# The Pods' ports. The control plane of a private GKE cluster reaches only 443 and 10250 by default: set webhooks to 10250.
ports:
  metrics: 8080
  health: 8081
  console: 8082
  webhooks: 9443
# For an API server that cannot reach Pods, as on EKS with another CNI than Amazon's. The ports must be free on the nodes,
# and no NetworkPolicy applies.
hostNetwork: false

webhooks:
  # Serve modules' admission and conversion webhooks.
  # With neither certificateSecret nor certManager, the host makes and renews its own certificate.
  enabled: true
  # A Secret with tls.crt and tls.key for trimtab-webhooks.NAMESPACE.svc, and ca.crt for `trimtab manifests --inject-ca`.
  certificateSecret: ""
  certManager:
    # Make the Certificate trimtab-webhooks. This needs cert-manager's CRDs.
    enabled: false
    # Such as {kind: ClusterIssuer, name: internal}. With none, the chart makes a self-signed CA.
    issuerRef: {}
  # PEM certificates. With any, only a client whose certificate they signed is answered, so the API server must have one.
  clientCA: ""

console:
  # Serve the console and `trimtab why` over TLS, to Kubernetes tokens that may get the Handler.
  # This port also carries compiled code between replicas. Without it, each replica compiles every module itself.
  enabled: true
  # A Secret with tls.crt and tls.key. Without one, the certificate is self-signed.
  certificateSecret: ""

traces:
  # An OTLP/HTTP collector, such as http://collector.monitoring:4318. OTEL_ variables go in extraEnv.
  otlpEndpoint: ""

metrics:
  # Serve over TLS, and only to those whom RBAC allows to get /metrics.
  secure: true
  # A Secret with tls.crt and tls.key for trimtab-metrics.NAMESPACE.svc, and ca.crt for the ServiceMonitor.
  # Without one, the certificate is self-signed and the ServiceMonitor does not check it.
  certificateSecret: ""
  # ServiceAccounts that may scrape, such as {namespace: monitoring, name: prometheus}. The ServiceMonitor has its own.
  readers: []

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar. One dashboard shows every release, so enable it in only one.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # The peers that may reach the metrics port. With none, nobody may.
  metricsFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # The peers that may reach the webhooks, such as the API server's ipBlock. With none, anyone may.
  webhooksFrom: []
  # The peers that may reach the console, beside the replicas. `kubectl port-forward` needs none.
  consoleFrom: []
  # Egress rules. With none, egress is open.
  # They must cover DNS, the API server, registries, `egress.allow` and `traces.otlpEndpoint`.
  egress: []

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The host reads its memory limit and derives every total from it. To give modules more, raise the limit.
resources:
  requests:
    cpu: 100m
    memory: 512Mi
  limits:
    memory: 4Gi

# Where the platform picks the user, as OpenShift does, set the three IDs to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Keep it above --drain-timeout, which is 30s.
terminationGracePeriodSeconds: 40
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/name: trimtab
podLabels: {}
podAnnotations: {}

# More flags of `trimtab serve`, such as --max-memory=256Mi.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
