"""The bundles of the Vector, Scalar and GpSimd engines."""

from math import lcm

from neuron_mlir.arch import COMMON, Arch, EngineType
from neuron_mlir.chip.activation import (
    ACTIVATE,
    ACTIVATE2,
    ACTIVATION_READ_ACCUMULATOR,
    DVE_READ_ACCUMULATOR,
)
from neuron_mlir.chip.compute import (
    RECIPROCAL,
    SCALAR_TENSOR_TENSOR_ARITH,
    SCALAR_TENSOR_TENSOR_BITVEC,
    TENSOR_REDUCE_ARITH,
    TENSOR_REDUCE_BITVEC,
    TENSOR_TENSOR_ARITH,
    TENSOR_TENSOR_BITVEC,
    TENSOR_TENSOR_SCAN,
)
from neuron_mlir.chip.matmul import QUANTIZE_MX
from neuron_mlir.chip.movement import (
    CAST,
    COPY,
    LOAD_MASK_SELECT,
    MEMSET,
    STREAM_SHUFFLE,
    STREAM_TRANSPOSE,
)
from neuron_mlir.chip.tensor_scalar import (
    EXPONENTIAL,
    TENSOR_SCALAR_ARITH,
    TENSOR_SCALAR_BITVEC,
    TENSOR_SCALAR_CACHE_CUMULATIVE,
    TENSOR_SCALAR_CACHE_REDUCE,
)
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operations import KEEP_LANE
from neuron_mlir.passes.bir.bundles.operands import (
    Bundles,
    Fields,
    Refs,
    descriptor,
    encodes,
    immediate_field,
    immediates,
    typed_immediate,
)
from neuron_mlir.wire import activation_tables
from neuron_mlir.wire.enums import (
    Alu,
    BiasSource,
    Tag,
    input_tag,
    integer_form,
    mx_tag,
    output_tag,
)

_QUADRANT = COMMON.partitions_per_quadrant


def unary(op: bir.BirOp, refs: Refs, source: str, *, moves_bits: bool = False) -> Fields:
    """The fields that instructions with one source share."""
    dst = refs["dst"]
    return {
        "src": descriptor(op, refs, source),
        "dst": descriptor(op, refs, "dst"),
        "in_dtype": input_tag(refs[source].dtype),
        "out_dtype": input_tag(dst.dtype) if moves_bits else output_tag(dst.dtype),
        "num_active_channels": dst.pattern.partitions,
    }


def binary(op: bir.BirOp, refs: Refs, first: str, second: str) -> Fields:
    return {
        "src0": descriptor(op, refs, first),
        "src1": descriptor(op, refs, second),
        "dst": descriptor(op, refs, "dst"),
        "src0_dtype": input_tag(refs[first].dtype),
        "src1_dtype": input_tag(refs[second].dtype),
        "out_dtype": output_tag(refs["dst"].dtype),
        "num_active_channels": refs["dst"].pattern.partitions,
    }


def operators(
    op: forms.TensorScalar | forms.Scan | forms.ScalarTensorTensor | forms.Activate2,
) -> Fields:
    return {
        "op0": Alu[op.op0.data] if op.op0 else Alu.bypass,
        "op1": Alu[op.op1.data] if op.op1 else Alu.bypass,
        "reverse_operands": (op.reverse0 is not None) + 2 * (op.reverse1 is not None),
    }


def destination_only(op: bir.BirOp, refs: Refs, tag: Tag) -> Fields:
    return result(op, refs) | {"dst_element_count": refs["dst"].pattern.elements, "dtype": tag}


def result(op: bir.BirOp, refs: Refs, dtype_field: str = "dtype") -> Fields:
    return {
        "dst": descriptor(op, refs, "dst"),
        dtype_field: output_tag(refs["dst"].dtype),
        "num_active_channels": refs["dst"].pattern.partitions,
    }


def source_only(op: bir.BirOp, refs: Refs, role: str, dtype_field: str = "dtype") -> Fields:
    return {
        "src": descriptor(op, refs, role),
        dtype_field: input_tag(refs[role].dtype),
        "num_active_channels": refs[role].pattern.partitions,
    }


@encodes(bir.TensorCopyOp)
def _copy(op: bir.TensorCopyOp, refs: Refs, arch: Arch) -> Bundles:
    same = refs["dst"].dtype is refs["src"].dtype
    return [(COPY if same else CAST, unary(op, refs, "src", moves_bits=same))]


@encodes(bir.MemsetOp)
def _memset(op: bir.MemsetOp, refs: Refs, arch: Arch) -> Bundles:
    dtype = refs["dst"].dtype
    fields = destination_only(op, refs, input_tag(dtype))
    return [(MEMSET, fields | {"set_value": immediate_field(op, refs, "value", dtype)[1]})]


@encodes(bir.ReciprocalOp)
def _reciprocal(op: bir.ReciprocalOp, refs: Refs, arch: Arch) -> Bundles:
    return [(RECIPROCAL, unary(op, refs, "data"))]


@encodes(bir.TensorTensorOp)
def _tensor_tensor(op: bir.TensorTensorOp, refs: Refs, arch: Arch) -> Bundles:
    operator, dtype = op.op.data, refs["dst"].dtype
    code = integer_form(operator, dtype.kind, arch.generation) if op.exact else Alu[operator]
    if code is None:
        raise Error(f"{arch} has no exact {operator} of {dtype}", "unsupported-on-target")
    opcode = TENSOR_TENSOR_BITVEC if operator.is_bitvec else TENSOR_TENSOR_ARITH
    return [(opcode, binary(op, refs, "data1", "data2") | {"op": code})]


@encodes(bir.TensorScalarOp)
def _tensor_scalar(op: bir.TensorScalarOp, refs: Refs, arch: Arch) -> Bundles:
    is_bitvec = op.op0.data.is_bitvec
    dtype = refs["dst"].dtype if is_bitvec else DType.float32
    fields = unary(op, refs, "data") | operators(op)
    fields["imm0_src"], fields["imm0"] = immediate_field(op, refs, "operand0", dtype)
    fields["imm1_src"], fields["imm1"] = immediate_field(op, refs, "operand1", dtype)
    return [(TENSOR_SCALAR_BITVEC if is_bitvec else TENSOR_SCALAR_ARITH, fields)]


@encodes(bir.TensorTensorScanOp)
def _scan(op: bir.TensorTensorScanOp, refs: Refs, arch: Arch) -> Bundles:
    fields = binary(op, refs, "data0", "data1") | operators(op)
    return [(TENSOR_TENSOR_SCAN, fields | typed_immediate(op, refs, "initial", "imm0"))]


@encodes(bir.ScalarTensorTensorOp)
def _scalar_tensor_tensor(op: bir.ScalarTensorTensorOp, refs: Refs, arch: Arch) -> Bundles:
    opcode, dtype = SCALAR_TENSOR_TENSOR_ARITH, DType.float32
    if op.op0.data.is_bitvec:
        opcode, dtype = SCALAR_TENSOR_TENSOR_BITVEC, refs["dst"].dtype
    fields = binary(op, refs, "data", "operand1") | operators(op)
    return [(opcode, fields | typed_immediate(op, refs, "operand0", "imm0", dtype))]


@encodes(bir.TensorReduceOp)
def _reduce(op: bir.TensorReduceOp, refs: Refs, arch: Arch) -> Bundles:
    opcode = TENSOR_REDUCE_BITVEC if op.op.data.is_bitvec else TENSOR_REDUCE_ARITH
    fields = {"op": Alu[op.op.data], "op_dim": op.axes.value.data + 1, "negated": bool(op.negate)}
    return [(opcode, unary(op, refs, "data") | fields)]


@encodes(bir.ActivationOp)
def _activation(op: bir.ActivationOp, refs: Refs, arch: Arch) -> Bundles:
    fields = unary(op, refs, "data")
    fields["func"], fields["accumulator_cmd"] = activation_tables.CODES[op.op.data], op.command
    fields["scale_src"], fields["scale"] = immediate_field(op, refs, "scale", default=1)
    source, fields["bias"] = immediate_field(op, refs, "bias")
    fields["bias_src_n"] = BiasSource[source.name]
    fields["bias_dtype"] = input_tag(refs["bias"].dtype) if "bias" in refs else Tag.fp32
    return [(ACTIVATE, fields)]


@encodes(bir.Activate2Op)
def _activate2(op: bir.Activate2Op, refs: Refs, arch: Arch) -> Bundles:
    dtypes = (refs[role].dtype for role in ("imm0", "imm1") if role in refs)
    fields = (
        unary(op, refs, "data")
        | operators(op)
        | {
            "func": activation_tables.CODES[op.op.data],
            "accumulator_cmd": op.command,
            "reduce_op": Alu[op.fold] if op.command else Alu.bypass,
            "imm_dtype": input_tag(next(dtypes, DType.float32)),
        }
    )
    fields |= immediates(op, refs, imm0="imm0", imm1="imm1", relu_param="relu_param")
    return [(ACTIVATE2, fields)]


@encodes(bir.ReadAccumulatorOp)
def _read_accumulator(op: bir.ReadAccumulatorOp, refs: Refs, arch: Arch) -> Bundles:
    fields = destination_only(op, refs, output_tag(refs["dst"].dtype))
    on_vector = op.runs_on is EngineType.DVE
    opcode = DVE_READ_ACCUMULATOR if on_vector else ACTIVATION_READ_ACCUMULATOR
    return [(opcode, fields | {"negated": bool(op.negate)})]


def _folding(op: bir.BirOp, refs: Refs, operand: str) -> Fields:
    assert isinstance(op, forms.Folding)
    fields = unary(op, refs, "data") | {"accumulator_cmd": op.command}
    fields["imm0_src"], fields["imm0"] = immediate_field(op, refs, operand)
    fields["imm1_src"], fields["imm1"] = immediate_field(op, refs, "initial")
    return fields


@encodes(bir.TensorScalarCumulativeOp)
@encodes(bir.TensorScalarReduceOp)
def _cached(
    op: bir.TensorScalarCumulativeOp | bir.TensorScalarReduceOp, refs: Refs, arch: Arch
) -> Bundles:
    scans = isinstance(op, forms.ScalarScan)
    opcode = TENSOR_SCALAR_CACHE_CUMULATIVE if scans else TENSOR_SCALAR_CACHE_REDUCE
    codes = {"op0": Alu[op.op0.data], "op1": Alu[op.op1.data]}
    return [(opcode, _folding(op, refs, "operand0") | codes)]


@encodes(bir.ExponentialOp)
def _exponential(op: bir.ExponentialOp, refs: Refs, arch: Arch) -> Bundles:
    return [(EXPONENTIAL, _folding(op, refs, "max_value"))]


@encodes(bir.QuantizeMxOp)
def _quantize(op: bir.QuantizeMxOp, refs: Refs, arch: Arch) -> Bundles:
    return [(QUANTIZE_MX, unary(op, refs, "src") | {"out_dtype": mx_tag(refs["dst"].dtype)})]


@encodes(bir.StreamShuffleOp)
def _shuffle(op: bir.StreamShuffleOp, refs: Refs, arch: Arch) -> Bundles:
    partitions = max(ref.pattern.partitions for ref in refs.values())
    fields = unary(op, refs, "src", moves_bits=True)
    fields["num_active_channels"] = partitions + -partitions % _QUADRANT
    load_mask = (LOAD_MASK_SELECT, {"mask": integers_of(op.mask)})
    return [load_mask, (STREAM_SHUFFLE, fields)]


@encodes(bir.StreamTransposeOp)
def _stream_transpose(op: bir.StreamTransposeOp, refs: Refs, arch: Arch) -> Bundles:
    """The engine moves whole blocks. Narrower data is read repeatedly, with spare lanes masked."""
    data = refs["data"].tile.free
    if max(refs["data"].pattern.partitions, data.size) > _QUADRANT:
        raise Error(f"{op.name} moves at most {_QUADRANT} x {_QUADRANT}", "tile-too-large")
    fields = unary(op, refs, "data", moves_bits=True) | {"num_active_channels": _QUADRANT}
    if data.size == _QUADRANT:
        return [(STREAM_TRANSPOSE, fields)]
    repeated = data.with_dims([(lcm(data.size, _QUADRANT) // data.size, 0), *data.dims])
    fields |= {"src": descriptor(op, refs, "data", repeated), "mask_enable": 1}
    mask = (*range(data.size), *[KEEP_LANE] * (_QUADRANT - data.size))
    return [(LOAD_MASK_SELECT, {"mask": mask}), (STREAM_TRANSPOSE, fields)]
