"""lower-address-kinds: symbolic patterns become physical, or register patterns.

A dynamic offset is multiplied by its stride where the `neuron.offset` stands, and each user adds
its own start address. Every engine has its own registers, so the arithmetic behind an address is
repeated on each engine that needs it, and dropped where none does.
"""

from dataclasses import dataclass

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.instructions.encode import start_address
from neuron_mlir.dialects.neuron import (
    AluOpAttr,
    GuardsAttr,
    LoopOp,
    OffsetOp,
    Ref,
    RegisterOp,
    buffer_of,
)
from neuron_mlir.dialects.neuron.aliases import IndexedOp, alias_of, storage_of
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.dialects.neuron.guards import guards_of
from neuron_mlir.dialects.neuron.instruction import Registers
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.passes.base import KernelPass, insert_before, replace
from neuron_mlir.passes.bir.addresses import physical_pattern, physical_tile
from neuron_mlir.passes.bir.engine_registers import copy_registers_to_engines, new_register
from neuron_mlir.wire.fields import I32


@dataclass(frozen=True)
class LowerAddressKindsPass(KernelPass):
    """Add each buffer's base to the patterns that use it. The encoder takes no symbolic one."""

    name = "lower-address-kinds"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops, block = self.ops_of(kernel, "bir", bir.BirOp), kernel.body.block
        everything = in_order(block)
        offsets = {op: _in_bytes(op) for op in everything if type(op) is OffsetOp}
        for alias in [op for op in everything if isinstance(op, IndexedOp)]:
            if alias.guards is None and alias.most is not None:  # while its users are symbolic
                alias.guards = GuardsAttr.of(guards_of(alias))
        for op in ops:
            if not op.has_alias:
                for touch in op.touches:
                    op.properties[touch.role] = physical_pattern(self, op, touch)
                continue
            for role, ref in op.refs():
                pattern = op.properties[role] = bir.PhysicalAttr.of(physical_tile(self, op, ref))
                if ref.buffer.owner in offsets:
                    _address_by_register(op, role, Ref(ref.buffer, pattern), offsets)
        for offset in reversed(offsets):
            replace(offset, [])
        for loop in [op for op in everything if type(op) is LoopOp]:
            _count_explicitly(loop)
        if RegisterOp in map(type, everything):
            copy_registers_to_engines(block)


def _compute(
    before: Operation, result: SSAValue, left: SSAValue, op: AluOp, right: SSAValue | int
) -> bir.RegisterAluOp:
    instruction = bir.RegisterAluOp.of(
        before.location,
        registers=Registers([result, left] if isinstance(right, int) else [result, left, right]),
        value=integer(right) if isinstance(right, int) else None,
        op=AluOpAttr.of(op),
    )
    insert_before(before, [instruction])
    return instruction


def _in_bytes(offset: OffsetOp) -> SSAValue:
    distance = new_register(offset, "bytes")
    stride, buffer = offset.stride.value.data, buffer_of(offset.source)
    if buffer.memory is Memory.HBM and stride:
        # A count that is out of bounds must stay so, rather than wrap around in the product.
        most = buffer.partition_bytes // abs(stride) + 1
        first = _compute(offset, distance, offset.register, AluOp.minimum, most)
        _compute(offset, distance, distance, AluOp.multiply, stride)
    else:
        first = _compute(offset, distance, offset.register, AluOp.multiply, stride)
    first.guards = GuardsAttr.of(guards) if (guards := guards_of(offset)) else None
    return distance


def _count_explicitly(loop: LoopOp) -> None:
    if loop.step is not None:
        end, counter, step = loop.body.block.last_op, loop.operands[0], loop.step.value.data
        assert end is not None
        if step > 1:  # it stops at the largest limit that there can be, rather than wrap around
            _compute(end, counter, counter, AluOp.minimum, I32.high - step).signed = UnitAttr()
        _compute(end, counter, counter, AluOp.add, step)
        loop.step = None


def _address_by_register(
    op: bir.BirOp, role: str, ref: Ref, offsets: dict[OffsetOp, SSAValue]
) -> None:
    if op.takes_registers:
        message = f"{op.name} cannot take a dynamic offset; run legalize-shapes on penguin IR"
        raise error_at(op, message, "pass-order")
    address = new_register(op, "address", op.runs_on)
    total: SSAValue | int = start_address(op, role, ref)
    alias = ref.alias
    while isinstance(alias, OffsetOp):
        _compute(op, address, offsets[alias], AluOp.add, total)
        total, alias = address, alias_of(alias.source)
    here = bir.AtRegisterOp.of(op.location, storage_of(ref.buffer), address)
    insert_before(op, [here])
    op.set_ref(role, Ref(here.result, ref.pattern))
