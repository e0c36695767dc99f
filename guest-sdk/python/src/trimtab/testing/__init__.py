"""Runs a module's functions under plain pytest, with no Wasm and no cluster.

A `Harness` serves reads from objects in memory, and a `Run` holds the calls that were made. It does
not imitate the host: writes change nothing, declarations are not checked, and nothing is merged,
defaulted or pruned. `trimtab render` runs a module through the real engine.
"""

from trimtab.testing._admission import Admission
from trimtab.testing._harness import Harness
from trimtab.testing._run import Call, Run

__all__ = ["Admission", "Call", "Harness", "Run"]
