"""The Handler's `spec.config`, as the type that the module wants."""

import functools
import json
from typing import TypeVar, cast

from trimtab._errors import PermanentError
from trimtab._shapes import MismatchError, shape_of

T = TypeVar("T")

config_shape = functools.cache(shape_of)


def parse_config(cls: type[T], text: str) -> T:
    """An unknown field is refused: it is far more often a typing error than a newer config."""
    try:
        return cast("T", config_shape(cast("type", cls)).decode(json.loads(text), True))
    except MismatchError as mismatch:
        message = f"the config does not fit this module: {mismatch}"
        raise PermanentError(message, reason="InvalidConfig") from None
