"""The kind that this module defines, and the little that it needs of another module's."""

from dataclasses import dataclass, field
from typing import Annotated

from trimtab import Column, Condition, CustomResource, Field, Resource


@dataclass
class MyAppSpec:
    message: Annotated[str, Field("The text to serve.")]
    replicas: Annotated[int, Field("How many Pods serve it.", minimum=0, format="int32")]
    database: Annotated[
        str | None,
        Field(
            "A Database in the same namespace. Nothing is created or changed while it is not Ready."
        ),
    ] = None


@dataclass
class MyAppStatus:
    # Left `None`: `set_status` fills it in.
    observed_generation: Annotated[
        int | None, Field("The generation that this status describes.")
    ] = None
    ready_replicas: Annotated[int | None, Field("How many Pods are ready.", format="int32")] = None
    conditions: list[Condition] = field(default_factory=list)


@dataclass
class MyApp(
    CustomResource,
    api_version="myapp.mycompany.com/v1",
    columns=[
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Reason", '.status.conditions[?(@.type=="Ready")].reason'),
        Column("Age", ".metadata.creationTimestamp", type="date"),
    ],
):
    """A web server that answers every request with one message."""

    spec: MyAppSpec
    status: MyAppStatus | None = None


@dataclass
class DatabaseStatus:
    conditions: list[Condition] = field(default_factory=list)


@dataclass
class Database(Resource, api_version="acme.io/v1alpha1"):
    """A `Resource` brings no CRD."""

    status: DatabaseStatus = field(default_factory=DatabaseStatus)
