import enum
import re
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Annotated, Any, Literal, NewType
from unittest.mock import ANY

import pytest
from widgets import Widget, config_map, run

from trimtab import Column, CustomResource, Field, Object, PermanentError, Resource, crd, kinds
from trimtab.testing import Harness


class Color(enum.Enum):
    RED = "red"


@dataclass
class Port:
    """A port
    to open."""

    number: int


@dataclass
class Tree:
    branches: list["Tree"] = field(default_factory=list)


Name = NewType("Name", str)
INTEGER = {"type": "integer", "format": "int64"}
PORT = {
    "type": "object",
    "description": "A port to open.",
    "properties": {"number": INTEGER},
    "required": ["number"],
}


def parse(hint: object, value: object) -> Any:
    holder: Any = make_dataclass("Holder", [("it", hint)])
    return run(lambda cx: cx.config(holder).it, Harness(config={"it": value})).result


def sent(value: object) -> Any:
    return run(lambda cx: cx.apply(config_map("a") | {"it": value})).calls[0].body["it"]


def schema_of(hint: object) -> Object:
    @dataclass
    class Thing(CustomResource, api_version="example.com/v1"):
        spec: hint  # type: ignore[valid-type]

    [version] = crd(Thing)["spec"]["versions"]
    return dict(version["schema"]["openAPIV3Schema"]["properties"]["spec"])


@pytest.mark.parametrize(
    ("hint", "wire", "value", "schema"),
    [
        (int, -(2**63), -(2**63), INTEGER),
        (float, 2, 2.0, {"type": "number", "format": "double"}),
        (bool, False, False, {"type": "boolean"}),
        (Name, "é😀", "é😀", {"type": "string"}),
        (bytes, "/wA=", b"\xff\0", {"type": "string", "format": "byte"}),
        (
            datetime,
            "2030-01-02T03:04:05Z",
            datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC),
            {"type": "string", "format": "date-time", "pattern": ANY},
        ),
        (Color, "red", Color.RED, {"type": "string", "enum": ["red"]}),
        (Literal[1, 2], 2, 2, INTEGER | {"enum": [1, 2]}),
        (int | None, None, None, INTEGER | {"nullable": True}),
        (int | str, "50%", "50%", {"x-kubernetes-int-or-string": True}),
        (list[Port], [{"number": 80}], [Port(80)], {"type": "array", "items": PORT}),
        (
            dict[str, Port],
            {"snake_case": {"number": 80}},
            {"snake_case": Port(80)},
            {"type": "object", "additionalProperties": PORT},
        ),
        (
            Object,
            {"a": [None]},
            {"a": [None]},
            {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        ),
        (
            Annotated[int, Field("Size.", minimum=0, rules={"self < 9": "too big"})],
            1,
            1,
            INTEGER
            | {
                "description": "Size.",
                "minimum": 0,
                "x-kubernetes-validations": [{"rule": "self < 9", "message": "too big"}],
            },
        ),
    ],
)
def test_each_annotation_is_read_written_and_described(
    hint: object, wire: object, value: object, schema: Object
) -> None:
    assert parse(hint, wire) == value
    assert sent(value) == wire
    assert schema_of(hint) == schema


@pytest.mark.parametrize(
    ("hint", "wire", "problem"),
    [
        (int, True, "it: expected an integer, found a boolean"),
        (int, None, "it: is required"),
        (bytes, "no base64!", "it: expected the format byte"),
        (Color, ["red"], "it: expected one of 'red'"),
        (list[Port], [{"number": 1}, {}], "it[1].number: is required"),
        (dict[str, int], {"a": "1"}, "it['a']: expected an integer, found a string"),
        (Port, {"numbr": 1}, "it.numbr: unknown field; there are number"),
    ],
)
def test_a_config_that_does_not_fit_names_the_place(hint: type, wire: object, problem: str) -> None:
    with pytest.raises(PermanentError) as caught:
        parse(hint, wire)
    assert str(caught.value) == f"InvalidConfig: the config does not fit this module: {problem}"


def test_names_are_camel_case_unless_a_field_says_otherwise() -> None:
    @dataclass
    class Status:
        ready_replicas: int
        from_: str
        pod_ip: Annotated[str, Field(name="podIP")] | None
        left_out: str | None = None

    wire = {"readyReplicas": 1, "from": "a", "podIP": "b"}
    assert sent(Status(1, "a", "b")) == wire
    assert parse(Status, wire) == Status(1, "a", "b")


def test_times_are_sent_in_utc_and_need_a_zone() -> None:
    ahead = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    assert sent(ahead) == "2030-01-01T10:00:00Z"
    with pytest.raises(ValueError, match="needs a time zone"):
        sent(ahead.replace(tzinfo=None))


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ("0001-01-02T03:04:05Z", True),
        ("2030-01-02T03:04:05.123456000-23:59", True),
        ("2030-01-02T03:04:05.123456789Z", False),
        ("0000-01-02T03:04:05Z", False),
        ("2030-01-02T03:04:05z", False),
        ("2030-01-02T03:04:05+24:00", False),
        ("2030-01-02T03:04:05Ztail", False),
    ],
)
def test_a_times_schema_admits_only_what_a_datetime_holds(text: str, fits: bool) -> None:
    assert bool(re.search(schema_of(datetime)["pattern"], text)) == fits
    if fits:
        assert parse(datetime, text).tzinfo is not None


def test_a_field_adds_to_a_times_pattern_unless_it_names_another_format() -> None:
    own = schema_of(Annotated[datetime, Field(pattern="Z$")])
    assert (own["pattern"], own["allOf"]) == ("Z$", [{"pattern": schema_of(datetime)["pattern"]}])
    assert "pattern" not in schema_of(Annotated[datetime, Field(format="date")])


def test_an_alias_of_an_optional_takes_the_null_that_its_schema_admits() -> None:
    # What `type Limit = int | None` makes, from Python 3.12.
    limit = type("Limit", (), {"__value__": int | None})
    assert schema_of(limit)["nullable"]
    assert parse(limit, None) is None


def test_a_view_ignores_the_fields_that_it_does_not_declare() -> None:
    @dataclass
    class Secret(Resource, api_version="v1"):
        data: dict[str, bytes]

    stored = config_map("a") | {"kind": "Secret", "type": "Opaque", "data": {"k": "dg=="}}
    [secret] = run(lambda cx: cx.list(Secret), Harness([stored])).result or []
    assert secret.data == {"k": b"v"}


def test_a_dataclass_that_contains_itself_is_read_but_has_no_schema() -> None:
    assert parse(Tree, {"branches": [{}]}) == Tree([Tree()])
    with pytest.raises(TypeError, match="Tree contains itself"):
        schema_of(Tree)


@pytest.mark.parametrize("hint", [set[int], int | float, dict[int, str], Literal[1, "a"]])
def test_an_annotation_with_no_json_form_is_refused_by_field(hint: object) -> None:
    with pytest.raises(TypeError, match=r"^Thing\.spec: "):
        schema_of(hint)


def test_a_forgotten_decorator_is_pointed_out() -> None:
    class Pod(Resource, api_version="v1"):
        spec: Object

    with pytest.raises(TypeError, match="Pod needs the decorator @dataclass"):
        run(lambda cx: cx.get(Pod, "a"))


def test_a_crd_has_defaults_a_status_subresource_and_conditions_keyed_by_type() -> None:
    [version] = crd(Widget)["spec"]["versions"]
    properties = version["schema"]["openAPIV3Schema"]["properties"]

    assert version["subresources"] == {"status": {}}
    assert properties.keys() == {"spec", "status"}
    assert properties["spec"]["properties"]["size"]["default"] == 1
    conditions = properties["status"]["properties"]["conditions"]
    assert conditions["x-kubernetes-list-map-keys"] == ["type"]


def test_class_keywords_give_the_crds_names_scope_and_columns() -> None:
    @dataclass
    class Policy(
        CustomResource,
        api_version="example.com/v2",
        namespaced=False,
        short_names=["pol"],
        columns=[Column("Size", ".spec.size", type="integer")],
    ):
        pass

    spec = crd(Policy)["spec"]
    names = {"kind": "Policy", "plural": "policies", "singular": "policy", "shortNames": ["pol"]}
    assert (spec["names"], spec["scope"]) == (names, "Cluster")
    [version] = spec["versions"]
    assert "subresources" not in version
    assert version["additionalPrinterColumns"] == [
        {"name": "Size", "jsonPath": ".spec.size", "type": "integer"}
    ]


def test_irregular_plurals_of_built_in_kinds_are_right() -> None:
    irregular = [kinds.Endpoints, kinds.Ingress, kinds.NetworkPolicy]
    assert [kind.plural for kind in irregular] == ["endpoints", "ingresses", "networkpolicies"]
