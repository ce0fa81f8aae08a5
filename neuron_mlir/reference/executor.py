"""Running a program of `nki` ops."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import prod

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.collectives.jobs import Rank, run_alone
from neuron_mlir.collectives.ports import Port
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.collectives import Collective
from neuron_mlir.dialects.instructions.cores import Exchange, Meeting
from neuron_mlir.dialects.neuron import Instruction, LoopOp, OffsetOp
from neuron_mlir.dialects.neuron.cores import Cores, joint_interface
from neuron_mlir.dialects.neuron.kernels import hbm_buffers
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.loops import carrying_loop, in_order
from neuron_mlir.limits import Limit, require_countable, runaway_loop
from neuron_mlir.machine import Hbm
from neuron_mlir.reference.collectives import call_of, carry_on, collectives_of
from neuron_mlir.reference.meaning import meanings
from neuron_mlir.reference.state import State
from neuron_mlir.reference.unrounded import UnroundedHbm, UnroundedState
from neuron_mlir.wire.fields import I32


class Reference:
    """A program that has passed the checks of the `nki` level, ready to run."""

    def __init__(self, cores: Cores, arch: Arch) -> None:
        for op in (op for kernel in cores for op in in_order(kernel.body.block)):
            if op.dialect_name() not in ("nki", "neuron") and not isinstance(op, ReturnOp):
                message = f"the reference executor runs nki ops, and this is {op.name}"
                raise error_at(op, message, "wrong-level")
        self._arch, self._cores = arch, cores
        buffers = [hbm_buffers(kernel) for kernel in cores]
        self.interface, ids = joint_interface(cores, buffers)
        self._ids = [dict(zip(*pair, strict=True)) for pair in zip(buffers, ids, strict=True)]

    def run(self, hbm: Hbm) -> None:
        run_alone(self.as_rank(hbm))

    def as_rank(self, hbm: Hbm) -> Rank:
        """The same run, for a job of several."""
        calls = [list(map(call_of, collectives_of(kernel))) for kernel in self._cores]
        return Rank(self._arch, calls, partial(self._run, hbm))

    def _run(self, hbm: Hbm, ports: Sequence[Port]) -> Iterator[None]:
        """The cores take turns, each up to its next meeting."""
        memories = [{buffer: hbm.variables[id] for buffer, id in ids.items()} for ids in self._ids]
        states = [
            UnroundedState(self._arch, own, hbm.planes)
            if isinstance(hbm, UnroundedHbm)
            else State(self._arch, own)
            for own in memories
        ]
        runs = [
            run_ops(kernel.body.block.ops, state, tile_ends(kernel.body.block))
            for kernel, state in zip(self._cores, states, strict=True)
        ]
        for state, port, ids in zip(states, ports, self._ids, strict=True):
            state.port = port
            state.before_printing = {
                buffer: partial(hbm.before_printing, id)
                for buffer, id in ids.items()
                if id in self.interface.prints
            }
        stops = [next(run, None) for run in runs]
        while any(stops):
            busy = [core for core, op in enumerate(stops) if isinstance(op, Collective)]
            if not busy:
                _meet(stops, states)
            moving = (
                [c for c in busy if carry_on(stops[c], states[c])] if busy else range(len(runs))
            )
            for core in moving:
                stops[core] = next(runs[core], None)
            if not moving:
                yield
        for ids, state in zip(self._ids, states, strict=True):
            hbm.written.update(id for buffer, id in ids.items() if buffer in state.written)


def run_ops(
    ops: Iterable[Operation], state: State, last_uses: dict[Operation, list[SSAValue]]
) -> Iterator[Instruction]:
    """Run ops in order, and pause at each meeting with the other core, and each collective."""
    for op in ops:
        try:
            if isinstance(op, Meeting | Collective):
                yield op
            elif isinstance(op, nki.NkiOp):
                state.index_group = op.index_group(state.arch)
                refs = dict(op.refs())
                if (dst := refs.get("dst")) and (tell := state.before_printing.get(dst.buffer)):
                    tell(prod(dst.shape) * dst.dtype.size)
                meanings()[type(op)](op, refs, state)
                state.written.update(each.buffer for each in op.touches if each.writes)
            elif isinstance(op, OffsetOp):
                state.take_offset(op)
            elif isinstance(op, LoopOp):
                for _ in _iterations(op, state):
                    yield from run_ops(op.body.block.ops, state, last_uses)
        except Error as error:
            raise error.at(stack_of(op)) from None
        for buffer in last_uses.get(op, ()):
            state.release(buffer)


def _iterations(loop: LoopOp, state: State) -> Iterator[None]:
    first, *limit = loop.tests[0]
    for register in (first, *limit) if limit else ():
        require_countable(state.register(register))
    left = Limit.passes.most
    while state.register(first) < state.register(*limit) if limit else state.register(first):
        if (left := left - 1) < 0:
            raise runaway_loop()
        yield
        if loop.step is not None:
            state.set_register(first, min(state.register(first) + loop.step.value.data, I32.high))


def tile_ends(block: Block) -> dict[Operation, list[SSAValue]]:
    """The block's tiles that end with each op. One of a loop thus starts each iteration afresh."""
    ends: dict[SSAValue, Operation] = {}
    for op in in_order(block):
        for touch in op.touches if isinstance(op, nki.NkiOp) else ():
            if touch.memory is not Memory.HBM and touch.alloc and block.is_ancestor(touch.alloc):
                ends[touch.buffer] = carrying_loop(touch.alloc, op) or op
    tiles: dict[Operation, list[SSAValue]] = {}
    for buffer, op in ends.items():
        tiles.setdefault(op, []).append(buffer)
    return tiles


def _meet(ops: list[Instruction | None], states: list[State]) -> None:
    present = [op for op in ops if op is not None]
    if len(present) < 2 or type(present[0]) is not type(present[1]):
        message = "the other core never comes to this meeting; their loops must run equally often"
        raise error_at(present[0], message, "unmatched-cores")
    if isinstance(present[0], Exchange):
        sides = list(zip(present, states, strict=True))
        sent = [state.operand(op.ref("src")).bits() for op, state in sides]
        for (op, state), bits in zip(sides, reversed(sent), strict=True):
            state.operand(op.ref("dst")).store(bits)
