apiVersion: myapp.mycompany.com/v1
kind: MyApp
metadata:
  name: shop
spec:
  message: Hello from trimtab
  replicas: 2
  database: orders # from ../database/sample.yaml; leave it out to start at once
