"""The objects that a harness serves, and selection among them."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from trimtab._fields import Object, to_plain
from trimtab._resources import Kind

_TERMS = re.compile(r"(?:[^,(]|\([^)]*\))+")
_TERM = re.compile(r"(!?)\s*([^\s!=(]+)\s*(!=|==|=|notin\b|in\b|$)\s*\(?([^)]*)\)?")


def kind_in(manifest: Object) -> Kind[Any]:
    if not (manifest.get("apiVersion") and manifest.get("kind")):
        raise ValueError(f"an object needs apiVersion and kind: {manifest}")
    return Kind(manifest["apiVersion"], manifest["kind"])


class Store:
    def __init__(self, objects: Iterable[object], children: Iterable[object]) -> None:
        self._children = [to_plain(one) for one in children]
        everything = [*map(to_plain, objects), *self._children]
        for one in everything:
            kind_in(one)
            if not one.get("metadata", {}).get("name"):
                raise ValueError(f"an object in a harness needs metadata.name: {one}")
        self._objects = sorted(
            everything,
            key=lambda one: (one["metadata"].get("namespace", ""), one["metadata"]["name"]),
        )

    def get(self, kind: Kind[Any], namespace: str | None, name: str | None) -> Object | None:
        found = self._within(kind, namespace)
        return next((one for one in found if one["metadata"]["name"] == name), None)

    def select(self, kind: Kind[Any], home: str | None, options: Object) -> list[Object]:
        children = options.get("children", False)
        return [
            one
            for one in self._within(kind, options.get("namespace", None if children else home))
            if (one in self._children or not children)
            and _selects(options.get("labels", ""), one["metadata"].get("labels", {}).get)
            and _selects(options.get("fields", ""), _fields_of(one))
        ]

    def _within(self, kind: Kind[Any], namespace: str | None) -> list[Object]:
        everywhere = namespace in (None, "*")
        return [
            one
            for one in self._objects
            if kind_in(one) == kind
            and (everywhere or one["metadata"].get("namespace", namespace) == namespace)
        ]


def _fields_of(manifest: Object) -> Callable[[str], str]:
    def value_at(path: str) -> str:
        value: object = manifest
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is None:
            return ""
        return value if isinstance(value, str) else json.dumps(value)

    return value_at


def _selects(selector: str, value_of: Callable[[str], str | None]) -> bool:
    return all(_holds(term.strip(), value_of) for term in _TERMS.findall(selector))


def _holds(term: str, value_of: Callable[[str], str | None]) -> bool:
    parts = _TERM.fullmatch(term)
    if parts is None:
        raise ValueError(f"{term!r} is no selector: write key=value, key in (a,b), key or !key")
    negated, key, operator, values = parts.groups()
    if not operator:
        return (value_of(key) is None) == bool(negated)
    is_among = value_of(key) in [value.strip() for value in values.split(",")]
    return is_among != (operator in ("!=", "notin"))
