"""Runs once, at build time. Every run starts from the memory that this leaves behind."""

import contextlib
import importlib
import logging
import random
from collections.abc import Iterator
from typing import Any

from trimtab._component import files, hashes, kubernetes, sockets
from trimtab._component.exports import Exports
from trimtab._component.host import WasmHost
from trimtab._component.warmup import warm_up
from trimtab._dispatch import Dispatcher
from trimtab._logs import HostHandler
from trimtab._module import Module
from trimtab._resources import Resource
from trimtab._shapes import record_of
from trimtab.raw import Guest

# What the standard library imports only when it is first needed. That would cost each run.
_CODECS = [
    *("ascii", "cp1252", "idna", "latin_1", "punycode", "unicode_escape"),
    *("utf_16", "utf_16_be", "utf_16_le", "utf_32", "utf_8_sig"),
]
_LAZY_IMPORTS = [
    *("_colorize", "_strptime", "_suggestions", "ast", "difflib", "heapq", "tokenize"),
    *("unicodedata", "warnings", *(f"encodings.{codec}" for codec in _CODECS)),
]


def prepare(entry: str, version: str | None) -> Exports:
    """Imports `entry`, which is `FILE:NAME`, and does all that need not be done in a run."""
    files.install()
    sockets.install()
    hashes.install()
    kubernetes.install()
    for name in _LAZY_IMPORTS:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    with _unseeded_generators() as generators:
        found = _load(entry)
    exports = Exports(_guest(entry, found, version), host := WasmHost(), generators)
    _route_logging(host)
    _resolve_annotations()
    warm_up()
    files.seal()
    return exports


def _load(entry: str) -> object:
    file, _, attribute = entry.partition(":")
    try:
        return getattr(importlib.import_module(file), attribute)
    except ImportError as error:
        error.add_note(
            "A package must be in pyproject.toml's dependencies, and must work without native code."
        )
        if (error.name or "").startswith("pydantic_core"):
            error.add_note("pydantic 2 is native. If kubernetes brought it, ask for kubernetes<37.")
        raise


def _guest(entry: str, found: Any, version: str | None) -> Guest:
    if isinstance(found, Guest):
        return found
    if isinstance(found, Module) or callable(found):
        return Dispatcher(found, version)
    raise TypeError(f"{entry} must be a Module, or a function from the config to one")


@contextlib.contextmanager
def _unseeded_generators() -> Iterator[list[random.Random]]:
    """Finds each `random.Random()` that is made on import, or it would repeat itself in every run.

    componentize-py sees to the one behind `random.random()`.
    """
    generators: list[random.Random] = []
    seed = random.Random.seed

    def noting(self: random.Random, a: Any = None, version: int = 2) -> None:
        generators[:] = [other for other in generators if other is not self]
        if a is None:
            generators.append(self)
        seed(self, a, version)

    random.Random.seed = noting  # type: ignore[method-assign]
    try:
        yield generators
    finally:
        random.Random.seed = seed  # type: ignore[method-assign]


def _route_logging(host: WasmHost) -> None:
    root = logging.getLogger()
    # Handlers that `basicConfig` made would log every line a second time.
    root.handlers[:] = [HostHandler(host)]
    if root.level == logging.WARNING:
        root.setLevel(logging.INFO)


def _resolve_annotations() -> None:
    classes: list[type] = [Resource]
    for cls in classes:
        classes.extend(cls.__subclasses__())
        record_of(cls)
