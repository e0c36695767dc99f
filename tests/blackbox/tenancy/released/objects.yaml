# What release 279406f stored. The second Relic has left the selector. The test fills in what follows from a UID.
apiVersion: v1
items:
- apiVersion: released.trimtab.dev/v1
  kind: Relic
  metadata:
    finalizers:
    - released.trimtab.dev/cleanup
    labels:
      tier: blue
    managedFields:
    - apiVersion: released.trimtab.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:tier: {}
        f:spec:
          .: {}
          f:size: {}
      manager: kubectl-create
      operation: Update
      time: "2026-12-29T22:11:31Z"
    - apiVersion: released.trimtab.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"released.trimtab.dev/cleanup": {}
      manager: trimtab/probe/main/patch
      operation: Update
      time: "2026-12-29T22:11:31Z"
    name: kept
    namespace: team-a
  spec:
    size: 1
- apiVersion: released.trimtab.dev/v1
  kind: Relic
  metadata:
    finalizers:
    - released.trimtab.dev/cleanup
    labels:
      tier: none
    managedFields:
    - apiVersion: released.trimtab.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels: {}
        f:spec:
          .: {}
          f:size: {}
      manager: kubectl-create
      operation: Update
      time: "2026-12-29T22:11:31Z"
    - apiVersion: released.trimtab.dev/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"released.trimtab.dev/cleanup": {}
      manager: trimtab/probe/main/patch
      operation: Update
      time: "2026-12-29T22:11:31Z"
    - apiVersion: released.trimtab.dev/v2
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:tier: {}
      manager: kubectl-label
      operation: Update
      time: "2026-12-29T22:11:34Z"
    name: strayed
    namespace: team-a
  spec:
    size: 1
- apiVersion: v1
  data:
    made: by the probe
  kind: ConfigMap
  metadata:
    labels:
      trimtab.dev/owner: OWNER_HASH
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:made: {}
        f:metadata:
          f:labels:
            f:trimtab.dev/owner: {}
          f:ownerReferences:
            k:{"uid":"PRIMARY_UID"}: {}
      manager: trimtab/probe/main
      operation: Apply
      time: "2026-12-29T22:11:31Z"
    name: kept-child
    namespace: team-a
    ownerReferences:
    - apiVersion: released.trimtab.dev/v1
      controller: true
      kind: Relic
      name: kept
      uid: PRIMARY_UID
kind: List
