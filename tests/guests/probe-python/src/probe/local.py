"""The steps that need nothing but the language and WASI."""

import itertools
import os
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

from trimtab import Object

_instance = itertools.count(1)
_kept: list[bytes] = []


def _length(step: Object) -> int:
    value = step.get("value") or ""
    return len(value.encode() if isinstance(value, str) else value)


def _ambient(_step: Object) -> Object:
    try:
        files = len(list(Path("/").iterdir()))
    except OSError:
        files = 0
    return {"variables": len(os.environ), "files": files}


def _panic(step: Object) -> None:
    raise RuntimeError(step.get("message", ""))


def _print(step: Object) -> None:
    stream = sys.stderr if step.get("stream") == "stderr" else sys.stdout
    print(step.get("text", ""), end="", file=stream)


def _spin(step: Object) -> None:
    """Without a time it never calls the host, so only preemption can end it."""
    end = time.monotonic() + step["ms"] / 1000 if "ms" in step else None
    while end is None or time.monotonic() < end:
        sum(range(10_000))


def _allocate(step: Object) -> None:
    for _ in range(step["mib"]) if "mib" in step else itertools.count():
        _kept.append(b"\1" * (1 << 20))


def _recurse(step: Object) -> int:
    return _recurse(step) + 1


OPS: dict[str, Callable[[Object], object]] = {
    "echo": lambda step: step.get("value"),
    "length": _length,
    "text": lambda step: step.get("value", "") * step.get("times", 1),
    "random": lambda _: f"{random.getrandbits(64):016x}",
    "now": lambda _: time.time_ns() // 1_000_000,
    "instance": lambda _: next(_instance),
    "ambient": _ambient,
    "panic": _panic,
    "print": _print,
    "sleep": lambda step: time.sleep(step.get("ms", 0) / 1000),
    "spin": _spin,
    "allocate": _allocate,
    "recurse": _recurse,
}
