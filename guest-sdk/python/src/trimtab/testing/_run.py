"""Recorded calls, and questions about a finished run."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Generic, TypeVar

from trimtab._condition import Condition
from trimtab._errors import Error
from trimtab._fields import Object
from trimtab._resources import Kind, Resource, decode, kind_of

T = TypeVar("T")
R = TypeVar("R")

_WRITES = ("apply", "create", "patch", "delete", "post", "prune")


@dataclass(frozen=True)
class Call:
    """One call to the host. `function` is the name of a method of `trimtab.raw.Host`."""

    function: str
    kind: Kind[Any] | None = None
    name: str | None = None
    """The name of an object or a metric, a condition's type, or an Event's reason."""
    namespace: str | None = None
    body: Any = None
    """What was sent: parsed JSON, a message, a number, a `timedelta` or an HTTP `Request`."""
    options: Object = field(default_factory=dict)
    """The contract's options, an Event's `type`, or a metric's labels."""


@dataclass(frozen=True)
class Run(Generic[R]):
    """How a function ended, and the calls that it made."""

    calls: list[Call]
    """Every call, in order, failed ones too."""
    result: R | None = None
    error: Error | None = None

    @property
    def writes(self) -> list[Call]:
        """The calls that write an object. The primary's status and Events do not count."""
        return [call for call in self.calls if call.function in _WRITES]

    def applied(self, kind: Kind[T] | type[T]) -> list[T]:
        """The objects of this kind that were applied."""
        return [decode(kind, call.body) for call in self._calls("apply", kind_of(kind))]

    def created(self, kind: Kind[T] | type[T]) -> list[T]:
        """The objects of this kind that were created."""
        return [decode(kind, call.body) for call in self._calls("create", kind_of(kind))]

    def deleted(self, kind: Kind[Any] | type[Resource]) -> list[str | None]:
        """The names of the objects of this kind that were deleted."""
        return [call.name for call in self._calls("delete", kind_of(kind))]

    def pruned(self, kind: Kind[Any] | type[Resource]) -> bool:
        """Whether this kind was pruned."""
        return bool(self._calls("prune", kind_of(kind)))

    @property
    def status(self) -> Object:
        """The last status that was set, as the host saw it. Empty if there was none."""
        return next((call.body for call in reversed(self._calls("set_status"))), {})

    def condition(self, type: str) -> Condition:
        """The condition of this type as the run left it, or else a `LookupError`."""
        conditions: dict[str | None, Object] = {}
        for call in self.calls:
            if call.function == "set_status":
                conditions |= {one["type"]: one for one in call.body.get("conditions", ())}
            elif call.function == "set_condition":
                conditions[call.name] = call.body
            elif call.function == "remove_condition":
                conditions.pop(call.name, None)
        if type not in conditions:
            raise LookupError(f"the run left no condition {type}, only {list(conditions)}")
        return decode(Condition, conditions[type])

    @property
    def requeue_after(self) -> timedelta | None:
        """The earliest time at which the run asked to be repeated."""
        return min((call.body for call in self._calls("requeue_after")), default=None)

    @property
    def events(self) -> list[str | None]:
        """The reasons of the Events that were recorded."""
        return [call.name for call in self._calls("event")]

    def _calls(self, function: str, kind: Kind[Any] | None = None) -> list[Call]:
        return [call for call in self.calls if (call.function, call.kind) == (function, kind)]
