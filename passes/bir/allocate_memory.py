"""allocate-memory: SBUF and PSUM addresses, by linear scan (Poletto and Sarkar, 1999).

A tile takes only the bytes that are accessed, from its first use to its last. Tiles with a
manual address are fixed ranges that the others go around. The rest start on partition 0, so that
their views keep the start partitions that `verify-target` checked.

Addresses rotate through the memory: the longer freed bytes rest, the further a DMA into them can
run ahead of the compute that last read them. Rotation fragments, so if it runs out of room the
tiles are packed from the bottom instead, and if that fails too, the largest are placed first.

Failing that, tiles are spilled, with a smaller budget each time until the rest can be placed.
The budget of SBUF leaves room for a few small tiles, so that reloads can still run ahead.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from statistics import median_low

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import COMMON, Arch, Memory
from neuron_mlir.diagnostics import Error, tile_title, warn
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import buffer_of
from neuron_mlir.dialects.neuron.attributes import integers, integers_of
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.names import display_name
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.passes.analysis.lifetimes import Lifetime, lifetimes
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.bir.arena import Arena, Claim, FixedRanges, pack_largest_first
from neuron_mlir.passes.bir.protect_accumulators import ProtectAccumulatorsPass
from neuron_mlir.passes.bir.spilling import spill
from neuron_mlir.passes.bir.track_psum_sums import require_tracked_sums
from neuron_mlir.sources import Stack

_SBUF_ALIGNMENT = 8  # as in the vendor's allocator; it suits every dtype
_BUDGETS = (1, 0.875, 0.75, 0.5, 0.25, 0)  # shares of the memory; the rest absorbs fragmentation
_SPARE_TILES, _SPARE_SHARE = 8, 0.125


@dataclass(frozen=True)
class AllocateMemoryPass(KernelPass):
    """Give every tile that is accessed a `base`."""

    name = "allocate-memory"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops = self.ops_of(kernel, "bir", bir.BirOp)
        tiles = lifetimes(ops)
        for memory, space in spaces_of(arch).items():
            shares, warning = iter(_BUDGETS), None
            while stranded := _allocate(own := [t for t in tiles if t.memory is memory], space):
                if (share := next(shares, None)) is None:
                    raise _out_of_memory(stranded, own, space).at(stack_of(ops[stranded.first]))
                if memory is Memory.PSUM and warning is None:
                    require_tracked_sums(self, kernel, arch)
                warning = warning or _pressure(own, space, ops)
                spill(own, ops, int(share * _room(own, space)), space.step, arch)
                ProtectAccumulatorsPass().run(kernel, arch)  # the Vector engine empties PSUM
                ops = self.ops_of(kernel, "bir", bir.BirOp)
                tiles = lifetimes(ops)
            if warning:
                warn(*warning)


def spaces_of(arch: Arch) -> dict[Memory, range]:
    """The bytes of a partition at which a tile may start."""
    sbuf, psum = arch.core.statebuf, arch.core.psumbuf
    end = sbuf.first_usable + sbuf.usable_size
    return {
        Memory.PSUM: range(0, psum.partition_size, psum.bank_size),
        Memory.SBUF: range(sbuf.first_usable, end, _SBUF_ALIGNMENT),
    }


def _room(tiles: list[Lifetime], space: range) -> int:
    whole = space.stop - space.start
    spare = _SPARE_TILES * median_low(_size(tile, space) for tile in tiles)
    return whole - spare if spare <= _SPARE_SHARE * whole else whole


def _allocate(tiles: list[Lifetime], space: range) -> Lifetime | None:
    """Place every tile, or else none, and return the first that found no room."""
    for tile in tiles:
        if tile.is_fixed and not tile.is_physical:
            _pin(tile, space)
    if isinstance(starts := placement(tiles, space), Lifetime):
        return starts
    for tile, start in starts.items():
        tile.alloc.base = integers((0, start - tile.low))
    return None


def placement(tiles: list[Lifetime], space: range) -> dict[Lifetime, int] | Lifetime:
    """Where each tile without an address would start; or else the first that finds no room."""
    claims = _with_inheritance({tile: claim_of(tile, space) for tile in tiles if tile.is_fixed})
    movable = [tile for tile in tiles if tile not in claims]
    for tile in movable:
        tile.low -= tile.low % space.step
    fixed = FixedRanges(claims.values())
    starts = _scan(movable, Arena(space, fixed, rotate=True))
    if len(starts) < len(movable):
        starts = _scan(movable, Arena(space, fixed, rotate=False))
    if len(starts) < len(movable):
        stranded = movable[len(starts)]
        starts = _pack(movable, claims, space)
        if len(starts) < len(movable):
            return stranded
    return dict(zip(movable, starts, strict=True))


def _with_inheritance(claims: dict[Lifetime, Claim]) -> dict[Lifetime, Claim]:
    """Authors pass data between tiles at one address, so nothing may come between those."""
    earliest: dict[tuple[int, int], int] = {}
    for first, _, low, high in claims.values():
        earliest.setdefault((low, high), first)

    @cache
    def first_use(low: int, high: int) -> int:
        return min(first for (start, end), first in earliest.items() if start < high and low < end)

    return {
        tile: claim._replace(first=first_use(claim.low, claim.high)) if tile.inherits else claim
        for tile, claim in claims.items()
    }


def _pack(tiles: list[Lifetime], fixed: dict[Lifetime, Claim], space: range) -> list[int]:
    """Largest first, also under manual tiles that leave the low partitions free."""

    def partitions(tile: Lifetime) -> range:
        if tile.is_physical:
            return range(COMMON.statebuf.num_partitions)
        first = _base(tile, space)[0]
        return range(first, first + buffer_of(tile.alloc.result).partitions)

    wanted = [(Claim(t.first, t.last, 0, t.high - t.low), partitions(t)) for t in tiles]
    return pack_largest_first(wanted, [(c, partitions(t)) for t, c in fixed.items()], space)


def _scan(tiles: list[Lifetime], arena: Arena) -> list[int]:
    """Where each tile starts, up to the first that finds no room."""
    starts = []
    for tile in tiles:
        if (start := arena.place(tile.first, tile.last, tile.high - tile.low)) is None:
            break
        starts.append(start)
    return starts


def claim_of(tile: Lifetime, space: range) -> Claim:
    """The bytes of a tile that has a fixed place."""
    base = 0 if tile.is_physical else _base(tile, space)[1]
    return Claim(tile.first, tile.last, base + tile.low, base + tile.high)


def _base(tile: Lifetime, space: range) -> tuple[int, ...]:
    if tile.alloc.base is not None:
        return integers_of(tile.alloc.base)
    partition, byte = manual_address(tile.alloc.result) or (0, 0)
    return partition, space.start + byte


def _pin(tile: Lifetime, space: range) -> None:
    tile.alloc.base = integers(_base(tile, space))
    low, high = (edge - space.start for edge in claim_of(tile, space)[2:])
    if low < 0 or high > space.stop - space.start:
        message = f"{_describe(tile)} is placed on bytes {low} to {high - 1} of each partition"
        available = f"{tile.memory.name} has {space.stop - space.start} usable"
        raise error_at(tile.alloc, f"{message}, but {available}", "bad-address")


def _size(tile: Lifetime, space: range) -> int:
    return tile.high - tile.low + (tile.low - tile.high) % space.step


def _live_at(time: int, tiles: list[Lifetime], space: range) -> str:
    live = [(_size(tile, space), tile) for tile in tiles if tile.first <= time <= tile.last]
    live.sort(key=lambda entry: -entry[0])
    largest = ", ".join(f"{_describe(tile)} ({size})" for size, tile in live[:3])
    return (
        f"the {len(live)} tiles live here take {sum(size for size, _ in live)} of "
        f"{space.stop - space.start} bytes per partition, the largest being {largest}"
    )


def _pressure(
    tiles: list[Lifetime], space: range, ops: Sequence[bir.BirOp]
) -> tuple[str, str, Stack]:
    """The warning that describes the fullest moment."""
    changes: Counter[int] = Counter()
    for tile in tiles:
        changes[tile.first] += _size(tile, space)
        changes[tile.last + 1] -= _size(tile, space)
    times = sorted(changes)
    peak = max(zip(accumulate(map(changes.__getitem__, times)), times, strict=True))[1]
    message = f"{tiles[0].memory.name} overflows, so tiles are spilled, which is slow"
    return f"{message}: {_live_at(peak, tiles, space)}", "spill", stack_of(ops[peak])


def _out_of_memory(stranded: Lifetime, tiles: list[Lifetime], space: range) -> Error:
    return Error(
        f"{stranded.memory.name} has no room for {_describe(stranded)}, which needs "
        f"{_size(stranded, space)} bytes per partition in one piece: "
        f"{_live_at(stranded.first, tiles, space)}; spilling cannot help, since this instruction "
        "needs them at once or they have addresses",
        "out-of-memory",
    )


def _describe(tile: Lifetime) -> str:
    return tile_title(display_name(tile.alloc.result), stack_of(tile.alloc))
