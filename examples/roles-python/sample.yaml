apiVersion: roles.example.com/v1
kind: Login
metadata:
  name: reports
spec:
  connectionLimit: 5
