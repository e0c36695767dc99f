"""Stands in for Pods and servers."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from trimtab._errors import ApiError
from trimtab.raw import Output
from trimtab.testing._run import Call

Program = Callable[[str, Sequence[str], bytes], Output]
Server = Callable[[bytes], bytes]


@dataclass(frozen=True)
class Peers:
    program: Program | None
    logs: Mapping[str, str]
    servers: Mapping[str, Server]


class PeerCalls:
    """That part of a `Host`."""

    def __init__(self, peers: Peers, attempt: Callable[[Call], Call]) -> None:
        self._peers = peers
        self._note = attempt
        self._open: dict[int, tuple[Server, bytearray]] = {}
        self._last = 0

    def _connection(self, number: int) -> tuple[Server, bytearray]:
        if number not in self._open:
            raise ApiError(f"this run has no open connection {number}", reason="Invalid")
        return self._open[number]

    def exec(self, pod: str, command: Sequence[str], stdin: bytes, options: str | None) -> Output:
        self._note(Call("exec", name=pod, body=[*command], options=json.loads(options or "{}")))
        if self._peers.program is None:
            raise AssertionError("the harness has no answer to an exec: pass Harness(exec=)")
        return self._peers.program(pod, command, stdin)

    def logs(self, pod: str, options: str | None) -> str:
        self._note(Call("logs", name=pod, options=json.loads(options or "{}")))
        if pod not in self._peers.logs:
            raise AssertionError(f"the harness has no log of {pod}: add it to Harness(logs=)")
        return self._peers.logs[pod]

    def connect(self, host: str, port: int, options: str | None) -> int:
        self._note(Call("connect", name=(address := f"{host}:{port}")))
        if (server := self._peers.servers.get(address)) is None:
            raise AssertionError(f"the harness has no {address}: add it to Harness(servers=)")
        self._last += 1
        self._open[self._last] = (server, bytearray(server(b"")))
        return self._last

    def start_tls(self, connection: int, options: str | None) -> bytes:
        self._note(Call("start_tls", options=json.loads(options or "{}")))
        self._connection(connection)
        return b""

    def send_bytes(self, connection: int, data: bytes) -> None:
        self._note(Call("send_bytes", body=data))
        server, unread = self._connection(connection)
        unread.extend(server(data))

    def receive(self, connection: int, most: int, timeout: int | None) -> bytes:
        _, unread = self._connection(connection)
        data = bytes(unread[:most])
        del unread[:most]
        return data

    def close(self, connection: int) -> None:
        self._open.pop(connection, None)
