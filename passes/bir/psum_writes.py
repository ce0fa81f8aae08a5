"""What each matmul finds in its PSUM tile: cells that hold a sum, a preset, or nothing yet.

The author thinks in tiles. A matmul that infers whether to add does so in the cells that an
earlier matmul wrote in the same tile, and overwrites the others. Loops and dynamic offsets leave
that open until the kernel runs, so each write gets the cells that may hold a sum and those that
surely do.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import PSUM, Arch, Feature
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.instructions.movement import Fill
from neuron_mlir.dialects.neuron import LoopOp, NextOp, Ref, Tile
from neuron_mlir.dialects.neuron.attributes import immediate_value
from neuron_mlir.dialects.neuron.loops import carrying_loop, loops_around
from neuron_mlir.passes.base import Step, segments
from neuron_mlir.passes.bir.psum_cells import Cells


@dataclass(frozen=True, slots=True)
class Contents:
    """Sets of the cells of one tile."""

    may_sum: int = 0
    sure_sum: int = 0
    first_sum: int = 0
    """`may_sum` in the first iteration of the loops around."""
    by_others: int = 0
    preset: int = 0
    """Where another engine may have left something other than zero."""
    zeroed: int = 0
    """Where another engine has surely written zero."""


@dataclass(eq=False, slots=True)
class Write:
    op: bir.BirOp
    dst: Ref
    buffer: SSAValue
    tile: Tile
    """All that it may reach."""
    cells: int = 0
    found: Contents = Contents()
    infers: bool = False
    """It is a matmul that adds only where its tile holds a sum."""

    @property
    def is_zeroing(self) -> bool:
        is_memset = isinstance(self.op, Fill) and not self.dst.alias
        return is_memset and immediate_value(self.op.properties["value"]) == 0

    @property
    def adds(self) -> int:
        """The cells whose sums it may have to add to."""
        is_adding = isinstance(self.op, bir.MultiplyOp) and self.op.adds is not False
        return self.cells & self.found.may_sum if is_adding else 0

    @property
    def unsure(self) -> int:
        """The cells that it may be the first matmul to write."""
        return self.cells & ~self.found.sure_sum


Event = Write | LoopOp | NextOp


class PsumWrites:
    def __init__(
        self, steps: Sequence[Step], tile_of: Callable[[bir.BirOp, Ref], Tile], arch: Arch
    ) -> None:
        self.events: list[Event] = []
        for segment, edge in segments(steps):
            self.events += (
                Write(op, ref, touch.buffer, tile_of(op, reach(ref)))
                for op in segment
                for touch in op.touches[:1]
                if touch.memory is PSUM and touch.writes
                for ref in [op.refs()[0][1] if op.has_alias else touch.ref]
            )
            self.events += [edge] if edge else []
        self.writes = [event for event in self.events if isinstance(event, Write)]
        self.cells = Cells((write.tile for write in self.writes), arch.core.psumbuf)
        self.in_loop: defaultdict[Operation | None, list[Write]] = defaultdict(list)
        self._first: dict[SSAValue, Operation] = {}
        for write in self.writes:
            write.cells = self.cells.of(write.tile)
            self._first.setdefault(write.buffer, write.op)
            for loop in loops_around(write.op):
                self.in_loop[loop].append(write)
        self._follow(arch)

    def carried_by(self, loop: Operation | None) -> list[Write]:
        """The loop's writes into tiles from outside it."""
        assert loop is not None
        return [write for write in self.in_loop[loop] if not loop.is_ancestor(write.buffer.owner)]

    def birth_of(self, buffer: SSAValue) -> Operation:
        """The op before which the tile holds nothing: its first write, or the loop around that."""
        assert isinstance(buffer.owner, Operation)
        return carrying_loop(buffer.owner, self._first[buffer]) or self._first[buffer]

    def _follow(self, arch: Arch) -> None:
        tiles: defaultdict[SSAValue, Contents] = defaultdict(Contents)
        before_loops: list[dict[SSAValue, Contents]] = []
        always_adds = arch.has(Feature.ACCUMULATE_ONTO_PRESET)
        for event in self.events:
            if isinstance(event, LoopOp):  # an earlier iteration may have made any of its writes
                carried = self.carried_by(event)
                before_loops.append({write.buffer: tiles[write.buffer] for write in carried})
                for write in carried:
                    held = tiles[write.buffer]
                    after = _after(write, held, is_sure=False)
                    tiles[write.buffer] = replace(after, first_sum=held.first_sum)
            elif isinstance(event, NextOp):  # and the loop may not have run at all
                for buffer, old in before_loops.pop().items():
                    tiles[buffer] = replace(tiles[buffer], sure_sum=old.sure_sum, zeroed=old.zeroed)
            else:
                op, event.found = event.op, tiles[event.buffer]
                if isinstance(op, bir.MultiplyOp):
                    event.infers = op.adds is None or (op.adds and not always_adds)
                    if not event.unsure:
                        continue
                tiles[event.buffer] = _after(event, event.found, is_sure=not event.dst.alias)


def _after(write: Write, held: Contents, *, is_sure: bool) -> Contents:
    cells = write.cells
    if isinstance(write.op, bir.MultiplyOp):
        sure = held.sure_sum | cells * is_sure
        return replace(
            held, may_sum=held.may_sum | cells, sure_sum=sure, first_sum=held.first_sum | cells
        )
    held = replace(held, by_others=held.by_others | cells)
    if write.is_zeroing:
        return replace(held, zeroed=held.zeroed | cells * is_sure)
    return replace(held, preset=held.preset | cells)


def reach(dst: Ref) -> Ref:
    """What an operand may cover. An alias moves only within its partitions."""
    return dst.whole.with_tile(dst.tile.with_free(dst.whole.tile.free)) if dst.alias else dst
