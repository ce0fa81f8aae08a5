"""The rules of `verify-target` that concern one kind of instruction."""

from neuron_mlir.passes.nki.rules import compute, matmul, movement  # noqa: F401 (they fill RULES)
from neuron_mlir.passes.nki.rules.base import RULES

__all__ = ["RULES"]
