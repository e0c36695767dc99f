"""The world that a run sees, and the `Host` that serves it."""

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Self, TypeVar, cast

from trimtab._admission import Mutate, UserInfo, Validate, run_mutator, run_validator
from trimtab._context import Context
from trimtab._dispatch import Dispatcher, decode_primary
from trimtab._errors import ApiError, Error
from trimtab._fields import Object, dumps, to_plain
from trimtab._module import Module
from trimtab._resources import Kind, ObjectRef, Resource, decode, is_typed, kind_of
from trimtab.http import HttpError, Request, Response
from trimtab.raw import EventType, Level
from trimtab.testing._admission import Admission, review_of, type_of
from trimtab.testing._peers import PeerCalls, Peers, Program, Server
from trimtab.testing._run import Call, Run
from trimtab.testing._store import Store, kind_in

M = TypeVar("M", bound=Resource | Object)
R = TypeVar("R")


class Harness:
    """The world that a run sees. It can run many times, and no run changes it.

    `get` and `list` answer with the matching objects; one that names no namespace is in every
    namespace. `apply` and `create` answer with what was sent, plus the `status`, `uid` and
    `generation` of its namesake here. `patch` answers with the object here, unchanged, `post` with
    what was sent, and `prune` with nothing.

    Args:
        objects: `Resource` instances, or dicts with their `apiVersion` and `kind`.
        children: Objects that a list of the primary's children finds too.
        config: The Handler's `spec.config`, as a dataclass or a dict.
        now: Stops the clock of `Context.now` at this time.
        http: The answer to each request, by `"METHOD URL"`. Any other request fails the test.
        subresources: What `get_subresource` finds, by `"NAME/SUBRESOURCE"`.
        exec: Answers every exec, given its Pod, its command and its input.
        logs: By Pod.
        servers: Answer `cx.connect`, by `"HOST:PORT"`. Each is given no bytes as a connection
            opens, and then each write. A read past what it has returned finds it closed.
    """

    def __init__(
        self,
        objects: Iterable[Resource | Object] = (),
        *,
        children: Iterable[Resource | Object] = (),
        config: object = None,
        now: datetime | None = None,
        http: Mapping[str, Response | HttpError] | None = None,
        subresources: Mapping[str, Object] | None = None,
        exec: Program | None = None,
        logs: Mapping[str, str] | None = None,
        servers: Mapping[str, Server] | None = None,
    ) -> None:
        self._subresources = subresources or {}
        self._peers = Peers(exec, logs or {}, servers or {})
        self._store = Store(objects, children)
        self._config = dumps({} if config is None else config)
        self._now = now
        self._http = dict(http or {})
        self._failures: list[tuple[str, Callable[[Call], bool]]] = []

    def fail(self, reason: str, when: Callable[[Call], bool]) -> Self:
        """Refuses each read and write for which `when` holds, with an `ApiError` of this reason."""
        self._failures.append((reason, when))
        return self

    def run(self, function: Callable[[Context, M], R], primary: M) -> Run[R]:
        """Runs a controller's function on a copy of `primary`, and lets its exceptions through."""
        run = self.try_run(function, primary)
        if run.error is not None:
            raise run.error
        return run

    def try_run(self, function: Callable[[Context, M], R], primary: M) -> Run[R]:
        """As `run`, but a `trimtab.Error` becomes `Run.error`, so its calls can be looked at."""
        manifest = to_plain(primary)
        host = _Recorder(self, manifest.get("metadata", {}).get("namespace"))
        cx = Context(host, manifest, self._config)
        copy = decode_primary(type(primary), manifest) if is_typed(primary) else manifest
        try:
            return Run(host.calls, result=function(cx, cast("M", copy)))
        except Error as error:
            return Run(host.calls, error=error)

    def validate(
        self,
        function: Validate[M],
        new: M | None,
        *,
        old: M | None = None,
        user: UserInfo | None = None,
        dry_run: bool = False,
    ) -> Admission[M]:
        """Runs a validator on a create; with `old` on an update, or a delete if `new` is `None`."""
        subject = old if new is None else new
        if subject is None:
            raise TypeError("a request needs a new object, an old one or both")
        review = review_of(new, old, user, dry_run)
        host = _Recorder(self, review["namespace"])
        verdict = run_validator(type_of(subject), function, host, dumps(review), self._config)
        return Admission(subject, [*verdict.violations], [*verdict.warnings], host.calls)

    def mutate(
        self,
        function: Mutate[M],
        new: M,
        *,
        old: M | None = None,
        user: UserInfo | None = None,
        dry_run: bool = False,
    ) -> Admission[M]:
        """Runs a mutator on a copy of `new`: a create, or with `old` an update."""
        review, kind = review_of(new, old, user, dry_run), type_of(new)
        host = _Recorder(self, review["namespace"])
        mutation = run_mutator(kind, function, host, dumps(review), self._config)
        after = decode(kind, json.loads(mutation.after))
        return Admission(after, [], [*mutation.warnings], host.calls)

    def convert(
        self,
        module: Module | Callable[[Any], Module],
        source: Resource | Object,
        to: Kind[R] | type[R],
    ) -> R:
        """Takes an object to another version of its kind, by way of the module's hub."""
        guest, host = Dispatcher(module, None), _Recorder(self, None)
        converted = guest.convert(host, dumps(source), kind_of(to).api_version, self._config)
        return decode(to, json.loads(converted))


class _Recorder(PeerCalls):
    def __init__(self, world: Harness, home: str | None) -> None:
        super().__init__(world._peers, self._attempt)
        self.calls: list[Call] = []
        self._world = world
        self._home = home

    def _attempt(self, call: Call) -> Call:
        self.calls.append(call)
        for reason, when in self._world._failures:
            if when(call):
                raise ApiError(f"the test refuses this {call.function}", reason=reason)
        return call

    def _find(
        self, function: str, target: ObjectRef, body: str | None, options: str | None
    ) -> Object | None:
        kind, name, namespace = target.kind, target.name, target.namespace
        sent = body and json.loads(body)
        self._attempt(Call(function, kind, name, namespace, sent, json.loads(options or "{}")))
        return self._world._store.get(kind, namespace or self._home, name)

    def _write(self, function: str, manifest: str, options: str | None) -> str:
        reply = json.loads(manifest)
        metadata = reply.setdefault("metadata", {})
        target = ObjectRef(kind_in(reply), metadata.get("name"), metadata.get("namespace"))
        known = self._find(function, target, manifest, options) or {"metadata": {}}
        if "status" in known:
            reply["status"] = known["status"]
        metadata |= {k: v for k, v in known["metadata"].items() if k in ("uid", "generation")}
        if "generateName" in metadata:
            metadata.setdefault("name", f"{metadata['generateName']}{len(self.calls):05}")
        return dumps(reply)

    def get(self, target: ObjectRef, options: str | None) -> str | None:
        found = self._find("get", target, None, options)
        if part := self.calls[-1].options.get("subresource"):
            whole = found if part == "status" else None
            found = self._world._subresources.get(f"{target.name}/{part}", whole)
        return None if found is None else dumps(found)

    def list(self, kind: Kind[Any], options: str | None) -> Sequence[str]:
        call = self._attempt(Call("list", kind, options=json.loads(options or "{}")))
        return [dumps(one) for one in self._world._store.select(kind, self._home, call.options)]

    def apply(self, manifest: str, options: str | None) -> str:
        return self._write("apply", manifest, options)

    def create(self, manifest: str, options: str | None) -> str:
        return self._write("create", manifest, options)

    def patch(self, target: ObjectRef, body: str, options: str | None) -> str:
        found = self._find("patch", target, body, options)
        if found is None:
            message = f"the harness has no {target.kind.kind} {target.name}"
            raise ApiError(message, reason="NotFound")
        return dumps(found)

    def delete(self, target: ObjectRef, options: str | None) -> None:
        self._find("delete", target, None, options)

    def post(self, target: ObjectRef, subresource: str, body: str) -> str:
        self._find("post", target, body, dumps({"subresource": subresource}))
        return body

    def prune(self, kind: Kind[Any]) -> Sequence[ObjectRef]:
        self._attempt(Call("prune", kind))
        return []

    def set_status(self, status: str) -> None:
        self._attempt(Call("set_status", body=json.loads(status)))

    def set_condition(self, condition: str) -> None:
        body = json.loads(condition)
        self._attempt(Call("set_condition", name=body["type"], body=body))

    def remove_condition(self, type: str) -> None:
        self._attempt(Call("remove_condition", name=type))

    def requeue_after(self, milliseconds: int) -> None:
        self.calls.append(Call("requeue_after", body=timedelta(milliseconds=milliseconds)))

    def event(self, type: EventType, reason: str, message: str) -> None:
        self.calls.append(Call("event", name=reason, body=message, options={"type": type}))

    def log(self, level: Level, message: str, fields: Mapping[str, str]) -> None:
        self.calls.append(Call("log", name=level, body=message, options=dict(fields)))

    def count(self, name: str, labels: Mapping[str, str], by: float) -> None:
        self.calls.append(Call("count", name=name, body=by, options=dict(labels)))

    def gauge(self, name: str, labels: Mapping[str, str], value: float) -> None:
        self.calls.append(Call("gauge", name=name, body=value, options=dict(labels)))

    def send(self, request: Request) -> Response:
        self.calls.append(Call("send", body=request))
        key = f"{request.method} {request.url}"
        if key not in self._world._http:
            raise AssertionError(f"the harness has no reply to {key!r}: add it to Harness(http=)")
        reply = self._world._http[key]
        if isinstance(reply, HttpError):
            raise reply
        headers = {name.lower(): value for name, value in reply.headers.items()}
        return Response(reply.status_code, reply.content, headers)

    def time(self) -> float:
        return time.time() if self._world._now is None else self._world._now.timestamp()
