"""What the tests share: a custom resource, and a way to run a few lines as a controller."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from trimtab import Condition, Context, CustomResource, Metadata, Object
from trimtab.testing import Harness, Run

R = TypeVar("R")


@dataclass
class WidgetSpec:
    size: int = 1


@dataclass
class WidgetStatus:
    observed_generation: int | None = None
    phase: str | None = None
    conditions: list[Condition] = field(default_factory=list)


@dataclass
class Widget(CustomResource, api_version="example.com/v1"):
    spec: WidgetSpec = field(default_factory=WidgetSpec)
    status: WidgetStatus | None = None


PRIMARY = Widget(metadata=Metadata(name="w", namespace="home", generation=7))


def run(body: Callable[[Context], R], harness: Harness | None = None) -> Run[R]:
    return (harness or Harness()).run(lambda cx, _: body(cx), PRIMARY)


def config_map(name: str, **metadata: object) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}
