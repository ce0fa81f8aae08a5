"""The order that an author asks for: `depends_on`, `no_reorder` and `with_schedule`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import count, pairwise
from typing import Any

from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.instructions.registers import Sequenced
from neuron_mlir.dialects.neuron import Instruction
from neuron_mlir.dialects.neuron.attributes import integer, integers, integers_of

Schedule = tuple[tuple[str, str], ...]
"""The name of an instruction, and of one that it waits for."""


class Orderings:
    def __init__(self) -> None:
        self.emitted: list[Instruction] = []
        self.named: defaultdict[str, list[Sequence[Instruction]]] = defaultdict(list)
        """The ops of each call that has a name."""
        self._events = count()
        self._blocks = 0

    @property
    def is_in_order(self) -> bool:
        return bool(self._blocks)

    def since(self, start: int) -> Sequence[Instruction]:
        """The ops of a call, without the loads of its dynamic offsets."""
        ops = self.emitted[start:]
        return ops if len(ops) < 2 else _timed(ops) or ops

    def require(self, waiters: Iterable[Instruction], awaited: Sequence[Instruction]) -> None:
        for op in awaited:
            op.event = integer(next(self._events)) if op.event is None else op.event
        events = {op.event.value.data for op in awaited if op.event is not None}
        for op in waiters if events else ():
            op.after = integers(
                tuple(sorted(events.union(integers_of(op.after) if op.after else ())))
            )

    @contextmanager
    def in_order(self) -> Iterator[None]:
        start = len(self.emitted)
        self._blocks += 1
        try:
            yield
        finally:
            self._blocks -= 1
        ops = _timed(self.emitted[start:])
        for earlier, later in pairwise(ops):
            self.require([later], [earlier])

    def call_named(self, name: str) -> Sequence[Instruction]:
        calls = self.named.get(name, [[]])
        if len(calls) > 1:
            message = f"with_schedule names {name!r}, but {len(calls)} instructions have that name"
            raise Error(f"{message}; put the loop's index into it", "bad-ordering")
        return calls[0]


def _timed(ops: Iterable[Instruction]) -> list[Instruction]:
    """Work on registers has no one engine, and is over before what follows it can issue."""
    return [op for op in ops if not isinstance(op, Sequenced)]


def schedule_of(edges: Any) -> Schedule:
    """From pairs of a name and one or several others."""
    pairs = []
    for edge in edges if isinstance(edges, list | tuple) else [edges]:
        match edge:
            case (str(name), str(awaited)):
                pairs.append((name, awaited))
            case (str(name), [*several]) if all(isinstance(each, str) for each in several):
                pairs += ((name, awaited) for awaited in several)
            case _:
                message = "with_schedule takes a list of pairs: a name, and the names it waits for"
                raise Error(f"{message}; {edge!r} is not one", "bad-argument")
    return tuple(pairs)


def require_known(schedule: Schedule, cores: Sequence[Orderings]) -> None:
    known = {name for core in cores for name in core.named}
    for name in (name for pair in schedule for name in pair if name not in known):
        close = get_close_matches(name, known)
        hint = f"did you mean {one_of(close)}?" if close else f"pass name={name!r} to one"
        raise Error(
            f"with_schedule names {name!r}, which no instruction has; {hint}", "bad-ordering"
        )
