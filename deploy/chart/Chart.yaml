apiVersion: v2
name: trimtab
description: Runs Kubernetes controllers as sandboxed WebAssembly components
type: application
version: 0.1.0
appVersion: 0.1.0
# The first with ValidatingAdmissionPolicy. The -0 admits versions such as 1.30.2-gke.1.
kubeVersion: ">=1.30.0-0"
keywords: [controller, operator, webassembly]
annotations:
  artifacthub.io/license: Apache-2.0
