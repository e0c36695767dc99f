apiVersion: web.example.com/v1
kind: Website
metadata:
  name: blog
spec:
  html: <h1>Hello from trimtab</h1>
  replicas: 2
  expose: true
