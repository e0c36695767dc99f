"""The request that a test makes of a webhook, and the answer."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from trimtab._admission import UserInfo
from trimtab._fields import Object, to_plain
from trimtab._resources import Kind, Resource
from trimtab.raw import Violation
from trimtab.testing._run import Call

T = TypeVar("T")


@dataclass(frozen=True)
class Admission(Generic[T]):
    """What a webhook answered, and the calls that it made."""

    object: T
    """The object as a mutator left it. After a validator, the one that it judged."""
    violations: list[Violation]
    warnings: list[str]
    calls: list[Call]


def type_of(subject: Resource | Object) -> Kind[Any] | type:
    # A dict is never decoded, so it need not say what it is.
    return type(subject) if isinstance(subject, Resource) else Kind("", "")


def review_of(new: object, old: object, user: UserInfo | None, dry_run: bool) -> Object:
    review: Object = to_plain({"object": new, "oldObject": old, "userInfo": user})
    metadata = (review["object"] or review["oldObject"] or {}).get("metadata", {})
    return review | {
        "operation": "CREATE" if old is None else "DELETE" if new is None else "UPDATE",
        "dryRun": dry_run,
        "namespace": metadata.get("namespace"),
        "name": metadata.get("name"),
    }
