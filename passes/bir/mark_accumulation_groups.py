"""mark-accumulation-groups: the flags that make each matmul add or overwrite as its author asked.

The hardware keeps a written mark for each PSUM cell. A matmul adds to marked cells, overwrites
the others, and marks both. START first clears the marks of whole banks, in the partitions that
the matmul writes. Other engines leave marks alone. The author, though, thinks in tiles.

So the pass plays the marks forward, cell by cell. A matmul takes START if it only overwrites and
no other group still needs marks in those banks. If it cannot, and cells that it must overwrite
are marked, they are zeroed first: adding to zero is overwriting.

A destination with a dynamic offset or an index counts as a write that may land anywhere in its
tile. The marks then do at run time what the pass cannot know.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.diagnostics import Stack, warn
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import EngineAttr, Ref, Tile
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.attributes import immediate, immediate_value, integer
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View, fold
from neuron_mlir.passes.base import KernelPass, insert_before
from neuron_mlir.passes.bir.addresses import physical_tile
from neuron_mlir.passes.bir.psum_cells import Cells
from neuron_mlir.passes.shapes import descriptor_dims
from neuron_mlir.wire.enums import AccumulateFlag


@dataclass(eq=False, slots=True)
class _Write:
    """A write to PSUM. The fields after `tile` are sets of cells, or concern matmuls only."""

    op: bir.BirOp
    dst: Ref
    tile: Tile
    """The physical tile that it may reach."""
    cells: int = 0
    own: int = 0
    """The cells that earlier matmuls may have written in this tile."""
    adds: int = 0
    """The cells that must be added to; the rest must be overwritten."""
    is_first: bool = False
    """No matmul has written to this tile in these banks and partitions."""
    onto_preset: bool = False
    may_start: bool = True
    is_last: bool = False

    @property
    def buffer(self) -> SSAValue:
        return storage_of(self.dst.buffer)


@dataclass(frozen=True)
class MarkAccumulationGroupsPass(KernelPass):
    """Replace each matmul's `accumulate` by its place in a group, given the PSUM addresses."""

    name = "mark-accumulation-groups"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops = self.ops_of(kernel, "bir", bir.BirOp)
        matmuls = [op for op in ops if isinstance(op, bir.MultiplyOp)]
        if not (ungrouped := [op for op in matmuls if op.group is None]):
            return
        if len(ungrouped) < len(matmuls):
            message = "this matmul has no group, but others have; give one to all or to none"
            raise error_at(ungrouped[0], message, "invalid-ir")
        writes = [
            _Write(op, ref, physical_tile(self, op, ref.whole if ref.alias else ref))
            for op in ops
            for role, ref in op.refs()[:1]
            if ref.memory is Memory.PSUM and op.roles()[role].writes
        ]
        cells = Cells((write.tile for write in writes), arch.core.psumbuf)
        _find_intent(writes, cells, arch)
        _find_live_marks(writes, cells, arch)
        _choose_flags(writes, cells, arch)


def _find_intent(writes: Sequence[_Write], cells: Cells, arch: Arch) -> None:
    """Decide, tile by tile, which cells each matmul adds to."""
    by_matmul: defaultdict[SSAValue, int] = defaultdict(int)
    by_others: defaultdict[SSAValue, int] = defaultdict(int)
    uncertain: set[SSAValue] = set()  # tiles in which a matmul has written at a dynamic place
    warned: set[Stack] = set()
    for write in writes:
        op, buffer = write.op, write.buffer
        write.cells = cells.of(write.tile)
        if not isinstance(op, bir.MultiplyOp):
            by_others[buffer] |= write.cells
            continue
        marked, is_dynamic = by_matmul[buffer], write.dst.alias is not None
        write.own = write.cells & marked
        fresh = write.cells & ~marked
        unwritten = fresh & ~by_others[buffer]
        if op.adds and (unwritten == write.cells if is_dynamic else unwritten):
            message = f"accumulate=True adds to {write.dst.describe('dst')} before it is written"
            raise error_at(op, f"{message}; start with accumulate=False", "bad-accumulate")
        if op.adds and arch.has(Feature.ACCUMULATE_ONTO_PRESET):
            write.onto_preset = bool(fresh or (buffer in uncertain and by_others[buffer]))
        elif op.adds and fresh and not (is_dynamic and write.own) and stack_of(op) not in warned:
            warned.add(stack_of(op))
            message = f"{Feature.ACCUMULATE_ONTO_PRESET.description} is undefined on {arch}"
            outcome = "here what it held is dropped, which is right only if that was zero"
            warn(f"{message}; {outcome}", "accumulate-onto-preset", stack_of(op))
        if op.adds is not False:
            write.adds = write.own
        write.is_first = not marked & cells.zero_region(write.tile)[1]
        by_matmul[buffer] = marked | write.cells if fresh else marked
        if is_dynamic:
            uncertain.add(buffer)


def _find_live_marks(writes: Sequence[_Write], cells: Cells, arch: Arch) -> None:
    """Going backwards, find the marks that later matmuls rely on."""
    needed = 0
    for write in reversed(writes):
        if isinstance(write.op, bir.MultiplyOp):
            write.is_last = not needed & write.cells
            needed &= ~write.cells | (write.own if write.dst.alias else 0)
            order, region = cells.zero_region(write.tile)
            can_clear = 1 << order <= arch.core.pe.max_result_banks or not write.dst.alias
            write.may_start = can_clear and not write.adds and not needed & region
            needed |= write.adds


def _choose_flags(writes: Sequence[_Write], cells: Cells, arch: Arch) -> None:
    marks = zeros = 0
    for index, write in enumerate(writes):
        op = write.op
        if isinstance(op, bir.MultiplyOp):
            flags = AccumulateFlag.stop if write.is_last else AccumulateFlag(0)
            stale = marks & write.cells & ~write.adds
            order, region = cells.zero_region(write.tile)
            overwrites = "is_transpose" in op.properties and arch.has(Feature.TRANSPOSE_MODE)
            if write.onto_preset:
                flags |= AccumulateFlag.always
            elif write.may_start and (write.is_first or stale or op.adds is False):
                flags |= AccumulateFlag.start
                marks &= ~region
                op.zero_region = integer(order) if order else None
            elif write.dst.alias:
                if foreign := stale & ~write.own & ~zeros:
                    _zero_before(_earliest(writes, index, foreign), write, write.dst.whole)
                if stale & write.own and not overwrites:
                    _zero_before(write, write, write.dst)
            elif stale & ~zeros and not overwrites:
                anchor = _earliest(writes, index, stale) if write.adds else write
                _zero_before(anchor, write, write.dst)
            marks |= write.cells
            op.group, op.accumulate = bir.GroupAttr.of(flags), None
        is_zeroing = isinstance(op, bir.MemsetOp) and immediate_value(op.value) == 0
        is_zeroing = is_zeroing and not write.dst.alias
        zeros = zeros | write.cells if is_zeroing else zeros and zeros & ~write.cells


def _earliest(writes: Sequence[_Write], index: int, stale: int) -> _Write:
    """Where to zero for a matmul that adds to some partitions and meets stale marks in others.

    A memset there would wipe what it adds to, so it goes before the tile's first write.
    """
    write = writes[index]
    start = next(i for i, other in enumerate(writes) if other.buffer is write.buffer)
    for other in writes[start:index]:
        if other.cells & (stale if other.buffer is write.buffer else write.cells):
            raise error_at(
                write.op,
                "this matmul must add to some partitions of dst and overwrite others that hold "
                "unrelated data; pass accumulate=False or True, one matmul for each part",
                "bad-accumulate",
            )
    return writes[start]


def _zero_before(anchor: _Write, write: _Write, target: Ref) -> None:
    tile = target.tile
    words = tile.free if tile.free.dtype.size == DType.float32.size else _as_words(tile.free)
    if words is None or target.offsets:
        need = "a strided view" if words else f"whole pairs of {target.dtype}"
        raise error_at(
            write.op,
            f"overwriting {target.describe('dst')} beside a live accumulation in its bank needs "
            f"it zeroed, which takes {need}; give it a tile of its own",
            "bad-accumulate",
        )
    words = words.with_dims(descriptor_dims(words.dims))
    dst = Ref(target.buffer, target.pattern.of(tile.with_free(words)))
    engine = EngineAttr.of(EngineType.DVE)
    zero = bir.MemsetOp.of(write.op.location, dst=dst, value=immediate(0.0), engine=engine)
    insert_before(anchor.op, [zero])


def _as_words(halves: View) -> View | None:
    """The same bytes as float32, since the Vector engine writes no narrower cell to PSUM."""
    *outer, (count, stride) = fold(halves.dims) or [(1, 1)]
    if stride != 1 or any(n % 2 for n in (halves.offset, count, *(s for _, s in outer))):
        return None
    dims = [*((n, s // 2) for n, s in outer), (count // 2, 1)]
    return View(DType.float32, halves.offset // 2, (), ()).with_dims(dims)
