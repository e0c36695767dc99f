apiVersion: postgres.example.com/v1
kind: PostgresRole
metadata:
  name: shop
spec:
  cluster: {name: main}
  passwordLifetime: 720h
---
apiVersion: postgres.example.com/v1
kind: PostgresDatabase
metadata:
  name: orders
spec:
  cluster: {name: main}
  owner: shop
---
apiVersion: postgres.example.com/v1
kind: PostgresCluster
metadata:
  name: main
spec:
  version: "17.9"
  instances: 3
  storage: {sizeMi: 2048, limitMi: 20480}
  backup: {schedule: "0 3 * * *", keep: 7, sizeMi: 20480}
