"""Arithmetic on whole tiles: element by element, and along a row."""

from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import FloatAttr, IntegerAttr, UnitAttr
from xdsl.ir import Attribute
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.chip import compute as chip
from neuron_mlir.chip.tensor_scalar import (
    SCALAR_ENGINE_OPS,
    TENSOR_SCALAR_ARITH,
    TENSOR_SCALAR_BITVEC,
)
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.instructions import rules
from neuron_mlir.dialects.instructions.base import ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.encode import (
    Fields,
    immediates,
    operators,
    slots,
    typed_immediate,
)
from neuron_mlir.dialects.instructions.restrictions import TFLOAT32, WORDS, Dtypes
from neuron_mlir.dialects.neuron.attributes import AluOpAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import Shape, destination, scalar, source
from neuron_mlir.numerics.alu import REDUCTIONS, AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.portability import API_REFERENCE, Restriction
from neuron_mlir.wire.enums import Alu, integer_form
from neuron_mlir.wire.opcode import Opcode

_EXACT_DTYPES = {DType.int32, DType.uint32}

INTEGER_TESTS = {
    **{op: op for op in (AluOp.equal, AluOp.not_equal)},
    **{op: op for op in (AluOp.less, AluOp.less_equal, AluOp.greater, AluOp.greater_equal)},
    **dict.fromkeys((AluOp.maximum, AluOp.abs_max), AluOp.greater),
    **dict.fromkeys((AluOp.minimum, AluOp.abs_min), AluOp.less),
}
"""The operators that compare, each with its test. Those that choose take data1 where it holds."""


class Reciprocal(ChipInstruction):
    """dst = 1 / data."""

    NAMES: ClassVar = named("reciprocal")
    SLOTS: ClassVar = slots(chip.RECIPROCAL, dst="dst", data="src")
    dst = destination()
    data = source()


class TensorTensor(ChipInstruction):
    """dst = data1 op data2."""

    NAMES: ClassVar = named("tensor_tensor", penguin="binary")
    SLOTS: ClassVar = slots(chip.TENSOR_TENSOR_ARITH, dst="dst", data1="src0", data2="src1")
    INDEXABLE: ClassVar = ("dst", "data1")
    dst = destination()
    data1 = source()
    data2 = source()
    op = prop_def(AluOpAttr)

    def verify_operands(self, refs: Refs) -> None:
        _verify_binary(self, self.op)

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.check_two_sources(self, refs, arch)
        rules.check_operator(self, self.op.data, refs, arch)

    def opcode(self, refs: Refs) -> Opcode:
        return chip.TENSOR_TENSOR_BITVEC if self.op.data.is_bitvec else chip.TENSOR_TENSOR_ARITH

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        operator, dtype = self.op.data, refs["dst"].dtype
        if "exact" not in self.properties:
            return {"op": Alu[operator]}
        if (code := integer_form(operator, dtype.kind, arch.generation)) is None:
            raise Error(f"{arch} has no exact {operator} of {dtype}", "unsupported-on-target")
        return {"op": code}


class TensorScalar(ChipInstruction):
    """dst = (data op0 operand0) op1 operand1. `reverse0` and `reverse1` swap an op's sides."""

    NAMES: ClassVar = named("tensor_scalar", penguin="scalar")
    SLOTS: ClassVar = slots(TENSOR_SCALAR_ARITH, dst="dst", data="src")
    RESTRICTIONS: ClassVar = (Dtypes(("operand0", "operand1"), without=TFLOAT32),)
    INDEXABLE: ClassVar = ("dst", "data")
    dst = destination()
    data = source()
    op0 = prop_def(AluOpAttr)
    operand0 = scalar()
    reverse0 = opt_prop_def(UnitAttr)
    op1 = opt_prop_def(AluOpAttr)
    operand1 = scalar()
    reverse1 = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: Refs) -> None:
        for number, op, operand in ((0, self.op0, self.operand0), (1, self.op1, self.operand1)):
            if (op is None or op.data.is_unary) != (operand is None):
                need = "needs" if operand is None else "takes no"
                what = f"op{number} = {op.data}" if op else f"without op{number}, {self.name}"
                raise InvalidIR(f"{what} {need} operand{number}", "bad-operator")
        if self.op1:
            _verify_one_kind(self.op0, self.op1)

    def check_target(self, refs: Refs, arch: Arch) -> None:
        first, second = self.op0.data, self.op1.data if self.op1 else AluOp.bypass
        if AluOp.power in (first, second) or second is AluOp.rsqrt:
            message = (
                f"{self.name} cannot apply {second if first is not AluOp.power else first} here"
            )
            raise Error(
                f"{message}; only GpSimd has it, in an instruction of its own", "bad-operator"
            )
        if first is AluOp.rsqrt and second is not AluOp.bypass:
            raise Error("rsqrt runs on GpSimd and takes no second operator", "bad-operator")
        rules.check_operator(self, first, refs, arch)
        rules.check_operator(self, second, refs, arch)
        if first.is_bitvec:
            rules.require_engine(self, first, EngineType.DVE)
            for operator, operand in ((first, self.operand0), (second, self.operand1)):
                _check_bit_constant(operator, operand, refs["dst"].dtype)
            return
        for role in ("operand0", "operand1"):
            rules.require_dtype(refs, role, rules.FLOAT32S, rules.CONVERT)
        if first is not AluOp.rsqrt:
            rules.require_engine(self, first, EngineType.DVE, EngineType.ACTIVATION)
        on_scalar = self.engine is not None and self.engine.data is EngineType.ACTIVATION
        if on_scalar and (Alu[first], Alu[second]) not in SCALAR_ENGINE_OPS:
            rules.require(arch, Feature.SCALAR_ENGINE_ALU, "use the Vector engine")

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        yield from super().restrictions(refs, arch)
        tiles = refs["dst"], refs["data"]
        operators = {stage.data for stage in (self.op0, self.op1) if stage}
        on_words = all(ref.dtype in WORDS for ref in tiles)
        if (
            on_words
            and operators <= {AluOp.add, AluOp.multiply}
            and any(ref.offsets for ref in tiles)
        ):
            yield Restriction(
                f"the vendor takes this {self.name} of 32-bit integers for address arithmetic, "
                "which cannot be indirect",
                API_REFERENCE,
                "gather or scatter with nisa.tensor_copy",
            )

    def opcode(self, refs: Refs) -> Opcode:
        return TENSOR_SCALAR_BITVEC if self.op0.data.is_bitvec else TENSOR_SCALAR_ARITH

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        dtype = refs["dst"].dtype if self.op0.data.is_bitvec else DType.float32
        return operators(self) | immediates(self, refs, dtype, imm0="operand0", imm1="operand1")


class ScalarTensorTensor(ChipInstruction):
    """dst = (data op0 operand0) op1 operand1, for a tile operand1. The reversals swap sides."""

    NAMES: ClassVar = named("scalar_tensor_tensor", penguin="scalar_binary")
    SLOTS: ClassVar = slots(
        chip.SCALAR_TENSOR_TENSOR_ARITH, dst="dst", data="src0", operand1="src1"
    )
    dst = destination()
    data = source()
    operand1 = source()
    op0 = prop_def(AluOpAttr)
    operand0 = scalar()
    reverse0 = opt_prop_def(UnitAttr)
    op1 = prop_def(AluOpAttr)
    reverse1 = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: Refs) -> None:
        if self.operand0 is None and not self.op0.data.is_unary:
            raise InvalidIR(f"op0 = {self.op0.data} needs operand0", "bad-operator")
        _verify_binary(self, self.op1)
        _verify_one_kind(self.op0, self.op1)

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.check_two_sources(self, refs, arch)
        check_two_operators(self, refs, arch)
        if self.op0.data.is_bitvec:
            _check_bit_constant(self.op0.data, self.operand0, refs["dst"].dtype)

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        if self.op0.data.is_bitvec:
            problem = f"the vendor's {self.name} takes arithmetic, not {self.op0.data}"
            yield Restriction(
                problem, API_REFERENCE, "use nisa.tensor_scalar, then nisa.tensor_tensor"
            )

    def opcode(self, refs: Refs) -> Opcode:
        return chip.SCALAR_TENSOR_TENSOR_BITVEC if self.op0.data.is_bitvec else super().opcode(refs)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        dtype = refs["dst"].dtype if self.op0.data.is_bitvec else DType.float32
        return operators(self) | typed_immediate(self, refs, "operand0", "imm0", dtype)


class Scan(ChipInstruction):
    """state = (data0[i] op0 state) op1 data1[i], from `initial` or 0; dst[i] = state."""

    NAMES: ClassVar = named("tensor_tensor_scan", penguin="scan")
    SLOTS: ClassVar = slots(chip.TENSOR_TENSOR_SCAN, dst="dst", data0="src0", data1="src1")
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination()
    data0 = source()
    data1 = source()
    initial = scalar()
    op0 = prop_def(AluOpAttr)
    reverse0 = opt_prop_def(UnitAttr)
    op1 = prop_def(AluOpAttr)
    reverse1 = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: Refs) -> None:
        for op in (self.op0, self.op1):
            _verify_binary(self, op)
            if op.data.is_bitvec:
                raise InvalidIR(f"{self.name} takes arithmetic, not {op.data}", "bad-operator")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.check_two_sources(self, refs, arch)
        check_two_operators(self, refs, arch)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return operators(self) | typed_immediate(self, refs, "initial", "imm0")


class Reduce(ChipInstruction):
    """Fold the last `axes` free dimensions of data with op; then negate if asked."""

    NAMES: ClassVar = named("tensor_reduce", penguin="reduce")
    SLOTS: ClassVar = slots(chip.TENSOR_REDUCE_ARITH, dst="dst", data="src")
    INDIVISIBLE: ClassVar[bool] = True
    INDEXABLE: ClassVar = ("dst", "data")
    dst = destination(Shape.OWN)
    data = source(Shape.OWN)
    op = prop_def(AluOpAttr)
    axes = prop_def(IntegerAttr)
    negate = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: Refs) -> None:
        dst, data, axes = refs["dst"], refs["data"].pattern, self.axes.value.data
        if self.op.data not in REDUCTIONS:
            message = f"{self.name} folds with {one_of(REDUCTIONS)}, not {self.op.data}"
            raise InvalidIR(message, "bad-operator")
        if self.negate and self.op.data.is_bitvec:
            raise InvalidIR(f"the result of {self.op.data} cannot be negated", "bad-operator")
        if not 1 <= axes <= len(data.free.shape):
            message = f"data has {len(data.free.shape)} free dimensions, so {axes} cannot be folded"
            raise InvalidIR(message, "bad-axis")
        wanted = data.partitions, prod(data.free.shape[:-axes])
        self.require_shape("dst", dst, wanted, "for the dimensions of data that remain")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.check_operator(self, self.op.data, refs, arch)

    def opcode(self, refs: Refs) -> Opcode:
        return chip.TENSOR_REDUCE_BITVEC if self.op.data.is_bitvec else chip.TENSOR_REDUCE_ARITH

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        dimension = self.axes.value.data + 1
        return {"op": Alu[self.op.data], "op_dim": dimension, "negated": bool(self.negate)}


def _verify_binary(instruction: Instruction, op: AluOpAttr) -> None:
    if op.data.is_unary:
        message = f"{instruction.name} needs an operator of two operands, not {op.data}"
        raise InvalidIR(message, "bad-operator")


def _verify_one_kind(first: AluOpAttr, second: AluOpAttr) -> None:
    if first.data.is_bitvec != second.data.is_bitvec:
        message = f"{first.data} and {second.data} cannot share an instruction"
        raise InvalidIR(f"{message}: one works on bits and one on numbers", "bad-operator")


def check_two_operators(op: Scan | ScalarTensorTensor, refs: Refs, arch: Arch) -> None:
    for operator in (op.op0.data, op.op1.data):
        rules.require_on_vector(op, operator, refs, arch)


def _check_bit_constant(operator: AluOp, operand: Attribute | None, dtype: DType) -> None:
    if isinstance(operand, FloatAttr):
        raise Error(f"{operator} works on bits, so its constants are integers", "bad-dtype")
    if not (operator.endswith("shift") and isinstance(operand, IntegerAttr)):
        return
    if not 0 <= (count := operand.value.data) < 1 << 8 * dtype.size:
        message = f"the constant {count} of {operator} does not fit {dtype.bits}"
        raise Error(message, "bad-argument")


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
