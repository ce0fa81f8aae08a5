"""The rules of `verify-target` that concern one kind of instruction."""

from neuron_mlir.passes.nki.rules import (  # noqa: F401 (they fill RULES)
    collectives,
    compute,
    gathers,
    matmul,
    movement,
    random,
    search,
    selection,
    statistics,
)
from neuron_mlir.passes.nki.rules.base import RULES

__all__ = ["RULES"]
