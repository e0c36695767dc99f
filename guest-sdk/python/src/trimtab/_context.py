"""One run's handle on the host."""

import builtins
import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeVar, cast

from trimtab._condition import Condition
from trimtab._config import parse_config
from trimtab._errors import milliseconds
from trimtab._fields import Object, dumps, fields_of, without_none
from trimtab._resources import Kind, ObjectRef, Resource, decode, is_typed, kind_of
from trimtab._socket import Socket, wait_of
from trimtab.http import Client
from trimtab.raw import EventType, Host, Output

T = TypeVar("T")
M = TypeVar("M", bound=Resource | Object)
Ownership = Literal["owned", "tracked", "none"]
PatchType = Literal["merge", "json", "strategic"]
Labels = str | Mapping[str, str]

_LABEL_TEXT = re.compile(r"[-\w./]*", re.ASCII)


def _options(**options: object) -> str | None:
    given = without_none(options)
    return dumps(given) if given else None


def _unless(default: object, value: object) -> object:
    return None if value == default else value


def label_selector(labels: Labels | None) -> str | None:
    if labels is None or isinstance(labels, str):
        return labels or None
    for key, value in labels.items():
        # Text from an object must not be able to add terms of its own.
        if not (key and _LABEL_TEXT.fullmatch(key) and _LABEL_TEXT.fullmatch(value)):
            raise ValueError(f"{key!r}: {value!r} is no label: use letters, digits, '-', '_', '.'")
    return ",".join(f"{key}={value}" for key, value in labels.items()) or None


def _like(sent: M, reply: str) -> M:
    manifest = json.loads(reply)
    return cast("M", decode(type(sent), manifest) if is_typed(sent) else manifest)


class Context:
    """What a run can do. A call works in the primary's namespace unless it names another.

    A kind is a `Kind`, which gives dicts, or a `Resource` class, which gives its instances. So
    does a class of `kubernetes.client.models`. Every
    call must be covered by the controller's declarations, or it raises `ApiError` with the reason
    `NotDeclared`.
    """

    def __init__(self, host: Host, primary: Object, config: str) -> None:
        self.host = host
        """The contract with nothing in between."""
        self.http = Client(host.send)
        """Requests to services outside the cluster."""
        self._config = config
        self._generation = primary.get("metadata", {}).get("generation")
        # The conditions of Deployments, Jobs and others in the old groups lack the field.
        self._stamps_conditions = "." in primary.get("apiVersion", "").rpartition("/")[0]

    def config(self, cls: type[T]) -> T:
        """The Handler's `spec.config`, as a dataclass or a `dict`. See `Module(config=)`."""
        return parse_config(cls, self._config)

    def now(self) -> datetime:
        """The current time, which a test can set."""
        return datetime.fromtimestamp(self.host.time(), UTC)

    def get(
        self,
        kind: Kind[T] | type[T],
        name: str,
        *,
        namespace: str | None = None,
        live: bool = False,
        subscribe: bool = True,
        metadata_only: bool = False,
    ) -> T | None:
        """Reads an object from the cache. The run is repeated when it appears, changes or goes.

        `live` asks the API server and keeps `managedFields`. With `metadata_only`, the kind's type
        must do without the other fields.
        """
        options = _options(
            live=live or None,
            subscribe=_unless(True, subscribe),
            metadataOnly=metadata_only or None,
        )
        found = self.host.get(ObjectRef(kind_of(kind), name, namespace), options)
        return None if found is None else decode(kind, json.loads(found))

    def get_subresource(
        self,
        kind: Kind[Any] | type[Resource],
        name: str,
        subresource: str,
        *,
        namespace: str | None = None,
    ) -> Object | None:
        """Reads a subresource, such as `scale`, from the API server. It is polled."""
        target = ObjectRef(kind_of(kind), name, namespace)
        found = self.host.get(target, _options(subresource=subresource))
        return None if found is None else cast("Object", json.loads(found))

    def list(
        self,
        kind: Kind[T] | type[T],
        *,
        namespace: str | None = None,
        labels: Labels | None = None,
        fields: str | None = None,
        children: bool = False,
        live: bool = False,
        subscribe: bool = True,
        metadata_only: bool = False,
    ) -> builtins.list[T]:
        """Lists objects by namespace and name. The run is repeated when the answer would change.

        The namespace `*` is all that the Handler may see. `labels` and `fields` are in kubectl's
        syntax, and `fields` works on any dotted path. `children` selects the primary's, wherever
        they are. The rest is as in `get`.
        """
        options = _options(
            namespace=namespace,
            labels=label_selector(labels),
            fields=fields or None,
            children=children or None,
            live=live or None,
            subscribe=_unless(True, subscribe),
            metadataOnly=metadata_only or None,
        )
        return [decode(kind, json.loads(one)) for one in self.host.list(kind_of(kind), options)]

    def apply(
        self,
        manifest: M,
        *,
        ownership: Ownership = "owned",
        adopt: bool = False,
        force: bool | None = None,
        must_exist: bool = False,
        replace: bool = False,
        subresource: str | None = None,
    ) -> M:
        """Applies an object on the server's side, returns it as it now is, and subscribes to it.

        Nothing is sent when nothing would change, so apply everything on every run.

        An `owned` child is collected with the primary. A `tracked` one may be in any namespace,
        and is yours to `prune`. With `none` the run sets fields on someone else's object, and
        `force` is off by default. `adopt` takes over an object that has no controller.
        `replace` deletes a child that cannot be changed in place, as with a Job's template, and
        makes it anew: what the old one held is lost.
        """
        options = _options(
            ownership=_unless("owned", ownership),
            adopt=adopt or None,
            force=force,
            mustExist=must_exist or None,
            replace=replace or None,
            subresource=subresource,
        )
        return _like(manifest, self.host.apply(dumps(manifest), options))

    def create(self, manifest: M, *, ownership: Ownership = "owned") -> M:
        """Creates an object and subscribes to it: for `generateName`, and for things made once."""
        options = _options(ownership=_unless("owned", ownership))
        return _like(manifest, self.host.create(dumps(manifest), options))

    def patch(
        self,
        kind: Kind[T] | type[T],
        name: str,
        body: Object | Sequence[Object],
        *,
        namespace: str | None = None,
        type: PatchType = "merge",
        subresource: str | None = None,
    ) -> T:
        """Patches an object and returns the reply. Unlike an apply, it is sent every time.

        A subresource such as `scale` replies with another kind, so name that one by a `Kind`.
        """
        target = ObjectRef(kind_of(kind), name, namespace)
        options = _options(type=_unless("merge", type), subresource=subresource)
        return decode(kind, json.loads(self.host.patch(target, dumps(body), options)))

    def delete(
        self,
        kind: Kind[Any] | type[Resource],
        name: str,
        *,
        namespace: str | None = None,
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
        grace_period_seconds: int | None = None,
        uid: str | None = None,
        resource_version: str | None = None,
    ) -> None:
        """Deletes an object, if it has this `uid` and version. One that is gone is no error."""
        options = _options(
            propagationPolicy=_unless("Background", propagation),
            gracePeriodSeconds=grace_period_seconds,
            preconditions=without_none({"uid": uid, "resourceVersion": resource_version}) or None,
        )
        self.host.delete(ObjectRef(kind_of(kind), name, namespace), options)

    def post(
        self,
        kind: Kind[Any] | type[Resource],
        name: str,
        subresource: str,
        body: Object,
        *,
        namespace: str | None = None,
    ) -> Object:
        """Posts to a subresource, such as a Pod's `eviction`, and returns the reply."""
        target = ObjectRef(kind_of(kind), name, namespace)
        return cast("Object", json.loads(self.host.post(target, subresource, dumps(body))))

    def prune(self, kind: Kind[Any] | type[Resource]) -> builtins.list[ObjectRef]:
        """Deletes the children of this kind that this run has not named, and returns them.

        A `get`, `apply`, `create` or `patch` names one, so call this last. It refuses if a write of
        this run has failed.
        """
        return [*self.host.prune(kind_of(kind))]

    def exec(
        self,
        pod: str,
        command: Sequence[str],
        *,
        stdin: bytes | str = b"",
        container: str | None = None,
        namespace: str | None = None,
        timeout: float | None = None,
    ) -> Output:
        """Runs a program in a Pod, with no shell, and waits for its end, whatever its exit code.

        The arguments show in the cluster's audit log, so pass secrets on `stdin`. After `timeout`
        seconds it raises, and the program may run on. It needs `get` and `create` on `exec`.
        """
        if isinstance(command, str):
            raise TypeError("a command is a list, as in ['sh', '-c', script]")
        options = _options(namespace=namespace, container=container, timeoutMs=wait_of(timeout))
        data = stdin.encode() if isinstance(stdin, str) else stdin
        return self.host.exec(pod, command, data, options)

    def logs(
        self,
        pod: str,
        *,
        container: str | None = None,
        namespace: str | None = None,
        tail_lines: int | None = None,
        since_seconds: int | None = None,
        previous: bool = False,
        timestamps: bool = False,
    ) -> str:
        """A Pod's log as it is now. It needs `get` on `log`."""
        options = _options(
            namespace=namespace,
            container=container,
            tailLines=tail_lines,
            sinceSeconds=since_seconds,
            previous=previous or None,
            timestamps=timestamps or None,
        )
        return self.host.logs(pod, options)

    def connect(self, host: str, port: int, *, timeout: float | None = None) -> Socket:
        """Opens a TCP connection, as the standard `socket` does in a run. A harness can answer it.

        `NAME.NAMESPACE.pod` is a Pod and `NAME.NAMESPACE.svc` a Service, which need `get` and
        `create` on `portforward`. Any other host needs `egress` with the protocol `tcp`.
        """
        connection = Socket(self.host, timeout)
        connection.connect((host, port))
        return connection

    def set_status(self, status: object) -> None:
        """Sets the primary's whole status from a dataclass or a dict. Conditions merge by type.

        An `observedGeneration` that is `None`, in the status or in a condition, becomes the
        primary's generation. Nothing is sent when nothing would change.
        """
        fields = self._stamped(status, wanted=True)
        if "conditions" in fields:
            stamps = self._stamps_conditions
            fields["conditions"] = [self._stamped(one, stamps) for one in fields["conditions"]]
        self.host.set_status(dumps(fields))

    def set_condition(self, condition: Condition) -> None:
        """Sets one of the primary's conditions, and leaves the rest of its status alone."""
        self.host.set_condition(dumps(self._stamped(condition, self._stamps_conditions)))

    def remove_condition(self, type: str) -> None:
        """Removes one of the primary's conditions, and leaves the rest of its status alone."""
        self.host.remove_condition(type)

    def requeue_after(self, delay: float | timedelta) -> None:
        """Asks for another run if this one succeeds, in seconds if a number. The earliest counts.

        Use it for time and for things outside the cluster. What a run reads needs no polling.
        """
        self.host.requeue_after(milliseconds(delay))

    def event(self, reason: str, message: str, *, type: EventType = "Normal") -> None:
        """Records an Event about the primary. Equal Events merge. It needs no declaration."""
        self.host.event(type, reason, message)

    def count(self, name: str, by: float = 1, *, labels: Mapping[str, str] | None = None) -> None:
        """Adds to the counter `trimtab_guest_NAME_total`."""
        self.host.count(name, labels or {}, by)

    def gauge(self, name: str, value: float, *, labels: Mapping[str, str] | None = None) -> None:
        """Sets the gauge `trimtab_guest_NAME`, which lives as long as the primary."""
        self.host.gauge(name, labels or {}, value)

    def _stamped(self, value: object, wanted: bool) -> Object:
        """Drops `None` too: to an apply it is the same as absence, but a schema may forbid it."""
        fields = fields_of(value)
        if wanted and fields.get("observedGeneration", 0) is None:
            fields["observedGeneration"] = self._generation
        return without_none(fields)
