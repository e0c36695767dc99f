apiVersion: acme.io/v1alpha1
kind: Database
metadata:
  name: orders
spec:
  engine: postgres
  version: "16"
  replicas: 1
  storageGB: 10
  backupSchedule: "0 3 * * *"
