# A host with a memory limit. The first six bounds leave 1Gi of it for code, subscriptions and the host itself.
resources:
  requests: {cpu: "1", memory: 5Gi}
  limits: {memory: 5Gi}
extraArgs:
  - --max-total-memory=1Gi
  - --max-total-cache-bytes=1Gi
  - --compile-memory=1Gi
  - --max-total-webhook-memory=768Mi
  - --max-total-recording-bytes=192Mi
  - --max-total-history-bytes=64Mi
  - --max-memory=256Mi
  - --max-total-subscriptions=1000000
