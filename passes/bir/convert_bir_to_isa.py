"""convert-bir-to-isa: one list of instructions becomes five streams of bundles."""

from dataclasses import dataclass
from itertools import islice

from xdsl.dialects.func import FuncOp, ReturnOp

from neuron_mlir.arch import Arch
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir, isa
from neuron_mlir.dialects.instructions.activation import Activating
from neuron_mlir.dialects.instructions.collectives import TypedCollective
from neuron_mlir.dialects.instructions.registers import Assignment
from neuron_mlir.dialects.neuron import LoopOp, NextOp, OffsetOp, ResultOp
from neuron_mlir.dialects.neuron.forms import Form
from neuron_mlir.dialects.neuron.kernels import is_ours
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import in_order, outside_loops
from neuron_mlir.dialects.neuron.registers import register_of
from neuron_mlir.passes.base import KernelPass, consumed, insert_before, located, replace, segments
from neuron_mlir.passes.bir.addresses import require_physical
from neuron_mlir.passes.bir.select_templates import templates_of
from neuron_mlir.passes.bir.streams import StreamBuilder
from neuron_mlir.passes.isa.listings import Listing
from neuron_mlir.wire.activation_tables import SETS


@dataclass(frozen=True)
class ConvertBirToIsaPass(KernelPass):
    """Replace a kernel's `bir` ops by an `isa.program`."""

    name = "convert-bir-to-isa"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        self.convert(kernel, arch, Listing())

    def convert(self, kernel: FuncOp, arch: Arch, listing: Listing) -> None:
        steps, block = self.steps_of(kernel), kernel.body.block
        others = [op for op in in_order(block) if not isinstance(op, bir.BirOp)]
        for op in others:
            if isinstance(op, isa.ProgramOp) and not steps:
                return
            if isinstance(op, isa.ProgramOp) or not (is_ours(op) or isinstance(op, ReturnOp)):
                raise error_at(op, f"{op.name} cannot be lowered to bundles", "unsupported")
        program, is_drained = StreamBuilder(kernel, arch, listing), False
        ready: set[Form | None] = set()
        for ops, edge in segments(consumed(steps)):
            is_fenced, is_drained = _is_fenced(ops), bool(ops) and type(ops[-1]) is bir.DrainOp
            for op in consumed(ops):
                if (form := op.form) is None or form not in ready:
                    self._check_form(op)
                    ready.add(form)
                self._check_in_stream(op, program)
                try:
                    program.add(op)
                except Error as error:
                    raise located(error, op) from None
                replace(op, [])
            if edge:
                self._check_edge(edge, is_fenced)
                program.add_edge(edge)
        if not is_drained:
            raise self.not_ready(kernel, "does not end in a bir.drain", "insert-semaphores")

        assert block.last_op is not None
        insert_before(block.last_op, [whole := program.finish()])
        kept = {value.owner for value in whole.operands}
        for op in others:
            if op.parent is not block and op.parent is not None and op in kept:
                loop = outside_loops(op)
                insert_before(loop, [op.parent.detach_op(op)])
        for op in reversed(others):
            if op not in kept and type(op) not in (ResultOp, ReturnOp):
                replace(op, [])

    def _check_edge(self, edge: LoopOp | NextOp, is_fenced: bool) -> None:
        if any(register_of(register).id is None for register in edge.operands):
            raise self.not_ready(edge, "tests a register that has no id", "allocate-registers")
        if not is_fenced:
            raise self.not_ready(edge, "does not follow a bir.fence", "insert-semaphores")

    def _check_form(self, op: bir.BirOp) -> None:
        registers = list(op.registers) if op.takes_registers else []
        for _, ref in op.refs():
            require_physical(self, op, ref)
            if (alias := ref.alias) is None:
                continue
            if isinstance(alias, OffsetOp):
                raise self.not_ready(op, "has an offset register", "lower-address-kinds")
            if isinstance(alias, bir.AtRegisterOp):
                registers.append(alias.register)
        if registers and any(register_of(register).id is None for register in registers):
            raise self.not_ready(op, "names a register that has no id", "allocate-registers")
        if isinstance(op, bir.MultiplyOp) and op.group is None:
            raise self.not_ready(op, "has no group", "mark-accumulation-groups")

    def _check_in_stream(self, op: bir.BirOp, program: StreamBuilder) -> None:
        if isinstance(op, Activating) and program.resident_set not in SETS[op.op.data]:
            raise self.not_ready(op, f"has no table for {op.op.data}", "load-activation-tables")
        if isinstance(op, (bir.TransferOp, TypedCollective)) and op.signal is None:
            raise self.not_ready(op, "has no semaphore", "insert-semaphores")
        if isinstance(op, bir.SendRecvOp) and op.remote is None:
            raise self.not_ready(op, "has no remote address", "link-cores")
        found, wanted = op.templates, templates_of(type(op), program.arch)
        if found is not wanted and found != wanted:
            raise self.not_ready(op, f"lacks the templates of {program.arch}", "select-templates")


def _is_fenced(ops: list[bir.BirOp]) -> bool:
    timed = (op for op in reversed(ops) if not isinstance(op, Assignment))
    return all(isinstance(op, bir.FenceOp) for op in islice(timed, 1))
