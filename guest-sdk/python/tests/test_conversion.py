from typing import Any

import pytest
from servers import Server, ServerSpec, ServerV1, ServerV1Spec, from_v1, module, to_v1
from widgets import Widget

from trimtab import Error, Kind, Metadata, Module, Object, crd, descriptor
from trimtab.testing import Harness

LARGEST = 2**63 - 1
TEXT = "größe 日本語 🚀"
V1, V2, V3 = (Kind(f"example.com/v{number}", "Server") for number in (1, 2, 3))


def manifest(kind: Kind[Object], **fields: object) -> Object:
    metadata = {"name": "a", "labels": {"b": "c"}}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **fields}


def crd_of_v3(**spec: object) -> Object:
    definition = crd(Server)
    definition["spec"]["versions"][0]["name"] = "v3"
    definition["spec"] |= spec
    return definition


def servers(*crds: Object, untyped: bool = False) -> Module:
    made = Module("m", crds=crds)
    made.on.to_hub(ServerV1, Server)(from_v1)
    made.on.from_hub(Server, ServerV1)(to_v1)
    if untyped:
        made.on.to_hub(V3, Server)(lambda new: Server(ServerSpec(new["spec"]["name"])))
        made.on.from_hub(Server, V3)(lambda hub: {"spec": {"name": hub.spec.host}})
    return made


def test_a_round_trip_loses_nothing() -> None:
    metadata = Metadata(name="a", labels={"b": "c"}, annotations={"note": TEXT})
    old = ServerV1(ServerV1Spec(f"{TEXT}:8", quota=LARGEST), metadata=metadata)

    server = Harness().convert(module, old, Server)

    assert server == Server(ServerSpec(TEXT, 8, quota=LARGEST), metadata=metadata)
    assert Harness().convert(module, server, ServerV1) == old


def test_one_spoke_reaches_another_through_the_hub() -> None:
    three = servers(crd_of_v3(), untyped=True)
    old, new = manifest(V1, spec={"address": "h"}), manifest(V3, spec={"name": "h"})
    assert Harness().convert(three, old, V3) == new
    assert Harness().convert(three, new, V1) == old


def test_a_function_may_set_the_metadata() -> None:
    made, metadata = Module("m"), Metadata(annotations={"kept": "1"})
    made.on.to_hub(ServerV1, Server)(lambda _: Server(ServerSpec("h"), metadata=metadata))
    made.on.from_hub(Server, ServerV1)(to_v1)
    assert Harness().convert(made, manifest(V1, spec={"address": "h"}), Server).metadata == metadata


def test_no_function_runs_for_the_same_version_or_an_object_with_no_spec() -> None:
    same = manifest(V1, spec={"unknown": 1})
    assert Harness().convert(module, same, V1) == same
    assert Harness().convert(module, manifest(V1), V2) == manifest(V2)


@pytest.mark.parametrize(
    ("source", "to", "problem"),
    [
        (manifest(V1, spec={"address": 1}), V2, r"spec\.address: expected a string"),
        (manifest(V3), V2, "has no version example.com/v3"),
        (manifest(V2), V3, "has no version example.com/v3"),
        (manifest(Kind("other.com/v1", "Server")), V2, "does not convert"),
    ],
)
def test_what_cannot_be_converted_says_why(source: Object, to: Kind[Object], problem: str) -> None:
    with pytest.raises(Error, match=problem):
        Harness().convert(module, source, to)


def test_a_result_of_the_wrong_version_is_refused() -> None:
    def same(old: ServerV1) -> Any:
        return old

    made = Module("m")
    made.on.to_hub(ServerV1, Server)(same)
    made.on.from_hub(Server, ServerV1)(to_v1)
    with pytest.raises(TypeError, match="must return a Server, not a ServerV1"):
        Harness().convert(made, ServerV1(ServerV1Spec("h")), Server)


def test_the_versions_become_one_crd_whichever_is_reconciled() -> None:
    made = servers()
    made.on.reconcile(ServerV1)(lambda _cx, _server: None)

    described = descriptor(made)

    expected = crd(Server)
    expected["spec"]["versions"].append(crd(ServerV1)["spec"]["versions"][0] | {"storage": False})
    assert described["crds"] == [expected]
    assert described["converters"] == [{"group": "example.com", "kind": "Server"}]


def test_a_given_crd_gains_the_versions_that_it_lacks() -> None:
    given = crd_of_v3()

    other, merged = descriptor(servers(given, crd(Widget), untyped=True))["crds"]

    storage = [(one["name"], one["storage"]) for one in merged["spec"]["versions"]]
    assert storage == [("v2", True), ("v1", False), ("v3", False)]
    assert (other, given) == (crd(Widget), crd_of_v3())


@pytest.mark.parametrize(
    ("made", "problem"),
    [
        (servers(untyped=True), "has no CRD for v3"),
        (servers(crd_of_v3()), "has no functions for the CRD's version v3"),
        (servers(crd_of_v3(scope="Cluster"), untyped=True), "differ in their plural or scope"),
    ],
)
def test_the_crd_and_the_functions_must_agree(made: Module, problem: str) -> None:
    with pytest.raises(Error, match=problem):
        descriptor(made)


def test_a_spoke_needs_both_functions_and_they_take_no_context() -> None:
    with_context: Any = lambda _cx, server: server  # noqa: E731
    made = Module("m")
    made.on.to_hub(ServerV1, Server)(from_v1)
    with pytest.raises(Error, match="needs both to_hub and from_hub"):
        descriptor(made)
    made.on.from_hub(Server, ServerV1)(with_context)
    with pytest.raises(Error, match="must take one argument"):
        descriptor(made)


@pytest.mark.parametrize(
    ("spoke", "hub", "problem"),
    [
        (Widget, Server, "not another version"),
        (Server, Server, "not another version"),
        (Server, ServerV1, "two hubs"),
        (ServerV1, Server, "already has a to_hub"),
    ],
)
def test_a_wrong_pair_is_refused_where_it_is_declared(spoke: Any, hub: Any, problem: str) -> None:
    with pytest.raises(ValueError, match=problem):
        servers().on.to_hub(spoke, hub)(from_v1)
