"""The one list of passes. It only names them, since every xDSL tool reads it at its start.

The pass `shape-split` is the class `ShapeSplitPass` in the file `shape_split.py`.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

STAGES = {
    "nki": (
        "upstream/convert-upstream-to-nki",
        "nki/verify-target",
        "nki/check-hbm-usage",
        "nki/shape-split",
        "nki/check-double-row",
        "nki/check-mx-scales",
        "nki/order-instructions",
        "nki/match-cores",
        "nki/fence-collectives",
    ),
    "penguin": (
        "nki/convert-nki-to-penguin",
        "penguin/forward-loads",
        "penguin/propagate-copies",
        "penguin/fuse-arithmetic",
        "penguin/remove-dead-stores",
        "penguin/broadcast-via-matmul",
        "penguin/select-engines",
        "penguin/transpose-via-identity",
        "penguin/legalize-shapes",
        "penguin/unroll-loops",
        "penguin/schedule-instructions",
    ),
    "bir": (
        "penguin/convert-penguin-to-bir",
        "bir/order-column-tiles",
        "bir/track-psum-sums",
        "bir/protect-accumulators",
        "bir/allocate-memory",
        "bir/mark-accumulation-groups",
        "bir/load-activation-tables",
        "bir/lower-address-kinds",
        "bir/allocate-registers",
        "bir/hoist-loads",
        "bir/reuse-weights",
        "bir/link-cores",
        "bir/insert-semaphores",
        "bir/select-templates",
    ),
    "isa": ("bir/convert-bir-to-isa", "isa/emit-descriptors", "isa/validate-isa"),
}
"""For each level, the passes that enter it and finish its job.

A pass leaves alone what has been decided already, so IR of any level can take them all.
"""

_OTHERS = ("stablehlo/convert-stablehlo-to-linalg", "linalg/convert-linalg-to-nki", "isa/interpret")


def load(entry: str) -> Any:
    folder, name = entry.split("/")
    module = import_module(f"neuron_mlir.passes.{folder}.{name.replace('-', '_')}")
    return getattr(module, f"{name.title().replace('-', '')}Pass")


def all_passes() -> dict[str, Callable[[], Any]]:
    """A loader for each pass, as xDSL's tools take them."""
    entries = [*(entry for stage in STAGES.values() for entry in stage), *_OTHERS]
    pipeline = partial(resolve_name, "neuron_mlir.passes.pipeline:NeuronPipelinePass")
    return {entry.split("/")[1]: partial(load, entry) for entry in entries} | {
        "neuron-pipeline": pipeline
    }
