apiVersion: v1
kind: Secret
metadata:
  name: vault-token
  labels:
    secrets.example.com/token: "true"
stringData:
  token: dev-only-token
---
apiVersion: secrets.example.com/v1
kind: ExternalSecret
metadata:
  name: database
spec:
  path: shop/database
  tokenSecret: vault-token
  refreshInterval: 1m
