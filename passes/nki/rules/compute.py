"""Rules of the arithmetic on the Vector, Scalar and GpSimd engines."""

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.chip.activation import ACCUMULATOR_TAGS, ACTIVATE2
from neuron_mlir.chip.tensor_scalar import SCALAR_ENGINE_OPS
from neuron_mlir.diagnostics import Error, warn
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Instruction, forms
from neuron_mlir.dialects.neuron.attributes import immediate_value
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.nki.rules.base import (
    FLOAT32S,
    FLOATS,
    Refs,
    require,
    require_dtype,
    require_engine,
    require_generation,
    require_opcode,
    require_tag,
    rule,
)
from neuron_mlir.wire.enums import GPSIMD_ONLY_OPS, Alu

CACHED_DTYPES = tuple(
    dtype for dtype in DType if dtype.is_float or (dtype.is_integer and dtype.size < 4)
)
CONVERT = "; convert it with nisa.tensor_copy"


def check_operator(op: Instruction, operator: AluOp, refs: Refs, arch: Arch) -> None:
    require_generation(arch, Alu[operator].generation, f"{operator} in {op.name}")
    if Alu[operator] in GPSIMD_ONLY_OPS:
        require_engine(op, operator, EngineType.POOL)
        for role, ref in refs.items():
            if ref.memory is Memory.PSUM:
                message = f"{ref.describe(role)} is in PSUM, but {operator} runs on GpSimd"
                raise Error(f"{message}, which reaches only SBUF", "wrong-memory")
    if operator.is_bitvec:
        width = refs["dst"].dtype.size
        for role, ref in refs.items():
            if not ref.dtype.is_integer or ref.dtype.size != width:
                message = f"{operator} works on the bits of integers of one width"
                raise Error(f"{ref.describe(role)} is {ref.dtype}, but {message}", "bad-dtype")


@rule(nki.TensorTensorOp, nki.TensorTensorScanOp, nki.ScalarTensorTensorOp)
@rule(nki.SelectReduceOp, nki.TensorCopyPredicatedOp)
def _two_sources(op: nki.NkiOp, refs: Refs, arch: Arch) -> None:
    (left_role, left), (right_role, right) = list(refs.items())[1:3]
    both = f"{left.describe(left_role)} and {right.describe(right_role)}"
    if left.memory is right.memory is Memory.PSUM:
        fix = "move one to SBUF with nisa.tensor_copy"
        raise Error(f"{both} are both in PSUM, but only one may be; {fix}", "wrong-memory")
    if left.memory is right.memory and left.first_partition != right.first_partition:
        raise Error(
            f"{both} start on partitions {left.first_partition} and {right.first_partition} of "
            "SBUF, but must start on the same one; move one with nisa.tensor_copy",
            "start-partition",
        )


@rule(nki.TensorTensorOp, nki.TensorReduceOp)
def _operator(op: nki.TensorTensorOp | nki.TensorReduceOp, refs: Refs, arch: Arch) -> None:
    check_operator(op, op.op.data, refs, arch)


@rule(nki.TensorTensorScanOp, nki.ScalarTensorTensorOp)
def _two_operators(op: forms.Scan | forms.ScalarTensorTensor, refs: Refs, arch: Arch) -> None:
    for operator in (op.op0.data, op.op1.data):
        _require_on_vector(op, operator, refs, arch)


def _require_on_vector(op: Instruction, operator: AluOp, refs: Refs, arch: Arch) -> None:
    if Alu[operator] in GPSIMD_ONLY_OPS:
        raise Error(f"{op.name} runs on the Vector engine, which lacks {operator}", "bad-operator")
    check_operator(op, operator, refs, arch)


@rule(nki.TensorScalarOp)
def _tensor_scalar(op: nki.TensorScalarOp, refs: Refs, arch: Arch) -> None:
    first, second = op.op0.data, op.op1.data if op.op1 else AluOp.bypass
    if AluOp.power in (first, second) or second is AluOp.rsqrt:
        message = f"{op.name} cannot apply {second if first is not AluOp.power else first} here"
        raise Error(f"{message}; only GpSimd has it, in an instruction of its own", "bad-operator")
    if first is AluOp.rsqrt and second is not AluOp.bypass:
        raise Error("rsqrt runs on GpSimd and takes no second operator", "bad-operator")
    check_operator(op, first, refs, arch)
    check_operator(op, second, refs, arch)
    if first.is_bitvec:
        require_engine(op, first, EngineType.DVE)
        for operator, operand in ((first, op.operand0), (second, op.operand1)):
            _check_bit_constant(operator, operand, refs["dst"].dtype)
        return
    for role in ("operand0", "operand1"):
        require_dtype(refs, role, FLOAT32S, CONVERT)
    if first is not AluOp.rsqrt:
        require_engine(op, first, EngineType.DVE, EngineType.ACTIVATION)
    on_scalar = op.engine is not None and op.engine.data is EngineType.ACTIVATION
    if on_scalar and (Alu[first], Alu[second]) not in SCALAR_ENGINE_OPS:
        require(arch, Feature.SCALAR_ENGINE_ALU, "use the Vector engine")


@rule(nki.ScalarTensorTensorOp)
def _scalar_tensor_tensor(op: nki.ScalarTensorTensorOp, refs: Refs, arch: Arch) -> None:
    if op.op0.data.is_bitvec:
        _check_bit_constant(op.op0.data, op.operand0, refs["dst"].dtype)


def _check_bit_constant(operator: AluOp, operand: Attribute | None, dtype: DType) -> None:
    if isinstance(operand, FloatAttr):
        raise Error(f"{operator} works on bits, so its constants are integers", "bad-dtype")
    if not (operator.endswith("shift") and isinstance(operand, IntegerAttr)):
        return
    if not 0 <= (count := operand.value.data) < 1 << 8 * dtype.size:
        message = f"the constant {count} of {operator} does not fit {dtype.bits}"
        raise Error(message, "bad-argument")


@rule(nki.ActivationOp)
def _activation(op: nki.ActivationOp, refs: Refs, arch: Arch) -> None:
    require_dtype(refs, "scale", FLOAT32S, CONVERT)
    require_tag(refs, "reduce_res", ACCUMULATOR_TAGS)
    if op.bias is not None and "bias" not in refs and immediate_value(op.bias) != 0:
        require(arch, Feature.INLINE_BIAS, "pass a (P, 1) tile")
    drops_bias = not arch.has(Feature.BIAS_BEFORE_ANY_FUNCTION) and "bias" in refs
    if drops_bias and op.op.data in (Activation.copy, Activation.reciprocal):
        fate = "is reported to be dropped" if op.op.data is Activation.copy else "is unsupported"
        message = f"on {arch}, a bias {fate} with nl.{op.op.data}, though we add it"
        warn(f"{message}; add it with nisa.tensor_scalar", "ignored-bias", stack_of(op))


@rule(nki.Activate2Op)
def _activate2(op: nki.Activate2Op, refs: Refs, arch: Arch) -> None:
    require_opcode(op, arch, ACTIVATE2, "use nisa.activation")
    require_dtype(refs, "relu_param", FLOAT32S, CONVERT)
    require_tag(refs, "reduce_res", ACCUMULATOR_TAGS)


@rule(nki.TensorScalarCumulativeOp, nki.TensorScalarReduceOp, nki.ExponentialOp)
@rule(nki.RangeSelectOp, nki.SelectReduceOp)
def _folding(op: forms.Accumulating, refs: Refs, arch: Arch) -> None:
    for role in ("operand0", "max_value", "initial", "bound0", "bound1"):
        require_dtype(refs, role, FLOAT32S, CONVERT)
    require_dtype(refs, "reduce_res", FLOATS)


@rule(nki.TensorScalarCumulativeOp, nki.TensorScalarReduceOp)
def _cached(op: forms.CachedScalar, refs: Refs, arch: Arch) -> None:
    _require_on_vector(op, op.op0.data, refs, arch)
    for role in ("data", "dst")[: 1 + isinstance(op, forms.ScalarScan)]:
        if refs[role].dtype not in CACHED_DTYPES:
            message = f"{refs[role].describe(role)} is {refs[role].dtype}"
            raise Error(f"{message}, but {op.name} takes no 32-bit integers", "bad-dtype")
    if isinstance(op, forms.ScalarReduce) and op.op1.data is AluOp.subtract:
        message = f"{op.name} folds with add, multiply, maximum or minimum, not subtract"
        raise Error(message, "bad-operator")


@rule(nki.ExponentialOp)
def _exponential(op: nki.ExponentialOp, refs: Refs, arch: Arch) -> None:
    require(arch, Feature.VECTOR_EXPONENTIAL, "use nisa.activation with op=nl.exp")
