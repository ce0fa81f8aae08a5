"""mark-accumulation-groups: the flags that make each matmul add or overwrite as its author asked.

The hardware keeps a written mark for each PSUM cell. A matmul adds to marked cells, overwrites
the others, and marks both. START first clears the marks of whole banks, in the partitions that
the matmul writes. Other engines leave marks alone. The author, though, thinks in tiles.

So the pass plays the marks forward, cell by cell. A matmul takes START if it only overwrites and
no other group still needs marks in those banks. If it cannot, and cells that it must overwrite
are marked, they are zeroed first: adding to zero is overwriting.

A destination with a dynamic offset or an index counts as a write that may land anywhere in its
tile. The marks then do at run time what the pass cannot know. So too for a matmul that the passes
of a loop share: its cells may be marked already when the loop starts.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.diagnostics import Stack, warn
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import EngineAttr, LoopOp, NextOp, Ref, Tile
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.attributes import immediate, immediate_value, integer
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.loops import carrying_loop, loops_around
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View, fold
from neuron_mlir.passes.base import KernelPass, insert_before, segments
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
    unset: int = 0
    """The cells that it is the first to write, in the first pass of a loop."""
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

    @property
    def is_zeroing(self) -> bool:
        is_memset = isinstance(self.op, bir.MemsetOp) and not self.dst.alias
        return is_memset and immediate_value(self.op.properties["value"]) == 0


_Event = _Write | LoopOp | NextOp
_LoopWrites = defaultdict[Operation | None, list[_Write]]


@dataclass(frozen=True)
class MarkAccumulationGroupsPass(KernelPass):
    """Replace each matmul's `accumulate` by its place in a group, given the PSUM addresses."""

    name = "mark-accumulation-groups"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        steps = self.steps_of(kernel)
        matmuls = [op for op in steps if isinstance(op, bir.MultiplyOp)]
        if not (ungrouped := [op for op in matmuls if op.group is None]):
            return
        if len(ungrouped) < len(matmuls):
            message = "this matmul has no group, but others have; give one to all or to none"
            raise error_at(ungrouped[0], message, "invalid-ir")
        events: list[_Event] = []
        writes: list[_Write] = []
        for segment, edge in segments(steps):
            found = [
                _Write(op, ref, physical_tile(self, op, _reach(ref)))
                for op in segment
                for role, ref in op.refs()[:1]
                if ref.memory is Memory.PSUM and op.roles()[role].writes
            ]
            writes += found
            events += [*found, edge] if edge else found
        cells = Cells((write.tile for write in writes), arch.core.psumbuf)
        in_loop: _LoopWrites = defaultdict(list)
        for write in writes:
            write.cells = cells.of(write.tile)
            for loop in loops_around(write.op) if isinstance(write.op, bir.MultiplyOp) else ():
                in_loop[loop].append(write)
        _find_intent(events, in_loop, cells, arch)
        _find_live_marks(events, in_loop, cells, arch)
        _choose_flags(events, in_loop, cells, arch)


def _reach(dst: Ref) -> Ref:
    """What a destination may cover. An alias moves only within its partitions."""
    return dst.whole.with_tile(dst.tile.with_free(dst.whole.tile.free)) if dst.alias else dst


def _shared(loop: LoopOp, in_loop: _LoopWrites) -> list[_Write]:
    """The loop's matmuls into tiles from outside it."""
    return [write for write in in_loop[loop] if not loop.is_ancestor(write.buffer.owner)]


def _find_intent(events: Sequence[_Event], in_loop: _LoopWrites, cells: Cells, arch: Arch) -> None:
    """Decide, tile by tile, which cells each matmul adds to."""
    by_matmul: defaultdict[SSAValue, int] = defaultdict(int)
    by_others: defaultdict[SSAValue, int] = defaultdict(int)
    uncertain: set[SSAValue] = set()  # tiles of which some cells may or may not be marked
    warned: set[Stack] = set()
    infers = {
        e.buffer for e in events if isinstance(e, _Write) and getattr(e.op, "adds", 0) is None
    }
    for write in events:
        if not isinstance(write, _Write):
            for shared in _shared(write, in_loop) if isinstance(write, LoopOp) else ():
                if shared.buffer in infers:
                    shared.unset |= shared.cells & ~by_matmul[shared.buffer]
                by_matmul[shared.buffer] |= shared.cells
                uncertain.add(shared.buffer)
            continue
        op, buffer = write.op, write.buffer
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


def _find_live_marks(
    events: Sequence[_Event], in_loop: _LoopWrites, cells: Cells, arch: Arch
) -> None:
    """Going backwards, find the marks that later matmuls rely on."""
    needed, after_loops = 0, []
    for write in reversed(events):
        if isinstance(write, NextOp):
            after_loops.append(needed)
            loop = write.parent_op()
            assert isinstance(loop, LoopOp)
            needed = reduce(or_, (shared.adds for shared in _shared(loop, in_loop)), needed)
        elif isinstance(write, LoopOp):
            needed |= after_loops.pop()
        elif isinstance(write.op, bir.MultiplyOp):
            write.is_last = not needed & write.cells
            needed &= ~write.cells | (write.own if write.dst.alias else 0)
            order, region = cells.zero_region(write.tile)
            can_clear = 1 << order <= arch.core.pe.max_result_banks or not write.dst.alias
            write.may_start = can_clear and not write.adds and not needed & region
            needed |= write.adds


def _choose_flags(events: Sequence[_Event], in_loop: _LoopWrites, cells: Cells, arch: Arch) -> None:
    marks = zeros = 0
    before_loops: list[int] = []
    writes: list[_Write] = []
    for write in events:
        if isinstance(write, NextOp):
            marks, zeros = marks | before_loops.pop(), 0
            continue
        if isinstance(write, LoopOp):
            marks = reduce(or_, (inner.cells for inner in in_loop[write]), marks)
            before_loops.append(marks)
            for shared in _shared(write, in_loop):
                _zero_ahead_of(write, shared, writes, zeros)
            zeros = 0
            continue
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
                    _zero_before(_earliest(write, writes, foreign) or op, write, _reach(write.dst))
                if stale & write.own and not overwrites:
                    _zero_before(op, write, write.dst)
            elif stale & ~zeros and not overwrites:
                anchor = _earliest(write, writes, stale) if write.adds else None
                _zero_before(anchor or op, write, write.dst)
            marks |= write.cells
            op.group, op.accumulate = bir.GroupAttr.of(flags), None
        writes.append(write)
        zeros = zeros | write.cells if write.is_zeroing else zeros and zeros & ~write.cells


def _zero_ahead_of(loop: LoopOp, write: _Write, earlier: Sequence[_Write], zeros: int) -> None:
    """No pass of a loop can START for a tile that the next adds to, so the first adds to zero."""
    unset, write.unset = write.unset & ~zeros, 0
    if not unset:
        return
    target = _reach(write.dst)
    holds_sums = any(o.buffer is write.buffer and o.cells & write.cells & ~unset for o in earlier)
    anchor = _earliest(write, earlier, unset) if holds_sums else None
    _zero_before(anchor or loop, write, target)


def _earliest(write: _Write, earlier: Sequence[_Write], stale: int) -> Operation | None:
    """Where to zero for a matmul that adds to some partitions and meets stale marks in others.

    A memset there would wipe what it adds to, so it goes before the tile's first write, if any.
    """
    own = (index for index, other in enumerate(earlier) if other.buffer is write.buffer)
    if (start := next(own, None)) is None:
        return None
    for other in earlier[start:]:
        if not other.is_zeroing and other.cells & (
            stale if other.buffer is write.buffer else write.cells
        ):
            raise error_at(
                write.op,
                "this matmul must add to some partitions of dst and overwrite others that hold "
                "unrelated data; pass accumulate=False or True, one matmul for each part",
                "bad-accumulate",
            )
    definition, first = write.buffer.owner, earlier[start].op
    assert isinstance(definition, Operation)
    return carrying_loop(definition, first) or first


def _zero_before(anchor: Operation, write: _Write, target: Ref) -> None:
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
    insert_before(anchor, [zero])


def _as_words(halves: View) -> View | None:
    """The same bytes as float32, since the Vector engine writes no narrower cell to PSUM."""
    *outer, (count, stride) = fold(halves.dims) or [(1, 1)]
    if stride != 1 or any(n % 2 for n in (halves.offset, count, *(s for _, s in outer))):
        return None
    dims = [*((n, s // 2) for n, s in outer), (count // 2, 1)]
    return View(DType.float32, halves.offset // 2, (), ()).with_dims(dims)
