"""Has the standard `socket`, `select` and `ssl` go through the host, so that libraries do."""

import errno
import select
import socket
import sys
import time
from collections.abc import Iterable
from typing import Any

from trimtab._component import tls
from trimtab._component.host import WasmHost
from trimtab._socket import Socket

# One socket can be waited for at a time, so several take turns.
_TURN_SECONDS = 0.01


class _Socket(Socket):
    def __init__(
        self, family: int = -1, type: int = -1, proto: int = -1, fileno: Any = None
    ) -> None:
        if type not in (-1, socket.SOCK_STREAM) or fileno is not None:
            raise OSError(errno.EPROTONOSUPPORT, "a module has only TCP connections")
        super().__init__(WasmHost(), socket.getdefaulttimeout())

    def bind(self, address: object) -> None:
        raise PermissionError(errno.EACCES, "a module cannot listen, or choose its address")


def _getaddrinfo(host: str | bytes, port: str | int | None, *hints: int, **more: int) -> list[Any]:
    """The host resolves a name, once it has checked it."""
    address = (host.decode() if isinstance(host, bytes) else host, int(port or 0))
    return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", address)]


def _is_readable(waiter: Socket, timeout: float) -> bool:
    try:
        return waiter.is_readable(timeout)
    except OSError:
        return True


def _select(
    readers: Iterable[Socket], writers: Iterable[Socket], _: object, timeout: float | None = None
) -> tuple[list[Socket], list[Socket], list[Socket]]:
    readers, writers = [*readers], [*writers]
    if not all(isinstance(one, Socket) for one in (*readers, *writers)):
        raise TypeError("in a module, select takes sockets, and not their numbers")
    end = time.monotonic() + (float("inf") if timeout is None else timeout)
    while True:
        turn = 0 if writers else max(0, min(end - time.monotonic(), _TURN_SECONDS))
        ready = [one for one in readers if _is_readable(one, turn)]
        if ready or writers or time.monotonic() >= end:
            return ready, writers, []
        time.sleep(0 if readers else turn)


def install() -> None:
    vars(socket).update(
        socket=_Socket,
        getaddrinfo=_getaddrinfo,
        gethostbyname=lambda name: name,
        gethostname=lambda: "localhost",
        getfqdn=lambda name="": name or "localhost",
        has_ipv6=False,
    )
    vars(select).update(select=_select)
    vars(select).pop("poll", None)
    sys.modules["ssl"] = tls
