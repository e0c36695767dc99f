"""Why a run failed, and when to try again."""

import math
from datetime import timedelta
from typing import Any

# Far beyond any host's ceiling, and still a valid timedelta.
_MAX_MILLISECONDS = 2**53


class Error(Exception):
    """Fails the run. The host logs it, reports it in an Event and retries with back-off.

    `reason` is one CamelCase word, as in a condition or an Event.
    """

    def __init__(self, message: str, *, reason: str = "ReconcileError") -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


class TemporaryError(Error):
    """Fails the run, and retries after `delay` (in seconds, if a number) or with back-off."""

    def __init__(
        self,
        message: str,
        *,
        reason: str = "ReconcileError",
        delay: float | timedelta | None = None,
    ) -> None:
        super().__init__(message, reason=reason)
        self.delay = None if delay is None else timedelta(milliseconds=milliseconds(delay))


class PermanentError(Error):
    """Fails the run, with no retry until the primary or something that the run read changes."""


class AdmissionError(Error):
    """Refuses a request, when a validator raises it. Anywhere else it is an error like any other.

    `field` is a path such as `spec.replicas`.
    """

    def __init__(self, message: str, *, field: str = "") -> None:
        super().__init__(message, reason="Invalid")
        self.field = field


class ApiError(Error):
    """A call that the host or the API server refused.

    `reason` is from an open set: Kubernetes' (`NotFound`, `Conflict`, `Forbidden`, `Invalid`, ...)
    and the host's (`NotDeclared`, `OutOfScope`, `AlreadyOwned`, `UnknownKind`, `Unavailable`,
    `LimitExceeded`). `status` is the API server's Status, if it sent one.
    """

    def __init__(self, message: str, *, reason: str, status: dict[str, Any] | None = None) -> None:
        super().__init__(message, reason=reason)
        self.status = status


def milliseconds(delay: float | timedelta) -> int:
    """Rounds up, so that a run asked for at a deadline does not come before it."""
    if isinstance(delay, timedelta):
        return max(0, -(-delay // timedelta(milliseconds=1)))
    return math.ceil(min(max(round(delay * 1000, 3), 0), _MAX_MILLISECONDS))
