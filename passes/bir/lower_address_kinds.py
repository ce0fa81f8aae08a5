"""lower-address-kinds: symbolic patterns become physical, or register patterns.

A dynamic offset is multiplied by its stride where the `neuron.offset` stands, and each user adds
its own start address. Every engine has its own registers, so the arithmetic behind an address is
repeated on each engine that needs it, and dropped where none does.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from neuron_mlir.arch import Arch, EngineType
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import AluOpAttr, EngineAttr, OffsetOp, Ref, RegisterOp, forms
from neuron_mlir.dialects.neuron.aliases import alias_of, storage_of
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.dialects.neuron.instruction import Registers
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.registers import register_of
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.passes.base import KernelPass, insert_before, replace
from neuron_mlir.passes.bir.addresses import physical_tile, start_address


@dataclass(frozen=True)
class LowerAddressKindsPass(KernelPass):
    """Add each buffer's base to the patterns that use it. The encoder takes no symbolic one."""

    name = "lower-address-kinds"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops, block = self.ops_of(kernel, "bir", bir.BirOp), kernel.body.block
        offsets = {op: _in_bytes(op) for op in block.ops if type(op) is OffsetOp}
        for op in ops:
            for role, ref in op.refs():
                pattern = op.properties[role] = bir.PhysicalAttr.of(physical_tile(self, op, ref))
                if offsets and ref.buffer.owner in offsets:
                    _address_by_register(op, role, Ref(ref.buffer, pattern), offsets)
        for offset in reversed(offsets):
            block.erase_op(offset)
        _copy_registers_to_engines(block)


def _new_register(before: Operation, name: str, engine: EngineType | None = None) -> SSAValue:
    register = RegisterOp.of(before.location, None if engine is None else EngineAttr.of(engine))
    register.result.name_hint = name
    insert_before(before, [register])
    return register.result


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
    distance = _new_register(offset, "bytes")
    _compute(offset, distance, offset.register, AluOp.multiply, offset.stride.value.data)
    return distance


def _address_by_register(
    op: bir.BirOp, role: str, ref: Ref, offsets: dict[OffsetOp, SSAValue]
) -> None:
    if op.takes_registers:
        message = f"{op.name} cannot take a dynamic offset; run legalize-shapes on penguin IR"
        raise error_at(op, message, "pass-order")
    address = _new_register(op, "address", op.runs_on)
    total: SSAValue | int = start_address(op, role, ref)
    alias = ref.alias
    while isinstance(alias, OffsetOp):
        _compute(op, address, offsets[alias], AluOp.add, total)
        total, alias = address, alias_of(alias.source)
    here = bir.AtRegisterOp.of(op.location, storage_of(ref.buffer), address)
    insert_before(op, [here])
    op.set_ref(role, Ref(here.result, ref.pattern))


def _copy_registers_to_engines(block: Block) -> None:
    """Going backwards, find the engines on which each virtual register is live."""
    virtual = [op.result for op in block.ops if type(op) is RegisterOp and op.engine is None]
    readers: dict[SSAValue, dict[EngineType, Operation]] = {register: {} for register in virtual}
    copies: dict[tuple[SSAValue, EngineType], SSAValue] = {}

    def on(engine: EngineType, register: SSAValue) -> SSAValue:
        if register in readers and (register, engine) not in copies:
            name = register.name_hint or "register"
            copies[register, engine] = _new_register(register_of(register), name, engine)
        return copies.get((register, engine), register)

    sequenced = [op for op in block.ops if isinstance(op, forms.Sequenced)] if virtual else []
    for op in reversed(sequenced):
        registers, instances = op.registers, []
        live = readers.get(registers[0], {}) if op.SETS_REGISTER else {}
        for engine in _engines_of(op, live):
            live.pop(engine, None)
            placed = Registers(on(engine, register) for register in registers)
            parts = op.parts()
            parts["registers"], parts["engine"] = placed, EngineAttr.of(engine)
            instances.append(instance := op.of(op.location, **parts))
            for register in registers[op.SETS_REGISTER :]:
                readers.get(register, {})[engine] = instance
        replace(op, instances)
    for register, unset in readers.items():
        for reader in unset.values():
            raise error_at(reader, "this reads a register before it is set", "undefined-register")
        block.erase_op(register_of(register))


def _engines_of(op: forms.Sequenced, live: dict[EngineType, Operation]) -> list[EngineType]:
    """The engine that it or one of its registers names; else those that need its result."""
    for engine in (op.engine, *(register_of(register).engine for register in op.registers)):
        if engine:
            return [engine.data]
    return sorted(live) if op.SETS_REGISTER else [op.ENGINES[0]]
