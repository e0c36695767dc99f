# The built-in kinds that `trimtab new` knows, each as its sample less the metadata.
# Keep the form of an entry's first two lines: they are read as text.
---
apiVersion: v1
kind: ConfigMap
data:
  message: hello
---
apiVersion: v1
kind: LimitRange
spec:
  limits:
    - type: Container
      defaultRequest: { cpu: 100m }
---
apiVersion: v1
kind: Namespace # cluster-scoped
---
apiVersion: v1
kind: Node # cluster-scoped
spec:
  unschedulable: true
---
apiVersion: v1
kind: PersistentVolume # cluster-scoped
spec:
  storageClassName: sample
  accessModes: [ReadWriteOnce]
  capacity: { storage: 1Gi }
  csi: { driver: example.com, volumeHandle: sample }
---
apiVersion: v1
kind: PersistentVolumeClaim
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 1Gi }
---
apiVersion: v1
kind: Pod
spec:
  containers:
    - name: web
      image: nginx:stable
---
apiVersion: v1
kind: ResourceQuota
spec:
  hard: { pods: "1000" }
---
apiVersion: v1
kind: Secret
stringData:
  message: hello
---
apiVersion: v1
kind: Service
spec:
  selector: { app: sample }
  ports:
    - port: 80
---
apiVersion: v1
kind: ServiceAccount
---
apiVersion: apps/v1
kind: DaemonSet
spec:
  selector:
    matchLabels: { app: sample }
  template:
    metadata:
      labels: { app: sample }
    spec:
      containers:
        - name: web
          image: nginx:stable
---
apiVersion: apps/v1
kind: Deployment
spec:
  selector:
    matchLabels: { app: sample }
  template:
    metadata:
      labels: { app: sample }
    spec:
      containers:
        - name: web
          image: nginx:stable
---
apiVersion: apps/v1
kind: ReplicaSet
spec:
  selector:
    matchLabels: { app: sample }
  template:
    metadata:
      labels: { app: sample }
    spec:
      containers:
        - name: web
          image: nginx:stable
---
apiVersion: apps/v1
kind: StatefulSet
spec:
  selector:
    matchLabels: { app: sample }
  template:
    metadata:
      labels: { app: sample }
    spec:
      containers:
        - name: web
          image: nginx:stable
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
spec:
  maxReplicas: 3
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: sample }
---
apiVersion: batch/v1
kind: CronJob
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: date
              image: busybox:stable
              command: [date]
---
apiVersion: batch/v1
kind: Job
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: date
          image: busybox:stable
          command: [date]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
addressType: IPv4
endpoints:
  - addresses: [192.0.2.1]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
spec:
  rules:
    - host: sample.example.com
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
spec:
  podSelector:
    matchLabels: { app: sample }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: sample }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole # cluster-scoped
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding # cluster-scoped
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sample }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: sample }
---
apiVersion: storage.k8s.io/v1
kind: StorageClass # cluster-scoped
provisioner: example.com/sample
