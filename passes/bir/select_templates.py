"""select-templates: the descriptor template of each operand, from its op and role."""

from dataclasses import dataclass
from functools import cache

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import bir
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.shapes import dma_room, mx_room, room_as_it_is


@dataclass(frozen=True)
class SelectTemplatesPass(KernelPass):
    """Record each operand's template, and check that it fits. Its rank never picks one."""

    name = "select-templates"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in self.ops_of(kernel, "bir", bir.BirOp):
            refs = op.refs()
            is_plain = isinstance(op, bir.TransferOp) and not any(ref.rows for _, ref in refs)
            for role, ref in refs:
                if is_plain and isinstance(op, bir.TransferOp):
                    room, slot = dma_room(ref.tile, op.dge_mode.data), None
                elif carrier := op.SLOTS.get(_data_role(op, role)):
                    free, slot = ref.tile.free, carrier.slot
                    room = room_as_it_is(free, slot.rank)
                    if slot.is_mx:
                        room = mx_room(free, is_indirect=ref.offsets is not None)
                else:
                    continue
                if not room.fits:
                    template = slot.template(arch.generation).name if slot else "transfer"
                    problem = f"has a {role} <{ref.pattern.inline()}> that overflows its {template}"
                    raise self.not_ready(op, problem, "legalize-shapes")
            op.templates = templates_of(type(op), arch)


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
