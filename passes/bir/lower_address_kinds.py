"""lower-address-kinds: symbolic patterns become physical, or register patterns.

A dynamic offset is multiplied by its stride where the `neuron.offset` stands, and each user adds
its own start address. Every engine has its own registers, so the arithmetic behind an address is
repeated on each engine that needs it, and dropped where none does.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import (
    AluOpAttr,
    LoopOp,
    OffsetOp,
    Ref,
    RegisterOp,
    buffer_of,
)
from neuron_mlir.dialects.neuron.aliases import alias_of, storage_of
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.dialects.neuron.instruction import Registers
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.passes.base import KernelPass, insert_before, replace
from neuron_mlir.passes.bir.addresses import physical_tile, start_address
from neuron_mlir.passes.bir.engine_registers import copy_registers_to_engines, new_register


@dataclass(frozen=True)
class LowerAddressKindsPass(KernelPass):
    """Add each buffer's base to the patterns that use it. The encoder takes no symbolic one."""

    name = "lower-address-kinds"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops, block = self.ops_of(kernel, "bir", bir.BirOp), kernel.body.block
        everything = in_order(block)
        offsets = {op: _in_bytes(op) for op in everything if type(op) is OffsetOp}
        for op in ops:
            for role, ref in op.refs():
                pattern = op.properties[role] = bir.PhysicalAttr.of(physical_tile(self, op, ref))
                if offsets and ref.buffer.owner in offsets:
                    _address_by_register(op, role, Ref(ref.buffer, pattern), offsets)
        for offset in reversed(offsets):
            replace(offset, [])
        for loop in [op for op in everything if type(op) is LoopOp]:
            _count_explicitly(loop)
        if RegisterOp in map(type, everything):
            copy_registers_to_engines(block)


def _compute(
    before: Operation, result: SSAValue, left: SSAValue, op: AluOp, right: SSAValue | int
) -> None:
    instruction = bir.RegisterAluOp.of(
        before.location,
        registers=Registers([result, left] if isinstance(right, int) else [result, left, right]),
        value=integer(right) if isinstance(right, int) else None,
        op=AluOpAttr.of(op),
    )
    insert_before(before, [instruction])


def _in_bytes(offset: OffsetOp) -> SSAValue:
    distance = new_register(offset, "bytes")
    count, stride, buffer = offset.register, offset.stride.value.data, buffer_of(offset.source)
    if buffer.memory is Memory.HBM and stride > 0:
        # A count that is out of bounds must stay so, rather than wrap around in the product.
        _compute(offset, distance, count, AluOp.minimum, buffer.partition_bytes // stride + 1)
        count = distance
    _compute(offset, distance, count, AluOp.multiply, stride)
    return distance


def _count_explicitly(loop: LoopOp) -> None:
    if loop.step is not None:
        end, counter = loop.body.block.last_op, loop.operands[0]
        assert end is not None
        _compute(end, counter, counter, AluOp.add, loop.step.value.data)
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
