"""The bundles of each compute instruction of `bir`, as opcodes and field values."""

from collections.abc import Callable
from functools import lru_cache
from math import lcm
from typing import Any, TypeVar

from xdsl.ir import Attribute

from neuron_mlir.arch import COMMON, Arch, Feature, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import Ref, placement
from neuron_mlir.dialects.neuron.attributes import immediate_value, integers_of
from neuron_mlir.numerics import matmul
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.numerics.operations import KEEP_LANE
from neuron_mlir.numerics.views import View
from neuron_mlir.wire import activation_tables, opcodes
from neuron_mlir.wire.addresses import Place
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import (
    AccumulateFlag,
    Alu,
    BiasSource,
    Source,
    Tag,
    TransposeMode,
    input_tag,
    integer_form,
    output_tag,
)
from neuron_mlir.wire.opcodes import Opcode
from neuron_mlir.wire.pe_tiles import XBUS_SELECTORS, group_mask, widest_group_at

Fields = dict[str, Any]
Bundles = list[tuple[Opcode, Fields]]
Refs = dict[str, Ref]
Encoder = Callable[[Any, Refs, Arch], Bundles]
_Encoder = TypeVar("_Encoder", bound=Encoder)

ENCODERS: dict[type[bir.BirOp], Encoder] = {}

_QUADRANT = COMMON.partitions_per_quadrant


def _encodes(kind: type[bir.BirOp]) -> Callable[[_Encoder], _Encoder]:
    def register(encoder: _Encoder) -> _Encoder:
        ENCODERS[kind] = encoder
        return encoder

    return register


def _tensor(op: bir.BirOp, refs: Refs, role: str, free: View | None = None) -> Tensor:
    """The descriptor of a role, or of another pattern in the same partitions."""
    ref = refs[role]
    return _descriptor(ref.memory, ref.tile.start, free or ref.tile.free, op.SLOTS[role].rank)


@lru_cache(65536)
def _descriptor(memory: Memory, partition: int, free: View, rank: int) -> Tensor:
    address = Place(memory, partition, free.offset * free.dtype.size).address
    return Tensor(address, free.strides[::-1], free.shape[::-1]).padded(rank)


def _immediate(
    operand: Ref | Attribute | None, dtype: DType = DType.float32, default: float = 0
) -> tuple[Source, int]:
    if isinstance(operand, Ref):
        tile = operand.tile
        return Source.pointer, _descriptor(operand.memory, tile.start, tile.free, 0).address
    value = default if operand is None else immediate_value(operand)
    return Source.inline, scalar_bits(value, dtype)


def _unary(op: bir.BirOp, refs: Refs, source: str, *, moves_bits: bool = False) -> Fields:
    """The fields that instructions with one source share."""
    dst = refs["dst"]
    return {
        "src": _tensor(op, refs, source),
        "dst": _tensor(op, refs, "dst"),
        "in_dtype": input_tag(refs[source].dtype),
        "out_dtype": input_tag(dst.dtype) if moves_bits else output_tag(dst.dtype),
        "num_active_channels": dst.pattern.partitions,
    }


def _binary(op: bir.BirOp, refs: Refs, first: str, second: str) -> Fields:
    return {
        "src0": _tensor(op, refs, first),
        "src1": _tensor(op, refs, second),
        "dst": _tensor(op, refs, "dst"),
        "src0_dtype": input_tag(refs[first].dtype),
        "src1_dtype": input_tag(refs[second].dtype),
        "out_dtype": output_tag(refs["dst"].dtype),
        "num_active_channels": refs["dst"].pattern.partitions,
    }


def _operators(op: bir.TensorScalarOp | bir.TensorTensorScanOp) -> Fields:
    return {
        "op0": Alu[op.op0.data],
        "op1": Alu[op.op1.data] if op.op1 else Alu.bypass,
        "reverse_operands": (op.reverse0 is not None) + 2 * (op.reverse1 is not None),
    }


def _destination_only(op: bir.BirOp, refs: Refs, tag: Tag) -> Fields:
    return {
        "dst": _tensor(op, refs, "dst"),
        "dst_element_count": refs["dst"].pattern.elements,
        "dtype": tag,
        "num_active_channels": refs["dst"].pattern.partitions,
    }


@_encodes(bir.TensorCopyOp)
def _copy(op: bir.TensorCopyOp, refs: Refs, arch: Arch) -> Bundles:
    same = refs["dst"].dtype is refs["src"].dtype
    return [(opcodes.COPY if same else opcodes.CAST, _unary(op, refs, "src", moves_bits=same))]


@_encodes(bir.MemsetOp)
def _memset(op: bir.MemsetOp, refs: Refs, arch: Arch) -> Bundles:
    dtype = refs["dst"].dtype
    fields = _destination_only(op, refs, input_tag(dtype))
    return [(opcodes.MEMSET, fields | {"set_value": _immediate(op.value, dtype)[1]})]


@_encodes(bir.ReciprocalOp)
def _reciprocal(op: bir.ReciprocalOp, refs: Refs, arch: Arch) -> Bundles:
    return [(opcodes.RECIPROCAL, _unary(op, refs, "data"))]


@_encodes(bir.TensorTensorOp)
def _tensor_tensor(op: bir.TensorTensorOp, refs: Refs, arch: Arch) -> Bundles:
    operator, dtype = op.op.data, refs["dst"].dtype
    code = integer_form(operator, dtype.kind, arch.generation) if op.exact else Alu[operator]
    if code is None:
        raise Error(f"{arch} has no exact {operator} of {dtype}", "unsupported-on-target")
    opcode = opcodes.TENSOR_TENSOR_BITVEC if operator.is_bitvec else opcodes.TENSOR_TENSOR_ARITH
    return [(opcode, _binary(op, refs, "data1", "data2") | {"op": code})]


@_encodes(bir.TensorScalarOp)
def _tensor_scalar(op: bir.TensorScalarOp, refs: Refs, arch: Arch) -> Bundles:
    is_bitvec = op.op0.data.is_bitvec
    dtype = refs["dst"].dtype if is_bitvec else DType.float32
    fields = _unary(op, refs, "data") | _operators(op)
    fields["imm0_src"], fields["imm0"] = _immediate(refs.get("operand0", op.operand0), dtype)
    fields["imm1_src"], fields["imm1"] = _immediate(refs.get("operand1", op.operand1), dtype)
    return [(opcodes.TENSOR_SCALAR_BITVEC if is_bitvec else opcodes.TENSOR_SCALAR_ARITH, fields)]


@_encodes(bir.TensorTensorScanOp)
def _scan(op: bir.TensorTensorScanOp, refs: Refs, arch: Arch) -> Bundles:
    fields = _binary(op, refs, "data0", "data1") | _operators(op)
    fields["imm0_src"], fields["imm0"] = _immediate(refs.get("initial", op.initial))
    fields["imm0_dtype"] = input_tag(refs["initial"].dtype) if "initial" in refs else Tag.fp32
    return [(opcodes.TENSOR_TENSOR_SCAN, fields)]


@_encodes(bir.TensorReduceOp)
def _reduce(op: bir.TensorReduceOp, refs: Refs, arch: Arch) -> Bundles:
    opcode = opcodes.TENSOR_REDUCE_BITVEC if op.op.data.is_bitvec else opcodes.TENSOR_REDUCE_ARITH
    fields = {"op": Alu[op.op.data], "op_dim": op.axes.value.data + 1, "negated": bool(op.negate)}
    return [(opcode, _unary(op, refs, "data") | fields)]


@_encodes(bir.ActivationOp)
def _activation(op: bir.ActivationOp, refs: Refs, arch: Arch) -> Bundles:
    fields = _unary(op, refs, "data")
    fields["func"], fields["accumulator_cmd"] = activation_tables.CODES[op.op.data], op.command
    fields["scale_src"], fields["scale"] = _immediate(refs.get("scale", op.scale), default=1)
    source, fields["bias"] = _immediate(refs.get("bias", op.bias))
    fields["bias_src_n"] = BiasSource[source.name]
    fields["bias_dtype"] = input_tag(refs["bias"].dtype) if "bias" in refs else Tag.fp32
    return [(opcodes.ACTIVATE, fields)]


@_encodes(bir.ReadAccumulatorOp)
def _read_accumulator(op: bir.ReadAccumulatorOp, refs: Refs, arch: Arch) -> Bundles:
    fields = _destination_only(op, refs, output_tag(refs["dst"].dtype))
    return [(opcodes.ACTIVATION_READ_ACCUMULATOR, fields)]


@_encodes(bir.StreamShuffleOp)
def _shuffle(op: bir.StreamShuffleOp, refs: Refs, arch: Arch) -> Bundles:
    partitions = max(ref.pattern.partitions for ref in refs.values())
    fields = _unary(op, refs, "src", moves_bits=True)
    fields["num_active_channels"] = partitions + -partitions % _QUADRANT
    load_mask = (opcodes.LOAD_MASK_SELECT, {"mask": integers_of(op.mask)})
    return [load_mask, (opcodes.STREAM_SHUFFLE, fields)]


@_encodes(bir.StreamTransposeOp)
def _stream_transpose(op: bir.StreamTransposeOp, refs: Refs, arch: Arch) -> Bundles:
    """The engine moves whole blocks. Narrower data is read repeatedly, with spare lanes masked."""
    data = refs["data"].tile.free
    if max(refs["data"].pattern.partitions, data.size) > _QUADRANT:
        raise Error(f"{op.name} moves at most {_QUADRANT} x {_QUADRANT}", "tile-too-large")
    fields = _unary(op, refs, "data", moves_bits=True) | {"num_active_channels": _QUADRANT}
    if data.size == _QUADRANT:
        return [(opcodes.STREAM_TRANSPOSE, fields)]
    repeated = data.with_dims([(lcm(data.size, _QUADRANT) // data.size, 0), *data.dims])
    fields |= {"src": _tensor(op, refs, "data", repeated), "mask_enable": 1}
    mask = (*range(data.size), *[KEEP_LANE] * (_QUADRANT - data.size))
    return [(opcodes.LOAD_MASK_SELECT, {"mask": mask}), (opcodes.STREAM_TRANSPOSE, fields)]


@_encodes(bir.MatmultOp)
def _matmul(op: bir.MatmultOp, refs: Refs, arch: Arch) -> Bundles:
    """A LDWEIGHTS and a MATMUL for each pass; the first pass starts the group, the last ends it."""
    dst, stationary, moving = refs["dst"], refs["stationary"], refs["moving"]
    if stationary.tile.start % _QUADRANT or dst.tile.start % _QUADRANT:
        raise Error("a matmul's operands must start on a quadrant", "start-partition")
    columns = group_mask(widest_group_at(dst.tile.start))
    tile = {
        "num_active_rows": stationary.pattern.partitions,
        "num_active_cols": dst.pattern.partitions,
        "row_grp": group_mask(widest_group_at(stationary.tile.start)),
        "col_grp": columns,
        "xbus_sel": XBUS_SELECTORS.get(columns, 0) if arch.generation == 2 else 0,
    }
    # The first weight read lands in the last column, so the weights are read backwards.
    load = tile | {
        "src": _tensor(op, refs, "stationary", stationary.tile.free.reversed()),
        "in_dtype": input_tag(stationary.dtype),
        "transpose_mode": bool(op.is_transpose),
    }
    multiply = tile | {
        "src": _tensor(op, refs, "moving"),
        "dst": _tensor(op, refs, "dst", placement.result_cells(dst.tile.free)),
        "in_dtype": input_tag(moving.dtype),
        "fp32_mode": matmul.moving_mode(moving.dtype),
        "psum_zero_region": op.zero_region.value.data if op.zero_region else 0,
    }
    passes = matmul.stationary_passes(stationary.dtype)
    if op.is_transpose and arch.has(Feature.TRANSPOSE_MODE):
        tag = input_tag(placement.transposed_dtype(stationary.dtype, dst.dtype, arch))
        passes = (Fp32Mode.low if tag is Tag.fp32 else Fp32Mode.none,)
        mode = TransposeMode.on if dst.dtype.size == 4 else TransposeMode.packed
        load["in_dtype"] = tag
        multiply |= {"in_dtype": tag, "fp32_mode": passes[0], "transpose_mode": mode}
    elif dst.dtype is DType.bfloat16:
        multiply["out_dtype"] = Tag.bf16

    assert op.group is not None
    bundles: Bundles = []
    for part in passes:
        flags = op.group.data
        if part is not passes[0]:
            flags &= ~AccumulateFlag.start
        if part is not passes[-1]:
            flags &= ~AccumulateFlag.stop
        bundles.append((opcodes.LDWEIGHTS, load | {"fp32_mode": part}))
        bundles.append((opcodes.MATMUL, multiply | {"psum_accumulate_flags": int(flags)}))
    return bundles
