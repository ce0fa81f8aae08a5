"""The order in which an engine comes to its bundles, with its loops unrolled.

A run settles every branch. Without one, registers that hold constants are followed,
and a loop that depends on data takes the number of trips that the caller gives.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import prod
from numbers import Integral

from neuron_mlir.diagnostics import Error
from neuron_mlir.limits import Limit, runaway_loop
from neuron_mlir.machine.register_file import Registers
from neuron_mlir.machine.registers import alu, is_taken, move
from neuron_mlir.sources import Stack
from neuron_mlir.timing.streams import Op
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.enums import RankTarget
from neuron_mlir.wire.labels import Unrolling
from neuron_mlir.wire.opcode import Decoded

Trips = int | Mapping[int, int] | None
"""For the loops that depend on data: one count for all, or a count for each source line."""

_LOADS = (opcodes.TENSOR_LOAD, opcodes.PSEUDO_TENSOR_LOAD)
_TO_REGISTER = RankTarget.register


def check_trips(trips: object) -> None:
    counts = trips.values() if isinstance(trips, Mapping) else () if trips is None else (trips,)
    for count in counts:
        if not isinstance(count, Integral) or int(count) < 0:
            raise Error(f"a count of trips is a whole number from 0, not {count!r}", "bad-argument")


def find_path(
    ops: Sequence[Op], source: Callable[[int], Stack], outcomes: bytes | None, trips: Trips
) -> list[range]:
    """The stretches of the stream that run, in order."""
    control = {index: op.control for index, op in enumerate(ops) if op.control}
    labels = {i.label_id: at for at, i in control.items() if i.opcode is opcodes.BRANCH_LABEL}
    branches = [at for at, i in control.items() if i.opcode is opcodes.COMPARE_BRANCH]
    places, recorded, registers = list(control), iter(outcomes or b""), Registers()
    visits: Counter[int] = Counter()
    path, start, length = [], 0, 0
    most_iterations, most_bundles = Limit.passes.most, Limit.timed_bundles.most
    while (number := bisect_left(branches, start)) < len(branches):
        at = branches[number]
        path.append(range(start, at + 1))
        branch, length = control[at], length + at + 1 - start
        unrolling = Unrolling.of(branch.br_immediate)
        try:
            if length > most_bundles:
                raise Limit.timed_bundles.exceeded("this loop is too long to time")
            if (target := labels.get(branch.br_immediate)) is None:
                raise Error(f"this stream has no label {branch.br_immediate}", "invalid-bundle")
            if outcomes is None:
                for place in places[bisect_left(places, start) : bisect_left(places, at)]:
                    _follow(control[place], registers)
                taken = _known_outcome(branch, registers)
            else:
                taken = bool(next(recorded))
            if taken is None:
                iterations = unrolling.trips(_trips_at(source(at), trips))
                taken = visits[at] >= iterations if target > at else visits[at] + 1 < iterations
            stays = taken == (target < at)
            visits[at] = visits[at] + 1 if stays else 0
            if target > at and visits[at] * unrolling.width > most_iterations:
                raise runaway_loop()
        except Error as error:
            raise error.at(source(at)) from None
        start = target if taken else at + 1
    return [*path, range(start, len(ops))]


def _follow(i: Decoded, registers: Registers) -> None:
    """Apply an instruction to the registers. One whose value depends on data is left unset."""
    unknown: Sequence[int] = i.data[: prod(i.num_elem)] if i.opcode in _LOADS else ()
    if i.opcode is opcodes.RING_RANK or (i.opcode is opcodes.RANK_ID and i.target == _TO_REGISTER):
        unknown = (i.register,)
    try:
        if i.opcode is opcodes.MOVE:
            move(registers, i)
        elif i.opcode is opcodes.ALU_OP:
            alu(registers, i)
    except Error:
        unknown = i.dst_registers[: i.num_mov] if i.opcode is opcodes.MOVE else (i.dst_lo,)
    for number in unknown:
        registers.forget(number)


def _known_outcome(branch: Decoded, registers: Registers) -> bool | None:
    try:
        return is_taken(branch, registers)
    except Error as error:
        if error.code != "undefined-register":
            raise
        return None


def _trips_at(stack: Stack, trips: Trips) -> int:
    if isinstance(trips, Mapping):
        trips = next((trips[line] for _, line in stack if line in trips), None)
    if trips is None:
        raise Error(
            "how often this loop runs depends on data; give the arrays, or a count with trips= "
            "or --trips",
            "unknown-trips",
        )
    return trips
