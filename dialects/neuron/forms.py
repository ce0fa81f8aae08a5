"""The operands and structural checks of each kind of instruction, shared by the levels.

An op of a dialect is one of these forms, a name, and whatever its level has decided. Roles carry
the names of the `nki.isa` arguments, so that messages speak the author's language.
"""

from abc import ABC
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr, DenseArrayBase, FloatAttr, IntegerAttr, UnitAttr
from xdsl.irdl import base, opt_prop_def, prop_def

from neuron_mlir.arch import COMMON, EngineType, Memory
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.attributes import (
    ActivationAttr,
    AluOpAttr,
    CommandAttr,
    DgeModeAttr,
    engine_name,
    integers_of,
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
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.alu import REDUCTIONS
from neuron_mlir.numerics.operations import KEEP_LANE
from neuron_mlir.wire import opcodes

SCALAR_ACCUMULATOR = EngineState("the Scalar engine's accumulator")
ACTIVATION_TABLE = EngineState("the resident activation table")

_DMA_MEMORIES = (Memory.SBUF, Memory.HBM)


class Dma(Instruction, ABC):
    """dst = src, element by element in order. Unequal dtypes cast through float32."""

    ENGINES: ClassVar = opcodes.DMA_DIRECT2D.engines
    dst = destination(Shape.OWN, _DMA_MEMORIES)
    src = source(Shape.OWN, _DMA_MEMORIES)
    dge_mode = opt_prop_def(DgeModeAttr)
    priority = opt_prop_def(IntegerAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        dst, src = (ref.pattern.partitions * ref.pattern.elements for ref in refs.values())
        if dst != src:
            raise InvalidIR(
                f"{refs['src'].describe('src')} of {self.name} has {src} elements and "
                f"{refs['dst'].describe('dst')} has {dst}; a DMA needs equal counts",
                "shape-mismatch",
            )
        if self.dge_mode and self.engine and self.engine.data not in self.dge_mode.data.engines:
            engines = one_of(map(engine_name, self.dge_mode.data.engines))
            message = f"a DMA with dge_mode {self.dge_mode.data} starts on the {engines} engine"
            raise InvalidIR(f"{message}, not {engine_name(self.engine.data)}", "bad-engine")


class Copy(Instruction, ABC):
    """dst = src: bit for bit between equal dtypes, else through float32."""

    ENGINES: ClassVar = opcodes.COPY.engines
    dst = destination()
    src = source()


class Fill(Instruction, ABC):
    """dst = value."""

    ENGINES: ClassVar = opcodes.MEMSET.engines
    dst = destination()
    value = prop_def(base(IntegerAttr) | base(FloatAttr))


class Reciprocal(Instruction, ABC):
    """dst = 1 / data."""

    ENGINES: ClassVar = opcodes.RECIPROCAL.engines
    dst = destination()
    data = source()


class TensorTensor(Instruction, ABC):
    """dst = data1 op data2."""

    ENGINES: ClassVar = opcodes.TENSOR_TENSOR_ARITH.engines
    dst = destination()
    data1 = source()
    data2 = source()
    op = prop_def(AluOpAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        _verify_binary(self, self.op)


class TensorScalar(Instruction, ABC):
    """dst = (data op0 operand0) op1 operand1. `reverse0` and `reverse1` swap an op's sides."""

    ENGINES: ClassVar = opcodes.TENSOR_SCALAR_ARITH.engines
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
        if self.op1 and self.op0.data.is_bitvec != self.op1.data.is_bitvec:
            message = f"{self.op0.data} and {self.op1.data} cannot share an instruction"
            raise InvalidIR(f"{message}: one works on bits and one on numbers", "bad-operator")


class Scan(Instruction, ABC):
    """state = (data0[i] op0 state) op1 data1[i], from `initial` or 0; dst[i] = state."""

    ENGINES: ClassVar = opcodes.TENSOR_TENSOR_SCAN.engines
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

    ENGINES: ClassVar = opcodes.TENSOR_REDUCE_ARITH.engines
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
        if (dst.pattern.partitions, dst.pattern.elements) != wanted:
            raise self.shape_error("dst", dst, wanted, "for the dimensions of data that remain")


class Activate(Instruction, ABC):
    """dst = op(data * scale + bias). `reduce_cmd` may add it up in the accumulator."""

    ENGINES: ClassVar = opcodes.ACTIVATE.engines
    STATE: ClassVar = (SCALAR_ACCUMULATOR, ACTIVATION_TABLE)
    dst = destination()
    data = source()
    op = prop_def(ActivationAttr)
    scale = scalar()
    bias = scalar()
    reduce_cmd = opt_prop_def(CommandAttr)

    @property
    def command(self) -> AccumulatorCommand:
        return self.reduce_cmd.data if self.reduce_cmd else AccumulatorCommand.idle

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if self.command is AccumulatorCommand.load_reduce:
            raise InvalidIR("the Scalar engine's accumulator has no load_reduce", "bad-operator")


class ReadAccumulator(Instruction, ABC):
    """dst = the Scalar engine's accumulator, which keeps its value."""

    ENGINES: ClassVar = opcodes.ACTIVATION_READ_ACCUMULATOR.engines
    STATE: ClassVar = (SCALAR_ACCUMULATOR,)
    dst = destination(Shape.COLUMN)


class Shuffle(Instruction, ABC):
    """In each quadrant, partition i of dst takes partition mask[i] of src; 255 leaves it alone."""

    ENGINES: ClassVar = opcodes.STREAM_SHUFFLE.engines
    dst = destination(Shape.OWN)
    src = source(Shape.OWN)
    mask = prop_def(DenseArrayBase)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        dst, src, lanes = refs["dst"], refs["src"], COMMON.partitions_per_quadrant
        mask = integers_of(self.mask)
        if len(mask) != lanes or not set(mask) <= {*range(lanes), KEEP_LANE}:
            message = f"a shuffle mask has {lanes} entries, each 0 to {lanes - 1} or {KEEP_LANE}"
            raise InvalidIR(f"{message}, unlike {list(mask)}", "bad-mask")
        if src.pattern.elements != dst.pattern.elements:
            wanted = src.pattern.partitions, dst.pattern.elements
            raise self.shape_error("src", src, wanted, "to go with dst")
        if src.dtype is not dst.dtype:
            raise InvalidIR(f"a shuffle cannot turn {src.dtype} into {dst.dtype}", "bad-dtype")


class Transpose(Instruction, ABC):
    """dst[f, p] = data[p, f], with the free dimensions of each flattened."""

    ENGINES: ClassVar[tuple[EngineType, ...]] = (EngineType.PE, EngineType.DVE)
    dst = destination(Shape.OWN)
    data = source(Shape.OWN)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        dst, data = refs["dst"], refs["data"].pattern
        if (dst.pattern.elements, dst.pattern.partitions) != (data.partitions, data.elements):
            raise self.shape_error("dst", dst, (data.elements, data.partitions), "for data.T")


class Matmul(Instruction, ABC):
    """dst = stationary.T @ moving, summed over the partitions in float32.

    `accumulate = true` adds to dst and `false` overwrites it. Left out, the cells that an earlier
    matmul wrote in this tile are added to, and the others overwritten. With `is_transpose`,
    moving is a permutation matrix and dst is always overwritten.
    """

    ENGINES: ClassVar = opcodes.MATMUL.engines
    dst = destination(Shape.OWN, (Memory.PSUM,))
    stationary = source(Shape.OWN, (Memory.SBUF,))
    moving = source(Shape.OWN, (Memory.SBUF,))
    accumulate = opt_prop_def(BoolAttr)
    is_transpose = opt_prop_def(UnitAttr)

    @property
    def adds(self) -> bool | None:
        """Whether it adds to dst, or None if that depends on what was written before."""
        if self.is_transpose:
            return False
        return None if self.accumulate is None else bool(self.accumulate.value.data)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        dst, stationary, moving = refs["dst"], refs["stationary"].pattern, refs["moving"]
        why = "for dst = stationary.T @ moving"
        if moving.pattern.partitions != stationary.partitions:
            wanted = stationary.partitions, moving.pattern.elements
            raise self.shape_error("moving", moving, wanted, f"{why}, which sums over partitions")
        wanted = stationary.elements, moving.pattern.elements
        if (dst.pattern.partitions, dst.pattern.elements) != wanted:
            raise self.shape_error("dst", dst, wanted, why)
        if self.is_transpose and self.accumulate and self.accumulate.value.data:
            raise InvalidIR("a matmul in transpose mode cannot accumulate", "bad-accumulate")


def _verify_binary(instruction: Instruction, op: AluOpAttr) -> None:
    if op.data.is_unary:
        message = f"{instruction.name} needs an operator of two operands, not {op.data}"
        raise InvalidIR(message, "bad-operator")
