"""Which tiles stay in SBUF, and which stay in PSUM for their one reader.

All the instructions are known by now. So when room runs out, the tile that is needed last makes way
(Belady, 1966). If HBM still has it, it is loaded again, and otherwise it is stored first.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count

from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import AllocOp, AluOpAttr, DType, Ref, buffer_of
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.passes.linalg.tiling.instructions import Builder, Step, view_of

_READ_PSUM: dict[object, tuple[str, ...]] = {
    nki.TensorCopyOp: ("src",),
    nki.ActivationOp: ("data",),
    nki.TensorScalarOp: ("data",),
    nki.TensorScalarReduceOp: ("data",),
    nki.TensorTensorOp: ("data1", "data2"),
    nki.ScalarTensorTensorOp: ("data", "operand1"),
}

Uses = dict[SSAValue, list[int]]


def finished(b: Builder, room: int) -> list[Operation]:
    ops, defined = list[Operation](), set[SSAValue]()
    for step in _Residence(b, _forwarded(b.steps), room).steps():
        for _, ref in step.refs():
            if ref.buffer not in defined and ref.memory is not Memory.HBM:
                assert isinstance(ref.buffer.owner, AllocOp)
                defined.add(ref.buffer)
                ops.append(ref.buffer.owner)
        ops += step.ops()
    return ops


def _uses(steps: Sequence[Step]) -> Uses:
    uses: Uses = defaultdict(list)
    for time, step in enumerate(steps):
        for _, ref in step.refs():
            uses[ref.buffer].append(time)
    return uses


def _forwarded(steps: list[Step]) -> list[Step]:
    """Without the copies from PSUM whose one reader can read it there before the next matmul."""
    uses, dropped, next_matmul = _uses(steps), set(), len(steps)
    for time, step in reversed(list(enumerate(steps))):
        if step.kind in (nki.MatmulOp, nki.TransposeOp) or not step.parts:
            next_matmul = time
        if step.kind is not nki.TensorCopyOp:
            continue
        (_, dst), (_, src) = step.refs()
        copy, cells = buffer_of(dst.buffer), buffer_of(src.buffer)
        if cells != copy._replace(memory=Memory.PSUM) or cells.dtype is not DType.float32:
            continue
        if (
            dst.pattern == src.pattern
            and len(uses[dst.buffer]) == 2
            and (then := uses[dst.buffer][1]) < next_matmul
        ):
            role, ref = next(pair for pair in steps[then].refs() if pair[1].buffer is dst.buffer)
            if _may_read_psum(steps[then], role, ref):
                steps[then].parts[role] = Ref(src.buffer, ref.pattern)
                dropped.add(time)
    return [step for time, step in enumerate(steps) if time not in dropped]


def _may_read_psum(step: Step, role: str, ref: Ref) -> bool:
    operators = (part.data for part in step.parts.values() if isinstance(part, AluOpAttr))
    return (
        role in _READ_PSUM.get(step.kind, ())
        and ref.dtype is DType.float32
        and all(each.memory is Memory.SBUF and not each.first_partition for _, each in step.refs())
        and not any(op.is_bitvec or op is AluOp.power for op in operators)
    )


class _Residence:
    def __init__(self, b: Builder, steps: list[Step], room: int) -> None:
        self._b, self._steps, self._room = b, steps, room
        self._ahead = {buffer: times[::-1] for buffer, times in _uses(steps).items()}
        self._last_write = {
            step.parts["dst"].buffer: time for time, step in enumerate(steps) if "dst" in step.parts
        }
        self._resident: dict[SSAValue, SSAValue] = {}
        """The buffer that holds each tile now."""
        self._in_hbm: dict[SSAValue, Ref] = {}
        self._latest: list[tuple[int, int, SSAValue]] = []
        """A heap by the next use. It has outdated entries too."""
        self._order, self._taken = count(), 0

    def steps(self) -> Iterator[Step]:
        for time, step in enumerate(self._steps):
            tiles = dict.fromkeys(ref.buffer for _, ref in step.refs() if ref.memory is Memory.SBUF)
            coming = [tile for tile in tiles if tile not in self._resident]
            self._taken += sum(buffer_of(tile).partition_bytes for tile in coming)
            yield from self._make_room(time, step, self._room if step.parts else 0)
            for tile in coming:
                self._resident[tile] = tile
                if tile in self._in_hbm:
                    self._resident[tile] = AllocOp.of(buffer_of(tile), step.location).result
                    yield Step(
                        nki.DmaCopyOp,
                        {"dst": Ref.of(self._resident[tile]), "src": self._in_hbm[tile]},
                        step.location,
                    )
            self._note_write(time, step)
            moved = {
                role: Ref(self._resident[ref.buffer], ref.pattern)
                for role, ref in step.refs()
                if ref.buffer in tiles
            }
            yield step._replace(parts=step.parts | moved)
            for tile in tiles:
                ahead = self._ahead[tile]
                while ahead and ahead[-1] == time:
                    ahead.pop()
                if ahead:
                    heappush(self._latest, (-ahead[-1], next(self._order), tile))
                else:
                    self._drop(tile)

    def _note_write(self, time: int, step: Step) -> None:
        dst, src = step.parts.get("dst"), step.parts.get("src")
        if not isinstance(dst, Ref):
            return
        self._in_hbm.pop(dst.buffer, None)
        if (
            step.kind is not nki.DmaCopyOp
            or not isinstance(src, Ref)
            or src.memory is not Memory.HBM
        ):
            return
        is_whole = view_of(dst) == buffer_of(dst.buffer).whole
        if is_whole and self._last_write.get(src.buffer, 0) <= time:
            self._in_hbm[dst.buffer] = src

    def _make_room(self, time: int, step: Step, room: int) -> Iterator[Step]:
        while self._taken > room and self._latest and -self._latest[0][0] > time:
            then, _, tile = heappop(self._latest)
            if tile not in self._resident or self._ahead[tile][-1] != -then:
                continue
            if tile not in self._in_hbm:
                _, dtype, shape = buffer_of(tile)
                self._in_hbm[tile] = Ref.of(
                    self._b.tensors.new(dtype, shape, step.location, is_scratch=True)
                )
                yield Step(
                    nki.DmaCopyOp,
                    {"dst": self._in_hbm[tile], "src": Ref.of(self._resident[tile])},
                    step.location,
                )
            self._drop(tile)

    def _drop(self, tile: SSAValue) -> None:
        del self._resident[tile]
        self._taken -= buffer_of(tile).partition_bytes
