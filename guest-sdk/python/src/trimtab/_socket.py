"""A TCP connection through the host, with the methods of a client's `socket.socket`."""

import contextlib
import errno
import socket
from collections.abc import Iterator
from typing import Any, Self

from trimtab._errors import ApiError, milliseconds
from trimtab._fields import dumps, without_none
from trimtab.raw import Host

_READ_SIZE = 64 << 10
_WRITE_SIZE = 1 << 20
_LONGEST_WAIT = 2**32 - 1
# A module replaces `socket.socket`, and this needs only the methods of a `Socket`.
_makefile: Any = socket.socket.makefile


class SocketError(ApiError, ConnectionError):
    """A connection that the host refused, or that broke. A library sees an `OSError`."""


def wait_of(seconds: float | None) -> int | None:
    return None if seconds is None else min(milliseconds(seconds), _LONGEST_WAIT)


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.reason == "Timeout":
            raise TimeoutError(error.message) from None
        raise SocketError(error.message, reason=error.reason, status=error.status) from None


class Socket:
    """It ends with the run. Its timeout bounds connecting and each read, and not a write."""

    family, type, proto = socket.AF_INET, socket.SOCK_STREAM, 0

    def __init__(self, host: Host, timeout: float | None = None) -> None:
        self._host = host
        self._timeout = timeout
        self._number = 0
        self._peer = ("", 0)
        self._unread = b""
        self._at_end = False
        self._closed = False
        self._io_refs = 0

    def connect(self, address: tuple[Any, ...]) -> None:
        """Through a port-forward, a closed port shows only at the first read."""
        self._peer = (address[0], address[1])
        options = dumps({"timeoutMs": wait_of(self._timeout or None)})
        with _as_os_errors():
            self._number = self._host.connect(*self._peer, options)

    def connect_ex(self, address: tuple[Any, ...]) -> int:
        try:
            self.connect(address)
        except OSError as error:
            return errno.ETIMEDOUT if isinstance(error, TimeoutError) else errno.ECONNREFUSED
        return 0

    def start_tls(
        self,
        *,
        server_name: str | None = None,
        ca: str | None = None,
        client_certificate: str | None = None,
    ) -> bytes:
        """From here on the host encrypts the connection. Returns the server's certificate, in DER.

        The host always verifies the server: as `server_name` or else the host's name, against
        `ca` (PEM) or else the system's and the Handler's. `client_certificate` names a Secret with
        `tls.crt` and `tls.key`, which the module must be allowed to get.
        """
        if self._unread:
            raise SocketError("the peer sent bytes ahead of the TLS handshake", reason="Invalid")
        options = {"serverName": server_name, "ca": ca, "clientCertificate": client_certificate}
        with _as_os_errors():
            return self._host.start_tls(self._number, dumps(without_none(options)))

    def send(self, data: bytes | bytearray | memoryview, flags: int = 0) -> int:
        part = bytes(memoryview(data).cast("B")[:_WRITE_SIZE])
        with _as_os_errors():
            self._host.send_bytes(self._number, part)
        return len(part)

    def sendall(self, data: bytes | bytearray | memoryview, flags: int = 0) -> None:
        rest = memoryview(data).cast("B")
        while rest:
            rest = rest[self.send(rest) :]

    def is_readable(self, timeout: float | None = 0) -> bool:
        """Whether a read would return at once, after waiting so many seconds for that."""
        with contextlib.suppress(TimeoutError):
            self._fill(_READ_SIZE, timeout)
        return bool(self._unread) or self._at_end

    def _fill(self, most: int, timeout: float | None) -> None:
        if not (self._unread or self._at_end):
            with _as_os_errors():
                self._unread = self._host.receive(self._number, most, wait_of(timeout))
            self._at_end = not self._unread

    def recv(self, size: int, flags: int = 0) -> bytes:
        if self._timeout == 0 and not self.is_readable():
            raise BlockingIOError(errno.EAGAIN, "nothing has come yet")
        if size > 0:
            self._fill(min(size, _READ_SIZE), self._timeout)
        data = self._unread[:size]
        if not flags & getattr(socket, "MSG_PEEK", 2):
            self._unread = self._unread[size:]
        return data

    def recv_into(self, buffer: bytearray | memoryview, nbytes: int = 0, flags: int = 0) -> int:
        view = memoryview(buffer).cast("B")
        data = self.recv(nbytes or len(view), flags)
        view[: len(data)] = data
        return len(data)

    def makefile(self, *args: Any, **keywords: Any) -> Any:
        return _makefile(self, *args, **keywords)

    def settimeout(self, timeout: float | None) -> None:
        self._timeout = timeout

    def gettimeout(self) -> float | None:
        return self._timeout

    def setblocking(self, blocks: bool) -> None:
        self._timeout = None if blocks else 0

    def setsockopt(self, *setting: object) -> None:
        """The host sets its own connections up, so this changes nothing."""

    def getsockopt(self, *setting: object) -> int:
        return 0

    def getpeername(self) -> tuple[str, int]:
        return self._peer

    def getsockname(self) -> tuple[str, int]:
        return ("127.0.0.1", self._number)

    def fileno(self) -> int:
        return self._number or -1

    def shutdown(self, how: int) -> None:
        if how != socket.SHUT_RDWR:
            raise OSError(errno.ENOTSUP, "a connection cannot be closed in one direction alone")
        self._host.close(self._number)
        self._at_end = True

    def close(self) -> None:
        """As with any socket, what `makefile` gave keeps it open."""
        self._closed = True
        if self._number and self._io_refs <= 0:
            self._host.close(self._number)
            self._number = 0

    def _decref_socketios(self) -> None:
        self._io_refs -= 1
        if self._closed:
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
