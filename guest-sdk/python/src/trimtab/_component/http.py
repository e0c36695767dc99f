"""Sends a request through `wasi:http`. A resource must be dropped before its parent is."""

import re
import urllib.parse
from datetime import timedelta

from componentize_py_types import Err, Ok
from trimtab_wit.imports import outgoing_handler, streams
from trimtab_wit.imports import wasi_http_types as wasi

from trimtab.http import HttpError, Request, Response

# The most that `blocking-write-and-flush` takes.
_WRITE_SIZE = 4096
_READ_SIZE = 64 * 1024
_METHODS: dict[str, wasi.Method] = {
    "GET": wasi.Method_Get(),
    "HEAD": wasi.Method_Head(),
    "POST": wasi.Method_Post(),
    "PUT": wasi.Method_Put(),
    "PATCH": wasi.Method_Patch(),
    "DELETE": wasi.Method_Delete(),
}
# How the host words a refusal.
_REFUSAL = re.compile(r"([A-Z][A-Za-z]*): (.*)", re.DOTALL)


def send(request: Request) -> Response:
    outgoing = _head(request)
    try:
        body = outgoing.body()
        with outgoing_handler.handle(outgoing, _options(request.timeout)) as future:
            # A refusal closes the body early, and the reply says more about it than the write does.
            unwritten = _write(body, request.content)
            with _wait(future) as incoming:
                if unwritten is not None and incoming.status() < 300:
                    raise unwritten
                return _read(incoming)
    except Err as error:
        cause = error.value
    raise _failure(cause)


def _head(request: Request) -> wasi.OutgoingRequest:
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    if request.content:
        headers["content-length"] = str(len(request.content))
    fields = wasi.Fields()
    for name, value in headers.items():
        try:
            fields.append(name, value.encode())
        except Err:
            message = f"the host does not let a module set header {name}"
            raise HttpError(message, reason="Invalid") from None
    url = urllib.parse.urlsplit(request.url)
    outgoing = wasi.OutgoingRequest(fields)
    try:
        outgoing.set_method(_METHODS.get(request.method) or wasi.Method_Other(request.method))
        outgoing.set_scheme(wasi.Scheme_Http() if url.scheme == "http" else wasi.Scheme_Https())
        outgoing.set_authority(url.netloc)
        outgoing.set_path_with_query((url.path or "/") + (f"?{url.query}" if url.query else ""))
    except Err:
        raise HttpError("the host does not accept this method or URL", reason="Invalid") from None
    return outgoing


def _options(timeout: timedelta | None) -> wasi.RequestOptions | None:
    if timeout is None:
        return None
    nanoseconds = min(timeout // timedelta(microseconds=1) * 1000, 2**64 - 1)
    options = wasi.RequestOptions()
    options.set_connect_timeout(nanoseconds)
    options.set_first_byte_timeout(nanoseconds)
    options.set_between_bytes_timeout(nanoseconds)
    return options


def _write(body: wasi.OutgoingBody, content: bytes) -> HttpError | None:
    try:
        with body.write() as stream:
            for start in range(0, len(content), _WRITE_SIZE):
                stream.blocking_write_and_flush(bytes(content[start : start + _WRITE_SIZE]))
        wasi.OutgoingBody.finish(body, None)
    except Err as error:
        return _failure(error.value)
    return None


def _wait(future: wasi.FutureIncomingResponse) -> wasi.IncomingResponse:
    with future.subscribe() as ready:
        ready.block()
    match future.get():
        case Ok(Ok(incoming)):
            return incoming
        case Ok(Err(code)):
            raise _failure(code)
        case _:
            raise _failure(None)


def _read(incoming: wasi.IncomingResponse) -> Response:
    headers: dict[str, str] = {}
    with incoming.headers() as fields:
        for name, raw in fields.entries():
            key, value = name.lower(), raw.decode(errors="replace")
            headers[key] = f"{headers[key]}, {value}" if key in headers else value
    chunks = []
    with incoming.consume() as body, body.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(_READ_SIZE))
        except Err as error:
            if not isinstance(error.value, streams.StreamError_Closed):
                raise _failure(error.value) from None
    return Response(incoming.status(), b"".join(chunks), headers)


def _failure(cause: object) -> HttpError:
    match cause:
        case streams.StreamError_LastOperationFailed(error):
            return _failure(wasi.http_error_code(error))
        case None | streams.StreamError_Closed():
            return HttpError("the exchange ended early")
        case wasi.ErrorCode_InternalError(str(message)):
            refusal = _REFUSAL.fullmatch(message)
            return HttpError(refusal[2], reason=refusal[1]) if refusal else HttpError(message)
        case _:
            return HttpError(type(cause).__name__.removeprefix("ErrorCode_"))
