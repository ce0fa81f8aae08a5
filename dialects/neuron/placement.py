"""Where the choice of engine or chip changes an instruction's result.

The compiler and the reference executor both ask here, so that they agree.
"""

from neuron_mlir.arch import COMMON, Arch, EngineType, Feature, Memory
from neuron_mlir.dialects.neuron.forms import TensorTensor, Transpose
from neuron_mlir.dialects.neuron.instruction import Instruction, Ref
from neuron_mlir.numerics import mx
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.enums import integer_form

_EXACT_DTYPES = {DType.int32, DType.uint32}

INTEGER_TESTS = {
    **{op: op for op in (AluOp.equal, AluOp.not_equal)},
    **{op: op for op in (AluOp.less, AluOp.less_equal, AluOp.greater, AluOp.greater_equal)},
    **dict.fromkeys((AluOp.maximum, AluOp.abs_max), AluOp.greater),
    **dict.fromkeys((AluOp.minimum, AluOp.abs_min), AluOp.less),
}
"""The operators that compare, each with its test. Those that choose take data1 where it holds."""


def is_exact_integer(op: TensorTensor, arch: Arch) -> bool:
    """Whether one instruction of GpSimd computes it exactly."""
    if not _asks_for_exact(op):
        return False
    if op.op.data in INTEGER_TESTS and op.ref("data1").dtype is not op.ref("data2").dtype:
        return False  # the same bits may be two different numbers
    forms = {integer_form(op.op.data, ref.dtype.kind, arch.generation) for _, ref in op.refs()}
    return len(forms) == 1 and None not in forms


def is_compared_in_halves(op: TensorTensor, arch: Arch) -> bool:
    """Whether it is a comparison that takes several instructions to be exact."""
    if op.op.data not in INTEGER_TESTS or not _asks_for_exact(op) or is_exact_integer(op, arch):
        return False
    is_signed = DType.int32 in (op.ref("data1").dtype, op.ref("data2").dtype)
    return not (is_signed and op.op.data in (AluOp.abs_max, AluOp.abs_min))


def _asks_for_exact(op: TensorTensor) -> bool:
    """The vendor promises that of 32-bit integers in SBUF, unless they are sent to Vector."""
    if op.engine and op.engine.data is not EngineType.POOL:
        return False
    return all(ref.dtype in _EXACT_DTYPES and ref.memory is Memory.SBUF for _, ref in op.refs())


def transpose_engine(op: Transpose) -> EngineType:
    """Vector for a small tile that it can write; else the Tensor engine."""
    if op.engine:
        return op.engine.data
    dst, data = op.ref("dst"), op.ref("data")
    if dst.memory is not Memory.PSUM or data.memory is not Memory.SBUF:
        return EngineType.DVE
    is_small = max(data.pattern.partitions, data.pattern.elements) <= COMMON.partitions_per_quadrant
    fills_cells = dst.dtype is data.dtype and dst.dtype.size == COMMON.psumbuf.min_align
    return EngineType.DVE if is_small and fills_cells else EngineType.PE


def transposed_dtype(data: DType, dst: DType, arch: Arch) -> DType:
    """The type as which the array takes the data of a transpose.

    It multiplies floats only, but in transpose mode any float of the right width carries the bits.
    """
    if dst is not data or not arch.has(Feature.TRANSPOSE_MODE):
        return DType.float32 if data is DType.tfloat32 else data
    if data in arch.core.pe.dtypes and data is not DType.tfloat32:
        return data
    return {1: DType.float8_e5m2, 2: DType.bfloat16, 4: DType.float32}[data.size]


def result_cells(free: View) -> View | None:
    """The PSUM cells of a Tensor engine result, or None if it does not fall on cells.

    A transposed byte lands zero-extended in a 16-bit cell, so it must skip every other byte.
    """
    if free.dtype.size > 1:
        return free
    dims = [(count, stride if count > 1 else 0) for count, stride in free.dims]
    if free.offset % 2 or any(stride % 2 for _, stride in dims):
        return None
    return View(DType.uint16, free.offset // 2, (), ()).with_dims((n, s // 2) for n, s in dims)


def pair_first(ref: Ref, arch: Arch) -> Ref:
    """An operand of a double-row matmul with its pair first, where gen2's author puts it last."""
    if arch.has(Feature.FP8_DOUBLE_ROW):
        return ref
    *others, pair = ref.tile.free.dims
    return ref.with_tile(ref.tile.with_free(ref.tile.free.with_dims([pair, *others])))


def index_group(op: Instruction, arch: Arch) -> int:
    """How many partitions share a list of indices. No op can choose between engines that differ."""
    return arch.core.index_group(op.ENGINES[0])


def scale_rows(scale: Ref, data: Ref) -> Ref:
    """The partitions of a scale tile from its first row of scales to its last."""
    return scale.with_tile(scale.tile._replace(partitions=mx.scale_span(data.pattern.partitions)))
