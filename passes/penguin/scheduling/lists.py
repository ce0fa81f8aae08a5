"""List scheduling (Graham, 1966): whatever can start soonest does, the longest path first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import chain
from math import inf

from neuron_mlir.arch import EngineType
from neuron_mlir.passes.penguin.scheduling.room import Allowance, Room, Tenant
from neuron_mlir.passes.penguin.scheduling.tasks import Task
from neuron_mlir.timing.cost import WHOLE_ARRAY
from neuron_mlir.timing.speeds import Speeds

_DMA = len(EngineType)
"""Transfers compete for the DMA engines, whichever engine starts them."""


class Clock:
    """A rough, quick model of a core that takes tasks one at a time."""

    def __init__(self, speeds: Speeds) -> None:
        self._speeds = speeds
        self.free = [0.0] * (_DMA + 1)
        self._tables: frozenset[int] = frozenset()
        """The sets that the resident one could be."""
        self.end = 0.0
        self._lanes: dict[int, float] = {}
        self._turns: defaultdict[object, dict[object, float]] = defaultdict(dict)

    def turn(self, task: Task) -> float:
        """When the others are done with what it cannot share."""
        if not task.turns:
            return 0
        others = (
            item
            for shared, own in task.turns
            for item in self._turns[shared].items()
            if item[0] != own
        )
        return max((done for _, done in others), default=0)

    def lacks_table(self, task: Task) -> bool:
        return task.tables is not None and self._tables.isdisjoint(task.tables)

    def earliest(self, task: Task, ready: float) -> float:
        start, cost = max(ready, self.free[task.engine]), task.cost
        if cost.unit.is_dma:
            return max(start, self.free[_DMA] - cost.issue - cost.lead)
        for lanes, until in self._lanes.items() if cost.lanes else ():
            if until > start and lanes & cost.lanes:
                start = until
        return start

    def next_choice(self, task: Task, start: float) -> float:
        """When the unit that has just started `task` must know what to do next."""
        cost = task.cost
        if cost.unit.is_dma:
            return max(start + cost.issue, self.free[_DMA] - cost.issue - cost.lead)
        return start + cost.busy if cost.lanes == WHOLE_ARRAY else self.free[task.engine]

    def run(self, task: Task, start: float) -> float:
        """When its results can be used."""
        cost = task.cost
        if task.tables:
            start += self._speeds.table_load_ns * self.lacks_table(task)
            self._tables = self._tables & task.tables or task.tables
        end = start + cost.issue + cost.lead + cost.busy
        if cost.unit.is_dma:
            self.free[task.engine] = start + cost.issue
            self.free[_DMA] = end + max(cost.pitch - cost.busy, 0)
        elif cost.lanes:
            self.free[task.engine], self._lanes[cost.lanes] = start, start + cost.busy
        else:
            self.free[task.engine] = end
        done = end + cost.tail + self._speeds.engines[task.engine].step_ns
        for shared, kind in task.turns:
            self._turns[shared][kind] = done
        self.end = max(self.end, done)
        return done


class Graph:
    """The tasks in some order, with a gate wherever one tile waits for the room of others."""

    def __init__(
        self,
        tasks: Sequence[Task],
        order: Sequence[int],
        rooms: Iterable[Room],
        allowance: Allowance,
        speeds: Speeds,
    ) -> None:
        self._tasks, self.order, self._speeds = tasks, order, speeds
        self._needs = [list(task.needs) for task in tasks]
        ranks = [0] * len(tasks)
        for rank, place in enumerate(order):
            ranks[place] = rank
        gates: dict[Tenant, int] = {}
        gates_after: defaultdict[int, list[int]] = defaultdict(list)
        for tenant, givers in chain.from_iterable(r.handovers(ranks, allowance) for r in rooms):
            for giver in givers:
                if giver not in gates:
                    gates[giver] = gate = len(self._needs)
                    self._needs.append(giver.users)
                    gates_after[max(giver.users, key=ranks.__getitem__)].append(gate)
            for user in tenant.openers:
                self._needs[user] += map(gates.__getitem__, givers)
        self._nodes = [node for place in order for node in (place, *gates_after.get(place, ()))]

    @cached_property
    def duration(self) -> float:
        """Of the order as it is."""
        clock, count = Clock(self._speeds), len(self._tasks)
        done, started = [0.0] * len(self._needs), [0.0] * count
        for node in self._nodes:
            done[node] = max(map(done.__getitem__, self._needs[node]), default=0)
            if node < count:
                task = self._tasks[node]
                ready = max(done[node], clock.turn(task), *map(started.__getitem__, task.follows))
                started[node] = clock.earliest(task, ready)
                done[node] = clock.run(task, started[node])
        return clock.end

    def _urgencies(self) -> list[float]:
        """The longest path from the start of each node to the end."""
        ahead, count = [0.0] * len(self._needs), len(self._tasks)
        for node in reversed(self._nodes):
            if node < count:
                cost = self._tasks[node].cost
                ahead[node] += cost.issue + cost.lead + cost.busy + cost.tail
                for before in self._tasks[node].follows:
                    ahead[before] = max(ahead[before], ahead[node] - cost.tail - cost.lead)
            for before in self._needs[node]:
                ahead[before] = max(ahead[before], ahead[node])
        for place, task in enumerate(self._tasks):
            if task.continues is not None:  # a sum is of use only once it is whole
                ahead[place] = max(ahead[place], ahead[task.continues])
        return ahead

    def scheduled(self) -> list[int]:
        tasks, count, urgency = self._tasks, len(self._tasks), self._urgencies()
        waiters: list[list[int]] = [[] for _ in self._needs]
        followers: list[list[int]] = [[] for _ in tasks]
        missing = list(map(len, self._needs))
        for node, needs in enumerate(self._needs):
            for need in needs:
                waiters[need].append(node)
        for place, task in enumerate(tasks):
            missing[place] += len(task.follows)
            for before in task.follows:
                followers[before].append(place)
        clock, ready = Clock(self._speeds), [0.0] * len(self._needs)
        queues = [_Queue(tasks, urgency) for _ in clock.free]

        def release(nodes: Iterable[int], time: float) -> None:
            for node in nodes:
                ready[node], missing[node] = max(ready[node], time), missing[node] - 1
                if missing[node]:
                    continue
                if node >= count:
                    release(waiters[node], ready[node])
                else:
                    queues[_unit(tasks[node])].add(node, ready[node])

        for place in (place for place in range(count) if not missing[place]):
            queues[_unit(tasks[place])].add(place, 0)
        order: list[int] = []
        while len(order) < count:
            now, unit = min((queue.soonest(), n) for n, queue in enumerate(queues) if queue.size)
            if (chosen := queues[unit].take(now, clock)) is None:
                continue
            start = clock.earliest(task := tasks[chosen], now)
            order.append(chosen)
            release(waiters[chosen], clock.run(task, start))
            release(followers[chosen], start)
            queues[unit].now = clock.next_choice(task, start)
        return order


def least_duration(tasks: Iterable[Task]) -> float:
    """No order is faster than the work of the busiest engine, or of DMA."""
    work = [0.0] * (_DMA + 1)
    for task in tasks:
        work[_unit(task)] += task.cost.busy * (
            task.cost.lanes == WHOLE_ARRAY or task.engine is not EngineType.PE
        )
        work[task.engine] += task.cost.issue
    return max(work)


def _unit(task: Task) -> int:
    return _DMA if task.cost.unit.is_dma else task.engine


class _Queue:
    """The tasks of one unit that wait for no task that has yet to be placed."""

    def __init__(self, tasks: Sequence[Task], urgency: Sequence[float]) -> None:
        self._tasks, self._urgency = tasks, urgency
        self.now, self.size = 0.0, 0
        self._coming: list[tuple[float, int]] = []
        self._ready: defaultdict[object, list[tuple[float, int]]] = defaultdict(list)
        """Those that take the same table and the same turns are together, and wait as one."""
        self._first_turn = inf

    def add(self, place: int, time: float) -> None:
        heappush(self._coming, (time, place))
        self.size += 1

    def soonest(self) -> float:
        return max(self.now, min(self._first_turn, self._coming[0][0] if self._coming else inf))

    def take(self, now: float, clock: Clock) -> int | None:
        """The most urgent whose turn it is, and if possible one that needs no other table."""
        self.now, self._first_turn, choices = now, inf, []
        while self._coming and self._coming[0][0] <= now:
            task = self._tasks[place := heappop(self._coming)[1]]
            heappush(self._ready[task.tables, *task.turns], (-self._urgency[place], place))
        for key, heap in self._ready.items():
            task = self._tasks[heap[0][1]]
            self._first_turn = min(self._first_turn, turn := clock.turn(task))
            if turn <= now:
                choices.append((clock.lacks_table(task), heap[0], key))
        if not choices:
            return None
        heap = self._ready[key := min(choices)[2]]
        self.size, (_, place) = self.size - 1, heappop(heap)
        if not heap:
            del self._ready[key]
        if not self._ready:
            self._first_turn = inf
        return place
