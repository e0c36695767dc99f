"""Builds the project in the current folder, and prints the module's path. `trimtab build` runs it.

It is a script, and imports nothing but the standard library.
"""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

COMPONENTIZE_PY = "componentize-py==0.25.1"
# A run has no system whose zones `zoneinfo` could read.
TIME_ZONES = "tzdata"
# Native code cannot run in a component, but PyYAML, MarkupSafe and others do without theirs. So
# wheels for one fixed platform will do, whatever this machine is: a guest never loads their `.so`.
GUEST_WHEELS = [
    *("--only-binary=:all:", "--python-version=3.14", "--implementation=cp"),
    *("--platform=manylinux2014_x86_64", "--platform=manylinux_2_28_x86_64"),
]
PACKAGE = Path(__file__).resolve().parent
# Each comes after those that it uses.
WIT_FILES = ["clocks.wit", "io.wit", "http.wit", "controller.wit", "world.wit"]
BINDINGS = [
    *(f"--wit-path={PACKAGE / '_wit' / name}" for name in WIT_FILES),
    "--world=trimtab:python/python-module",
    "--world-module=trimtab_wit",
]
ENTRY = """\
from trimtab._component.snapshot import prepare

_exports = prepare({entry!r}, {version!r})
Descriptor = Reconciler = Validator = Mutator = Converter = lambda: _exports
"""


class BuildError(Exception):
    """A problem that the user can mend, so it needs no traceback."""


@dataclass
class Project:
    name: str
    version: str | None
    entry: str
    dependencies: list[str]
    sources: Path


def read_project(folder: Path) -> Project:
    path = folder / "pyproject.toml"
    try:
        manifest = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise BuildError(f"{path} is not TOML: {error}") from None
    project = manifest.get("project", {})
    settings = manifest.get("tool", {}).get("trimtab", {})
    if unknown := settings.keys() - {"module", "sdk"}:
        raise BuildError(f"{path}: [tool.trimtab] has module and sdk, and no {min(unknown)}")
    name, entry = project.get("name"), settings.get("module")
    if not (isinstance(name, str) and re.fullmatch(r"\w[-\w.]*", name)):
        raise BuildError(f'{path} needs a name under [project], as in name = "my-operator"')
    if not (isinstance(entry, str) and re.fullmatch(r"[\w.]+:\w+", entry)):
        raise BuildError(
            f'{path} needs module = "FILE:NAME" under [tool.trimtab]: "controller:module" is the '
            "variable `module` in src/controller.py"
        )
    sources = folder / "src" if (folder / "src").is_dir() else folder
    return Project(name, project.get("version"), entry, _dependencies(path, project), sources)


def _dependencies(path: Path, project: dict[str, Any]) -> list[str]:
    listed = project.get("dependencies", [])
    if not (isinstance(listed, list) and all(isinstance(one, str) for one in listed)):
        raise BuildError(f"{path}: dependencies must be a list of strings")
    # The SDK is the one that this file is part of, and is never fetched.
    return [one for one in listed if not re.match(r"\s*trimtab[-_.]sdk(?![-\w.])", one, re.I)]


def install(folder: Path, requirements: list[str], flags: list[str], remedy: str) -> None:
    """Makes `folder` hold these packages and no others, unless it does."""
    stamp, wanted = folder / "requirements.json", json.dumps([requirements, flags])
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if requirements:
        if importlib.util.find_spec("pip") is None:
            raise BuildError(
                f"{sys.executable} has no pip: run `python3 -m ensurepip`, or install your "
                "system's package (python3-pip on Debian)"
            )
        print(f"Installing {', '.join(requirements)}", file=sys.stderr)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-user"]
        command = [*pip, "--no-warn-conflicts", f"--target={folder}", *flags, "--", *requirements]
        quiet = {"PIP_ROOT_USER_ACTION": "ignore", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        _run(command, quiet | {"PIP_REQUIRE_VIRTUALENV": "0"}, f"pip failed: {remedy}")
    stamp.write_text(wanted)


def _run(command: list[str], variables: dict[str, str], problem: str) -> None:
    # Our stdout is kept for the module's path.
    done = subprocess.run(command, env=os.environ | variables, stdout=sys.stderr, check=False)
    if done.returncode != 0:
        raise BuildError(problem)


def copy_sources(source: Path, copy: Path, project: Path) -> None:
    """componentize-py leaves bytecode beside the sources, and follows no link out of a folder."""

    def litter(folder: str, names: list[str]) -> list[str]:
        output = ("target", "venv") if Path(folder) == project else ()
        return [name for name in names if name.startswith(".") or name in ("__pycache__", *output)]

    shutil.copytree(source, copy, ignore=litter)


def build(folder: Path) -> Path:
    project = read_project(folder)
    target = folder / "target"
    tools, guest = target / "python" / "tools", target / "python" / "guest"
    install(tools, [COMPONENTIZE_PY], [], "the first build needs a package index")
    remedy = "each dependency needs a wheel for Python 3.14"
    install(
        guest / "lib" / "site-packages", [*project.dependencies, TIME_ZONES], GUEST_WHEELS, remedy
    )

    module = target / f"{project.name}.wasm"
    with tempfile.TemporaryDirectory(dir=target) as name:
        scratch = Path(name)
        copy_sources(project.sources, scratch / "project", folder)
        copy_sources(PACKAGE, scratch / "sdk" / "trimtab", folder)
        entry = ENTRY.format(entry=project.entry, version=project.version)
        (scratch / "sdk" / "trimtab_entry.py").write_text(entry, encoding="utf-8")
        command = [
            *(sys.executable, "-P", "-c", "import componentize_py; componentize_py.script()"),
            *("--quiet", *BINDINGS, "componentize", "trimtab_entry"),
            *(f"--python-path={scratch / part}" for part in ("project", "sdk")),
            f"--output={scratch / module.name}",
        ]
        # Without an environment of its own it would take packages from this machine's Python.
        variables = {"PYTHONPATH": str(tools), "VIRTUAL_ENV": str(guest), "RUST_BACKTRACE": "0"}
        _run(command, variables, f"cannot build {project.entry}: see the messages above")
        # In one step, as a host may be watching the file.
        (scratch / module.name).replace(module)
    return module


if __name__ == "__main__":
    try:
        print(build(Path.cwd()))
    except (BuildError, OSError) as failure:
        sys.exit(f"error: {failure}")
