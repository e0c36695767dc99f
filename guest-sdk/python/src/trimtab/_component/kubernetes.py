"""Puts off all of the `kubernetes` package but what is asked for.

Importing its models would else bring its whole client, which no run can use, into the snapshot.
"""

import importlib
import importlib.util
import sys
from types import ModuleType


def _defer(name: str) -> ModuleType | None:
    if (spec := importlib.util.find_spec(name)) is None or (loader := spec.loader) is None:
        return None
    package = sys.modules[name] = importlib.util.module_from_spec(spec)

    def find(attribute: str) -> object:
        if attribute.startswith("V") and attribute[1:2].isdigit():
            return getattr(importlib.import_module(f"{name}.models"), attribute)
        if importlib.util.find_spec(f"{name}.{attribute}"):
            return importlib.import_module(f"{name}.{attribute}")
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = find
    return package


def install() -> None:
    if _defer("kubernetes"):
        _defer("kubernetes.client")
