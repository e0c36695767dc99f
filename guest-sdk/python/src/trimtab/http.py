"""A small blocking HTTP client: `cx.http`.

A request goes out only to a host that the module declares in `Module(egress=)`, and that the
Handler and the host allow. Bodies are buffered, and redirects are not followed. Errors never quote
a header, a query or a body.
"""

import json
import re
import urllib.parse
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Self, TypedDict, Unpack

from trimtab._errors import Error, milliseconds
from trimtab._fields import dumps

__all__ = ["Client", "HttpError", "Options", "Request", "Response", "quote"]

_TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_VISIBLE_ASCII = re.compile(r"[!-~]+")


class HttpError(Error):
    """A request that failed.

    `reason` is `Invalid` for a malformed request, the host's (`NotDeclared`, `Forbidden`,
    `LimitExceeded`, ...) for a refusal, and otherwise `HttpError`.
    """

    def __init__(self, message: str, *, reason: str = "HttpError") -> None:
        super().__init__(message, reason=reason)


def quote(text: str) -> str:
    """Percent-encodes text for use as one segment of a path."""
    return urllib.parse.quote(text, safe="")


@dataclass(frozen=True)
class Request:
    """A request as it goes to the host. Header names are in lower case."""

    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    content: bytes = field(default=b"", repr=False)
    timeout: timedelta | None = None


@dataclass
class Response:
    """A whole reply. Header names are in lower case, and a repeated header's values are joined."""

    status_code: int
    content: bytes = field(default=b"", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    _about: str = field(default="the request", init=False, repr=False, compare=False)

    def raise_for_status(self) -> Self:
        """Fails unless the status is 2xx. A redirect fails too, as it was not followed."""
        if not 200 <= self.status_code < 300:
            raise HttpError(f"{self._about}: the server answered {self.status_code}")
        return self

    @property
    def text(self) -> str:
        """The body, which must be UTF-8, less any byte order mark."""
        try:
            return self.content.decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise HttpError(f"{self._about}: the reply is not UTF-8") from None

    def json(self) -> Any:
        """The body, parsed."""
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise HttpError(f"{self._about}: the reply is not JSON: {error}") from None


class Options(TypedDict, total=False):
    """The keywords of a request."""

    params: Mapping[str, str | int]
    """Encoded, and added to the URL's query."""
    headers: Mapping[str, str]
    content: bytes | str
    json: object
    """A body in place of `content`: whatever an object may hold, dataclasses too."""
    timeout: float | timedelta
    """Bounds each wait, in seconds if a number. The host's own limits hold in any case."""


class Client:
    """Sends requests through the host. Each returns the reply, whatever its status."""

    def __init__(self, send: Callable[[Request], Response]) -> None:
        self._send = send

    def request(self, method: str, url: str, **options: Unpack[Options]) -> Response:
        request = _prepare(method, url, options)
        parts = urllib.parse.urlsplit(request.url)
        about = f"{request.method} {parts.netloc}{parts.path}"
        try:
            response = self._send(request)
        except HttpError as error:
            raise HttpError(f"{about}: {error.message}", reason=error.reason) from None
        response._about = about
        return response

    def get(self, url: str, **options: Unpack[Options]) -> Response:
        return self.request("GET", url, **options)

    def post(self, url: str, **options: Unpack[Options]) -> Response:
        return self.request("POST", url, **options)

    def put(self, url: str, **options: Unpack[Options]) -> Response:
        return self.request("PUT", url, **options)

    def patch(self, url: str, **options: Unpack[Options]) -> Response:
        return self.request("PATCH", url, **options)

    def delete(self, url: str, **options: Unpack[Options]) -> Response:
        return self.request("DELETE", url, **options)


def _invalid(problem: str) -> HttpError:
    return HttpError(problem, reason="Invalid")


def _prepare(method: str, url: str, options: Options) -> Request:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(sorted(Options.__optional_keys__))
        raise TypeError(f"a request has no keyword {min(unknown)!r}: there are {known}")
    if not _TOKEN.fullmatch(method):
        raise _invalid(f"{method!r} is not an HTTP method")
    headers = {name.lower(): value for name, value in options.get("headers", {}).items()}
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name):
            raise _invalid(f"{name!r} is not a header name")
        if _CONTROL.search(value):
            raise _invalid(f"header {name} holds a line end or another control character")
    content = options.get("content", b"")
    if "json" in options:
        if "content" in options:
            raise TypeError("a request has one body: pass content or json")
        content = dumps(options["json"])
        headers.setdefault("content-type", "application/json")
    timeout = options.get("timeout")
    return Request(
        method.upper(),
        _with_query(url, options.get("params", {})),
        headers,
        content.encode() if isinstance(content, str) else content,
        None if timeout is None else timedelta(milliseconds=milliseconds(timeout)),
    )


def _with_query(url: str, params: Mapping[str, str | int]) -> str:
    malformed = _invalid("the URL is malformed: pass its parts through trimtab.http.quote")
    # Checked first, because `urlsplit` silently drops line ends.
    if not _VISIBLE_ASCII.fullmatch(url):
        raise malformed
    try:
        parts = urllib.parse.urlsplit(url)
    except ValueError:
        raise malformed from None
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise _invalid("the URL must start with https:// or http://")
    if "@" in parts.netloc:
        raise _invalid("the URL holds credentials: send them in a header")
    added = urllib.parse.urlencode(params, quote_via=urllib.parse.quote)
    return parts._replace(query="&".join(filter(None, [parts.query, added])), fragment="").geturl()
