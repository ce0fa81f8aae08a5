"""Reductions over the last free axes of a tile, and the normalisations built on them."""

import builtins
import math
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.nki import isa
from neuron_mlir.nki.isa.compute import reduced_axes
from neuron_mlir.nki.language import arithmetic, integers
from neuron_mlir.nki.language.tiles import as_words, copy, dtype_or
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.operands import Operator, number, tensor
from neuron_mlir.tracing.tensor import NkiTensor

__all__ = ["all", "max", "mean", "min", "prod", "rms_norm", "softmax", "sum", "var"]


def _reduction(name: str, fold: Operator) -> Operator:
    def apply(x: NkiTensor, axis: Any, dtype: Any = None, keepdims: bool = False) -> NkiTensor:
        axes = reduced_axes(tensor(x, "x").shape, axis)
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
        shape += [1] * (2 - len(shape))
        is_count = x.dtype is DType.bool_ and fold is arithmetic.add
        wanted = dtype_of(DType.int32 if is_count and dtype is None else dtype_or(dtype, x))
        if wanted in integers.WORDS and x.dtype.is_integer and not is_count:
            kept = math.prod(x.shape[1 : builtins.min(axes)])
            rows = integers.folded(fold.name, as_words(x).reshape((len(x), kept, -1)))
            return copy(rows, wanted).reshape(shape)
        last = tuple(range(builtins.min(axes), x.ndim))
        isa.tensor_reduce(result := NkiTensor(shape, wanted), fold, x, last)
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


def all(x: NkiTensor, axis: Any, dtype: Any = None) -> NkiTensor:
    """1 where no element along `axis` is 0, else 0."""
    return min(arithmetic.not_equal(tensor(x, "x"), 0, DType.float32), axis, dtype_or(dtype, x))


def var(x: NkiTensor, axis: Any, dtype: Any = None, keepdims: bool = False) -> NkiTensor:
    """The population variance. As the vendor documents, it keeps its axes whatever `keepdims`."""
    centred = arithmetic.subtract(x, mean(x, axis, DType.float32, True), DType.float32)
    return mean(arithmetic.square(centred), axis, dtype_or(dtype, x), True)


def softmax(x: NkiTensor, axis: Any = -1, dtype: Any = None) -> NkiTensor:
    """Computed in float32, with the maximum taken off first."""
    shifted = arithmetic.subtract(x, max(x, axis, DType.float32, True), DType.float32)
    powers = arithmetic.exp(shifted)
    share = arithmetic.reciprocal(sum(powers, axis, keepdims=True))
    return arithmetic.multiply(powers, share, dtype_or(dtype, x))


def rms_norm(
    x: NkiTensor,
    w: NkiTensor,
    axis: Any,
    n: int,
    epsilon: float = 1e-6,
    dtype: Any = None,
    compute_dtype: Any = None,
) -> NkiTensor:
    """`x * w / sqrt(sum(x ** 2) / n + epsilon)`, with float32 or `compute_dtype` in between."""
    if (count := number(n, "n")) <= 0:
        raise Error(f"n counts the values of one norm, so it cannot be {n}", "bad-argument")
    between = DType.float32 if compute_dtype is None else compute_dtype
    total = sum(arithmetic.square(x, between), axis, DType.float32, True)
    mean_square = arithmetic.multiply(total, 1 / count)
    scale = arithmetic.rsqrt(arithmetic.add(mean_square, number(epsilon, "epsilon")), between)
    return arithmetic.multiply(arithmetic.multiply(x, scale, between), w, dtype_or(dtype, x))
