"""The classes of `kubernetes.client.models` as typed objects, without importing that package."""

import re
import sys
from datetime import datetime
from typing import Any

_GROUPS = {
    "": "ConfigMap Endpoints Event LimitRange *Namespace *Node *PersistentVolume "
    "PersistentVolumeClaim Pod ReplicationController ResourceQuota Secret Service ServiceAccount",
    "apps": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling": "HorizontalPodAutoscaler Scale",
    "batch": "CronJob Job",
    "coordination.k8s.io": "Lease",
    "discovery.k8s.io": "EndpointSlice",
    "networking.k8s.io": "Ingress *IngressClass NetworkPolicy",
    "policy": "Eviction PodDisruptionBudget",
    "rbac.authorization.k8s.io": "*ClusterRole *ClusterRoleBinding Role RoleBinding",
    "scheduling.k8s.io": "*PriorityClass",
    "storage.k8s.io": "*StorageClass",
}


def is_model(cls: object) -> bool:
    return isinstance(cls, type) and hasattr(cls, "attribute_map") and hasattr(cls, "openapi_types")


def kind_of_model(cls: type) -> tuple[str, str, bool] | None:
    """Its apiVersion, its kind and whether it is namespaced. The class's name lacks the group."""
    match = re.fullmatch(r"(?:Core)?(V\d+(?:(?:alpha|beta)\d+)?)(\w+)", cls.__name__)
    for group, kinds in _GROUPS.items() if match else ():
        for kind in kinds.split():
            if match and kind.lstrip("*") == match[2]:
                return f"{group}/{match[1].lower()}".lstrip("/"), match[2], kind == match[2]
    return None


def encode(model: Any) -> dict[str, Any]:
    fields = {key: getattr(model, name) for name, key in model.attribute_map.items()}
    if "apiVersion" in fields and (kind := kind_of_model(type(model))):
        fields["apiVersion"] = fields["apiVersion"] or kind[0]
        fields["kind"] = fields["kind"] or kind[1]
    return {key: value for key, value in fields.items() if value is not None}


def decode(cls: Any, fields: dict[str, Any]) -> Any:
    models = sys.modules[cls.__module__.rpartition(".")[0]]

    def convert(value: Any, type_name: str) -> Any:
        if inner := re.fullmatch(r"(?:list\[|dict[(\[]str, )(.*)[)\]]", type_name, re.I):
            if isinstance(value, list):
                return [convert(one, inner[1]) for one in value]
            return {key: convert(one, inner[1]) for key, one in value.items()}
        if type_name == "datetime":
            return datetime.fromisoformat(value)
        is_record = isinstance(value, dict) and type_name[0].isupper()
        return decode(getattr(models, type_name), value) if is_record else value

    given = {
        name: fields[key] for name, key in cls.attribute_map.items() if fields.get(key) is not None
    }
    return cls(**{name: convert(value, cls.openapi_types[name]) for name, value in given.items()})
