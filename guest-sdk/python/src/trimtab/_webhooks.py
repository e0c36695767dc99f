"""The declarations of webhooks and conversions. They only take notes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from trimtab._admission import Mutate, Operation, Validate
from trimtab._allow import Allow, AnyKind
from trimtab._conversion import Conversions, Step, add_step
from trimtab._resources import Kind, kind_of

T = TypeVar("T")
U = TypeVar("U")
F = TypeVar("F", bound=Callable[..., object])
FailurePolicy = Literal["Fail", "Ignore"]


@dataclass
class Webhook:
    subject: Kind[Any] | type
    function: Callable[..., Any]
    allows: list[Allow]
    operations: Sequence[Operation] | None
    failure_policy: FailurePolicy


@dataclass
class WebhookDeclarations:
    # By type and name.
    _webhooks: dict[tuple[str, str], Webhook] = field(default_factory=dict)
    _conversions: Conversions = field(default_factory=dict)

    def validate(
        self,
        kind: Kind[T] | type[T],
        *,
        reads: Sequence[AnyKind] = (),
        allows: Sequence[Allow] = (),
        name: str | None = None,
        operations: Sequence[Operation] | None = None,
        failure_policy: FailurePolicy = "Fail",
    ) -> Callable[[Validate[T]], Validate[T]]:
        """Declares a validating webhook. It needs no rule for `kind`, and brings no CRD.

        The function gets the new object, or on a delete the stored one. To refuse it, yield or
        return `Violation`s, or raise an `AdmissionError`. Any other exception is no verdict.

        Args:
            kind: The kind whose writes it sees.
            reads: Kinds that it gets and lists.
            allows: Any other access.
            name: The default is the kind in lower case.
            operations: The default is `CREATE` and `UPDATE`.
            failure_policy: What the API server does when there is no verdict.
        """
        return self._webhook("validating", kind, reads, allows, name, operations, failure_policy)

    def mutate(
        self,
        kind: Kind[T] | type[T],
        *,
        reads: Sequence[AnyKind] = (),
        allows: Sequence[Allow] = (),
        name: str | None = None,
        operations: Sequence[Literal["CREATE", "UPDATE"]] | None = None,
        failure_policy: FailurePolicy = "Fail",
    ) -> Callable[[Mutate[T]], Mutate[T]]:
        """Declares a mutating webhook, which changes the object in place. See `validate`.

        Only the change is sent, so fields that a dataclass lacks survive.
        """
        return self._webhook("mutating", kind, reads, allows, name, operations, failure_policy)

    def to_hub(
        self, spoke: Kind[T] | type[T], hub: Kind[U] | type[U]
    ) -> Callable[[Callable[[T], U]], Callable[[T], U]]:
        """Declares how one version of a custom resource becomes `hub`, the one that is stored.

        Each spoke needs a `from_hub` too. The versions become one CRD. A result with no metadata
        gets that of the function's argument; all else, the status too, is yours to carry over.
        """
        return self._step(spoke, hub, to_hub=True)

    def from_hub(
        self, hub: Kind[T] | type[T], spoke: Kind[U] | type[U]
    ) -> Callable[[Callable[[T], U]], Callable[[T], U]]:
        """Declares the way back from `to_hub`."""
        return self._step(hub, spoke, to_hub=False)

    def _webhook(
        self,
        role: str,
        kind: Kind[Any] | type,
        reads: Sequence[AnyKind],
        allows: Sequence[Allow],
        name: str | None,
        operations: Sequence[Operation] | None,
        failure_policy: FailurePolicy,
    ) -> Callable[[F], F]:
        key = name or kind_of(kind).kind.lower()
        # Its reads are live, so it has no use for `watch`.
        access = [*(Allow(one, "get", "list") for one in reads), *allows]

        def declare(function: F) -> F:
            if (role, key) in self._webhooks:
                raise ValueError(f"two {role} webhooks are called {key!r}: give one a name=")
            self._webhooks[role, key] = Webhook(kind, function, access, operations, failure_policy)
            return function

        return declare

    def _step(
        self, source: Kind[Any] | type, target: Kind[Any] | type, *, to_hub: bool
    ) -> Callable[[F], F]:
        def declare(function: F) -> F:
            add_step(self._conversions, Step(source, target, function), to_hub=to_hub)
            return function

        return declare
