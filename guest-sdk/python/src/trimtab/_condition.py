"""Status conditions."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, Self

from trimtab._fields import Field


@dataclass
class Condition:
    """One aspect of an object's state."""

    type: Annotated[str, Field("Which aspect this is, in CamelCase, such as Ready.")]
    status: Annotated[
        Literal["True", "False", "Unknown"], Field("Whether it holds: True, False or Unknown.")
    ]
    reason: Annotated[str, Field("Why, as one CamelCase word for programs.")] = ""
    message: Annotated[str, Field("Why, for people.")] = ""
    observed_generation: Annotated[
        int | None, Field("The generation of the object that this was judged from.")
    ] = None
    last_transition_time: Annotated[datetime | None, Field("When the status last changed.")] = None

    @classmethod
    def ready(cls, reason: str, message: str = "") -> Self:
        """`Ready=True`."""
        return cls("Ready", "True", reason, message)

    @classmethod
    def not_ready(cls, reason: str, message: str = "") -> Self:
        """`Ready=False`."""
        return cls("Ready", "False", reason, message)

    @staticmethod
    def is_true(conditions: Iterable["Condition"], type: str) -> bool:
        """Whether the condition of this type is there and holds."""
        return any(one.type == type and one.status == "True" for one in conditions)
