apiVersion: v1
kind: Namespace
metadata:
  name: platform
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: { team: web }
  annotations:
    replicator.example.com/accept-from: platform
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: endpoints
  namespace: platform
  labels:
    replicator.example.com/replicate: "true"
  annotations:
    replicator.example.com/to: team=web
data:
  tracing: http://tracing.platform:4318
