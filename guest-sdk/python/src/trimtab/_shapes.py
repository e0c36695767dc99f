"""What a type annotation means: how to check and convert JSON, and the OpenAPI schema for it."""

import base64
import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from trimtab._fields import Field, json_names, to_plain

Schema = dict[str, Any]
_ANYTHING = "x-kubernetes-preserve-unknown-fields"
# The format date-time also takes what a `datetime` cannot hold, such as year 0 and nanoseconds.
_DATETIME = (
    r"^([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])-\d\d-\d\d"
    r"T\d\d:\d\d:\d\d(\.\d{1,6}0*)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$"
)
_JSON_TYPES = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "a boolean",
    list: "a list",
    dict: "an object",
    types.NoneType: "null",
}


class MismatchError(Exception):
    """JSON that does not fit a type. It never quotes a value, which may be a secret."""

    def __init__(self, problem: str, *path: str) -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = path

    def within(self, step: str) -> "MismatchError":
        self.path = (step, *self.path)
        return self

    @property
    def field(self) -> str:
        return "".join(self.path).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.path else self.problem


def _expected(wanted: str, value: object) -> MismatchError:
    return MismatchError(f"expected {wanted}, found {_JSON_TYPES[type(value)]}")


@dataclass(frozen=True, slots=True)
class Shape:
    decode: Callable[[Any, bool], Any]
    """Takes parsed JSON, and whether an unknown field is an error."""
    schema: Callable[[], Schema]
    nullable: bool = False


def _scalar(schema: Schema, *accepted: type, convert: Callable[[Any], Any] | None = None) -> Shape:
    def decode(value: Any, _strict: bool) -> Any:
        if type(value) not in accepted:
            raise _expected(_JSON_TYPES[accepted[0]], value)
        if convert is None:
            return value
        try:
            return convert(value)
        except (ValueError, OverflowError):
            raise MismatchError(f"expected the format {schema['format']}") from None

    return Shape(decode, lambda: dict(schema))


_ANY = Shape(lambda value, _strict: value, lambda: {_ANYTHING: True})
_SCALARS: dict[object, Shape] = {
    Any: _ANY,
    object: _ANY,
    str: _scalar({"type": "string"}, str),
    bool: _scalar({"type": "boolean"}, bool),
    int: _scalar({"type": "integer", "format": "int64"}, int),
    float: _scalar({"type": "number", "format": "double"}, float, int, convert=float),
    bytes: _scalar(
        {"type": "string", "format": "byte"},
        str,
        convert=functools.partial(base64.b64decode, validate=True),
    ),
    datetime: _scalar(
        {"type": "string", "format": "date-time", "pattern": _DATETIME},
        str,
        convert=datetime.fromisoformat,
    ),
}


def _choice(choices: Iterable[object]) -> Shape:
    members = {one.value if isinstance(one, enum.Enum) else one: one for one in choices}
    kinds = {type(value) for value in members}
    if kinds not in ({str}, {int}, {bool}):
        raise TypeError(f"the choices {list(members)} must be all strings or all integers")
    (kind,) = kinds

    def decode(value: Any, _strict: bool) -> Any:
        if type(value) is not kind or value not in members:
            raise MismatchError(f"expected one of {', '.join(map(repr, members))}")
        return members[value]

    return Shape(decode, lambda: _SCALARS[kind].schema() | {"enum": list(members)})


def _union(members: Sequence[object]) -> Shape:
    present = [member for member in members if member is not types.NoneType]
    if len(present) == 1:
        inner = shape_of(present[0])
    elif set(present) == {int, str}:
        inner = _scalar({"x-kubernetes-int-or-string": True}, int, str)
    else:
        raise TypeError("Kubernetes has no unions but `X | None` and `int | str`")
    if len(present) == len(members):
        return inner
    return Shape(
        lambda value, strict: None if value is None else inner.decode(value, strict),
        lambda: inner.schema() | {"nullable": True},
        nullable=True,
    )


def _list(item: Shape) -> Shape:
    def decode(value: Any, strict: bool) -> Any:
        if type(value) is not list:
            raise _expected("a list", value)
        items: list[Any] = []
        try:
            items.extend(item.decode(one, strict) for one in value)
        except MismatchError as mismatch:
            raise mismatch.within(f"[{len(items)}]") from None
        return items

    return Shape(decode, lambda: {"type": "array", "items": item.schema()})


def _map(item: Shape) -> Shape:
    def decode(value: Any, strict: bool) -> Any:
        if type(value) is not dict:
            raise _expected("an object", value)
        if item is _ANY:
            return value
        entries = {}
        try:
            for key, one in value.items():
                entries[key] = item.decode(one, strict)
        except MismatchError as mismatch:
            raise mismatch.within(f"[{key!r}]") from None
        return entries

    if item is _ANY:
        return Shape(decode, lambda: {"type": "object", _ANYTHING: True})
    return Shape(decode, lambda: {"type": "object", "additionalProperties": item.schema()})


class _Member(typing.NamedTuple):
    key: str
    shape: Shape
    field: dataclasses.Field[Any]
    has_default: bool
    nullable: bool


class Record:
    """A dataclass. Its members are resolved apart from it, as they may refer back to it."""

    def __init__(self, cls: type) -> None:
        self._cls = cls
        self._describing = False

    @functools.cached_property
    def members(self) -> list[_Member]:
        hints = typing.get_type_hints(self._cls, include_extras=True)
        members = []
        for field in dataclasses.fields(self._cls):
            if not field.init:
                continue
            try:
                shape = shape_of(hints[field.name])
            except TypeError as error:
                raise TypeError(f"{self._cls.__name__}.{field.name}: {error}") from None
            key = json_names(self._cls)[field.name]
            has_default = field.default is not MISSING or field.default_factory is not MISSING
            members.append(_Member(key, shape, field, has_default, shape.nullable))
        return members

    def decode(self, value: Any, strict: bool) -> Any:
        if type(value) is not dict:
            raise _expected("an object", value)
        if strict:
            self._refuse_unknown(value)
        arguments = {}
        for key, shape, field, has_default, nullable in self.members:
            found = value.get(key)
            if found is not None:
                try:
                    arguments[field.name] = shape.decode(found, strict)
                except MismatchError as mismatch:
                    raise mismatch.within(f".{key}") from None
            elif nullable and (key in value or not has_default):
                arguments[field.name] = None
            elif not has_default:
                raise MismatchError("is required", f".{key}")
        return self._cls(**arguments)

    def _refuse_unknown(self, value: dict[str, Any]) -> None:
        known = [member.key for member in self.members]
        for key in value:
            if key not in known:
                raise MismatchError(f"unknown field; there are {', '.join(known)}", f".{key}")

    def schema(self) -> Schema:
        if self._describing:
            raise TypeError(
                f"{self._cls.__name__} contains itself, which a CRD's schema cannot: "
                "use dict[str, Any] for the inner one"
            )
        self._describing = True
        try:
            properties = {member.key: _property(member) for member in self.members}
        finally:
            self._describing = False
        schema: Schema = {"type": "object", "properties": properties}
        required = [one.key for one in self.members if not (one.has_default or one.nullable)]
        if required:
            schema["required"] = sorted(required)
        # `dataclass` makes up a docstring from the signature when there is none.
        doc = self._cls.__doc__
        if doc and not doc.startswith(f"{self._cls.__name__}("):
            schema["description"] = " ".join(doc.split())
        return schema


def _property(member: _Member) -> Schema:
    schema = member.shape.schema()
    default, factory = member.field.default, member.field.default_factory
    # Any other factory may give another value each time, such as the time of day.
    if factory is not MISSING and (factory in (list, dict) or dataclasses.is_dataclass(factory)):
        default = factory()
    if default is not MISSING and default is not None:
        schema.setdefault("default", to_plain(default))
    return schema


def _annotated(inner: Shape, notes: Iterable[object]) -> Shape:
    extra = {k: v for note in notes if isinstance(note, Field) for k, v in note.schema.items()}

    def schema() -> Schema:
        own = inner.schema()
        if own.get("pattern") == _DATETIME:
            if extra.get("format", "date-time") != "date-time":
                del own["pattern"]
            elif "pattern" in extra:
                own["allOf"] = [{"pattern": _DATETIME}]
        return own | extra

    return Shape(inner.decode, schema, inner.nullable)


_records: dict[type, Record] = {}


def record_of(cls: type) -> Record:
    """The one `Record` of a dataclass, with every annotation under it checked."""
    if cls not in _records:
        record = _records[cls] = Record(cls)
        try:
            _ = record.members
        except Exception:
            del _records[cls]
            raise
    return _records[cls]


def shape_of(hint: Any) -> Shape:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        return _annotated(shape_of(arguments[0]), arguments[1:])
    if origin in _SCALARS:
        return _SCALARS[origin]
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        record = record_of(hint)
        return Shape(record.decode, record.schema)
    if isinstance(hint, enum.EnumType):
        return _choice(hint)
    if origin is Literal:
        return _choice(arguments)
    if origin in (typing.Union, types.UnionType):
        return _union(arguments)
    if origin in (list, Sequence):
        return _list(shape_of(arguments[0]) if arguments else _ANY)
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,)):
        return _map(shape_of(arguments[1]) if arguments else _ANY)
    # A `NewType`, or the alias that a `type` statement makes.
    for attribute in ("__supertype__", "__value__"):
        if hasattr(hint, attribute):
            return shape_of(getattr(hint, attribute))
    raise TypeError(
        f"{hint!r} has no JSON form: use a dataclass, an Enum, Literal, list, dict[str, ...], "
        "str, int, float, bool, bytes, datetime or Any"
    )
