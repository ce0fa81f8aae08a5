"""Reductions over the last free axes of a tile."""

import math
from typing import Any

from neuron_mlir.nki import isa
from neuron_mlir.nki.isa.compute import reduced_axes
from neuron_mlir.nki.language import arithmetic
from neuron_mlir.nki.language.tiles import dtype_or
from neuron_mlir.nki.operands import Operator, tensor
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.numerics.dtypes import DType


def _reduction(name: str, fold: Operator) -> Operator:
    def apply(x: NkiTensor, axis: Any, dtype: Any = None, keepdims: bool = False) -> NkiTensor:
        axes = reduced_axes(tensor(x, "x").shape, axis)
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
        result = NkiTensor(shape + [1] * (2 - len(shape)), dtype_or(dtype, x))
        isa.tensor_reduce(result, fold, x, axis)
        return result

    apply.__qualname__ = name
    return Operator(fold.name, apply)  # as an op, nl.max means nl.maximum


sum = _reduction("sum", arithmetic.add)
prod = _reduction("prod", arithmetic.multiply)
max = _reduction("max", arithmetic.maximum)
min = _reduction("min", arithmetic.minimum)


def mean(x: NkiTensor, axis: Any, dtype: Any = None, keepdims: bool = False) -> NkiTensor:
    total = sum(x, axis, DType.float32, keepdims)
    count = math.prod(x.shape[number] for number in reduced_axes(x.shape, axis))
    return arithmetic.multiply(total, 1 / count, dtype_or(dtype, x))
