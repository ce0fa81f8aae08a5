"""The `xdsl.universe` entry point, through which `xdsl-opt` finds our dialects, passes and target.

Every xDSL tool loads it at its start, so it only names things: they are imported on first use.
That is also the one chance to correct how the tool reads floats, before it reads any.
"""

from functools import partial
from importlib import import_module
from typing import Any

from xdsl.universe import Universe

from neuron_mlir.dialects import all_dialects
from neuron_mlir.dialects.upstream.literals import correct_stock_parser

_PASSES = {
    "linalg": "convert-linalg-to-nki",
    "nki": "verify-target check-hbm-usage shape-split check-double-row check-mx-scales "
    "order-instructions match-cores fence-collectives convert-nki-to-penguin",
    "penguin": "select-engines transpose-via-identity legalize-shapes convert-penguin-to-bir",
    "bir": "order-column-tiles track-psum-sums protect-accumulators allocate-memory "
    "mark-accumulation-groups load-activation-tables lower-address-kinds allocate-registers "
    "hoist-loads reuse-weights link-cores insert-semaphores select-templates convert-bir-to-isa",
    "isa": "emit-descriptors validate-isa interpret",
}
"""By folder. The pass `shape-split` is the class `ShapeSplitPass` in the file `shape_split.py`."""


def _load(module: str, name: str, suffix: str = "Pass") -> Any:
    found = import_module(f"neuron_mlir.passes.{module}")
    return getattr(found, name.title().replace("-", "") + suffix)


correct_stock_parser()

UNIVERSE = Universe(
    all_dialects=all_dialects(),
    all_passes={
        name: partial(_load, f"{folder}.{name.replace('-', '_')}", name)
        for folder, names in _PASSES.items()
        for name in names.split()
    }
    | {"neuron-pipeline": partial(_load, "pipeline", "neuron-pipeline")},
    all_targets={"nki-python": partial(_load, "nki.python", "nki-python", "Target")},
)
