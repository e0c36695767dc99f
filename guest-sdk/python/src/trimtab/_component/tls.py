"""Stands in for the standard `ssl`, for clients. The host does the work.

It always verifies the server, whatever a context says.
"""

import base64
import enum
import ipaddress
from pathlib import Path
from typing import Any

from trimtab._socket import Socket, SocketError

# Libraries read from these which interface they may use.
OPENSSL_VERSION = "OpenSSL 3.0.0 in its interface, served by trimtab's host"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
HAS_SNI = HAS_TLSv1_2 = HAS_TLSv1_3 = HAS_NEVER_CHECK_COMMON_NAME = True
HAS_ALPN = HAS_NPN = False
PROTOCOL_TLS = PROTOCOL_SSLv23 = 2
PROTOCOL_TLSv1_2, PROTOCOL_TLS_CLIENT = 5, 16
OP_ALL = OP_NO_SSLv2 = OP_NO_SSLv3 = OP_NO_TLSv1 = OP_NO_TLSv1_1 = 0
OP_NO_COMPRESSION = OP_NO_TICKET = OP_NO_RENEGOTIATION = 0
VERIFY_DEFAULT = VERIFY_X509_STRICT = VERIFY_X509_PARTIAL_CHAIN = 0


class VerifyMode(enum.IntEnum):
    CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)


class TLSVersion(enum.IntEnum):
    MINIMUM_SUPPORTED, MAXIMUM_SUPPORTED = -2, -1
    TLSv1, TLSv1_1, TLSv1_2, TLSv1_3 = range(769, 773)


class Purpose(enum.Enum):
    SERVER_AUTH, CLIENT_AUTH = range(2)


CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = VerifyMode


class SSLError(OSError): ...


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLEOFError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLZeroReturnError(SSLError): ...


CertificateError = SSLCertVerificationError


class SSLObject:
    """Only named by libraries: TLS in memory is not supported."""


MemoryBIO = SSLSession = SSLObject


class SSLSocket(Socket):
    def __init__(self, plain: Socket, context: "SSLContext", server_hostname: str | None) -> None:
        vars(self).update(vars(plain))
        plain._number = 0
        self.context = context
        self.server_hostname = server_hostname
        self._certificate = b""
        if self._number:
            self._shake_hands()

    def connect(self, address: tuple[Any, ...]) -> None:
        super().connect(address)
        self._shake_hands()

    def _shake_hands(self) -> None:
        try:
            self._certificate = self.start_tls(
                server_name=self.server_hostname,
                ca=self.context._ca or None,
                client_certificate=self.context._secret,
            )
        except SocketError as error:
            self.close()
            is_unfit = "invalid peer certificate" in error.message
            raise (SSLCertVerificationError if is_unfit else SSLError)(error.message) from error

    def getpeercert(self, binary_form: bool = False) -> Any:
        """As a dict, it holds only the name that the host has verified."""
        if binary_form:
            return self._certificate
        name = self.server_hostname or self._peer[0]
        try:
            return {"subjectAltName": (("IP Address", str(ipaddress.ip_address(name))),)}
        except ValueError:
            return {"subjectAltName": (("DNS", name),)}

    def do_handshake(self) -> None:
        """It has been done."""

    def selected_alpn_protocol(self) -> None:
        return None

    def pending(self) -> int:
        return len(self._unread)

    def read(self, len: int = 1024) -> bytes:
        return self.recv(len)

    def write(self, data: bytes) -> int:
        return self.send(data)


class SSLContext:
    options = verify_flags = 0
    check_hostname = True
    verify_mode = CERT_REQUIRED
    minimum_version, maximum_version = TLSVersion.TLSv1_2, TLSVersion.MAXIMUM_SUPPORTED
    post_handshake_auth = keylog_filename = None

    def __init__(self, protocol: int = PROTOCOL_TLS_CLIENT) -> None:
        self.protocol = protocol
        self._ca = ""
        self._secret: str | None = None

    def load_verify_locations(
        self, cafile: Any = None, capath: Any = None, cadata: str | bytes | None = None
    ) -> None:
        """A library's own `cacert.pem` stands for the system's roots and the Handler's."""
        if capath is not None:
            raise SSLError("a module has no capath: pass cafile or cadata")
        if cafile is not None and Path(cafile).name != "cacert.pem":
            self._ca += Path(cafile).read_text() + "\n"
        if isinstance(cadata, bytes):
            cadata = DER_cert_to_PEM_cert(cadata)
        self._ca += f"{cadata}\n" if cadata else ""

    def load_cert_chain(self, certfile: Any, keyfile: Any = None, password: Any = None) -> None:
        """`certfile` is `secret:NAME`, a Secret with `tls.crt` and `tls.key`."""
        scheme, _, name = str(certfile).partition(":")
        if scheme != "secret":
            raise SSLError("a client certificate comes from a Secret: pass 'secret:NAME'")
        self._secret = name

    def wrap_socket(
        self, sock: Socket, server_side: bool = False, *, server_hostname: Any = None, **more: Any
    ) -> SSLSocket:
        if server_side:
            raise SSLError("a module cannot be a server")
        return SSLSocket(sock, self, server_hostname)

    def _leave_to_the_host(self, *setting: object, **more: object) -> None: ...

    load_default_certs = set_default_verify_paths = _leave_to_the_host
    set_ciphers = set_alpn_protocols = _leave_to_the_host


def DER_cert_to_PEM_cert(der: bytes) -> str:  # noqa: N802
    text = base64.encodebytes(der).decode()
    return f"-----BEGIN CERTIFICATE-----\n{text}-----END CERTIFICATE-----\n"


def create_default_context(purpose: Purpose = Purpose.SERVER_AUTH, **places: Any) -> SSLContext:
    context = SSLContext()
    context.load_verify_locations(**places)
    return context


_create_default_https_context = _create_unverified_context = create_default_context
