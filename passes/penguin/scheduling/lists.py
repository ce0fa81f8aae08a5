"""List scheduling (Graham, 1966): whatever can start soonest does, the longest path first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from heapq import heappop, heappush
from itertools import chain
from math import inf

from neuron_mlir.arch import EngineType
from neuron_mlir.passes.penguin.scheduling.room import Allowance, Room, Tenant
from neuron_mlir.passes.penguin.scheduling.tasks import DMA, Task
from neuron_mlir.timing.cost import WHOLE_ARRAY
from neuron_mlir.timing.speeds import Speeds


class Clock:
    """A rough, quick model of a core that takes tasks one at a time."""

    def __init__(self, speeds: Speeds) -> None:
        self._speeds = speeds
        self._steps = {engine: each.step_ns for engine, each in speeds.engines.items()}
        self.free = [0.0] * (DMA + 1)
        self._tables: frozenset[int] = frozenset()
        """The sets that the resident one could be."""
        self.end = 0.0
        self._lanes: dict[int, float] = {}
        self._turns: defaultdict[object, dict[object, float]] = defaultdict(dict)

    def turn(self, task: Task) -> float:
        """When the others are done with what it cannot share."""
        latest = 0.0
        for shared, own in task.turns:
            for kind, done in self._turns[shared].items():
                if done > latest and kind != own:
                    latest = done
        return latest

    def lacks_table(self, task: Task) -> bool:
        return task.tables is not None and self._tables.isdisjoint(task.tables)

    def earliest(self, task: Task, ready: float) -> float:
        start, cost = ready if ready > (free := self.free[task.engine]) else free, task.cost
        if task.unit == DMA:
            return max(start, self.free[DMA] - cost.issue - cost.lead)
        for lanes, until in self._lanes.items() if cost.lanes else ():
            if until > start and lanes & cost.lanes:
                start = until
        return start

    def next_choice(self, task: Task, start: float) -> float:
        """When the unit that has just started `task` must know what to do next."""
        cost = task.cost
        if task.unit == DMA:
            return max(start + cost.issue, self.free[DMA] - cost.issue - cost.lead)
        return start + cost.busy if cost.lanes == WHOLE_ARRAY else self.free[task.engine]

    def run(self, task: Task, start: float) -> float:
        """When its results can be used."""
        cost = task.cost
        if task.tables:
            start += self._speeds.table_load_ns * self.lacks_table(task)
            self._tables = self._tables & task.tables or task.tables
        end = start + cost.issue + cost.lead + cost.busy
        if task.unit == DMA:
            self.free[task.engine] = start + cost.issue
            self.free[DMA] = end + max(cost.pitch - cost.busy, 0)
        elif cost.lanes:
            self.free[task.engine], self._lanes[cost.lanes] = start, start + cost.busy
        else:
            self.free[task.engine] = end
        done = end + cost.tail + self._steps[task.engine]
        for shared, kind in task.turns:
            self._turns[shared][kind] = done
        if done > self.end:
            self.end = done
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
        self._needs: list[Sequence[int]] = [task.needs for task in tasks]
        ranks = [0] * len(tasks)
        for rank, place in enumerate(order):
            ranks[place] = rank
        gates: dict[Tenant, int] = {}
        gates_after: dict[int, list[int]] = {}
        for tenant, givers in chain.from_iterable(r.handovers(ranks, allowance) for r in rooms):
            awaited = []
            for giver in givers:
                if (gate := gates.get(giver)) is None:
                    gates[giver] = gate = len(self._needs)
                    self._needs.append(users := giver.users)
                    gates_after.setdefault(max([ranks[user] for user in users]), []).append(gate)
                awaited.append(gate)
            for user in tenant.openers:
                self._needs[user] = [*self._needs[user], *awaited]
        self._nodes: list[int] = []
        for rank, place in enumerate(order):
            self._nodes.append(place)
            self._nodes += gates_after.get(rank, ())

    @cached_property
    def duration(self) -> float:
        """Of the order as it is."""
        clock, count = Clock(self._speeds), len(self._tasks)
        done, started = [0.0] * len(self._needs), [0.0] * count
        for node in self._nodes:
            ready = 0.0
            for need in self._needs[node]:
                if done[need] > ready:
                    ready = done[need]
            if node >= count:
                done[node] = ready
                continue
            if (task := self._tasks[node]).turns:
                ready = max(ready, clock.turn(task))
            for before in task.follows:
                if started[before] > ready:
                    ready = started[before]
            started[node] = start = clock.earliest(task, ready)
            done[node] = clock.run(task, start)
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
                if ahead[node] > ahead[before]:
                    ahead[before] = ahead[node]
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
        units = sorted({task.unit for task in tasks})
        queues = {unit: _Queue(tasks, urgency) for unit in units}

        def release(nodes: Sequence[int], time: float) -> list[int]:
            """The gates that open. Only tasks wait for those."""
            gates = []
            for node in nodes:
                if time > ready[node]:
                    ready[node] = time
                missing[node] -= 1
                if missing[node]:
                    continue
                if node >= count:
                    gates.append(node)
                else:
                    queues[tasks[node].unit].add(node, ready[node])
            return gates

        for place in (place for place in range(count) if not missing[place]):
            queues[tasks[place].unit].add(place, 0)
        order: list[int] = []
        while len(order) < count:
            now, first = inf, queues[units[0]]
            for queue in queues.values():
                if queue.size and (soonest := queue.soonest()) < now:
                    now, first = soonest, queue
            if (chosen := first.take(now, clock)) is None:
                continue
            start = clock.earliest(task := tasks[chosen], now)
            order.append(chosen)
            for gate in release(waiters[chosen], clock.run(task, start)):
                release(waiters[gate], ready[gate])
            if followers[chosen]:
                release(followers[chosen], start)
            first.now = clock.next_choice(task, start)
        return order


def least_duration(tasks: Iterable[Task]) -> float:
    """No order is faster than the work of the busiest engine, or of DMA."""
    work, tensor = [0.0] * (DMA + 1), EngineType.PE
    for task in tasks:
        if task.cost.lanes == WHOLE_ARRAY or task.engine is not tensor:
            work[task.unit] += task.cost.busy
        work[task.engine] += task.cost.issue
    return max(work)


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
        first = self._first_turn
        if self._coming and self._coming[0][0] < first:
            first = self._coming[0][0]
        return first if first > self.now else self.now

    def take(self, now: float, clock: Clock) -> int | None:
        """The most urgent whose turn it is, and if possible one that needs no other table."""
        self.now, self._first_turn, choices = now, inf, []
        while self._coming and self._coming[0][0] <= now:
            task = self._tasks[place := heappop(self._coming)[1]]
            heappush(self._ready[task.tables, task.turns], (-self._urgency[place], place))
        for key, heap in self._ready.items():
            task = self._tasks[heap[0][1]]
            if (turn := clock.turn(task) if task.turns else 0) < self._first_turn:
                self._first_turn = turn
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
