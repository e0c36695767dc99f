"""The contract with nothing in between: JSON is text, as in `controller.wit`.

Most modules never come here. A project's `[tool.trimtab] module` may name a `Guest` in place of a
`Module`, and `Context.host` is a `Host`.
"""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from trimtab._resources import Kind, ObjectRef
from trimtab.http import Request, Response

EventType = Literal["Normal", "Warning"]
Level = Literal["debug", "info", "warn", "error"]


class Cleanup(enum.Enum):
    """How far a finalizer has come."""

    DONE = enum.auto()
    """The host removes the finalizer."""
    PENDING = enum.auto()
    """The run is repeated as any other is, and at least every 30 seconds."""


@dataclass(frozen=True)
class Violation:
    """A reason to refuse a request. `field` is like `spec.replicas`, or empty for the whole."""

    field: str
    message: str


@dataclass(frozen=True)
class Verdict:
    """The request is refused if there is a violation."""

    violations: Sequence[Violation] = ()
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Mutation:
    """The host patches the object with the difference. With no `before`, that is the request's."""

    after: str
    before: str | None = None
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Output:
    """How a command ended."""

    exit_code: int = 0
    stdout: bytes = b""
    stderr: bytes = b""


class Host(Protocol):
    """The contract's imports. A refusal is an `ApiError`, or for `send` an `HttpError`."""

    def get(self, target: ObjectRef, options: str | None) -> str | None: ...
    def list(self, kind: Kind[Any], options: str | None) -> Sequence[str]: ...
    def apply(self, manifest: str, options: str | None) -> str: ...
    def create(self, manifest: str, options: str | None) -> str: ...
    def patch(self, target: ObjectRef, body: str, options: str | None) -> str: ...
    def delete(self, target: ObjectRef, options: str | None) -> None: ...
    def post(self, target: ObjectRef, subresource: str, body: str) -> str: ...
    def prune(self, kind: Kind[Any]) -> Sequence[ObjectRef]: ...
    def set_status(self, status: str) -> None: ...
    def set_condition(self, condition: str) -> None: ...
    def remove_condition(self, type: str) -> None: ...
    def requeue_after(self, milliseconds: int) -> None: ...
    def event(self, type: EventType, reason: str, message: str) -> None: ...
    def exec(
        self, pod: str, command: Sequence[str], stdin: bytes, options: str | None
    ) -> Output: ...
    def logs(self, pod: str, options: str | None) -> str: ...
    def connect(self, host: str, port: int, options: str | None) -> int: ...
    def start_tls(self, connection: int, options: str | None) -> bytes: ...
    def send_bytes(self, connection: int, data: bytes) -> None: ...
    def receive(self, connection: int, most: int, timeout: int | None) -> bytes: ...
    def close(self, connection: int) -> None: ...
    def log(self, level: Level, message: str, fields: Mapping[str, str]) -> None: ...
    def count(self, name: str, labels: Mapping[str, str], by: float) -> None: ...
    def gauge(self, name: str, labels: Mapping[str, str], value: float) -> None: ...
    def send(self, request: Request) -> Response: ...
    def time(self) -> float: ...


@runtime_checkable
class Guest(Protocol):
    """The contract's exports. To fail, raise an `Error`."""

    def describe(self, host: Host, config: str, /) -> str: ...
    def reconcile(self, host: Host, controller: str, primary: str, config: str) -> None: ...
    def finalize(self, host: Host, controller: str, primary: str, config: str) -> Cleanup: ...


class Webhooks(Protocol):
    """More exports. A `Guest` needs only those that its descriptor announces."""

    def validate(self, host: Host, webhook: str, request: str, config: str, /) -> Verdict: ...
    def mutate(self, host: Host, webhook: str, request: str, config: str, /) -> Mutation: ...
    def convert(self, host: Host, manifest: str, api_version: str, config: str, /) -> str: ...
