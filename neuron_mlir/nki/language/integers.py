"""Exact arithmetic on 32-bit integers, which all but GpSimd would pass through float32."""

import numpy as np

from neuron_mlir.dialects.instructions.compute import INTEGER_TESTS
from neuron_mlir.nki import isa
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import integer_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.operands import Operator
from neuron_mlir.tracing.tensor import NkiTensor

WORDS = (DType.int32, DType.uint32)
WRAPPING = (AluOp.add, AluOp.subtract, AluOp.multiply)
"""These give the same bits for either sign."""
EXACT = (*WRAPPING, *INTEGER_TESTS)
"""The operators that `tensor_tensor` applies exactly to such tiles in SBUF."""

_SIGN_BIT = 31


def holds(dtype: DType, constant: float) -> bool:
    limits = np.iinfo(integer_dtype(dtype))
    return constant % 1 == 0 and limits.min <= constant <= limits.max


def _combined(name: str, x: NkiTensor, y: NkiTensor) -> NkiTensor:
    isa.tensor_tensor(result := NkiTensor(x.shape, x.dtype), x, y, Operator(name))
    return result


def magnitude(x: NkiTensor) -> NkiTensor:
    """Of a new SBUF tile."""
    return _combined(AluOp.multiply, x, _by_top_bit(x, 1, -1)) if x.dtype is DType.int32 else x


def of_other_sign(x: NkiTensor) -> NkiTensor:
    """A new int32 tile as uint32 or the reverse. Like any cast, it saturates."""
    signed = x.view(DType.int32)
    if x.dtype is DType.int32:
        return _combined(AluOp.bitwise_and, signed, _by_top_bit(signed, -1, 0)).view(DType.uint32)
    result = _combined(AluOp.bitwise_or, signed, _by_top_bit(signed, 0, -1))
    isa.tensor_scalar(result, result, Operator(AluOp.bitwise_and), (1 << _SIGN_BIT) - 1)
    return result


def folded(name: str, rows: NkiTensor) -> NkiTensor:
    """Reduce the last axis of an SBUF tile, in place: each step folds its halves together."""
    count = rows.shape[-1]
    while half := count // 2:
        count -= half
        kept = rows[..., :half]
        isa.tensor_tensor(kept, kept, rows[..., count : count + half], Operator(name))
    return rows[..., :1]


def _by_top_bit(x: NkiTensor, if_clear: int, if_set: int) -> NkiTensor:
    isa.tensor_scalar(bit := NkiTensor(x.shape, x.dtype), x, Operator(AluOp.right_shift), _SIGN_BIT)
    scale, add = Operator(AluOp.multiply), Operator(AluOp.add)
    isa.tensor_scalar(bit, bit, scale, if_set - if_clear, op1=add, operand1=if_clear)
    return bit
