apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# What `trimtab install` prints. `make deploy-files` writes it.
resources:
  - trimtab.yaml
