"""The CustomResourceDefinition of a dataclass."""

from trimtab._fields import Object, to_plain, without_none
from trimtab._resources import CustomResource, kind_of
from trimtab._shapes import record_of


def crd(resource: type[CustomResource]) -> Object:
    """The CRD that a module brings for this kind. Pass an altered one to `Module(crds=)`."""
    kind = kind_of(resource)
    schema = record_of(resource).schema()
    properties = schema["properties"]
    # The API server has its own schema for this.
    del properties["metadata"]
    status = properties.get("status")
    if status is not None:
        # A new object has no status, whatever the dataclass says.
        status.pop("default", None)
        _key_conditions_by_type(status)
    version = {
        "name": kind.api_version.rpartition("/")[2],
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "subresources": None if status is None else {"status": {}},
        "additionalPrinterColumns": resource._columns or None,
    }
    if "status" in schema.get("required", ()):
        raise TypeError(f"{resource.__name__}.status needs a default: a new object has no status")
    names = {"kind": kind.kind, "plural": kind.plural, "singular": kind.kind.lower()}
    definition: Object = to_plain(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{kind.plural}.{kind.group}"},
            "spec": {
                "group": kind.group,
                "names": names | without_none(resource._names),
                "scope": "Namespaced" if kind.namespaced else "Cluster",
                "versions": [without_none(version)],
            },
        }
    )
    return definition


def _key_conditions_by_type(status: Object) -> None:
    """Without this the list is atomic, and one writer's apply erases another's conditions."""
    conditions = status.get("properties", {}).get("conditions", {})
    has_key = "type" in conditions.get("items", {}).get("required", ())
    if has_key and "x-kubernetes-list-type" not in conditions:
        conditions["x-kubernetes-list-type"] = "map"
        conditions["x-kubernetes-list-map-keys"] = ["type"]
