"""Instructions that fold into the Vector engine's accumulator, and the read of an accumulator."""

from typing import ClassVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.arch import Arch, EngineType, Feature
from neuron_mlir.chip import tensor_scalar as chip
from neuron_mlir.chip.activation import ACTIVATION_READ_ACCUMULATOR, DVE_READ_ACCUMULATOR
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.instructions import rules
from neuron_mlir.dialects.instructions.activation import SCALAR_ACCUMULATOR
from neuron_mlir.dialects.instructions.base import READ_BACK, ChipInstruction, named
from neuron_mlir.dialects.instructions.encode import Fields, immediates, slots
from neuron_mlir.dialects.instructions.restrictions import TFLOAT32, UNLISTED_FP8, Dtypes, Rank
from neuron_mlir.dialects.neuron.attributes import AluOpAttr, CommandAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import EngineState
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import Shape, destination, scalar, source
from neuron_mlir.numerics.accumulator import RESET_VALUES, AccumulatorCommand
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.wire.enums import Alu
from neuron_mlir.wire.opcode import Opcode

VECTOR_ACCUMULATOR = EngineState("the Vector engine's accumulator")
_FOLDS = (AccumulatorCommand.reset_reduce, AccumulatorCommand.reduce)

CACHED_DTYPES = tuple(
    dtype for dtype in DType if dtype.is_float or (dtype.is_integer and dtype.size < 4)
)

NOT_FROM_EXPONENTIAL = UNLISTED_FP8 | {DType.uint32: DType.int32}
NOT_INTO_EXPONENTIAL = UNLISTED_FP8 | TFLOAT32


class Accumulating(ChipInstruction):
    """It may fold its values into the Vector engine's accumulator, which has a lane per partition.

    The fold starts afresh with `reset_reduce`, and from where the last fold ended with `reduce`.
    """

    STATE: ClassVar = (VECTOR_ACCUMULATOR,)
    COMMANDS: ClassVar[tuple[AccumulatorCommand, ...]] = (AccumulatorCommand.idle, *_FOLDS)
    reduce_cmd = opt_prop_def(CommandAttr)

    @property
    def command(self) -> AccumulatorCommand:
        return self.reduce_cmd.data if self.reduce_cmd else AccumulatorCommand.idle

    def state_accesses(self) -> list[tuple[EngineState, bool]]:
        folds = bool(self.command) or "reduce_res" in self.properties
        return super().state_accesses() if folds else []

    def verify_operands(self, refs: Refs) -> None:
        if self.command not in self.COMMANDS:
            message = f"{self.name} takes the reduce_cmd {one_of(c.name for c in self.COMMANDS)}"
            raise InvalidIR(f"{message}, not {self.command.name}", "bad-accumulate")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        for role in ("operand0", "max_value", "initial", "bound0", "bound1"):
            rules.require_dtype(refs, role, rules.FLOAT32S, rules.CONVERT)
        rules.require_dtype(refs, "reduce_res", rules.FLOATS)


class Folding(Accumulating):
    """Its fold can also start from `initial`, with `load_reduce`."""

    INDEXABLE: ClassVar = ("dst", "data")
    COMMANDS: ClassVar[tuple[AccumulatorCommand, ...]] = (*_FOLDS, AccumulatorCommand.load_reduce)
    dst = destination()
    data = source()
    initial = scalar()

    def verify_operands(self, refs: Refs) -> None:
        super().verify_operands(refs)
        if (self.command is AccumulatorCommand.load_reduce) != (self.initial is not None):
            message = "an initial value for the accumulator goes with reduce_cmd load_reduce"
            raise InvalidIR(f"{message}, and each needs the other", "bad-accumulate")


class CachedScalar(Folding):
    """accumulator = (data op0 operand0) op1 accumulator, for each element in order."""

    op0 = prop_def(AluOpAttr)
    operand0 = scalar()
    op1 = prop_def(AluOpAttr)

    def verify_operands(self, refs: Refs) -> None:
        super().verify_operands(refs)
        if self.op0.data.is_bitvec:
            raise InvalidIR(f"{self.name} takes arithmetic, not {self.op0.data}", "bad-operator")
        if self.op0.data.is_unary != (self.operand0 is None):
            need = "needs" if self.operand0 is None else "takes no"
            raise InvalidIR(f"op0 = {self.op0.data} {need} operand0", "bad-operator")
        if self.op1.data not in RESET_VALUES:
            message = f"{self.name} folds with {one_of(RESET_VALUES)}, not {self.op1.data}"
            raise InvalidIR(message, "bad-operator")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        super().check_target(refs, arch)
        rules.require_on_vector(self, self.op0.data, refs, arch)
        for role in ("data", "dst")[: 1 + isinstance(self, ScalarScan)]:
            if refs[role].dtype not in CACHED_DTYPES:
                message = f"{refs[role].describe(role)} is {refs[role].dtype}"
                raise Error(f"{message}, but {self.name} takes no 32-bit integers", "bad-dtype")
        if isinstance(self, ScalarReduce) and self.op1.data is AluOp.subtract:
            message = f"{self.name} folds with add, multiply, maximum or minimum, not subtract"
            raise Error(message, "bad-operator")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        fields = immediates(self, refs, imm0="operand0", imm1="initial")
        return fields | {
            "op0": Alu[self.op0.data],
            "op1": Alu[self.op1.data],
            "accumulator_cmd": self.command,
        }


class ScalarScan(CachedScalar):
    """accumulator = (data[i] op0 operand0) op1 accumulator; dst[i] = accumulator."""

    NAMES: ClassVar = named("tensor_scalar_cumulative", penguin="scalar_scan")
    SLOTS: ClassVar = slots(chip.TENSOR_SCALAR_CACHE_CUMULATIVE, dst="dst", data="src")
    RESTRICTIONS: ClassVar = (Dtypes(("dst", "data", "operand0", "initial"), without=TFLOAT32),)


class ScalarReduce(CachedScalar):
    """dst[i] = data[i] op0 operand0; accumulator = dst[i] op1 accumulator.

    `reduce_res` takes the accumulator as this instruction leaves it, negated with `negate`.
    """

    NAMES: ClassVar = named("tensor_scalar_reduce", penguin="scalar_reduce")
    NKI_ONLY: ClassVar = READ_BACK | {"negate": opt_prop_def(UnitAttr)}
    SLOTS: ClassVar = slots(chip.TENSOR_SCALAR_CACHE_REDUCE, dst="dst", data="src")
    RESTRICTIONS: ClassVar = (Dtypes(("operand0", "initial"), without=TFLOAT32),)


class Exponential(Folding):
    """dst = exp(data - max_value). `reduce_cmd` may add it up in the accumulator."""

    NAMES: ClassVar = named("exponential")
    NKI_ONLY: ClassVar = READ_BACK
    SLOTS: ClassVar = slots(chip.EXPONENTIAL, dst="dst", data="src")
    RESTRICTIONS: ClassVar = (
        Dtypes(("dst",), without=NOT_FROM_EXPONENTIAL),
        Dtypes(("data", "max_value", "initial"), without=NOT_INTO_EXPONENTIAL),
        Dtypes(("reduce_res",), without=UNLISTED_FP8),
        Rank("dst", 4),
        Rank("data", 4),
    )
    COMMANDS: ClassVar = (AccumulatorCommand.idle, *Folding.COMMANDS)
    max_value = scalar()

    def check_target(self, refs: Refs, arch: Arch) -> None:
        super().check_target(refs, arch)
        rules.require(arch, Feature.VECTOR_EXPONENTIAL, "use nisa.activation with op=nl.exp")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        fields = immediates(self, refs, imm0="max_value", imm1="initial")
        return fields | {"accumulator_cmd": self.command}


class ReadAccumulator(ChipInstruction):
    """dst = the engine's accumulator, which keeps its value. `negate` flips the sign."""

    NAMES: ClassVar = named("read_accumulator", nki=None)
    SLOTS: ClassVar = slots(ACTIVATION_READ_ACCUMULATOR, dst="dst")
    ENGINES: ClassVar = (
        *ACTIVATION_READ_ACCUMULATOR.engines,
        *DVE_READ_ACCUMULATOR.engines,
    )
    STATE: ClassVar = (SCALAR_ACCUMULATOR, VECTOR_ACCUMULATOR)
    dst = destination(Shape.COLUMN)
    negate = opt_prop_def(UnitAttr)

    def state_accesses(self) -> list[tuple[EngineState, bool]]:
        return [
            (VECTOR_ACCUMULATOR if self.runs_on is EngineType.DVE else SCALAR_ACCUMULATOR, True)
        ]

    def opcode(self, refs: Refs) -> Opcode:
        return DVE_READ_ACCUMULATOR if self.runs_on is EngineType.DVE else super().opcode(refs)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return {"negated": bool(self.negate)}
