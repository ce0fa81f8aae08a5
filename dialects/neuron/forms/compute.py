"""The forms of arithmetic on the Vector, Scalar and GpSimd engines."""

from abc import ABC
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.chip.activation import (
    ACTIVATE,
    ACTIVATE2_OPS,
    ACTIVATION_READ_ACCUMULATOR,
    DVE_READ_ACCUMULATOR,
)
from neuron_mlir.chip.compute import (
    RECIPROCAL,
    SCALAR_TENSOR_TENSOR_ARITH,
    TENSOR_REDUCE_ARITH,
    TENSOR_TENSOR_ARITH,
    TENSOR_TENSOR_SCAN,
)
from neuron_mlir.chip.tensor_scalar import TENSOR_SCALAR_ARITH
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.attributes import (
    ActivationAttr,
    AluOpAttr,
    CommandAttr,
)
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import (
    EngineState,
    Instruction,
    Ref,
    Shape,
    destination,
    scalar,
    source,
)
from neuron_mlir.numerics.accumulator import RESET_VALUES, SCALAR_RESET_VALUES, AccumulatorCommand
from neuron_mlir.numerics.alu import REDUCTIONS, AluOp
from neuron_mlir.wire.enums import Alu

SCALAR_ACCUMULATOR = EngineState("the Scalar engine's accumulator")
VECTOR_ACCUMULATOR = EngineState("the Vector engine's accumulator")
ACTIVATION_TABLE = EngineState("the resident activation table")

_FOLDS = (AccumulatorCommand.reset_reduce, AccumulatorCommand.reduce)


class Reciprocal(Instruction, ABC):
    """dst = 1 / data."""

    ENGINES: ClassVar = RECIPROCAL.engines
    dst = destination()
    data = source()


class TensorTensor(Instruction, ABC):
    """dst = data1 op data2."""

    ENGINES: ClassVar = TENSOR_TENSOR_ARITH.engines
    INDEXABLE: ClassVar = ("dst", "data1")
    dst = destination()
    data1 = source()
    data2 = source()
    op = prop_def(AluOpAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        _verify_binary(self, self.op)


class TensorScalar(Instruction, ABC):
    """dst = (data op0 operand0) op1 operand1. `reverse0` and `reverse1` swap an op's sides."""

    ENGINES: ClassVar = TENSOR_SCALAR_ARITH.engines
    INDEXABLE: ClassVar = ("dst", "data")
    dst = destination()
    data = source()
    op0 = prop_def(AluOpAttr)
    operand0 = scalar()
    reverse0 = opt_prop_def(UnitAttr)
    op1 = opt_prop_def(AluOpAttr)
    operand1 = scalar()
    reverse1 = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        for number, op, operand in ((0, self.op0, self.operand0), (1, self.op1, self.operand1)):
            if (op is None or op.data.is_unary) != (operand is None):
                need = "needs" if operand is None else "takes no"
                what = f"op{number} = {op.data}" if op else f"without op{number}, {self.name}"
                raise InvalidIR(f"{what} {need} operand{number}", "bad-operator")
        if self.op1:
            _verify_one_kind(self.op0, self.op1)


class ScalarTensorTensor(Instruction, ABC):
    """dst = (data op0 operand0) op1 operand1, for a tile operand1. The reversals swap sides."""

    ENGINES: ClassVar = SCALAR_TENSOR_TENSOR_ARITH.engines
    dst = destination()
    data = source()
    operand1 = source()
    op0 = prop_def(AluOpAttr)
    operand0 = scalar()
    reverse0 = opt_prop_def(UnitAttr)
    op1 = prop_def(AluOpAttr)
    reverse1 = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if self.operand0 is None and not self.op0.data.is_unary:
            raise InvalidIR(f"op0 = {self.op0.data} needs operand0", "bad-operator")
        _verify_binary(self, self.op1)
        _verify_one_kind(self.op0, self.op1)


class Scan(Instruction, ABC):
    """state = (data0[i] op0 state) op1 data1[i], from `initial` or 0; dst[i] = state."""

    ENGINES: ClassVar = TENSOR_TENSOR_SCAN.engines
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination()
    data0 = source()
    data1 = source()
    initial = scalar()
    op0 = prop_def(AluOpAttr)
    reverse0 = opt_prop_def(UnitAttr)
    op1 = prop_def(AluOpAttr)
    reverse1 = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        for op in (self.op0, self.op1):
            _verify_binary(self, op)
            if op.data.is_bitvec:
                raise InvalidIR(f"{self.name} takes arithmetic, not {op.data}", "bad-operator")


class Reduce(Instruction, ABC):
    """Fold the last `axes` free dimensions of data with op; then negate if asked."""

    ENGINES: ClassVar = TENSOR_REDUCE_ARITH.engines
    INDIVISIBLE: ClassVar[bool] = True
    INDEXABLE: ClassVar = ("dst", "data")
    dst = destination(Shape.OWN)
    data = source(Shape.OWN)
    op = prop_def(AluOpAttr)
    axes = prop_def(IntegerAttr)
    negate = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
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


class Activating(Instruction, ABC):
    """It applies the function op, and its `reduce_cmd` drives the Scalar engine's accumulator."""

    ENGINES: ClassVar = ACTIVATE.engines
    INDEXABLE: ClassVar = ("dst", "data")
    STATE: ClassVar = (SCALAR_ACCUMULATOR, ACTIVATION_TABLE)
    dst = destination()
    data = source()
    op = prop_def(ActivationAttr)

    @property
    def command(self) -> AccumulatorCommand:
        given = self.properties.get("reduce_cmd")
        return given.data if isinstance(given, CommandAttr) else AccumulatorCommand.idle

    def state_accesses(self) -> list[tuple[EngineState, bool]]:
        folds = bool(self.command) or "reduce_res" in self.properties
        return [(ACTIVATION_TABLE, False), *[(SCALAR_ACCUMULATOR, True)] * folds]

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if self.command is AccumulatorCommand.load_reduce:
            raise InvalidIR("the Scalar engine's accumulator has no load_reduce", "bad-operator")


class Activate(Activating, ABC):
    """dst = op(data * scale + bias). `reduce_cmd` may add it up in the accumulator."""

    scale = scalar()
    bias = scalar()
    reduce_cmd = opt_prop_def(CommandAttr)


class Activate2(Activating, ABC):
    """dst = op((data op0 imm0) op1 imm1). `reduce_cmd` may fold it with reduce_op, or else add.

    An operator that is left out is skipped. `relu_param` is the slope of prelu.
    """

    op0 = opt_prop_def(AluOpAttr)
    imm0 = scalar()
    reverse0 = opt_prop_def(UnitAttr)
    op1 = opt_prop_def(AluOpAttr)
    imm1 = scalar()
    reverse1 = opt_prop_def(UnitAttr)
    relu_param = scalar()
    reduce_op = opt_prop_def(AluOpAttr)
    reduce_cmd = opt_prop_def(CommandAttr)

    @property
    def fold(self) -> AluOp:
        return self.reduce_op.data if self.reduce_op else AluOp.add

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        super().verify_operands(refs)
        first, second = (Alu[op.data] if op else Alu.bypass for op in (self.op0, self.op1))
        if second not in ACTIVATE2_OPS.get(first, ()):
            message = f"{self.name} multiplies, then adds or subtracts, and may skip either step"
            raise InvalidIR(
                f"{message}; it cannot {first.name}, then {second.name}", "bad-operator"
            )
        for number, (code, reverse) in enumerate(((first, self.reverse0), (second, self.reverse1))):
            if reverse and code is Alu.bypass:
                raise InvalidIR(f"reverse{number} needs an op{number}", "bad-operator")
        if self.fold not in SCALAR_RESET_VALUES:
            message = f"{self.name} folds with {one_of(SCALAR_RESET_VALUES)}, not {self.fold}"
            raise InvalidIR(message, "bad-operator")
        if len(dtypes := {refs[role].dtype for role in ("imm0", "imm1") if role in refs}) > 1:
            message = f"imm0 and imm1 share one dtype, but are {' and '.join(sorted(dtypes))}"
            raise InvalidIR(message, "bad-dtype")


class Accumulating(Instruction, ABC):
    """It may fold its values into the Vector engine's accumulator, which has a lane per partition.

    The fold starts afresh with `reset_reduce`, and from where the last fold ended with `reduce`.
    """

    ENGINES: ClassVar = DVE_READ_ACCUMULATOR.engines
    STATE: ClassVar = (VECTOR_ACCUMULATOR,)
    COMMANDS: ClassVar[tuple[AccumulatorCommand, ...]] = (AccumulatorCommand.idle, *_FOLDS)
    reduce_cmd = opt_prop_def(CommandAttr)

    @property
    def command(self) -> AccumulatorCommand:
        return self.reduce_cmd.data if self.reduce_cmd else AccumulatorCommand.idle

    def state_accesses(self) -> list[tuple[EngineState, bool]]:
        folds = bool(self.command) or "reduce_res" in self.properties
        return super().state_accesses() if folds else []

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if self.command not in self.COMMANDS:
            message = f"{self.name} takes the reduce_cmd {one_of(c.name for c in self.COMMANDS)}"
            raise InvalidIR(f"{message}, not {self.command.name}", "bad-accumulate")


class Folding(Accumulating, ABC):
    """Its fold can also start from `initial`, with `load_reduce`."""

    INDEXABLE: ClassVar = ("dst", "data")
    COMMANDS: ClassVar[tuple[AccumulatorCommand, ...]] = (*_FOLDS, AccumulatorCommand.load_reduce)
    dst = destination()
    data = source()
    initial = scalar()

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        super().verify_operands(refs)
        if (self.command is AccumulatorCommand.load_reduce) != (self.initial is not None):
            message = "an initial value for the accumulator goes with reduce_cmd load_reduce"
            raise InvalidIR(f"{message}, and each needs the other", "bad-accumulate")


class CachedScalar(Folding, ABC):
    """accumulator = (data op0 operand0) op1 accumulator, for each element in order."""

    op0 = prop_def(AluOpAttr)
    operand0 = scalar()
    op1 = prop_def(AluOpAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        super().verify_operands(refs)
        if self.op0.data.is_bitvec:
            raise InvalidIR(f"{self.name} takes arithmetic, not {self.op0.data}", "bad-operator")
        if self.op0.data.is_unary != (self.operand0 is None):
            need = "needs" if self.operand0 is None else "takes no"
            raise InvalidIR(f"op0 = {self.op0.data} {need} operand0", "bad-operator")
        if self.op1.data not in RESET_VALUES:
            message = f"{self.name} folds with {one_of(RESET_VALUES)}, not {self.op1.data}"
            raise InvalidIR(message, "bad-operator")


class ScalarScan(CachedScalar, ABC):
    """accumulator = (data[i] op0 operand0) op1 accumulator; dst[i] = accumulator."""


class ScalarReduce(CachedScalar, ABC):
    """dst[i] = data[i] op0 operand0; accumulator = dst[i] op1 accumulator."""


class Exponential(Folding, ABC):
    """dst = exp(data - max_value). `reduce_cmd` may add it up in the accumulator."""

    COMMANDS: ClassVar = (AccumulatorCommand.idle, *Folding.COMMANDS)
    max_value = scalar()


class ReadAccumulator(Instruction, ABC):
    """dst = the engine's accumulator, which keeps its value. `negate` flips the sign."""

    ENGINES: ClassVar = (
        *ACTIVATION_READ_ACCUMULATOR.engines,
        *DVE_READ_ACCUMULATOR.engines,
    )
    STATE: ClassVar = (SCALAR_ACCUMULATOR, VECTOR_ACCUMULATOR)
    dst = destination(Shape.COLUMN)
    negate = opt_prop_def(UnitAttr)


def _verify_binary(instruction: Instruction, op: AluOpAttr) -> None:
    if op.data.is_unary:
        message = f"{instruction.name} needs an operator of two operands, not {op.data}"
        raise InvalidIR(message, "bad-operator")


def _verify_one_kind(first: AluOpAttr, second: AluOpAttr) -> None:
    if first.data.is_bitvec != second.data.is_bitvec:
        message = f"{first.data} and {second.data} cannot share an instruction"
        raise InvalidIR(f"{message}: one works on bits and one on numbers", "bad-operator")
