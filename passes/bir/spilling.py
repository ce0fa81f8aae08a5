"""Splitting a tile into stays, between which it lives in a home: SBUF's in HBM, PSUM's in SBUF.

Each stay is a tile of its own that covers straight-line code, so the allocator needs no more.
A tile that only holds a copy of an unchanging tensor needs no home: each stay loads it again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.instructions.cores import SHARED_HBM
from neuron_mlir.dialects.neuron import (
    AliasOp,
    AllocOp,
    Buffer,
    DgeModeAttr,
    EngineAttr,
    Ref,
    Tile,
    TileAttr,
    buffer_of,
)
from neuron_mlir.dialects.neuron.aliases import alias_of
from neuron_mlir.dialects.neuron.attributes import immediate
from neuron_mlir.dialects.neuron.loops import carrying_loop
from neuron_mlir.dialects.neuron.names import label_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.analysis.lifetimes import Lifetime
from neuron_mlir.passes.base import insert_before, new_buffer, replace
from neuron_mlir.passes.bir.spill_points import evictions
from neuron_mlir.passes.penguin.select_engines import default_dge_mode

_VECTOR = EngineAttr.of(EngineType.DVE)
_WORD = DType.uint32


class _Use(NamedTuple):
    time: int
    op: bir.BirOp
    low: int
    high: int
    writes: bool


def spill(
    tiles: Sequence[Lifetime], ops: Sequence[bir.BirOp], budget: int, alignment: int, arch: Arch
) -> None:
    """Bring the bytes that `tiles` take at any one time down to `budget`, as far as that can be."""
    uses = _uses_of_movable(tiles, ops)
    sizes = {t: t.high - t.low + (t.low - t.high) % alignment for t in tiles}
    indices = {tile: sorted({use.time for use in used}) for tile, used in uses.items()}
    stretches, unchanging = list(_stretch_numbers(ops)), _unchanging_tensors(ops)
    for tile, returns in evictions(tiles, indices, sizes, budget).items():
        stays: list[list[_Use]] = []
        for use in uses[tile]:
            last = stays[-1][-1].time if stays else None
            moved_on = last is None or stretches[last] != stretches[use.time]
            if moved_on or (use.time in returns and use.time != last):
                stays.append([])
            stays[-1].append(use)
        if len(stays) > 1 and _is_reloadable(stays, unchanging):
            _reload(tile, stays)
        elif len(stays) > 1 or carrying_loop(tile.alloc, stays[0][0].op):
            _split(tile, stays, arch)


def _stretch_numbers(ops: Sequence[bir.BirOp]) -> Iterator[int]:
    number, block = 0, None
    for op in ops:
        number, block = number + (op.parent is not block), op.parent
        yield number


def _uses_of_movable(
    tiles: Sequence[Lifetime], ops: Sequence[bir.BirOp]
) -> dict[Lifetime, list[_Use]]:
    movable: dict[SSAValue, Lifetime] = {
        tile.alloc.results[0]: tile for tile in tiles if not tile.is_fixed
    }
    uses: defaultdict[Lifetime, list[_Use]] = defaultdict(list)
    stuck: set[SSAValue] = set()
    for index, op in enumerate(ops):
        for touch in op.touches:
            if tile := movable.get(touch.buffer):
                pattern = touch.pattern
                uses[tile].append(_Use(index, op, pattern.low, pattern.high, touch.writes))
        for alias in _aliases_of(op):
            # Which cells such a matmul marked is unknown, so they could not be marked again.
            adds_anywhere = (
                isinstance(op, bir.MultiplyOp) and buffer_of(alias.source).memory is Memory.PSUM
            )
            if adds_anywhere or alias.parent is not op.parent or _is_shared(alias, op):
                stuck.update(alias.operands)
    return {tile: used for tile, used in uses.items() if tile.alloc.result not in stuck}


def _accumulates(use: _Use) -> bool:
    return (
        use.writes
        and isinstance(use.op, bir.MultiplyOp)
        and "is_transpose" not in use.op.properties
    )


def _aliases_of(op: Operation) -> Iterator[AliasOp]:
    for value in op.operands:
        if alias := alias_of(value):
            yield alias
            yield from _aliases_of(alias)


def _is_shared(alias: AliasOp, op: Operation) -> bool:
    return any(
        u.operation is not op and not isinstance(u.operation, AliasOp) for u in alias.result.uses
    )


def _unchanging_tensors(ops: Sequence[bir.BirOp]) -> set[SSAValue]:
    """Where cores meet, the other one may write any of them."""
    if any(SHARED_HBM in op.STATE for op in ops):
        return set()
    used = {(each.buffer, each.writes) for op in ops for each in op.touches}
    unwritten = (buffer for buffer, _ in used if (buffer, True) not in used)
    return {buffer for buffer in unwritten if buffer_of(buffer).memory is Memory.HBM}


def _is_reloadable(stays: list[list[_Use]], unchanging: set[SSAValue]) -> bool:
    """Whether one load is all that writes the tile, and each stay needs as much as it brings."""
    load, *readers = (use for stay in stays for use in stay)
    extents = {(min(use.low for use in stay), max(use.high for use in stay)) for stay in stays}
    return (
        type(load.op) is bir.DmaCopyOp
        and "adds" not in load.op.properties
        and not load.op.orderings
        and not any(_aliases_of(load.op))
        and load.op.ref("src").buffer in unchanging
        and not any(use.writes for use in readers)
        and extents == {(load.low, load.high)}
    )


def _reload(tile: Lifetime, stays: list[list[_Use]]) -> None:
    old, load = tile.alloc.result, stays[0][0].op
    for stay in filter(None, (stays[0][1:], *stays[1:])):
        new, again = _new_stay(tile, buffer_of(old), stay), load.clone()
        insert_before(stay[0].op, [again])
        _retarget(again, old, new)
    replace(load, [])
    if not old.uses:
        replace(tile.alloc, [])


def _new_stay(tile: Lifetime, storage: Buffer, stay: Sequence[_Use]) -> SSAValue:
    """A tile that takes the old one's place in these uses."""
    old, block = tile.alloc.result, stay[0].op.parent
    assert block is not None and block.first_op is not None
    alloc = AllocOp.of(storage, tile.alloc.location, label_of(old))
    insert_before(block.first_op, [alloc])  # ahead of any alias
    for user in [each for use in stay for each in reversed((use.op, *_aliases_of(use.op)))]:
        _retarget(user, old, alloc.result)
    return alloc.result


def _split(tile: Lifetime, stays: list[list[_Use]], arch: Arch) -> None:
    old, in_psum = tile.alloc.result, tile.memory is Memory.PSUM
    partitions, words = buffer_of(old).partitions, -(-buffer_of(old).partition_bytes // _WORD.size)
    storage = Buffer(tile.memory, _WORD, (partitions, words))
    home = new_buffer(
        tile.alloc, storage._replace(memory=Memory.SBUF if in_psum else Memory.HBM), "spilled"
    )
    is_carried = any(carrying_loop(tile.alloc, stay[0].op) for stay in stays)
    results = [use.op.ref("dst").tile for stay in stays for use in stay if _accumulates(use)]
    # Adding to zero is overwriting, so if the home starts as zero, every stay may mark every cell.
    # A matmul that must overwrite anything else says so, after `track-psum-sums`.
    if results:
        is_carried = True
        zeros = _words(home.buffer, tile.low, tile.high)
        insert_before(
            tile.alloc,
            [bir.MemsetOp.of(tile.alloc.location, dst=zeros, value=immediate(0), engine=_VECTOR)],
        )
    for number, stay in enumerate(stays):
        first, last = stay[0].op, stay[-1].op
        assert last.next_op is not None
        new = _new_stay(tile, storage, stay)
        low, high = min(use.low for use in stay), max(use.high for use in stay)
        if number or is_carried:
            if any(map(_accumulates, stay)):
                _mark_again(new, dict.fromkeys(results), first)
                low, high = tile.low, tile.high
            insert_before(first, [_move(new, home.buffer, low, high, first, arch)])
        if any(use.writes for use in stay) and (is_carried or stay is not stays[-1]):
            insert_before(last.next_op, [_move(home.buffer, new, low, high, last, arch)])
    if not old.uses:
        replace(tile.alloc, [])


def _retarget(user: Operation, old: SSAValue, new: SSAValue) -> None:
    user.operands = [new if value is old else value for value in user.operands]
    if isinstance(user, AliasOp) and user.result.type != user.source.type:
        Rewriter.replace_value_with_new_type(user.result, user.source.type)


def _words(buffer: SSAValue, low: int, high: int) -> Ref:
    """Those that hold bytes [low, high) of each partition of a tile, or of each row of its home."""
    memory, _, (rows, pitch) = buffer_of(buffer)
    first, end = low // _WORD.size, -(-high // _WORD.size)
    if memory is Memory.HBM:
        return Ref(
            buffer, TileAttr.of(Tile(0, 1, View(_WORD, first, (rows, end - first), (pitch, 1))))
        )
    return Ref(buffer, TileAttr.of(Tile(0, rows, View(_WORD, first, (end - first,), (1,)))))


def _move(
    to: SSAValue, source: SSAValue, low: int, high: int, user: Operation, arch: Arch
) -> bir.BirOp:
    dst, src = _words(to, low, high), _words(source, low, high)
    if Memory.PSUM in (dst.memory, src.memory):
        return bir.TensorCopyOp.of(user.location, dst=dst, src=src, engine=_VECTOR)
    mode = default_dge_mode(dst, src, arch)
    engine = EngineAttr.of(mode.engines[0])
    return bir.DmaCopyOp.of(
        user.location, dst=dst, src=src, dge_mode=DgeModeAttr.of(mode), engine=engine
    )


def _mark_again(buffer: SSAValue, results: Iterable[Tile], before: Operation) -> None:
    """Only a matmul marks cells as written. These yield nothing of use, and the copy follows."""
    anything = new_buffer(before, Buffer(Memory.SBUF, DType.bfloat16, (1, 1)), "anything")
    for result in results:
        stationary, moving = (
            anything.with_tile(Tile(0, 1, View(DType.bfloat16, 0, (count,), (0,))))
            for count in (result.partitions, result.free.size)
        )
        dst = Ref(buffer, TileAttr.of(result))
        insert_before(
            before,
            [bir.MatmultOp.of(before.location, dst=dst, stationary=stationary, moving=moving)],
        )
