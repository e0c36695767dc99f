"""Makes the snapshot cheap to run from.

Every run is the interpreter's first, and pays for each page that it writes to. So whatever CPython
does only the first few times is done here, and the heap is left in one piece.
"""

import gc
from dataclasses import dataclass, field

from trimtab import Condition, Context, Metadata, Module, Resource, kinds
from trimtab._dispatch import Dispatcher
from trimtab._fields import dumps
from trimtab.testing import Harness

# Enough for the interpreter to specialise each instruction, and to settle where types vary.
_REHEARSALS = 100
_ballast: list[object] = []


@dataclass
class _Status:
    observed_generation: int | None = None
    conditions: list[Condition] = field(default_factory=list)


@dataclass
class _Sample(Resource, api_version="trimtab.dev/v1"):
    status: _Status | None = None


def _reconcile(cx: Context, sample: _Sample) -> None:
    cx.get(_Sample, sample.metadata.name)
    cx.list(kinds.ConfigMap, labels=sample.metadata.labels)
    cx.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})
    cx.set_status(_Status(conditions=[Condition.ready("Up")]))


def _rehearse() -> None:
    """Runs the SDK's own code. The module's is left alone, as it may change globals."""
    module = Module("rehearsal")
    module.on.reconcile(_Sample, name="sample")(_reconcile)
    guest, harness = Dispatcher(module, None), Harness()
    now = harness.run(lambda cx, _: cx.now(), {}).result
    metadata = Metadata(name="a", labels={"a": "b"}, generation=1, creation_timestamp=now)
    primary = dumps(_Sample(_Status(1, [Condition.ready("Up")]), metadata=metadata))
    for _ in range(_REHEARSALS):
        harness.run(lambda cx, _: guest.reconcile(cx.host, "sample", primary, "{}"), {})


def _fill_holes() -> None:
    """Uses up the heap's free gaps, or a run's few objects would be strewn over many pages."""
    # Made at its full size first, as a list that grows leaves gaps of its own.
    _ballast.extend([None] * 50_000)
    slots = iter(range(len(_ballast)))
    # An id is an address, and only the heap's end has room for a block this large.
    end = id(bytes(1 << 20))
    for size in (4096, 512, 64, 8, 0):
        for slot in slots:
            _ballast[slot] = bytes(size) if size else object()
            if id(_ballast[slot]) >= end:
                break


def warm_up() -> None:
    gc.collect()
    _rehearse()
    _fill_holes()
    # The collector would write to every object's header, and so copy every page in each run.
    gc.freeze()
