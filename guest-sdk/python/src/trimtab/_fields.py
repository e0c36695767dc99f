"""From Python values to JSON: the names of a dataclass's fields, and the encoder."""

import base64
import dataclasses
import enum
import functools
import json
import typing
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from trimtab import _models

Object = dict[str, Any]
"""A Kubernetes object, or a part of one, as parsed JSON."""


class Field:
    """Says more about a dataclass's field: `Annotated[int, Field("How many.", minimum=0)]`.

    `name` is its name in JSON, where camelCase is not right (`podIP`). The rest goes into the CRD,
    and it is the API server that enforces it. `rules` maps CEL expressions to their messages, and
    `schema` holds any other OpenAPI keys.
    """

    def __init__(
        self,
        description: str | None = None,
        *,
        name: str | None = None,
        minimum: float | None = None,
        maximum: float | None = None,
        min_length: int | None = None,
        max_length: int | None = None,
        min_items: int | None = None,
        max_items: int | None = None,
        pattern: str | None = None,
        format: str | None = None,
        rules: Mapping[str, str] | None = None,
        schema: Mapping[str, object] | None = None,
    ) -> None:
        validations = [{"rule": rule, "message": text} for rule, text in (rules or {}).items()]
        keywords = {
            "description": description,
            "minimum": minimum,
            "maximum": maximum,
            "minLength": min_length,
            "maxLength": max_length,
            "minItems": min_items,
            "maxItems": max_items,
            "pattern": pattern,
            "format": format,
            "x-kubernetes-validations": validations or None,
        }
        self.name = name
        self.schema = {**without_none(keywords), **(schema or {})}


def without_none(fields: Mapping[str, Any]) -> Object:
    return {key: value for key, value in fields.items() if value is not None}


def _json_name(attribute: str, hint: object) -> str:
    # The note is on the hint itself or, in `Annotated[...] | None`, on a member of the union.
    parts = [hint] if hasattr(hint, "__metadata__") else typing.get_args(hint)
    for part in parts:
        for note in getattr(part, "__metadata__", ()):
            if isinstance(note, Field) and note.name:
                return note.name
    first, *rest = attribute.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


@functools.cache
def json_names(cls: type) -> dict[str, str]:
    """Maps each attribute of a dataclass to its key."""
    hints = typing.get_type_hints(cls, include_extras=True)
    return {one.name: _json_name(one.name, hints[one.name]) for one in dataclasses.fields(cls)}


def fields_of(value: object) -> Object:
    """The top level of a dataclass or a mapping, as a new dict that keeps `None`."""
    cls: type = type(value)
    if dataclasses.is_dataclass(cls):
        return {key: getattr(value, attribute) for attribute, key in json_names(cls).items()}
    if isinstance(value, Mapping):
        return dict(value)
    if _models.is_model(cls):
        return _models.encode(value)
    raise TypeError(f"{cls.__name__} has no JSON form: use a dict or a dataclass")


def _encode(value: object) -> object:
    if (to_json := getattr(value, "_to_json", None)) is not None:
        return to_json()
    if dataclasses.is_dataclass(value):
        return without_none(fields_of(value))
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise ValueError("a datetime needs a time zone: use cx.now(), or pass tzinfo=UTC")
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return list(value) if isinstance(value, Sequence) else fields_of(value)


dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_encode).encode


def to_plain(value: object) -> Any:
    """What the host would see of a value."""
    return json.loads(dumps(value))
