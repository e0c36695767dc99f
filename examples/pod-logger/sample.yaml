apiVersion: v1
kind: Pod
metadata:
  name: hello
spec:
  containers:
    - name: web
      image: hashicorp/http-echo:1.0.0
      args: [-text=hello]
