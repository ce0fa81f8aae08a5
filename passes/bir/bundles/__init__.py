"""The bundles of each instruction of `bir`, as opcodes and field values."""

from neuron_mlir.passes.bir.bundles import (  # noqa: F401 (they fill ENCODERS)
    collectives,
    compute,
    gathers,
    matmul,
    random,
    registers,
    search,
    selection,
    statistics,
)
from neuron_mlir.passes.bir.bundles.operands import ENCODERS

__all__ = ["ENCODERS"]
