"""Edges that keep the live tiles within a budget, whatever order the tasks take.

Going through the tasks in an order that fits, each new tile takes the bytes that have been free for
longest, as `allocate-memory` will have it do. Its tasks then wait for those of the tiles that had
these bytes. So every tile has room of its own, and none can starve another.

A long phase then passes through every bank of PSUM, and the next phase cannot start before it ends.
So banks can also be handed on *by kind*: a line that has a few keeps to those.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from xdsl.ir import Operation

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects.neuron import AllocOp, Instruction
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.passes.analysis.lifetimes import Lifetime, lifetimes
from neuron_mlir.passes.bir.allocate_memory import claim_of, placement, spaces_of
from neuron_mlir.passes.penguin.scheduling.tasks import Task
from neuron_mlir.sources import Stack

_TILES_OF_A_KIND = 3


class Allowance(NamedTuple):
    shares: dict[Memory, float]
    """How much of the room that the author's order leaves is used."""
    is_by_kind: bool = False


@dataclass(eq=False, slots=True)
class Tenant:
    """A tile that a stretch uses. Tasks go by their places in the stretch."""

    size: int
    is_born: bool
    dies: bool
    kind: int
    """A number for the line that makes it."""
    users: list[int] = field(default_factory=list)
    openers: list[int] = field(default_factory=list)
    """Those of its tasks that wait for no other of them."""


@dataclass
class Room:
    """One memory, during one stretch."""

    memory: Memory
    free: int
    """What the tiles from before the stretch leave, and those with addresses."""
    tenants: list[Tenant] = field(default_factory=list)
    least: int = sys.maxsize
    """The least that any order has needed."""

    def handovers(
        self, ranks: Sequence[int], allowance: Allowance
    ) -> Iterator[tuple[Tenant, list[Tenant]]]:
        """Each tile that has to wait, and for which. `ranks` has each task's turn in the order."""
        events = []
        for tenant in self.tenants:
            turns = [ranks[user] for user in tenant.users]
            if tenant.is_born:
                events.append((2 * min(turns), tenant.size, tenant))
            if tenant.dies:
                events.append((2 * max(turns) + 1, -tenant.size, tenant))
        events.sort(key=itemgetter(0))
        peak = max(accumulate(map(itemgetter(1), events), initial=0))
        self.least = min(self.least, peak)
        unused = max(
            peak, self.least + int(allowance.shares[self.memory] * (self.free - self.least))
        )
        by_kind = allowance.is_by_kind and self.memory is Memory.PSUM
        freed, of_kind = deque[_Share](), defaultdict[int, deque[_Share]](deque)
        held = defaultdict[int, int](int)
        for _, wanted, tenant in events:
            if wanted < 0:
                freed.append(share := _Share(tenant, tenant.size))
                if by_kind:
                    of_kind[tenant.kind].append(share)
                continue
            givers: list[Tenant] = []
            if by_kind and held[tenant.kind] >= _TILES_OF_A_KIND * wanted:
                wanted = _take(of_kind[tenant.kind], wanted, givers, held)
            if wanted > unused:
                _take(freed, wanted - unused, givers, held)
            unused = unused - wanted if unused > wanted else 0
            held[tenant.kind] += tenant.size
            if givers:
                yield tenant, givers


@dataclass(slots=True)
class _Share:
    """What is left of the room that a tile has given up."""

    giver: Tenant
    size: int


def _take(shares: deque[_Share], wanted: int, givers: list[Tenant], held: dict[int, int]) -> int:
    """From the oldest. It gives what is still wanted."""
    while wanted > 0 and shares:
        if part := min((share := shares[0]).size, wanted):
            givers.append(share.giver)
            held[share.giver.kind] -= part
            share.size, wanted = share.size - part, wanted - part
        if not share.size:
            shares.popleft()
    return wanted


class Tiles:
    """Those of a kernel. Times count its instructions."""

    def __init__(self, instructions: Sequence[Instruction], arch: Arch) -> None:
        self._spaces = spaces_of(arch)
        self._lifetimes = {tile.alloc: tile for tile in lifetimes(instructions)}
        self._taken = {memory: [0] * (len(instructions) + 2) for memory in self._spaces}
        """At each time, the bytes that tiles from before it hold."""
        addressed = dict.fromkeys(self._spaces, 0)
        for tile in self._lifetimes.values():
            if tile.is_fixed:
                _, _, low, high = claim_of(tile, self._spaces[tile.memory])
                addressed[tile.memory] |= (1 << high - low) - 1 << max(low, 0)
            else:
                self._taken[tile.memory][tile.first + 1] += (size := self._size(tile))
                self._taken[tile.memory][tile.last + 1] -= size
        for memory, changes in self._taken.items():
            changes[0] = addressed[memory].bit_count()
            changes[:] = accumulate(changes)

    def _size(self, tile: Lifetime) -> int:
        step = self._spaces[tile.memory].step
        return (-(-tile.high // step) - tile.low // step) * step

    def rooms_of(self, tasks: Sequence[Task], start: int) -> tuple[list[Room], int]:
        """For a stretch that starts at that time. Also the time at which it ends."""
        end = start + sum([isinstance(op, Instruction) for task in tasks for op in task.ops])
        rooms = {
            memory: Room(memory, space.stop - space.start - self._taken[memory][start])
            for memory, space in self._spaces.items()
        }
        tenants: dict[AllocOp, Tenant] = {}
        kinds: dict[Stack, int] = {}
        for place, task in enumerate(tasks):
            for alloc in task.tiles:
                if (tenant := tenants.get(alloc)) is None:
                    if (tile := self._lifetimes[alloc]).is_fixed:
                        continue
                    ends = tile.first >= start, tile.last < end
                    kind = kinds.setdefault(stack_of(alloc), len(kinds))
                    tenant = tenants[alloc] = Tenant(self._size(tile), *ends, kind)
                    rooms[tile.memory].tenants.append(tenant)
                tenant.users.append(place)
                for earlier in task.needs + task.follows:
                    if alloc in tasks[earlier].tiles:
                        break
                else:
                    tenant.openers.append(place)
        return list(rooms.values()), end

    def fit(self, stretches: Sequence[Sequence[Operation]]) -> bool:
        """Whether `allocate-memory` would place them all, with the ops in these orders."""
        tiles = lifetimes([op for ops in stretches for op in ops if isinstance(op, Instruction)])
        return not any(
            isinstance(placement([t for t in tiles if t.memory is memory], space), Lifetime)
            for memory, space in self._spaces.items()
        )
