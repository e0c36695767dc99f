"""The contract's exports, around a `Guest`."""

import random
import re
import traceback
from collections.abc import Sequence

from componentize_py_types import Err
from trimtab_wit.exports import reconciler

from trimtab._component.host import WasmHost, text
from trimtab._errors import Error, PermanentError, TemporaryError, milliseconds
from trimtab.raw import Cleanup, Guest

# componentize-py mounts each folder of the path under a number.
_MOUNT = re.compile(r'(?<=File ")/\d+/')
# Less than the host's limit on a message, so that it is never the innermost frames that are cut.
_MAX_TRACE = 12_000
_MAX_FRAMES = 50


class Exports:
    def __init__(self, guest: Guest, host: WasmHost, generators: Sequence[random.Random]) -> None:
        self._guest = guest
        self._host = host
        self._generators = generators

    def _start(self) -> WasmHost:
        for generator in self._generators:
            generator.seed()
        return self._host

    def describe(self, config: str) -> str:
        try:
            return text(self._guest.describe(self._start(), config))
        except Error as error:
            message = str(error.message)
        except BaseException as error:
            message = _uncaught(error)
        raise Err(text(message))

    def reconcile(self, controller: str, primary: str, config: str) -> None:
        try:
            return self._guest.reconcile(self._start(), controller, primary, config)
        except BaseException as error:
            failure = _failure(error)
        raise Err(failure)

    def finalize(self, controller: str, primary: str, config: str) -> reconciler.Cleanup:
        try:
            cleanup = self._guest.finalize(self._start(), controller, primary, config)
        except BaseException as error:
            failure = _failure(error)
        else:
            return (
                reconciler.Cleanup.DONE if cleanup is Cleanup.DONE else reconciler.Cleanup.PENDING
            )
        raise Err(failure)


def _failure(error: BaseException) -> reconciler.Failure:
    retry: reconciler.Retry = reconciler.Retry_Backoff()
    if not isinstance(error, Error):
        reason = "StackOverflow" if isinstance(error, RecursionError) else "Panic"
        return reconciler.Failure(reason, text(_uncaught(error)), retry)
    if isinstance(error, PermanentError):
        retry = reconciler.Retry_OnChange()
    elif isinstance(error, TemporaryError) and error.delay is not None:
        retry = reconciler.Retry_After(milliseconds(error.delay))
    return reconciler.Failure(text(str(error.reason)), text(str(error.message)), retry)


def _uncaught(error: BaseException) -> str:
    """What went wrong comes first, as an Event has room for little else; then the traceback."""
    summary = f"{type(error).__name__}: {error}"[:1000]
    if isinstance(error, ModuleNotFoundError):
        summary += ". A module holds only what is imported at build time: import it at a file's top"
    # The first frame is ours.
    frames = error.__traceback__ and error.__traceback__.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames, limit=-_MAX_FRAMES))
    return f"{summary}\n{_MOUNT.sub('', trace)[-_MAX_TRACE:].rstrip()}"
