"""The stable built-in kinds, whose objects are dicts. For any other, make a `Kind`."""

from trimtab._resources import Kind

ConfigMap = Kind("v1", "ConfigMap")
Endpoints = Kind("v1", "Endpoints", plural="endpoints")
LimitRange = Kind("v1", "LimitRange")
Namespace = Kind("v1", "Namespace", namespaced=False)
Node = Kind("v1", "Node", namespaced=False)
PersistentVolume = Kind("v1", "PersistentVolume", namespaced=False)
PersistentVolumeClaim = Kind("v1", "PersistentVolumeClaim")
Pod = Kind("v1", "Pod")
ResourceQuota = Kind("v1", "ResourceQuota")
Secret = Kind("v1", "Secret")
Service = Kind("v1", "Service")
ServiceAccount = Kind("v1", "ServiceAccount")

ControllerRevision = Kind("apps/v1", "ControllerRevision")
DaemonSet = Kind("apps/v1", "DaemonSet")
Deployment = Kind("apps/v1", "Deployment")
ReplicaSet = Kind("apps/v1", "ReplicaSet")
StatefulSet = Kind("apps/v1", "StatefulSet")

CronJob = Kind("batch/v1", "CronJob")
Job = Kind("batch/v1", "Job")

Ingress = Kind("networking.k8s.io/v1", "Ingress")
IngressClass = Kind("networking.k8s.io/v1", "IngressClass", namespaced=False)
NetworkPolicy = Kind("networking.k8s.io/v1", "NetworkPolicy")

ClusterRole = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", namespaced=False)
ClusterRoleBinding = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", namespaced=False)
Role = Kind("rbac.authorization.k8s.io/v1", "Role")
RoleBinding = Kind("rbac.authorization.k8s.io/v1", "RoleBinding")

CustomResourceDefinition = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", namespaced=False
)
EndpointSlice = Kind("discovery.k8s.io/v1", "EndpointSlice")
HorizontalPodAutoscaler = Kind("autoscaling/v2", "HorizontalPodAutoscaler")
Lease = Kind("coordination.k8s.io/v1", "Lease")
PodDisruptionBudget = Kind("policy/v1", "PodDisruptionBudget")
PriorityClass = Kind("scheduling.k8s.io/v1", "PriorityClass", namespaced=False)
StorageClass = Kind("storage.k8s.io/v1", "StorageClass", namespaced=False)
