"""The forms of instructions that move data."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr, UnitAttr
from xdsl.irdl import base, opt_prop_def, prop_def

from neuron_mlir.arch import COMMON, EngineType, Memory
from neuron_mlir.chip.movement import COPY, MEMSET, STREAM_SHUFFLE
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.attributes import (
    DgeModeAttr,
    engine_name,
    integers_of,
)
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import (
    Instruction,
    Ref,
    Shape,
    destination,
    source,
)
from neuron_mlir.numerics.operations import KEEP_LANE
from neuron_mlir.numerics.views import Shape as Sizes
from neuron_mlir.wire import opcodes

_DMA_MEMORIES = (Memory.SBUF, Memory.HBM)


class Transfer(Instruction, ABC):
    """Work for the DMA engines, which the instruction's own engine only starts.

    With `skips`, elements that a dynamic offset or an index puts outside HBM stay where they are.
    """

    ENGINES: ClassVar = opcodes.DMA_DIRECT2D.engines
    dst = destination(Shape.OWN, _DMA_MEMORIES)
    src = source(Shape.OWN, _DMA_MEMORIES)
    dge_mode = opt_prop_def(DgeModeAttr)
    priority = opt_prop_def(IntegerAttr)
    skips = opt_prop_def(UnitAttr)

    def updates(self, role: str) -> bool:
        return self.skips is not None or "adds" in self.properties

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if self.dge_mode and self.engine and self.engine.data not in self.dge_mode.data.engines:
            engines = one_of(map(engine_name, self.dge_mode.data.engines))
            message = f"a DMA with dge_mode {self.dge_mode.data} starts on the {engines} engine"
            raise InvalidIR(f"{message}, not {engine_name(self.engine.data)}", "bad-engine")


class Dma(Transfer, ABC):
    """dst = src, element by element in order. Unequal dtypes cast through float32.

    With `adds`, dst += src in float32.
    """

    adds = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        dst, src = (ref.pattern.partitions * ref.pattern.elements for ref in refs.values())
        if dst != src:
            raise InvalidIR(
                f"{refs['src'].describe('src')} of {self.name} has {src} elements and "
                f"{refs['dst'].describe('dst')} has {dst}; a DMA needs equal counts",
                "shape-mismatch",
            )
        super().verify_operands(refs)


class DmaTranspose(Transfer, ABC):
    """dst = src with its first and last dimensions swapped, bit for bit."""

    RANKS: ClassVar = (2, 3, 4)

    @staticmethod
    def permutation(rank: int) -> Sizes:
        return (rank - 1, *range(1, rank - 1), 0)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        dst, src = refs["dst"], refs["src"]
        if dst.memory is not Memory.SBUF:
            raise InvalidIR(f"{dst.describe('dst')} of {self.name} must be in SBUF", "wrong-memory")
        if dst.dtype is not src.dtype or src.dtype.size == 1:
            message = f"{self.name} moves one dtype of 2 or 4 bytes"
            raise InvalidIR(f"{message}, not {src.dtype} to {dst.dtype}", "bad-dtype")
        if len(src.shape) not in self.RANKS:
            message = f"{self.name} takes {one_of(self.RANKS)} dimensions"
            raise InvalidIR(f"{message}, not the shape {src.shape}", "shape-mismatch")
        wanted = tuple(src.shape[axis] for axis in self.permutation(len(src.shape)))
        if dst.shape != wanted:
            message = f"{dst.describe('dst')} of {self.name} has the shape {dst.shape}"
            raise InvalidIR(f"{message}, but src transposed has {wanted}", "shape-mismatch")
        super().verify_operands(refs)


class Copy(Instruction, ABC):
    """dst = src: bit for bit between equal dtypes, else through float32."""

    ENGINES: ClassVar = COPY.engines
    INDEXABLE: ClassVar = ("dst", "src")
    dst = destination()
    src = source()


class Fill(Instruction, ABC):
    """dst = value."""

    ENGINES: ClassVar = MEMSET.engines
    dst = destination()
    value = prop_def(base(IntegerAttr) | base(FloatAttr))


class Shuffle(Instruction, ABC):
    """In each quadrant, partition i of dst takes partition mask[i] of src; 255 leaves it alone."""

    ENGINES: ClassVar = STREAM_SHUFFLE.engines
    PARTIAL: ClassVar = ("dst",)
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
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN)
    data = source(Shape.OWN)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        dst, data = refs["dst"], refs["data"].pattern
        if (dst.pattern.elements, dst.pattern.partitions) != (data.partitions, data.elements):
            raise self.shape_error("dst", dst, (data.elements, data.partitions), "for data.T")
