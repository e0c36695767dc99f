"""The contract's exports, around a `Guest`."""

import random
import re
import traceback
from collections.abc import Sequence
from typing import cast

from componentize_py_types import Err
from trimtab_wit.exports import mutator, reconciler, validator

from trimtab._component.host import WasmHost, text
from trimtab._errors import Error, PermanentError, TemporaryError, milliseconds
from trimtab.raw import Cleanup, Guest, Webhooks

# componentize-py mounts each folder of the path under a number.
_MOUNT = re.compile(r'(?<=File ")/\d+/')
# Less than the host's limit on a message, so that it is never the innermost frames that are cut.
_MAX_TRACE = 12_000
_MAX_FRAMES = 50


class Exports:
    def __init__(self, guest: Guest, host: WasmHost, generators: Sequence[random.Random]) -> None:
        self._guest = guest
        # The host calls only those that the descriptor announces.
        self._webhooks = cast("Webhooks", guest)
        self._host = host
        self._generators = generators

    def _start(self) -> WasmHost:
        for generator in self._generators:
            generator.seed()
        return self._host

    def describe(self, config: str) -> str:
        try:
            return text(self._guest.describe(self._start(), config))
        except BaseException as error:
            message = _failure(error).message
        raise Err(message)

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

    def validate(self, webhook: str, request: str, config: str) -> validator.Verdict:
        try:
            verdict = self._webhooks.validate(self._start(), webhook, request, config)
            violations = [
                validator.Violation(text(one.field), text(one.message))
                for one in verdict.violations
            ]
            return validator.Verdict(violations, [*map(text, verdict.warnings)])
        except BaseException as error:
            message = _failure(error).message
        raise Err(message)

    def mutate(self, webhook: str, request: str, config: str) -> mutator.Mutation:
        try:
            mutation = self._webhooks.mutate(self._start(), webhook, request, config)
            before = None if mutation.before is None else text(mutation.before)
            return mutator.Mutation(before, text(mutation.after), [*map(text, mutation.warnings)])
        except BaseException as error:
            message = _failure(error).message
        raise Err(message)

    def convert(self, manifest: str, api_version: str, config: str) -> str:
        try:
            return text(self._webhooks.convert(self._start(), manifest, api_version, config))
        except BaseException as error:
            message = _failure(error).message
        raise Err(message)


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
        summary += ". It must be in pyproject.toml's dependencies, and need no native code"
    # The first frame is ours.
    frames = error.__traceback__ and error.__traceback__.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames, limit=-_MAX_FRAMES))
    return f"{summary}\n{_MOUNT.sub('', trace)[-_MAX_TRACE:].rstrip()}"
