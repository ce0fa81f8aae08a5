"""Transfers by the DMA engines."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.irdl import opt_prop_def

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.instructions.base import ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.restrictions import partition_steps
from neuron_mlir.dialects.instructions.rules import require, require_engine
from neuron_mlir.dialects.neuron.attributes import DgeMode, DgeModeAttr, engine_name
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.refs import Ref, Refs
from neuron_mlir.dialects.neuron.roles import SBUF_OR_HBM, Shape, destination, source
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape as Sizes
from neuron_mlir.portability import API_REFERENCE, Restriction
from neuron_mlir.wire import opcodes

_DMA_PRIORITIES = range(4)
XBAR_ROWS, XBAR_COLUMNS = 16, 128  # the block that hardware descriptors transpose


class Transfer(ChipInstruction):
    """Work for the DMA engines, which the instruction's own engine only starts.

    With `skips`, elements that a dynamic offset or an index puts outside HBM stay where they are.
    """

    ENGINES: ClassVar = opcodes.DMA_DIRECT2D.engines
    dst = destination(Shape.OWN, SBUF_OR_HBM)
    src = source(Shape.OWN, SBUF_OR_HBM)
    dge_mode = opt_prop_def(DgeModeAttr)
    priority = opt_prop_def(IntegerAttr)
    skips = opt_prop_def(UnitAttr)

    def updates(self, role: str) -> bool:
        return self.skips is not None or "adds" in self.properties

    def verify_operands(self, refs: Refs) -> None:
        if self.dge_mode and self.engine and self.engine.data not in self.dge_mode.data.engines:
            engines = one_of(map(engine_name, self.dge_mode.data.engines))
            message = f"a DMA with dge_mode {self.dge_mode.data} starts on the {engines} engine"
            raise InvalidIR(f"{message}, not {engine_name(self.engine.data)}", "bad-engine")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        if _names_hwdge(self):
            require(arch, Feature.HARDWARE_DGE, "use swdge, or leave the mode to the compiler")
        check_priority(self.priority, arch)


class Dma(Transfer):
    """dst = src, element by element in order. Unequal dtypes cast through float32.

    With `adds`, dst += src in float32.
    """

    NAMES: ClassVar = named("dma_copy", penguin="dma")
    RESTRICTIONS: ClassVar = (partition_steps,)
    adds = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: Refs) -> None:
        dst, src = (ref.pattern.partitions * ref.pattern.elements for ref in refs.values())
        if dst != src:
            raise InvalidIR(
                f"{refs['src'].describe('src')} of {self.name} has {src} elements and "
                f"{refs['dst'].describe('dst')} has {dst}; a DMA needs equal counts",
                "shape-mismatch",
            )
        super().verify_operands(refs)

    def check_target(self, refs: Refs, arch: Arch) -> None:
        super().check_target(refs, arch)
        dst, src = refs.values()
        casts = dst.dtype is not src.dtype
        if casts and _names_hwdge(self):
            message = f"hardware descriptors cannot cast {src.dtype} to {dst.dtype}"
            raise Error(f"{message}; use swdge, or leave the mode to the compiler", "bad-dtype")
        if dst.rows or src.rows:
            _require_software(self)
        elif self.adds and (dst.alias or src.alias or self.engine or self.dge_mode):
            message = (
                "a transfer that adds is either static, with no mode or engine, or has an index"
            )
            raise Error(message, "bad-argument")
        if dst.alias is None and src.alias is None:
            return
        if self.dge_mode and self.dge_mode.data is DgeMode.none:
            message = "with dge_mode none a transfer is described before the kernel runs"
            raise Error(f"{message}, so it cannot have a dynamic offset", "bad-argument")
        if casts or not arch.has(Feature.HARDWARE_DGE):
            require_engine(self, "this transfer with a dynamic offset", *DgeMode.swdge.engines)

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        yield from super().restrictions(refs, arch)
        if self.engine and not (self.dge_mode and self.dge_mode.data is DgeMode.hwdge):
            problem = "a DMA can name its engine only with dge_mode hwdge"
            yield Restriction(problem, API_REFERENCE, "pass that mode, or leave the engine out")
        for role, other in (("dst", "src"), ("src", "dst")):
            if (index := refs[role].rows) is None:
                continue
            if index.pattern.elements > 1:
                problem = f"the vector_offset of {refs[role].describe(role)} is {index.shape}"
                yield Restriction(
                    f"{problem}, but a copy takes one column",
                    API_REFERENCE,
                    "make one transfer for each column",
                )
            if self.adds and refs[other].memory is not Memory.SBUF:
                problem = f"{refs[other].describe(other)} is in HBM"
                yield Restriction(
                    f"{problem}, but a DMA that adds through an index has its other side in SBUF",
                    API_REFERENCE,
                    "go through a tile",
                )

    def copied(self) -> Ref | None:
        src = self.ref("src")
        return src if src.dtype is self.ref("dst").dtype and not self.updates("dst") else None


class DmaTranspose(Transfer):
    """dst = src with its first and last dimensions swapped, bit for bit."""

    NAMES: ClassVar = named("dma_transpose")
    RESTRICTIONS: ClassVar = (partition_steps,)
    RANKS: ClassVar = (2, 3, 4)

    @staticmethod
    def permutation(rank: int) -> Sizes:
        return (rank - 1, *range(1, rank - 1), 0)

    def verify_operands(self, refs: Refs) -> None:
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

    def check_target(self, refs: Refs, arch: Arch) -> None:
        super().check_target(refs, arch)
        require(arch, Feature.DMA_TRANSPOSE, "use nisa.nc_transpose")
        dst, src = refs.values()
        if dst.alias:
            raise Error(
                f"{dst.describe('dst')} of {self.name} cannot have a dynamic offset", "bad-view"
            )
        if src.rows:
            _require_software(self)
        elif self.dge_mode and self.dge_mode.data is DgeMode.swdge and not src.alias:
            message = "dge_mode swdge is for a transpose that gathers or has a dynamic offset"
            raise Error(f"{message}; use hwdge, or leave the mode to the compiler", "bad-argument")
        if not _names_hwdge(self):
            return
        rows, *middle, columns = src.shape
        fills_block = XBAR_ROWS % rows == 0 and rows * (middle or [1])[-1] % XBAR_ROWS == 0
        if not fills_block or columns > XBAR_COLUMNS or src.dtype.size != 2:
            raise Error(
                f"with dge_mode hwdge, {self.name} takes 2-byte elements in one block of "
                f"{XBAR_ROWS} rows and at most {XBAR_COLUMNS} columns, not {src.dtype} of shape "
                f"{src.shape}; leave the mode to the compiler",
                "shape-mismatch",
            )

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        yield from super().restrictions(refs, arch)
        if (index := (src := refs["src"]).rows) is None:
            return
        rows, *middle, columns = src.shape
        needs = {
            "a src of 2-byte elements": src.dtype.size == 2,
            f"a multiple of {XBAR_ROWS} rows": rows % XBAR_ROWS == 0,
            f"at most {XBAR_COLUMNS} columns": columns <= XBAR_COLUMNS,
            "a size of 1 in dimension 1 or 2 of four": len(middle) < 2 or 1 in middle,
            "a uint32 index": index.dtype is DType.uint32,
            "an index of two dimensions": len(index.shape) == 2,
            f"an index on a multiple of {XBAR_ROWS} partitions": index.shape[0] % XBAR_ROWS == 0,
        }
        if unmet := [need for need, is_met in needs.items() if not is_met]:
            yield Restriction(
                f"a transpose that gathers needs {' and '.join(unmet)}, but has {src.dtype}"
                f"{list(src.shape)} by {index.dtype}{list(index.shape)}",
                API_REFERENCE,
                "meet that, or gather with nisa.dma_copy and then transpose",
            )


def check_priority(given: IntegerAttr | None, arch: Arch) -> None:
    if given is not None:
        require(arch, Feature.DMA_PRIORITY)
        if (priority := given.value.data) not in _DMA_PRIORITIES:
            raise Error(f"priority is {one_of(_DMA_PRIORITIES)}, not {priority}", "bad-argument")


def _names_hwdge(op: Transfer) -> bool:
    if op.dge_mode:
        return op.dge_mode.data is DgeMode.hwdge
    return op.engine is not None and op.engine.data is EngineType.ACTIVATION


def _require_software(op: Transfer) -> None:
    if op.dge_mode and op.dge_mode.data is not DgeMode.swdge:
        message = f"a transfer with an index needs dge_mode swdge, not {op.dge_mode.data}"
        raise Error(message, "bad-argument")
    require_engine(op, "a transfer with an index", *DgeMode.swdge.engines)
