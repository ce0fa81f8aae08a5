"""Executing parts of schedules. It is the same code whether the peers are here or elsewhere."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neuron_mlir.collectives.requests import Request
from neuron_mlir.collectives.schedule import Action, Part
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import Bits, from_float, integer_dtype, to_float
from neuron_mlir.numerics.dtypes import DType

REDUCTIONS = {AluOp.add: np.add, AluOp.maximum: np.maximum, AluOp.minimum: np.minimum}

Pieces = list[tuple[int, Bits]]
"""Parts of an output, each with the element at which it starts."""
Send = Callable[[int, Any], None]
Routine = Generator[int, Any, Pieces]
"""It yields a peer, and is sent that peer's next message."""


def fold(operands: Sequence[Bits], dtype: DType, reduction: AluOp) -> Bits:
    """From left to right: floats in float32 with one rounding at the end, integers exactly."""
    first, *others = operands
    total = to_float(first, dtype) if dtype.is_float else first.view(integer_dtype(dtype)).copy()
    for bits in others:
        values = to_float(bits, dtype) if dtype.is_float else bits.view(total.dtype)
        REDUCTIONS[reduction](total, values, out=total)
    return from_float(total, dtype) if dtype.is_float else total.view(first.dtype)


def perform(part: Part, request: Request, source: Bits, send: Send) -> Routine:
    """Take one rank's steps. No array is ever changed, so messages need not be copies."""
    held = {chunk: source[start : start + chunk.size] for chunk, start in part.takes}
    for action, peer, chunks, _ in part.steps:
        if action is Action.send:
            send(peer, [held[chunk] for chunk in chunks])
        elif action is Action.receive:
            held.update(zip(chunks, (yield peer), strict=True))
        else:
            operands = [held.pop(chunk) for chunk in chunks]
            held[chunks[0].of(None)] = fold(operands, request.dtype, request.reduction)
    return [(start, held[chunk]) for chunk, start in part.gives]


class Message(NamedTuple):
    op: Hashable
    """What all members know their op by."""
    source: int
    target: int
    content: Any


@dataclass(eq=False)
class Task:
    """One rank's routine for one op."""

    op: Hashable
    rank: int
    routine: Routine
    finish: Callable[[Pieces], None]
    awaited: int | None = None
    """The peer whose message it needs next."""


class Exchange:
    """Runs the tasks of the ranks in this process, each as far as its messages allow."""

    def __init__(self, forward: Callable[[Message], None] | None = None) -> None:
        """`forward` takes every message, if the peers are in other processes."""
        self._forward = forward or self.deliver
        self._mail: defaultdict[Hashable, deque[Any]] = defaultdict(deque)
        self._waiting: dict[Hashable, Task] = {}
        self._runnable: deque[Task] = deque()

    def sender(self, op: Hashable, rank: int) -> Send:
        return lambda peer, content: self._forward(Message(op, rank, peer, content))

    def start(self, task: Task) -> None:
        self._runnable.append(task)

    def deliver(self, message: Message) -> None:
        route = message[:3]
        self._mail[route].append(message.content)
        if task := self._waiting.pop(route, None):
            self._runnable.append(task)

    def advance(self) -> None:
        while self._runnable:
            self._resume(self._runnable.popleft())

    def _resume(self, task: Task) -> None:
        try:
            if task.awaited is None:
                task.awaited = next(task.routine)
            while mail := self._mail.get(route := (task.op, task.awaited, task.rank)):
                content = mail.popleft()
                if not mail:
                    del self._mail[route]
                task.awaited = task.routine.send(content)
            self._waiting[route] = task
        except StopIteration as end:
            task.finish(end.value)
