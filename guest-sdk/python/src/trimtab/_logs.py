"""Sends the standard `logging` to the host's log."""

import logging

from trimtab.raw import Host, Level

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_LEVELS: list[tuple[int, Level]] = [
    (logging.ERROR, "error"),
    (logging.WARNING, "warn"),
    (logging.INFO, "info"),
]


class HostHandler(logging.Handler):
    """What a call passes as `extra` becomes the line's fields."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host

    def emit(self, record: logging.LogRecord) -> None:
        level = next((name for least, name in _LEVELS if record.levelno >= least), None)
        try:
            fields = {key: str(one) for key, one in vars(record).items() if key not in _STANDARD}
            self._host.log(level or "debug", self.format(record), fields)
        except Exception:
            self.handleError(record)
