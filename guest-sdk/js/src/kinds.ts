// The common built-in kinds. Their parts have types too, such as `core.IContainer`.

import type * as apps from "kubernetes-models/apps/v1";
import type * as autoscaling from "kubernetes-models/autoscaling/v2";
import type * as batch from "kubernetes-models/batch/v1";
import type * as coordination from "kubernetes-models/coordination.k8s.io/v1";
import type * as discovery from "kubernetes-models/discovery.k8s.io/v1";
import type * as networking from "kubernetes-models/networking.k8s.io/v1";
import type * as policy from "kubernetes-models/policy/v1";
import type * as rbac from "kubernetes-models/rbac.authorization.k8s.io/v1";
import type * as storage from "kubernetes-models/storage.k8s.io/v1";
import type * as core from "kubernetes-models/v1";
import type { TypeMeta } from "./contract.js";
import { type Kind, kind } from "./kind.js";

export type { apps, autoscaling, batch, coordination, core, discovery, networking, policy, rbac, storage };

/** The compiler checks the names against those in the type. */
function builtIn<T extends TypeMeta>(apiVersion: T["apiVersion"], name: T["kind"], scope?: "Cluster"): Kind<T, T> {
  return kind<T>({ apiVersion, kind: name, scope });
}

export const ConfigMap = builtIn<core.IConfigMap>("v1", "ConfigMap");
export const LimitRange = builtIn<core.ILimitRange>("v1", "LimitRange");
export const Namespace = builtIn<core.INamespace>("v1", "Namespace", "Cluster");
export const Node = builtIn<core.INode>("v1", "Node", "Cluster");
export const PersistentVolume = builtIn<core.IPersistentVolume>("v1", "PersistentVolume", "Cluster");
export const PersistentVolumeClaim = builtIn<core.IPersistentVolumeClaim>("v1", "PersistentVolumeClaim");
export const Pod = builtIn<core.IPod>("v1", "Pod");
export const ResourceQuota = builtIn<core.IResourceQuota>("v1", "ResourceQuota");
export const Secret = builtIn<core.ISecret>("v1", "Secret");
export const Service = builtIn<core.IService>("v1", "Service");
export const ServiceAccount = builtIn<core.IServiceAccount>("v1", "ServiceAccount");

export const DaemonSet = builtIn<apps.IDaemonSet>("apps/v1", "DaemonSet");
export const Deployment = builtIn<apps.IDeployment>("apps/v1", "Deployment");
export const ReplicaSet = builtIn<apps.IReplicaSet>("apps/v1", "ReplicaSet");
export const StatefulSet = builtIn<apps.IStatefulSet>("apps/v1", "StatefulSet");

export const HorizontalPodAutoscaler = builtIn<autoscaling.IHorizontalPodAutoscaler>(
  "autoscaling/v2",
  "HorizontalPodAutoscaler",
);

export const CronJob = builtIn<batch.ICronJob>("batch/v1", "CronJob");
export const Job = builtIn<batch.IJob>("batch/v1", "Job");

export const Lease = builtIn<coordination.ILease>("coordination.k8s.io/v1", "Lease");

export const EndpointSlice = builtIn<discovery.IEndpointSlice>("discovery.k8s.io/v1", "EndpointSlice");

export const Ingress = builtIn<networking.IIngress>("networking.k8s.io/v1", "Ingress");
export const IngressClass = builtIn<networking.IIngressClass>("networking.k8s.io/v1", "IngressClass", "Cluster");
export const NetworkPolicy = builtIn<networking.INetworkPolicy>("networking.k8s.io/v1", "NetworkPolicy");

export const PodDisruptionBudget = builtIn<policy.IPodDisruptionBudget>("policy/v1", "PodDisruptionBudget");

export const ClusterRole = builtIn<rbac.IClusterRole>("rbac.authorization.k8s.io/v1", "ClusterRole", "Cluster");
export const ClusterRoleBinding = builtIn<rbac.IClusterRoleBinding>(
  "rbac.authorization.k8s.io/v1",
  "ClusterRoleBinding",
  "Cluster",
);
export const Role = builtIn<rbac.IRole>("rbac.authorization.k8s.io/v1", "Role");
export const RoleBinding = builtIn<rbac.IRoleBinding>("rbac.authorization.k8s.io/v1", "RoleBinding");

export const StorageClass = builtIn<storage.IStorageClass>("storage.k8s.io/v1", "StorageClass", "Cluster");
