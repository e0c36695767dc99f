"""What a validating or mutating function sees, and the way from the contract's JSON to it."""

import builtins
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from trimtab._context import Context, Labels
from trimtab._errors import AdmissionError, Error
from trimtab._fields import Object, dumps
from trimtab._resources import Kind
from trimtab._shapes import MismatchError, record_of
from trimtab.raw import Host, Mutation, Verdict, Violation

T = TypeVar("T")
K = TypeVar("K")
Operation = Literal["CREATE", "UPDATE", "DELETE"]


@dataclass(frozen=True)
class UserInfo:
    """Who makes a request."""

    username: str = ""
    groups: list[str] = field(default_factory=list)
    uid: str = ""
    extra: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class AdmissionRequest(Generic[T]):
    """A write that the API server has not yet stored."""

    operation: Operation
    object: T | None
    """The object as it would be. A delete has none."""
    old_object: T | None
    """The object as it is stored. A create has none."""
    user_info: UserInfo
    dry_run: bool
    namespace: str
    """Empty if the kind has no namespaces."""
    name: str
    """A create with `generateName` may have none yet."""


class WebhookContext(Generic[T]):
    """What a webhook can do: read and warn. It cannot write.

    Reads ask the API server, as the Handler's account, and work in the request's namespace unless
    they name another. They must be covered by the module's declarations.
    """

    def __init__(self, host: Host, request: AdmissionRequest[T], config: str) -> None:
        self.request = request
        """What is being done, by whom, and the object as it was."""
        self._run = Context(host, {}, config)
        self._warnings: builtins.list[str] = []

    def warn(self, warning: str) -> None:
        """Sends a warning to whoever made the request. kubectl prints it."""
        self._warnings.append(warning)

    def config(self, cls: type[K]) -> K:
        """The Handler's `spec.config`, as a dataclass or a `dict`."""
        return self._run.config(cls)

    def now(self) -> datetime:
        """The current time, which a test can set."""
        return self._run.now()

    def get(
        self,
        kind: Kind[K] | type[K],
        name: str,
        *,
        namespace: str | None = None,
        metadata_only: bool = False,
    ) -> K | None:
        """Reads an object. The options are those of `Context.get`."""
        return self._run.get(kind, name, namespace=namespace, metadata_only=metadata_only)

    def list(
        self,
        kind: Kind[K] | type[K],
        *,
        namespace: str | None = None,
        labels: Labels | None = None,
        fields: str | None = None,
        metadata_only: bool = False,
    ) -> builtins.list[K]:
        """Lists objects by namespace and name. The options are those of `Context.list`."""
        return self._run.list(
            kind, namespace=namespace, labels=labels, fields=fields, metadata_only=metadata_only
        )


Validate = Callable[[WebhookContext[T], T], Iterable[Violation] | None]
Mutate = Callable[[WebhookContext[T], T], None]


def run_validator(
    kind: Kind[Any] | type, function: Validate[Any], host: Host, request: str, config: str
) -> Verdict:
    review = json.loads(request)
    try:
        new = _typed(kind, review.get("object"))
    except MismatchError as mismatch:
        return Verdict([Violation(mismatch.field, mismatch.problem)])
    cx = WebhookContext(host, _request(kind, review, new), config)
    violations: list[Violation] = []
    try:
        found = function(cx, cx.request.old_object if new is None else new)
        violations.extend(() if found is None else _checked(found))
    except AdmissionError as refusal:
        violations.append(Violation(refusal.field, refusal.message))
    return Verdict(violations, cx._warnings)


def run_mutator(
    kind: Kind[Any] | type,
    function: Callable[[WebhookContext[Any], Any], object],
    host: Host,
    request: str,
    config: str,
) -> Mutation:
    review = json.loads(request)
    new = _fitting(kind, review, "object")
    if new is None:
        raise Error("the request has no object to mutate", reason="InvalidObject")
    cx = WebhookContext(host, _request(kind, review, new), config)
    before = None if isinstance(kind, Kind) else dumps(new)
    if function(cx, new) is not None:
        raise TypeError("a mutator must return None: change the object in place")
    return Mutation(dumps(new), before, cx._warnings)


def _checked(found: object) -> Iterable[Violation]:
    """A `False` or a message must not pass for consent."""
    for one in found if isinstance(found, Iterable) and not isinstance(found, str) else [found]:
        if not isinstance(one, Violation):
            raise TypeError(f"a validator must yield Violations, not a {type(one).__name__}")
        yield one


def _typed(kind: Kind[Any] | type, manifest: Object | None) -> Any:
    if manifest is None or isinstance(kind, Kind):
        return manifest
    return record_of(kind).decode(manifest, strict=False)


def _fitting(kind: Kind[Any] | type, review: Object, key: str) -> Any:
    try:
        return _typed(kind, review.get(key))
    except MismatchError as mismatch:
        message = f"the request does not fit this module's type: {mismatch.within(key)}"
        raise Error(message, reason="InvalidObject") from None


def _request(kind: Kind[Any] | type, review: Object, new: object) -> AdmissionRequest[Any]:
    user = review.get("userInfo") or {}
    return AdmissionRequest(
        operation=review["operation"],
        object=new,
        # Only the new object is the requester's to mend, so this one's mismatch is no verdict.
        old_object=_fitting(kind, review, "oldObject"),
        user_info=UserInfo(
            username=user.get("username", ""),
            groups=user.get("groups") or [],
            uid=user.get("uid", ""),
            extra=user.get("extra") or {},
        ),
        dry_run=bool(review.get("dryRun")),
        namespace=review.get("namespace") or "",
        name=review.get("name") or "",
    )
