"""Keeps the module's own files in its memory, where `import`, `open` and `os` find them.

A run has no file system, and what the interpreter knew of the build's is no longer valid there.
"""

import builtins
import errno
import io
import os
import posixpath
import stat
import sys
import tokenize
import zlib
from collections.abc import Iterator
from typing import Any, NoReturn, Self

_USELESS_FOLDERS = {"__pycache__", "ensurepip", "idlelib", "pydoc_data", "test", "tkinter"}
_USELESS_ENDINGS = (".so", ".pyi", ".pyx", ".c", ".h", ".wit", "examples-1.json")
_CHANGES = [
    *("chdir", "chmod", "link", "mkdir", "open", "remove", "rename", "replace", "rmdir"),
    *("symlink", "truncate", "unlink", "utime"),
]

# Where componentize-py puts the first of its paths.
_PROJECT = "/0"

# Each file's size, and its content compressed. One with none is there only during the build.
_files: dict[str, tuple[int, bytes | None]] = {}
_folders: dict[str, list[str]] = {"/": []}
_real_open = io.open
_real_stat = os.stat


def _pack(folder: str, takes_data: bool) -> None:
    """Outside a project's packages there may be a key or a kubeconfig, which must not ship."""
    names = _folders[folder] = []
    is_own = f"{folder}/".startswith(f"{_PROJECT}/")
    for entry in [*os.scandir(folder)]:
        if entry.is_dir() and (is_own or entry.name not in _USELESS_FOLDERS):
            _pack(entry.path, takes_data or posixpath.isfile(f"{entry.path}/__init__.py"))
        elif entry.is_file() and not (takes_data or entry.name.endswith(".py")):
            _files[entry.path] = (entry.stat().st_size, None)
        elif entry.is_file() and not entry.name.endswith(_USELESS_ENDINGS):
            with _real_open(entry.path, "rb") as file:
                content = file.read()
            level = 0 if entry.name.endswith(".gz") else 6
            _files[entry.path] = (len(content), zlib.compress(content, level))
        else:
            continue
        names.append(entry.name)


def _find(path: Any) -> str:
    whole = posixpath.normpath(posixpath.join("/", os.fsdecode(path)))
    if whole not in _files and whole not in _folders:
        raise FileNotFoundError(errno.ENOENT, "a module has only the files of its packages", path)
    return whole


def _refuse(path: object = None, *more: object, **keywords: object) -> NoReturn:
    raise OSError(errno.EROFS, "a module cannot write files: keep state in the cluster", path)


def _open(file: Any, mode: str = "r", buffering: int = -1, *rest: Any, **keywords: Any) -> Any:
    if isinstance(file, int):
        return _real_open(file, mode, buffering, *rest, **keywords)
    if set(mode) - set("rbt"):
        _refuse(file)
    if (path := _find(file)) in _folders:
        raise IsADirectoryError(errno.EISDIR, "it is a folder", file)
    if (packed := _files[path][1]) is None:
        return _real_open(path, mode, buffering, *rest, **keywords)
    content = _Content(zlib.decompress(packed))
    content.name = path
    return content if "b" in mode else io.TextIOWrapper(content, *rest[:3], **keywords)


class _Content(io.BytesIO):
    name = ""


def _stat(path: Any, **keywords: object) -> os.stat_result:
    if isinstance(path, int):
        return _real_stat(path)
    whole = _find(path)
    mode, size = (stat.S_IFREG, _files[whole][0]) if whole in _files else (stat.S_IFDIR, 0)
    return os.stat_result((mode | 0o555, hash(whole), 0, 1, 0, 0, size, 0, 0, 0))


def _listdir(path: Any = ".") -> list[str]:
    if (whole := _find(path)) in _files:
        raise NotADirectoryError(errno.ENOTDIR, "it is a file", path)
    return [*_folders[whole]]


def _readlink(path: Any, **keywords: object) -> NoReturn:
    raise OSError(errno.EINVAL, "it is no link", _find(path))


class _Entry:
    def __init__(self, folder: Any, name: str) -> None:
        self.name, self.path = name, posixpath.join(os.fsdecode(folder), name)

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, **keywords: object) -> bool:
        return _find(self.path) in _folders

    def is_file(self, **keywords: object) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, **keywords: object) -> os.stat_result:
        return _stat(self.path)


class _Scan:
    def __init__(self, path: Any = ".") -> None:
        self._entries = iter([_Entry(path, name) for name in _listdir(path)])

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def close(self, *failure: object) -> None: ...

    __exit__ = close


def install() -> None:
    for folder in {posixpath.normpath(one) for one in sys.path if posixpath.isdir(one)}:
        _pack(folder, takes_data=folder != _PROJECT)
    sys.dont_write_bytecode = True
    for module in (os, sys.modules["posix"]):
        vars(module).update(dict.fromkeys(_CHANGES, _refuse))
        vars(module).update(stat=_stat, lstat=_stat, listdir=_listdir, scandir=_Scan)
        vars(module).update(readlink=_readlink)
        vars(module).update(
            access=lambda path, mode, **_: not mode & os.W_OK and posixpath.exists(path)
        )
    for module in (builtins, io, sys.modules["_io"]):
        vars(module).update(open=_open)
    for module in (io, sys.modules["_io"]):
        vars(module).update(open_code=lambda path: _open(path, "rb"))
    vars(tokenize).update(_builtin_open=_open)


def seal() -> None:
    """Forgets the files that only the build can read."""
    for path in [path for path, (_, packed) in _files.items() if packed is None]:
        del _files[path]
        _folders[posixpath.dirname(path)].remove(posixpath.basename(path))
