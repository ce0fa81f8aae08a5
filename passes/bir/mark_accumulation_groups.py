"""mark-accumulation-groups: the flags that make each matmul add or overwrite as its author asked.

The hardware keeps a written mark for each PSUM cell. A matmul adds to marked cells, overwrites
the others, and marks both. START first clears the marks of whole banks, in the partitions that
the matmul writes. Other engines leave marks alone. The author, though, thinks in tiles.

So the pass plays the marks forward, cell by cell. A matmul takes START if it only overwrites and
no other group still needs marks in those banks. If it cannot, and cells that it must overwrite
are marked, they are zeroed first: adding to zero is overwriting.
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
from neuron_mlir.dialects.neuron.attributes import immediate, immediate_value, integer
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View, fold
from neuron_mlir.passes.base import KernelPass, insert_before
from neuron_mlir.passes.bir.addresses import physical_tile
from neuron_mlir.passes.bir.psum_cells import Cells
from neuron_mlir.wire.enums import AccumulateFlag


@dataclass(eq=False, slots=True)
class _Write:
    """A write to PSUM. The fields after `tile` are sets of cells, or concern matmuls only."""

    op: bir.BirOp
    dst: Ref
    tile: Tile
    cells: int = 0
    adds: int = 0
    """The cells that must be added to; the rest must be overwritten."""
    is_first: bool = False
    """No matmul has written to this tile in these banks and partitions."""
    onto_preset: bool = False
    may_start: bool = True
    is_last: bool = False


@dataclass(frozen=True)
class MarkAccumulationGroupsPass(KernelPass):
    """Replace each matmul's `accumulate` by its place in a group, given the PSUM addresses."""

    name = "mark-accumulation-groups"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops = self.ops_of(kernel, "bir", bir.BirOp)
        if all(op.group for op in ops if isinstance(op, bir.MatmultOp)):
            return
        writes = [
            _Write(op, ref, physical_tile(self, op, ref))
            for op in ops
            for role, ref in op.refs()[:1]
            if ref.memory is Memory.PSUM and op.roles()[role].writes
        ]
        cells = Cells((write.tile for write in writes), arch.core.psumbuf)
        _find_intent(writes, cells, arch)
        _find_live_marks(writes, cells)
        _choose_flags(writes, cells, arch)


def _find_intent(writes: Sequence[_Write], cells: Cells, arch: Arch) -> None:
    """Decide, tile by tile, which cells each matmul adds to."""
    by_matmul: defaultdict[SSAValue, int] = defaultdict(int)
    by_others: defaultdict[SSAValue, int] = defaultdict(int)
    warned: set[Stack] = set()
    for write in writes:
        op, buffer = write.op, write.dst.buffer
        write.cells = cells.of(write.tile)
        if not isinstance(op, bir.MatmultOp):
            by_others[buffer] |= write.cells
            continue
        marked = by_matmul[buffer]
        fresh = write.cells & ~marked
        if op.adds and fresh & ~by_others[buffer]:
            message = f"accumulate=True adds to {write.dst.describe('dst')} before it is written"
            raise error_at(op, f"{message}; start with accumulate=False", "bad-accumulate")
        if op.adds and fresh:
            write.onto_preset = arch.has(Feature.ACCUMULATE_ONTO_PRESET)
            if not write.onto_preset and (stack := stack_of(op)) not in warned:
                warned.add(stack)
                message = f"{Feature.ACCUMULATE_ONTO_PRESET.description} is undefined on {arch}"
                outcome = "here what it held is dropped, which is right only if that was zero"
                warn(f"{message}; {outcome}", "accumulate-onto-preset", stack)
        if op.adds is not False:
            write.adds = write.cells & marked if fresh else write.cells
        write.is_first = not marked & cells.zero_region(write.tile)[1]
        by_matmul[buffer] = marked | write.cells if fresh else marked


def _find_live_marks(writes: Sequence[_Write], cells: Cells) -> None:
    """Going backwards, find the marks that later matmuls rely on."""
    needed = 0
    for write in reversed(writes):
        if isinstance(write.op, bir.MatmultOp):
            write.is_last = not needed & write.cells
            needed &= ~write.cells
            write.may_start = not write.adds and not needed & cells.zero_region(write.tile)[1]
            needed |= write.adds


def _choose_flags(writes: Sequence[_Write], cells: Cells, arch: Arch) -> None:
    marks = zeros = 0
    for index, write in enumerate(writes):
        op = write.op
        if isinstance(op, bir.MatmultOp):
            flags = AccumulateFlag.stop if write.is_last else AccumulateFlag(0)
            stale = marks & write.cells & ~write.adds
            order, region = cells.zero_region(write.tile)
            if write.onto_preset:
                flags |= AccumulateFlag.always
            elif write.may_start and (write.is_first or stale or op.adds is False):
                flags |= AccumulateFlag.start
                marks &= ~region
                op.zero_region = integer(order) if order else None
            elif stale & ~zeros and not (op.is_transpose and arch.has(Feature.TRANSPOSE_MODE)):
                _zero_before(_earliest(writes, index, stale) if write.adds else write, write)
            marks |= write.cells
            op.group, op.accumulate = bir.GroupAttr.of(flags), None
        is_zeroing = isinstance(op, bir.MemsetOp) and immediate_value(op.value) == 0
        zeros = zeros | write.cells if is_zeroing else zeros and zeros & ~write.cells


def _earliest(writes: Sequence[_Write], index: int, stale: int) -> _Write:
    """Where to zero for a matmul that adds to some partitions and meets stale marks in others.

    A memset there would wipe what it adds to, so it goes before the tile's first write.
    """
    write = writes[index]
    start = next(i for i, other in enumerate(writes) if other.dst.buffer is write.dst.buffer)
    for other in writes[start:index]:
        if other.cells & (stale if other.dst.buffer is write.dst.buffer else write.cells):
            raise error_at(
                write.op,
                "this matmul must add to some partitions of dst and overwrite others that hold "
                "unrelated data; pass accumulate=False or True, one matmul for each part",
                "bad-accumulate",
            )
    return writes[start]


def _zero_before(anchor: _Write, write: _Write) -> None:
    tile = write.dst.tile
    words = tile.free if tile.free.dtype.size == DType.float32.size else _as_words(tile.free)
    if words is None:
        raise error_at(
            write.op,
            f"overwriting {write.dst.describe('dst')} beside a live accumulation in its bank needs "
            f"it zeroed, which takes whole pairs of {write.dst.dtype}; give it a tile of its own",
            "bad-accumulate",
        )
    dst = Ref(write.dst.buffer, write.dst.pattern.of(tile.with_free(words)))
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
