"""select-templates: the descriptor template of each operand, from its op and role."""

from dataclasses import dataclass
from functools import cache

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron.forms import per_form
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.shapes import dma_room, mx_room, room_as_it_is


@dataclass(frozen=True)
class SelectTemplatesPass(KernelPass):
    """Record each operand's template, and check that it fits. Its rank never picks one."""

    name = "select-templates"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in self.ops_of(kernel, "bir", bir.BirOp):
            if overflow := _overflow(op, arch):
                role, template = overflow
                pattern = op.ref(role).pattern.inline()
                problem = f"has a {role} <{pattern}> that overflows its {template}"
                raise self.not_ready(op, problem, "legalize-shapes")
            op.templates = templates_of(type(op), arch)


@per_form
def _overflow(op: bir.BirOp, arch: Arch) -> tuple[str, str] | None:
    """The first role that does not fit, and the name of its template."""
    refs = op.refs()
    is_plain = not any(ref.rows for _, ref in refs)
    for role, ref in refs:
        if is_plain and isinstance(op, bir.TransferOp):
            if not dma_room(ref.tile, op.dge_mode.data).fits:
                return role, "transfer"
        elif carrier := op.SLOTS.get(_data_role(op, role)):
            free, slot = ref.tile.free, carrier.slot
            room = room_as_it_is(free, slot.rank)
            if slot.is_mx:
                room = mx_room(free, is_indirect=ref.offsets is not None)
            if not room.fits:
                return role, slot.template(arch.generation).name
    return None


def _data_role(op: bir.BirOp, role: str) -> str:
    """Scales travel in the descriptor of their data."""
    return (
        next((data for data, scale in op.SCALES.items() if scale == role), role)
        if op.SCALES
        else role
    )


@cache
def templates_of(kind: type[bir.BirOp], arch: Arch) -> bir.TemplatesAttr | None:
    """One row of the table from (op, role) to template."""
    row = tuple((role, c.slot.template(arch.generation).name) for role, c in kind.SLOTS.items())
    return bir.TemplatesAttr(row) if row else None
