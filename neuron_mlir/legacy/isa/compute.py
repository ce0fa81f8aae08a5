"""Arithmetic on the Tensor, Vector and Scalar engines."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from neuron_mlir.arch import Feature
from neuron_mlir.legacy import moves
from neuron_mlir.legacy.dtypes import promote
from neuron_mlir.legacy.isa.frames import Frame
from neuron_mlir.legacy.language import arithmetic, matrices, reductions
from neuron_mlir.legacy.results import issued, operation, operator_of, tile
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import isa
from neuron_mlir.nki import language as current
from neuron_mlir.nki.isa.booleans import TESTS
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import current_target

__all__ = [
    "activation",
    "activation_reduce",
    "dropout",
    "nc_matmul",
    "reciprocal",
    "scalar_tensor_tensor",
    "tensor_reduce",
    "tensor_scalar",
    "tensor_scalar_reduce",
    "tensor_tensor",
    "tensor_tensor_scan",
]

_REMAINDERS = ("mod", "fmod")
"""The vendor's ALU had these."""
_LOGIC = (*TESTS, "bitwise_and", "bitwise_or", "bitwise_xor", "maximum", "minimum", "copy")


def _stage(frame: Frame, op: Any, value: Any, role: str) -> tuple[Any, Any]:
    """A bitwise operator takes bits like those of the data, and any other takes float32."""
    operator = operator_of(op)
    is_bitvec = operator and operator.name in AluOp.__members__ and AluOp[operator.name].is_bitvec
    return operator, frame.column(
        value, role, frame.main[0].element if is_bitvec else DType.float32
    )


def _result_dtype(tiles: Sequence[Tensor], *ops: Any) -> DType:
    """Arithmetic on truth values gives numbers, which `bool` could not hold."""
    common = reduce(promote, (each.element for each in tiles))
    is_logic = all(op is None or operator_of(op).name in _LOGIC for op in ops)
    return DType.float32 if common is DType.bool_ and not is_logic else common


@operation
def activation(
    op: Any,
    data: Any,
    *,
    bias: Any = None,
    scale: Any = 1.0,
    reduce_op: Any = None,
    reduce_res: Any = None,
    reduce_cmd: Any = isa.reduce_cmd.idle,
    mask: Any = None,
    dtype: Any = None,
) -> Tensor:
    """op(data * scale + bias). `reduce_cmd` sums it, and `reduce_res` takes the sum."""
    frame, function, arch = Frame(mask, data=data), operator_of(op), current_target()

    def write(dst: NkiTensor) -> None:
        (x,) = frame.sources()
        shift, factor = frame.column(bias, "bias", None), frame.column(scale, "scale")
        takes_bias = function.name not in ("copy", "reciprocal")
        if shift is not None and not (takes_bias or arch.has(Feature.BIAS_BEFORE_ANY_FUNCTION)):
            stages = current.multiply, factor, False, current.add, moves.column(shift, len(x))
            x, shift, factor = (
                issued(isa.tensor_scalar, x.shape, DType.float32, x, *stages),
                None,
                1,
            )
        if isinstance(shift, int | float) and shift and not arch.has(Feature.INLINE_BIAS):
            shift = current.full((len(x), 1), shift, DType.float32)
        with frame.writing(reduce_res, "reduce_res") as total:
            isa.activation(
                dst, function, x, shift, factor, operator_of(reduce_op), total, reduce_cmd
            )

    return frame.result(write, dtype, _result_dtype(frame.main[:1], op))


@operation
def activation_reduce(
    op: Any,
    data: Any,
    *,
    reduce_op: Any,
    reduce_res: Any,
    bias: Any = None,
    scale: Any = 1.0,
    mask: Any = None,
    dtype: Any = None,
) -> Tensor:
    """An `activation` that starts a new sum."""
    total = {
        "reduce_op": reduce_op,
        "reduce_res": reduce_res,
        "reduce_cmd": isa.reduce_cmd.reset_reduce,
    }
    return activation(op, data, bias=bias, scale=scale, mask=mask, dtype=dtype, **total)


@operation
def reciprocal(data: Any, *, dtype: Any = None, mask: Any = None) -> Tensor:
    """1 / data, on the Vector engine."""
    frame = Frame(mask, data=data)
    return frame.result(lambda dst: isa.reciprocal(dst, frame.sources()[0]), dtype)


@operation
def dropout(data: Any, prob: Any, *, mask: Any = None, dtype: Any = None) -> Tensor:
    """data, with each element zeroed with the probability `prob`. Nothing is rescaled."""
    return arithmetic.dropout(data, prob, mask=mask, dtype=dtype)


@operation
def tensor_tensor(
    data1: Any, data2: Any, op: Any, *, dtype: Any = None, mask: Any = None, engine: Any = None
) -> Tensor:
    """data1 op data2, element by element. The result's type is promoted."""
    frame, operator = Frame(mask, data1=data1, data2=data2), operator_of(op)
    if operator.name in (*_REMAINDERS, "power"):
        result: Tensor = getattr(arithmetic, operator.name)(data1, data2, dtype, mask)
        return result

    def write(dst: NkiTensor) -> None:
        left, right = frame.sources()
        isa.tensor_tensor(dst, left, right, operator, engine)

    return frame.result(write, dtype, _result_dtype(frame.main, op))


@operation
def tensor_scalar(
    data: Any,
    op0: Any,
    operand0: Any = None,
    reverse0: bool = False,
    op1: Any = None,
    operand1: Any = None,
    reverse1: bool = False,
    *,
    dtype: Any = None,
    mask: Any = None,
    engine: Any = None,
) -> Tensor:
    """(data op0 operand0) op1 operand1, where each operand is a number or a column."""
    frame = Frame(mask, data=data)

    def write(dst: NkiTensor) -> None:
        (x,) = frame.sources()
        first = (*_stage(frame, op0, operand0, "operand0"), reverse0)
        second = (*_stage(frame, op1, operand1, "operand1"), reverse1)
        if not any(stage[0] and stage[0].name in _REMAINDERS for stage in (first, second)):
            isa.tensor_scalar(dst, x, *first, *second, engine)
            return
        for operator, value, is_reversed in (first, second)[: 1 + (op1 is not None)]:
            x = operator(*((value, x) if is_reversed else (x, value)), DType.float32)
        isa.tensor_copy(dst, x)

    return frame.result(write, dtype, _result_dtype(frame.main[:1], op0, op1))


@operation
def scalar_tensor_tensor(
    *,
    data: Any,
    op0: Any,
    operand0: Any,
    op1: Any,
    operand1: Any,
    reverse0: bool = False,
    reverse1: bool = False,
    dtype: Any = None,
    mask: Any = None,
) -> Tensor:
    """(data op0 operand0) op1 operand1, for a tile `operand1`."""
    frame = Frame(mask, data=data, operand1=operand1)

    def write(dst: NkiTensor) -> None:
        (x, y), first = frame.sources(), _stage(frame, op0, operand0, "operand0")
        isa.scalar_tensor_tensor(dst, x, *first, operator_of(op1), y, reverse0, reverse1)

    return frame.result(write, dtype, _result_dtype(frame.main[:1], op0, op1))


@operation
def tensor_scalar_reduce(
    *,
    data: Any,
    op0: Any,
    operand0: Any,
    reduce_op: Any,
    reduce_res: Any,
    reverse0: bool = False,
    dtype: Any = None,
    mask: Any = None,
) -> Tensor:
    """data op0 operand0, which is also folded with `reduce_op` into `reduce_res`."""
    frame = Frame(mask, data=data)

    def write(dst: NkiTensor) -> None:
        (x,), stage = frame.sources(), _stage(frame, op0, operand0, "operand0")
        with frame.writing(reduce_res, "reduce_res") as total:
            isa.tensor_scalar_reduce(dst, x, *stage, operator_of(reduce_op), total, reverse0)

    return frame.result(write, dtype, _result_dtype(frame.main[:1], op0))


@operation
def tensor_tensor_scan(
    data0: Any,
    data1: Any,
    initial: Any,
    op0: Any,
    op1: Any,
    reverse0: bool = False,
    reverse1: bool = False,
    *,
    dtype: Any = None,
    mask: Any = None,
) -> Tensor:
    """result[i] = (data0[i] op0 result[i - 1]) op1 data1[i], with `initial` before the first."""
    frame, operators = Frame(mask, data0=data0, data1=data1), (operator_of(op0), operator_of(op1))

    def write(dst: NkiTensor) -> None:
        (x, y), start = frame.sources(), frame.column(initial, "initial")
        isa.tensor_tensor_scan(dst, x, y, start, *operators, reverse0, reverse1)

    return frame.result(write, dtype, _result_dtype(frame.main, op0, op1))


@operation
def tensor_reduce(
    op: Any,
    data: Any,
    axis: Any,
    *,
    mask: Any = None,
    dtype: Any = None,
    negate: bool = False,
    keepdims: bool = False,
) -> Tensor:
    """Fold any free axes of data. The mask is over the axes of data."""
    data, operator = tile(data, "data"), operator_of(op)

    def fold(x: NkiTensor, axes: tuple[int, ...], element: DType) -> NkiTensor:
        shape = (*x.shape[: axes[0]], 1)
        return issued(isa.tensor_reduce, shape, element, operator, x, axes, negate)

    return reductions.reduced(fold, data, axis, dtype, _result_dtype([data], op), mask, keepdims)


@operation
def nc_matmul(
    stationary: Any,
    moving: Any,
    *,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    is_transpose: bool = False,
    tile_position: Any = (),
    tile_size: Any = (),
    perf_mode: Any = None,
    mask: Any = None,
) -> Tensor:
    """stationary.T @ moving, as a float32 tile in PSUM. `psum += nc_matmul(...)` accumulates."""
    return matrices.product(
        tile(stationary, "stationary"),
        tile(moving, "moving"),
        mask,
        is_transpose=is_transpose,
        tile_position=tile_position,
        tile_size=tile_size,
        perf_mode=perf_mode or None,
    )
