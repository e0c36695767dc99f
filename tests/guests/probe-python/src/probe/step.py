"""Pointers, and the filling in of a step's `${POINTER}`s."""

import json
import re
from collections.abc import Callable
from typing import Any

from trimtab import Object

_PLACEHOLDER = re.compile(r"\$\{([^}]*)\}")


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def json_text(value: object) -> str | None:
    """A string as it is, anything else but `null` as JSON."""
    return value if value is None or isinstance(value, str) else compact(value)


def lookup(scope: Object, pointer: str) -> Any:
    value: Any = scope
    for token in pointer.split("/")[1:]:
        if isinstance(value, list) and token.isdecimal() and int(token) < len(value):
            value = value[int(token)]
        elif isinstance(value, dict):
            value = value.get(token.replace("~1", "/").replace("~0", "~"))
        else:
            return None
    return value


def map_strings(value: object, convert: Callable[[str], object]) -> Any:
    if isinstance(value, str):
        return convert(value)
    if isinstance(value, list):
        return [map_strings(item, convert) for item in value]
    if isinstance(value, dict):
        return {key: map_strings(item, convert) for key, item in value.items()}
    return value


def fill(template: Object, scope: Object) -> Object:
    def inserted(placeholder: re.Match[str]) -> str:
        text = json_text(lookup(scope, placeholder[1]))
        return "null" if text is None else text

    def interpolate(text: str) -> object:
        whole = _PLACEHOLDER.fullmatch(text)
        return lookup(scope, whole[1]) if whole else _PLACEHOLDER.sub(inserted, text)

    step: Object = map_strings(template, interpolate)
    return step
