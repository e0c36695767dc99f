import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import pytest
from widgets import Widget, run

from trimtab import (
    Allow,
    Cleanup,
    Context,
    CustomResource,
    Module,
    Object,
    PermanentError,
    Resource,
    crd,
    descriptor,
    kinds,
)
from trimtab._dispatch import Dispatcher
from trimtab.raw import Host

READ = ["get", "list", "watch"]


def nothing(_cx: Context, _primary: object) -> None:
    pass


def rule(group: str, resource: str, verbs: list[str]) -> Object:
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs}


def widgets(reconcile: Callable[..., Any] = nothing, finalize: Any = None) -> Module:
    module = Module("m")
    module.on.reconcile(Widget)(reconcile)
    if finalize:
        module.on.delete(Widget, finalizer="example.com/f")(finalize)
    return module


@pytest.fixture
def host() -> Host | None:
    return run(lambda cx: cx.host).result


def test_defaults_are_left_out_of_the_descriptor() -> None:
    module = Module("m")
    module.on.reconcile(kinds.Pod)(nothing)

    assert descriptor(module) == {
        "name": "m",
        "controllers": [{"name": "pod", "for": {"apiVersion": "v1", "kind": "Pod"}}],
        "rules": [rule("", "pods", READ)],
    }


def test_declarations_become_merged_rules_by_scope() -> None:
    named = rule("", "secrets", ["get"]) | {"resourceNames": ["one"]}
    module = Module("m", egress=[("example.com", 443)], rules=[named])
    module.on.reconcile(
        Widget,
        failure_condition="Ready",
        reads=[kinds.Node, kinds.Job],
        owns=[kinds.Job],
        allows=[Allow(kinds.Pod, "create", subresource="eviction")],
        labels={"tier": "web"},
        fields="spec.size=1",
        name="w",
        ignore_status_changes=True,
        workers=2,
        resync=timedelta(minutes=90),
    )(nothing)
    module.on.delete(Widget, finalizer="example.com/f", name="w")(nothing)

    selected = {"labels": "tier=web", "fields": "spec.size=1"}
    assert descriptor(module) == {
        "name": "m",
        "controllers": [
            {
                "name": "w",
                "for": {"apiVersion": "example.com/v1", "kind": "Widget", **selected},
                "finalizer": "example.com/f",
                "ignoreStatusChanges": True,
                "failureCondition": "Ready",
                "workers": 2,
                "resync": "90m",
            }
        ],
        "rules": [
            rule("", "pods/eviction", ["create"]),
            rule("batch", "jobs", [*READ, "create", "patch", "delete"]),
            rule("example.com", "widgets", [*READ, "patch"]),
            rule("example.com", "widgets/status", ["patch"]),
            named,
        ],
        "clusterRules": [rule("", "nodes", READ)],
        "egress": [{"host": "example.com", "port": 443}],
        "crds": [crd(Widget)],
    }


def test_a_view_of_anothers_kind_brings_no_crd() -> None:
    @dataclass
    class Certificate(Resource, api_version="example.org/v1"):
        pass

    module = Module("m")
    module.on.reconcile(Certificate, reads=[Widget])(nothing)
    assert "crds" not in descriptor(module)


def test_two_versions_of_a_kind_need_one_explicit_crd() -> None:
    @dataclass
    class Newer(CustomResource, api_version="example.com/v2", kind="Widget"):
        pass

    def both(module: Module) -> Module:
        module.on.reconcile(Widget)(nothing)
        module.on.reconcile(Newer, name="newer")(nothing)
        return module

    with pytest.raises(PermanentError, match=r"two classes define the CRD widgets\.example\.com"):
        descriptor(both(Module("m")))
    assert descriptor(both(Module("m", crds=[Newer])))["crds"] == [crd(Newer)]


def test_mistaken_declarations_are_refused_with_the_remedy() -> None:
    with pytest.raises(ValueError, match="tell them apart with name="):
        widgets().on.reconcile(Widget)(nothing)
    with pytest.raises(ValueError, match=r"put its @module\.on\.reconcile first"):
        Module("m").on.delete(Widget, finalizer="a/b")(nothing)
    with pytest.raises(ValueError, match=r"already has example\.com/f"):
        widgets(finalize=nothing).on.delete(Widget, finalizer="a/b")(nothing)


def test_a_function_in_kopfs_form_is_refused_before_it_runs() -> None:
    async def waits(_cx: Context, _widget: Widget) -> None:
        pass

    with pytest.raises(PermanentError, match="waits must be a plain function"):
        Dispatcher(widgets(finalize=waits), None)
    with pytest.raises(PermanentError, match="must take two arguments"):
        Dispatcher(widgets(lambda spec, **_: None), None)


def test_a_returned_status_is_not_silently_dropped(host: Host) -> None:
    with pytest.raises(TypeError, match=r"cx\.set_status"):
        Dispatcher(widgets(lambda _cx, _w: {"a": 1}), None).reconcile(host, "widget", "{}", "{}")


def test_only_none_and_done_remove_the_finalizer(host: Host) -> None:
    def finalize(result: object) -> Cleanup:
        guest = Dispatcher(widgets(finalize=lambda _cx, _w: result), None)
        return guest.finalize(host, "widget", "{}", "{}")

    assert finalize(None) is finalize(Cleanup.DONE) is Cleanup.DONE
    assert finalize(Cleanup.PENDING) is Cleanup.PENDING
    with pytest.raises(TypeError, match="must return None"):
        finalize(False)


def test_a_primary_that_does_not_fit_waits_for_an_edit(host: Host) -> None:
    with pytest.raises(PermanentError, match=r"InvalidObject: .*spec: expected an object"):
        Dispatcher(widgets(), None).reconcile(host, "widget", '{"spec": 1}', "{}")


@dataclass
class Config:
    selector: str


def test_a_module_refuses_to_load_with_a_bad_config(host: Host) -> None:
    with pytest.raises(PermanentError, match="selector: is required"):
        Dispatcher(Module("m", config=Config), None).describe(host, "{}")


def test_a_function_makes_the_module_from_its_typed_config(host: Host) -> None:
    def module_for(config: Config) -> Module:
        module = Module("m")
        module.on.reconcile(kinds.Pod, labels=config.selector)(nothing)
        return module

    described = json.loads(Dispatcher(module_for, "1.2").describe(host, '{"selector": "a=b"}'))

    assert described["version"] == "1.2"
    assert described["controllers"][0]["for"]["labels"] == "a=b"
