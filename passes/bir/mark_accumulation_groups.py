"""mark-accumulation-groups: the flags that make each matmul add or overwrite as its author asked.

The hardware keeps a written mark for each PSUM cell. A matmul adds to marked cells, overwrites
the others, and marks both. START first clears the marks of whole banks, in the partitions that
the matmul writes. Other engines leave marks alone. The author, though, thinks in tiles.

So the pass plays the marks forward, cell by cell. A matmul takes START if it only overwrites and
no other group still needs marks in those banks. If it cannot, and cells that it must overwrite
may be marked, they are zeroed first: adding to zero is overwriting.

For a matmul that only overwrites, that is done just ahead of it. One that also adds, as in a loop,
needs its zeros before the tile's first write, when the tile holds nothing that could be lost.
`track-psum-sums` has seen to the tiles in which those zeros would not last.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch, EngineType, Feature
from neuron_mlir.diagnostics import warn
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import EngineAttr, LoopOp, NextOp, Ref
from neuron_mlir.dialects.neuron.attributes import immediate, integer
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.loops import loops_around
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View, fold
from neuron_mlir.passes.base import KernelPass, insert_before
from neuron_mlir.passes.bir.addresses import physical_tile
from neuron_mlir.passes.bir.psum_writes import PsumWrites, Write, reach
from neuron_mlir.passes.shapes import descriptor_dims
from neuron_mlir.sources import Stack
from neuron_mlir.wire.enums import AccumulateFlag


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
        psum = PsumWrites(steps, partial(physical_tile, self), arch)
        _check_accumulation(psum.writes, arch)
        _Flags(psum, arch).choose()


def _check_accumulation(writes: Sequence[Write], arch: Arch) -> None:
    """What `accumulate=True` finds when it first runs."""
    warned: set[Stack] = set()
    for write in writes:
        op, found = write.op, write.found
        if not (isinstance(op, bir.MultiplyOp) and op.adds and write.unsure):
            continue
        # Within nested loops, it may first run after something that stands behind it.
        summed = found.may_sum if len(list(loops_around(op))) > 1 else found.first_sum
        fresh = write.cells & ~summed
        if _surely_meets(write, fresh & ~found.by_others):
            message = f"accumulate=True adds to {write.dst.describe('dst')} before it is written"
            error = error_at(op, f"{message}; start with accumulate=False", "bad-accumulate")
            if manual_address(write.buffer):
                error.noting("another tile at its address does not count; use views of one tile")
            raise error
        if write.infers and _surely_meets(write, fresh) and stack_of(op) not in warned:
            warned.add(stack_of(op))
            message = f"{Feature.ACCUMULATE_ONTO_PRESET.description} is undefined on {arch}"
            outcome = "here what it held is dropped, which is right only if that was zero"
            warn(f"{message}; {outcome}", "accumulate-onto-preset", stack_of(op))


def _surely_meets(write: Write, cells: int) -> bool:
    return cells == write.cells if write.dst.alias else bool(cells)


def _needed_after(psum: PsumWrites) -> Iterator[tuple[Write, bool, bool]]:
    """Going backwards: whether later matmuls rely on the marks of each one's cells, and banks."""
    needed, after_loops = 0, []
    for event in reversed(psum.events):
        if isinstance(event, NextOp):
            after_loops.append(needed)
            needed = reduce(or_, (w.adds for w in psum.carried_by(event.parent_op())), needed)
        elif isinstance(event, LoopOp):
            needed |= after_loops.pop()
        elif isinstance(event.op, bir.MultiplyOp):
            is_continued = bool(needed & event.cells)
            needed &= ~event.cells | (event.found.may_sum if event.dst.alias else 0)
            yield event, is_continued, bool(needed & psum.cells.zero_region(event.tile)[1])
            needed |= event.adds


class _Flags:
    def __init__(self, psum: PsumWrites, arch: Arch) -> None:
        self._psum, self._arch = psum, arch
        self._marks = 0
        """The cells that may be marked."""
        self._zeros = 0
        """The cells that have just been zeroed."""
        self._clean: defaultdict[SSAValue, int] = defaultdict(int)
        """For each tile, the cells in which it has cleared or zeroed what other tiles left."""

    def choose(self) -> None:
        needs = {write: need for write, *need in _needed_after(self._psum)}
        before_loops: list[int] = []
        for event in self._psum.events:
            if isinstance(event, NextOp):
                self._marks, self._zeros = self._marks | before_loops.pop(), 0
            elif isinstance(event, LoopOp):
                inner = (write.cells for write in self._psum.in_loop[event] if write in needs)
                self._marks, self._zeros = reduce(or_, inner, self._marks), 0
                before_loops.append(self._marks)
            elif event.is_zeroing:
                self._zeros |= event.cells
            else:
                if event in needs:
                    self._flag(event, *needs[event])
                self._zeros = self._zeros and self._zeros & ~event.cells

    def _flag(self, write: Write, is_continued: bool, are_banks_busy: bool) -> None:
        op = write.op
        assert isinstance(op, bir.MultiplyOp)
        flags = AccumulateFlag(0) if is_continued else AccumulateFlag.stop
        stale = self._marks & (write.unsure if write.adds else write.cells)
        order, region = self._psum.cells.zero_region(write.tile)
        can_clear = 1 << order <= self._arch.core.pe.max_result_banks or not write.dst.alias
        is_wanted = stale or op.adds is False or not write.found.may_sum & region
        if op.adds and not write.infers and write.unsure:
            flags |= AccumulateFlag.always
        elif is_wanted and can_clear and not write.adds and not are_banks_busy:
            flags |= AccumulateFlag.start
            self._marks &= ~region
            op.zero_region = integer(order) if order else None
            if write.buffer.owner.parent is op.parent:  # so it runs whenever the tile exists
                self._clean[write.buffer] |= region
        elif stale & ~self._zeros and not op.zeroed:
            self._make_harmless(write, stale & ~self._zeros)
        self._marks |= write.cells
        op.group, op.accumulate, op.zeroed = bir.GroupAttr.of(flags), None, None

    def _make_harmless(self, write: Write, stale: int) -> None:
        found, birth = write.found, self._psum.birth_of(write.buffer)
        if "is_transpose" in write.op.properties and self._arch.has(Feature.TRANSPOSE_MODE):
            return
        if not write.adds:
            is_all_free = write.dst.offsets and birth is write.op
            _zero_before(write.op, write, reach(write.dst) if is_all_free else write.dst)
            return
        if stale & found.preset:
            message = "this matmul must add to some cells of dst and overwrite others that hold"
            raise error_at(write.op, f"{message} data; run track-psum-sums first", "pass-order")
        if stale & ~found.zeroed & ~self._clean[write.buffer]:
            _zero_before(birth, write, reach(write.dst))
            self._clean[write.buffer] |= write.cells


def _zero_before(anchor: Operation, write: Write, target: Ref) -> None:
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
