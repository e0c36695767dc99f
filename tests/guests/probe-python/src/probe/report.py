"""Tells the test about a run, through the host's log."""

import zlib

from probe.step import compact, map_strings
from trimtab import Object
from trimtab.raw import Host

_PART_CODE_POINTS = 1500
_LONGEST_STRING = 1024


def begin(host: Host, call: str, metadata: Object) -> None:
    header = {key: metadata.get(key) for key in ("uid", "resourceVersion", "generation")}
    host.log("info", f"probe:begin {compact({'call': call} | header)}", {})


def end(host: Host, results: list[object]) -> None:
    text = compact(results)
    starts = range(0, len(text), _PART_CODE_POINTS)
    for start in starts:
        what = "end" if start == starts[-1] else "more"
        host.log("info", f"probe:{what} {text[start : start + _PART_CODE_POINTS]}", {})


def abridge(result: object) -> object:
    def shorten(text: str) -> str:
        encoded = text.encode()
        if len(encoded) <= _LONGEST_STRING:
            return text
        return f"<{len(encoded)} bytes, crc32 {zlib.crc32(encoded):08x}>"

    return map_strings(result, shorten)
