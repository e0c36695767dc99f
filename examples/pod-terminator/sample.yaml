apiVersion: chaos.example.com/v1
kind: PodTerminator
metadata:
  name: web
spec:
  selector:
    matchLabels: { app: web }
  period: 30s
  percentage: 25
  minimumInstances: 2
  dryRun: true # remove this line to evict
