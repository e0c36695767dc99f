# A host with a memory limit. The three totals leave 1Gi of it for code, subscriptions and the host itself.
resources:
  requests: {cpu: "1", memory: 4Gi}
  limits: {memory: 4Gi}
extraArgs:
  - --max-total-memory=1Gi
  - --max-total-cache-bytes=1Gi
  - --compile-memory=1Gi
  - --max-memory=256Mi
  - --max-total-subscriptions=1000000
