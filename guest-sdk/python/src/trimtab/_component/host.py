"""The real `Host`.

The bindings trap, with no Python traceback, on an argument of the wrong type. So every argument is
checked here first.
"""

import json
import operator
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from componentize_py_types import Err
from trimtab_wit.imports import network, pods, primary, reader, telemetry, writer
from trimtab_wit.imports import trimtab_controller_types as wit

from trimtab._component import http
from trimtab._errors import ApiError
from trimtab._resources import Kind, ObjectRef
from trimtab.http import Request, Response
from trimtab.raw import EventType, Level, Output

T = TypeVar("T")

_EVENT_TYPES = {"Normal": primary.EventType.NORMAL, "Warning": primary.EventType.WARNING}
_LEVELS = {level.name.lower(): level for level in telemetry.Level}


def text(value: object) -> str:
    """Text that can cross the boundary, which a lone surrogate cannot."""
    if not isinstance(value, str):
        raise TypeError(f"expected a str, found {type(value).__name__}")
    return value if value.isascii() else value.encode(errors="backslashreplace").decode()


def _optional(value: str | None) -> str | None:
    return None if value is None else text(value)


def _pairs(fields: Mapping[str, object]) -> list[tuple[str, str]]:
    return [(text(key), text(value)) for key, value in fields.items()]


def _unsigned(number: int, bits: int = 32) -> int:
    if not 0 <= operator.index(number) < 2**bits:
        raise OverflowError(f"{number} is not from 0 to {2**bits - 1}")
    return int(number)


def _kind(kind: Kind[Any]) -> wit.Kind:
    return wit.Kind(text(kind.api_version), text(kind.kind))


def _target(target: ObjectRef) -> wit.ObjectRef:
    return wit.ObjectRef(_kind(target.kind), _optional(target.namespace), text(target.name))


def _call(function: Callable[..., T], *arguments: object) -> T:
    try:
        return function(*arguments)
    except Err as refusal:
        error: wit.Error = refusal.value
    status = None if error.status is None else json.loads(error.status)
    raise ApiError(error.message, reason=error.reason, status=status)


class WasmHost:
    def get(self, target: ObjectRef, options: str | None) -> str | None:
        return _call(reader.get, _target(target), _optional(options))

    def list(self, kind: Kind[Any], options: str | None) -> Sequence[str]:
        return _call(reader.list, _kind(kind), _optional(options))

    def apply(self, manifest: str, options: str | None) -> str:
        return _call(writer.apply, text(manifest), _optional(options))

    def create(self, manifest: str, options: str | None) -> str:
        return _call(writer.create, text(manifest), _optional(options))

    def patch(self, target: ObjectRef, body: str, options: str | None) -> str:
        return _call(writer.patch, _target(target), text(body), _optional(options))

    def delete(self, target: ObjectRef, options: str | None) -> None:
        _call(writer.delete, _target(target), _optional(options))

    def post(self, target: ObjectRef, subresource: str, body: str) -> str:
        return _call(writer.post, _target(target), text(subresource), text(body))

    def prune(self, kind: Kind[Any]) -> Sequence[ObjectRef]:
        return [
            ObjectRef(kind, one.name, one.namespace) for one in _call(writer.prune, _kind(kind))
        ]

    def set_status(self, status: str) -> None:
        _call(primary.set_status, text(status))

    def set_condition(self, condition: str) -> None:
        _call(primary.set_condition, text(condition))

    def remove_condition(self, type: str) -> None:
        _call(primary.remove_condition, text(type))

    def requeue_after(self, milliseconds: int) -> None:
        primary.requeue_after(min(max(int(milliseconds), 0), 2**64 - 1))

    def event(self, type: EventType, reason: str, message: str) -> None:
        if type not in _EVENT_TYPES:
            raise ValueError(f"an Event's type is 'Normal' or 'Warning', not {type!r}")
        primary.event(_EVENT_TYPES[type], text(reason), text(message))

    def exec(self, pod: str, command: Sequence[str], stdin: bytes, options: str | None) -> Output:
        words, data = [*map(text, command)], bytes(memoryview(stdin))
        output = _call(pods.exec, text(pod), words, data, _optional(options))
        return Output(output.exit_code, output.stdout, output.stderr)

    def logs(self, pod: str, options: str | None) -> str:
        return _call(pods.logs, text(pod), _optional(options))

    def connect(self, host: str, port: int, options: str | None) -> int:
        return _call(network.connect, text(host), _unsigned(port, 16), _optional(options))

    def start_tls(self, connection: int, options: str | None) -> bytes:
        return _call(network.start_tls, _unsigned(connection), _optional(options))

    def send_bytes(self, connection: int, data: bytes) -> None:
        _call(network.send, _unsigned(connection), bytes(memoryview(data)))

    def receive(self, connection: int, most: int, timeout: int | None) -> bytes:
        wait = None if timeout is None else _unsigned(timeout)
        return _call(network.receive, _unsigned(connection), _unsigned(most), wait)

    def close(self, connection: int) -> None:
        network.close(_unsigned(connection))

    def log(self, level: Level, message: str, fields: Mapping[str, str]) -> None:
        telemetry.log(_LEVELS[level], text(message), _pairs(fields))

    def count(self, name: str, labels: Mapping[str, str], by: float) -> None:
        telemetry.count(text(name), _pairs(labels), float(by))

    def gauge(self, name: str, labels: Mapping[str, str], value: float) -> None:
        telemetry.gauge(text(name), _pairs(labels), float(value))

    def send(self, request: Request) -> Response:
        return http.send(request)

    def time(self) -> float:
        return time.time()
