apiVersion: v2
name: trimtab
description: Runs Kubernetes controllers as sandboxed WebAssembly components
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [controller, operator, webassembly]
annotations:
  artifacthub.io/license: Apache-2.0
