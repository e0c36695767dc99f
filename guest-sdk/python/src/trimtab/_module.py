"""A module's declarations. They only take notes: `_descriptor` works out rules and CRDs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

from trimtab._allow import Allow, AnyKind
from trimtab._context import Context, Labels, label_selector
from trimtab._fields import Object
from trimtab._resources import CustomResource, Kind, kind_of
from trimtab._webhooks import WebhookDeclarations
from trimtab.raw import Cleanup

T = TypeVar("T")
Reconcile = Callable[[Context, T], None]
Finalize = Callable[[Context, T], Cleanup | None]

READ = ("get", "list", "watch")
_OWN = (*READ, "create", "patch", "delete")


@dataclass
class Controller:
    name: str
    primary: Kind[Any] | type
    reconcile: Reconcile[Any]
    allows: list[Allow]
    labels: str | None
    fields: str | None
    ignore_status_changes: bool
    failure_condition: str | None
    workers: int | None
    resync: float | timedelta | None
    finalizer: str | None = None
    finalize: Finalize[Any] | None = None


@dataclass
class Declarations(WebhookDeclarations):
    """The decorators of a module: `module.on`."""

    _controllers: dict[str, Controller] = field(default_factory=dict)

    def reconcile(
        self,
        kind: Kind[T] | type[T],
        *,
        status: bool = False,
        failure_condition: str | None = None,
        reads: Sequence[AnyKind] = (),
        owns: Sequence[AnyKind] = (),
        allows: Sequence[Allow] = (),
        labels: Labels | None = None,
        fields: str | None = None,
        name: str | None = None,
        ignore_status_changes: bool = False,
        workers: int | None = None,
        resync: float | timedelta | None = None,
    ) -> Callable[[Reconcile[T]], Reconcile[T]]:
        """Declares a controller of `kind`, and all that it and its finalizer touch.

        The function runs when an object appears or changes, when the host starts, and when anything
        that its last run read or applied changes. The declarations become RBAC rules, and a
        `CustomResource` brings its CRD. They set up no watches: reading does that.

        Args:
            kind: The primary kind.
            status: Lets runs write the primary's status and conditions.
            failure_condition: Has the host keep the primary's condition of this type, such as
                `Ready`, in step with the runs' failures: `False` with the error's reason and
                message, until a run succeeds. The message goes into the Warning Event too, so
                whoever may read the primary can read it. It implies `status`.
            reads: Kinds that runs get and list.
            owns: Kinds that runs read, apply, create, patch, delete and prune.
            allows: Any other access.
            labels: Reconciles only the primaries that match.
            fields: Likewise, in kubectl's syntax and on any dotted path.
            name: The default is the kind in lower case. It is part of the field manager and of
                the mark on children, so keep it once the module is in use.
            ignore_status_changes: Starts no run when only the primary's status has changed.
            workers: How many primaries run at once. The default is 4.
            resync: Runs every primary this often, in seconds if a number. The default is 10 hours.
        """
        primary = kind_of(kind)
        key = name or primary.kind.lower()
        status = status or failure_condition is not None
        access = [
            Allow(primary, *READ),
            *([Allow(primary, "patch", subresource="status")] if status else []),
            *(Allow(one, *READ) for one in reads),
            *(Allow(one, *_OWN) for one in owns),
            *allows,
        ]

        def declare(function: Reconcile[T]) -> Reconcile[T]:
            if key in self._controllers:
                raise ValueError(f"two controllers are called {key!r}: tell them apart with name=")
            self._controllers[key] = Controller(
                name=key,
                primary=kind,
                reconcile=function,
                allows=access,
                labels=label_selector(labels),
                fields=fields,
                ignore_status_changes=ignore_status_changes,
                failure_condition=failure_condition,
                workers=workers,
                resync=resync,
            )
            return function

        return declare

    def delete(
        self, kind: Kind[T] | type[T], *, finalizer: str, name: str | None = None
    ) -> Callable[[Finalize[T]], Finalize[T]]:
        """Has the host keep `finalizer` (as in `example.com/cleanup`) on a controller's primaries.

        Once one is deleted the function runs in place of `reconcile`, until it returns `None` or
        `Cleanup.DONE`. Owned children need no finalizer: Kubernetes collects them. Declare the
        controller first, and repeat its `name` if it has one.
        """
        primary = kind_of(kind)
        key = name or primary.kind.lower()

        def declare(function: Finalize[T]) -> Finalize[T]:
            controller = self._controllers.get(key)
            if controller is None or controller.primary != kind:
                raise ValueError(
                    f"no controller {key!r} reconciles this {primary.kind}: put its "
                    "@module.on.reconcile first, and give both the same kind and name"
                )
            if controller.finalizer is not None:
                raise ValueError(f"controller {key!r} already has {controller.finalizer}")
            controller.finalizer, controller.finalize = finalizer, function
            controller.allows.append(Allow(primary, "patch"))
            return function

        return declare


class Module:
    """A set of controllers and webhooks that is built, installed and granted access as one.

    Args:
        name: A lower-case DNS label of at most 48 characters. It is part of the field manager and
            of the mark on children, so keep it once the module is in use.
        config: Refuses to load with a config that is not of this type. See `Context.config`.
        egress: The hosts and ports of `cx.http`; with `"tcp"` as a third item, those of sockets.
            The Handler and the host must allow them too.
        crds: Those of kinds that are no primary, and those that replace a primary's derived one.
        rules: PolicyRules that a controller cannot spell, such as one with `resourceNames`.
        cluster_rules: The same, for cluster-scoped kinds.
    """

    def __init__(
        self,
        name: str,
        *,
        config: type | None = None,
        egress: Sequence[tuple[str, int] | tuple[str, int, str]] = (),
        crds: Sequence[type[CustomResource] | Object] = (),
        rules: Sequence[Object] = (),
        cluster_rules: Sequence[Object] = (),
    ) -> None:
        self.name = name
        self.on = Declarations()
        self._config = config
        self._egress = egress
        self._crds = crds
        self._rules = rules
        self._cluster_rules = cluster_rules
