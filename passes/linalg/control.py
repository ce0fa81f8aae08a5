"""Calls, branches and loops around tensors.

Whatever is known when compiling is followed, so calls are inlined and loops unroll. Otherwise both
branches are computed and one is selected, and a loop becomes a dynamic one with its state in HBM.
"""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation

from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import callee_of, is_kernel, written_arguments
from neuron_mlir.limits import Limit
from neuron_mlir.passes.linalg import arrangements, integers, terms
from neuron_mlir.passes.linalg.environment import (
    Environment,
    Meaning,
    Place,
    layout_of,
    needed_checks,
)
from neuron_mlir.passes.linalg.indices import identity
from neuron_mlir.passes.linalg.operators import I32, cast, equal, select
from neuron_mlir.passes.linalg.outputs import KernelCall, Loop, Outputs
from neuron_mlir.passes.linalg.scalars import unsupported
from neuron_mlir.passes.linalg.terms import (
    Alias,
    Argument,
    Constant,
    Node,
    Outcome,
    Ramp,
    Source,
    Table,
    Term,
)

Run = Callable[[Environment, Block, Sequence[Meaning]], list[Meaning]]
Step = Callable[[Sequence[Meaning]], list[Meaning]]
"""From a loop's state to whether it goes on, and then its next state."""


def _call(env: Environment, op: Operation, run: Run) -> list[Meaning]:
    assert isinstance(op, CallOp)
    if len((callee := callee_of(op)).body.blocks) != 1:
        raise unsupported(f"a call of {op.callee}, which does not have a body of one block")
    if is_kernel(callee):
        return _call_kernel(env, op, callee)
    if callee in env.calling:
        raise unsupported(f"{op.callee}, which calls itself")
    env.calling.append(callee)
    results = run(env, callee.body.block, list(map(env.meaning, op.operands)))
    env.calling.pop()
    return results


def _call_kernel(env: Environment, op: CallOp, kernel: FuncOp) -> list[Meaning]:
    if env.conditions:
        raise unsupported("a call of a kernel under a condition that depends on data")
    written = written_arguments(kernel)
    inputs = [
        _buffer_for(env.term(value).at(op.location), is_private=parameter in written)
        for value, parameter in zip(op.operands, kernel.args, strict=True)
    ]
    call = KernelCall(tuple(inputs), op.location, kernel)
    for number, value in enumerate((*op.operands, *op.results)):
        view = layout_of(value)
        outcome = terms.whole(Outcome(view.shape, call, number, dtype=view.dtype), op.location)
        if number >= len(inputs):
            env.define(value, outcome)
        elif kernel.args[number] in written and isinstance(place := env.meaning(value), Place):
            env.write(place, outcome)
    return list(map(env.meaning, op.results))


def _buffer_for(term: Term, *, is_private: bool) -> Term:
    is_ready = terms.is_whole(term) and isinstance(term.node, Source)
    is_shared = is_ready and not is_private and not isinstance(term.node, Alias)
    return term if is_shared else arrangements.stored(term)


def _if(env: Environment, op: Operation, run: Run) -> list[Meaning]:
    condition = env.term(op.operands[0]).at(op.location)
    if condition.constant is not None:
        taken = op.regions[0 if condition.constant else 1]
        return run(env, taken.block, ()) if taken.blocks else []
    before = {allocation: allocation.contents for allocation in env.allocations}
    sides = []
    for region, holds in zip(op.regions, (condition, equal(condition, 0)), strict=True):
        env.conditions.append(holds)
        yielded = _tensors(run(env, region.block, ()) if region.blocks else [])
        env.conditions.pop()
        sides.append([*(allocation.contents for allocation in before), *yielded])
        for allocation, contents in before.items():
            allocation.contents = contents
    chosen = [
        one if one is other else select(condition.spread(one.shape), one, other)
        for one, other in zip(*sides, strict=True)
    ]
    for allocation, contents in zip(before, chosen, strict=False):
        allocation.contents = contents
    return [*chosen[len(before) :]]


def _tensors(meanings: Sequence[Meaning]) -> list[Term]:
    if any(isinstance(each, Place) for each in meanings):
        raise unsupported("a choice of memref that depends on data")
    return [each for each in meanings if isinstance(each, Term)]


def _for(env: Environment, op: Operation, run: Run) -> list[Meaning]:
    def going_on(count: Term, carried: Sequence[Meaning]) -> list[Meaning]:
        return [integers.compare("slt", count, env.term(op.operands[1])), count, *carried]

    def step(state: Sequence[Meaning]) -> list[Meaning]:
        count = integers.OPS["arith.addi"](env.read(state[0]), env.term(op.operands[2]))
        carried = run(env, op.regions[0].block, state)
        return going_on(integers.wrapped(count, env.read(state[0]).dtype), carried)

    if (stride := env.term(op.operands[2]).constant) is not None and stride < 1:
        raise InvalidIR(f"the step of a loop is positive, not {stride}")
    first = going_on(env.term(op.operands[0]), list(map(env.meaning, op.operands[3:])))
    return _repeat(env, op, first, step)[1:]


def _while(env: Environment, op: Operation, run: Run) -> list[Meaning]:
    before, after = (region.block for region in op.regions)
    first = run(env, before, list(map(env.meaning, op.operands)))
    return _repeat(env, op, first, lambda state: run(env, before, run(env, after, state)))


def _repeat(env: Environment, op: Operation, state: list[Meaning], step: Step) -> list[Meaning]:
    for _ in range(Limit.passes.most):
        if (goes_on := env.read(state[0]).constant) is None:
            return _dynamic_loop(env, op, [env.read(each) for each in _tensors(state)], step)
        if not goes_on:
            return state[1:]
        state = step(state[1:])
    raise Limit.passes.exceeded("this loop shows no sign of ending", "runaway-loop")


def _dynamic_loop(env: Environment, op: Operation, state: list[Term], step: Step) -> list[Meaning]:
    for condition in env.conditions:  # it might never end where it should not even start
        state[0] = select(condition, state[0], 0)
    state[0] = cast(state[0], I32).spread((1, 1))
    arguments = [Argument(each.shape, dtype=each.dtype) for each in state]
    memory = {allocation: allocation.contents for allocation in env.allocations}
    known = [*(m for m in env.meanings.values() if isinstance(m, Term)), *memory.values()]
    captures = _Captures(set(terms.reachable(known)), env.capture)
    outside = env.checks, env.conditions, env.capture
    env.checks, env.conditions, env.capture = [], [], captures.seen
    goes_on, *rest = map(
        env.read, _tensors(step([terms.whole(a, op.location) for a in arguments[1:]]))
    )
    updates = dict(zip(arguments, (cast(goes_on, I32).spread((1, 1)), *rest), strict=True))
    body = Outputs(
        [*arguments, *captures.arguments.values()],
        [],
        updates,
        needed_checks(env.checks, updates.values()),
    )
    env.checks, env.conditions, env.capture = outside
    if any(allocation.contents is not contents for allocation, contents in memory.items()):
        raise unsupported("writing a memref in a loop whose length depends on data")
    inputs = (*map(arrangements.stored, state), *captures.inputs)
    loop = Loop(inputs, op.location, body)
    outcomes = (Outcome(each.shape, loop, n, dtype=each.dtype) for n, each in enumerate(state))
    return [terms.whole(outcome, op.location) for outcome in outcomes if outcome.number]


class _Captures:
    """What a loop's body needs from outside it is in HBM before it starts, and is its argument."""

    def __init__(self, outer: set[Node], further_out: Callable[[Term], Term]) -> None:
        self._outer, self._further_out = outer, further_out
        self.arguments: dict[Node, Argument] = {}
        self.inputs: list[Term] = []

    def seen(self, term: Term) -> Term:
        if (node := term.node) not in self._outer or isinstance(node, Constant | Ramp | Table):
            return term
        if node not in self.arguments:
            entire = Term(node, identity(node.extent), node.extent, term.location)
            self.inputs.append(_buffer_for(self._further_out(entire), is_private=False))
            self.arguments[node] = Argument(node.extent, dtype=node.dtype, bound=node.bound)
        return terms.whole(self.arguments[node], term.location).through(term.index, term.shape)


HANDLERS: Mapping[str, Callable[[Environment, Operation, Run], list[Meaning]]] = {
    "func.call": _call,
    "scf.if": _if,
    "scf.for": _for,
    "scf.while": _while,
}
