"""unroll-loops: several iterations of a short dynamic loop between one fence and the next.

All engines meet at the end of a loop's body, so nothing overlaps across it. A body with several
copies has tiles of its own for each, and the scheduler overlaps them as far as the tiles that they
share allow. That loop runs while a whole set of iterations is left, and the original takes the
rest.

A loop stays as it is if its count is not known when it starts, or if the place of its iterations
matters to others: to another core or rank, to the host, or to an ordering of the author's.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.instructions.collectives import TypedCollective
from neuron_mlir.dialects.instructions.cores import Meeting
from neuron_mlir.dialects.instructions.registers import RegisterMove, Sequenced
from neuron_mlir.dialects.neuron import AluOpAttr, Instruction, LoopOp, NextOp, RegisterOp
from neuron_mlir.dialects.neuron.attributes import flag, integer
from neuron_mlir.dialects.neuron.buffers import is_plain_hbm
from neuron_mlir.dialects.neuron.instruction import Registers
from neuron_mlir.dialects.neuron.locations import copy_location
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.passes.base import KernelPass, insert_before
from neuron_mlir.passes.bir.engine_registers import new_register
from neuron_mlir.passes.penguin.scheduling.registers import spare_registers
from neuron_mlir.wire.fields import I32
from neuron_mlir.wire.labels import MOST_COPIES


@dataclass(frozen=True)
class UnrollLoopsPass(KernelPass):
    """Give each innermost counted loop a twin whose body holds several iterations."""

    name = "unroll-loops"

    copies: int = 8
    """The most that a body gets."""
    instructions: int = 512
    """The most that they may have together."""

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        if not (loops := self.ops_of(kernel, "penguin", LoopOp)):
            return
        if not self.ops_of(kernel, "penguin", penguin.PenguinOp):
            return
        if not spare_registers(in_order(kernel.body.block)):  # a twin takes one more
            return
        for loop in loops:
            *body, _ = loop.body.block.ops
            if (
                loop.step is None
                or loop.unrolling.copies > 1
                or any(_bars(op, loop) for op in body)
            ):
                continue
            length, step = sum(isinstance(op, Instruction) for op in body), loop.step.value.data
            most = self.copies, MOST_COPIES, self.instructions // max(length, 1), I32.high // step
            if (copies := min(*most, _trips(loop, step))) > 1:
                _unroll(loop, body, copies, step)


def _trips(loop: LoopOp, step: int) -> int:
    """As many as may be, unless both bounds have just been set to constants."""
    values: dict[SSAValue, int] = {}
    op = loop.prev_op
    while isinstance(op, RegisterOp | RegisterMove):
        if isinstance(op, RegisterMove):
            if op.value is None:
                break
            values.setdefault(op.registers[0], int(op.value.value.data))
        op = op.prev_op
    start, stop = map(values.get, loop.operands)
    return MOST_COPIES if start is None or stop is None else len(range(start, stop, step))


def _bars(op: Operation, loop: LoopOp) -> bool:
    if not isinstance(op, Instruction):
        is_tensor = not op.operands and any(is_plain_hbm(result.type) for result in op.results)
        return is_tensor or type(op) is LoopOp
    counts = isinstance(op, Sequenced) and op.SETS_REGISTER and op.registers[0] in loop.operands
    return counts or bool(op.orderings) or isinstance(op, Meeting | TypedCollective)


def _unroll(loop: LoopOp, body: list[Operation], copies: int, step: int) -> None:
    def compute(result: SSAValue, operand: SSAValue, op: AluOp, value: int) -> Operation:
        settings = {"value": integer(value), "op": AluOpAttr.of(op), "signed": flag(True)}
        registers = Registers([result, operand])
        return penguin.RegisterAluOp.of(loop.location, registers=registers, **settings)

    (counter, stop), ahead = loop.operands, (copies - 1) * step
    limit = new_register(loop, "limit")
    twin = LoopOp.of(loop.location, [counter, limit], step)
    twin.copies = loop.left_by = integer(copies)
    no_wrapping = compute(limit, stop, AluOp.maximum, I32.low + ahead)
    insert_before(loop, [no_wrapping, compute(limit, limit, AluOp.subtract, ahead), twin])
    for number in range(copies):
        values: dict[SSAValue, SSAValue] = {}
        if number:
            twin.body.block.add_op(compute(counter, counter, AluOp.add, step))
        for op in body:
            twin.body.block.add_op(copy := op.clone_without_regions(values))
            copy.location = copy_location(op.location, number) if number else op.location
    twin.body.block.add_op(NextOp.create(location=loop.location))
