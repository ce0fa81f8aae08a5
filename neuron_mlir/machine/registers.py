"""Registers: the sequencer's instructions, and addresses that come from a register.

The sequencer runs ahead of its engine's compute, so all of this happens at issue.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from neuron_mlir.arch import Memory
from neuron_mlir.limits import require_countable
from neuron_mlir.machine.core import Core, unsupported
from neuron_mlir.machine.dma import side_operand
from neuron_mlir.machine.register_file import MODULUS, Registers
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import bits_dtype, integer_dtype
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.wire import enums, opcodes
from neuron_mlir.wire.addresses import (
    SBUF_VARIABLE,
    AddressMode,
    Marker,
    marker_of,
    mode_of,
    place_of,
    split_variable_address,
    table_address,
    without_mode,
)
from neuron_mlir.wire.codec import encode
from neuron_mlir.wire.descriptors import Descriptor, Tensor
from neuron_mlir.wire.enums import Alu, BranchTarget, Comparison, OperandSource, Tag
from neuron_mlir.wire.fields import Addr8, Choice
from neuron_mlir.wire.formats import immediate_of
from neuron_mlir.wire.opcode import Decoded, Opcode
from neuron_mlir.wire.transfers import Side

_FLOAT_ONLY = (AluOp.power, AluOp.rsqrt)
_TESTS: dict[str, Callable[[int, int], bool]] = {
    name: getattr(operator, name) for name in ("lt", "le", "eq", "ne", "ge", "gt")
}


def dynamic_fields(i: Decoded) -> tuple[str, ...]:
    """The fields that say that an address is in a register."""
    return tuple(name for name, is_dynamic in _tests(i.opcode) if is_dynamic(i[name]))


@cache
def _tests(opcode: Opcode) -> list[tuple[str, Callable[[Any], bool]]]:
    tests: list[tuple[str, Callable[[Any], bool]]] = []
    for name, field in opcode.format.fields.items():
        if name in opcode.slots:
            tests.append((name, lambda descriptor: bool(_dynamic_words(descriptor))))
        elif opcode.is_pseudo and isinstance(field.kind, Addr8):
            tests.append((name, lambda word: marker_of(word) == Marker.TABLE_REGISTER_OFFSET))
        elif immediate_of(field) and isinstance(field.kind, Choice):
            tests.append((name, partial(operator.eq, field.kind.values.get("register"))))
    return tests


def _dynamic_words(descriptor: Descriptor) -> list[str]:
    names = ("address",) if isinstance(descriptor, Tensor) else ("address", "index", "scale")
    return [name for name in names if mode_of(getattr(descriptor, name, 0)) == AddressMode.REGISTER]


def with_registers(
    i: Decoded, dynamic: Sequence[str], registers: Registers, used: list[int]
) -> bytes:
    """The bundle with the addresses that its `dynamic` fields name. `used` gains the registers."""

    def address(register: int) -> int:
        used.append(register)
        return registers.address(register)

    fields = i.opcode.format.fields
    values = {name: i[name] for name in fields}
    for name in dynamic:
        kind, value = fields[name].kind, values[name]
        if isinstance(kind, Addr8):
            variable, register = split_variable_address(value)
            used.append(register)
            values[name] = table_address(variable, registers[register])
        elif isinstance(kind, Choice):
            pointer = immediate_of(fields[name])
            assert pointer is not None
            values[name], values[pointer] = kind.values["pointer"], address(i[pointer])
        else:
            words = {n: address(without_mode(getattr(value, n))) for n in _dynamic_words(value)}
            is_tuple = isinstance(value, Tensor)
            values[name] = value._replace(**words) if is_tuple else replace(value, **words)
    return encode(i.opcode, values)


def move(registers: Registers, i: Decoded) -> None:
    is_immediate = i.move_source == OperandSource.immediate
    for lane, register in enumerate(i.dst_registers[: i.num_mov]):
        if is_immediate:
            registers[register] = i.immediate[lane]
        else:
            registers.derive(register, registers[i.src_registers[lane]], i.src_registers[lane])


def alu(registers: Registers, i: Decoded) -> None:
    op, kinds = Alu(i.op).meaning, Alu(i.op).integer_kinds
    on_words = {i.dtype, i.dst_dtype or i.dtype} <= {Tag.int32, Tag.uint32}
    suits = on_words and (not kinds or enums.TAG_DTYPES[i.dtype].kind in kinds)
    if op is None or op in _FLOAT_ONLY or not suits:
        raise unsupported(f"{i.show('op')} on registers of {i.show('dtype')}")
    is_immediate = i.src1_datasrc == OperandSource.immediate
    right = i.immediate % MODULUS if is_immediate or op.is_unary else registers[i.src1_lo]
    words = np.array([[registers[i.src0_lo]], [right]], np.uint32)
    operands = words if op.is_bitvec else words.view(integer_dtype(enums.TAG_DTYPES[i.dtype]))
    sources = (i.src0_lo,) if is_immediate or op.is_unary else (i.src0_lo, i.src1_lo)
    registers.derive(i.dst_lo, int(op.apply(*operands)[0]), *sources)


def _guarded_alu(core: Core, registers: Registers, i: Decoded) -> None:
    if core.guards:
        core.note_decision("an address", count := registers[i.src0_lo])
        core.guard(count)
    alu(registers, i)


def _memory(core: Core, i: Decoded, *, writes: bool) -> Operand:
    if i.dtype in enums.WIDE_TAGS:
        raise unsupported("a 64-bit load or store")
    if i.opcode in (opcodes.PSEUDO_TENSOR_LOAD, opcodes.PSEUDO_TENSOR_STORE):
        variable, offset = i.var_id, i.var_offset
    elif (place := place_of(i.start_addr)) and place.memory is Memory.SBUF:
        variable, offset = SBUF_VARIABLE, i.start_addr
    else:
        raise unsupported("a load or store at an address other than one of SBUF or a variable")
    size = enums.TAG_SIZES[i.dtype]
    steps = tuple(step * size for step in i.step_elem)
    return side_operand(
        core,
        Side(variable, offset, i.dtype, size, steps, i.num_elem),
        core.dtype(i.dtype),
        writes=writes,
    )


def _load(core: Core, registers: Registers, i: Decoded) -> None:
    source = _memory(core, i, writes=False)
    extended = source.bits().view(integer_dtype(source.dtype)).reshape(-1)
    for register, value in zip(i.data, extended.tolist(), strict=False):
        registers.load(register, value)


def _store(core: Core, registers: Registers, i: Decoded) -> None:
    target = _memory(core, i, writes=True)
    count, cell = prod(i.num_elem), bits_dtype(target.dtype)
    if i.src_datasrc == OperandSource.immediate:
        target.store(np.frombuffer(bytes(i.data), cell, count))
    else:
        target.store(np.array([registers[number] for number in i.data[:count]]).astype(cell))


def is_taken(i: Decoded, registers: Registers) -> bool:
    """Whether a COMPARE_BRANCH goes to its label."""
    if i.br_target_mode != BranchTarget.relative_immediate:
        raise unsupported(f"a branch whose target is {i.show('br_target_mode')}, not a label")
    if i.cmp_op == Comparison.always:
        return True
    if i.cmp_dtype not in (Tag.int32, Tag.uint32):
        raise unsupported(f"a branch on {i.show('cmp_dtype')}")
    test, _, second = Comparison(i.cmp_op).name.partition("_")
    words = registers[i.cmp_reg0], registers[i.cmp_reg1] if second else i.cmp_immediate
    if second and i.cmp_dtype == Tag.int32:
        for number in (i.cmp_reg0, i.cmp_reg1):
            if registers.loaded[number] == (registers[number],):  # as it came from memory
                require_countable(registers[number])
    bias = MODULUS // 2 if i.cmp_dtype == Tag.int32 else 0  # puts signed words in order
    return _TESTS[test](words[0] ^ bias, words[1] ^ bias)


SEQUENCER: dict[Opcode, Callable[[Core, Registers, Decoded], None]] = {
    opcodes.MOVE: lambda core, registers, i: move(registers, i),
    opcodes.ALU_OP: _guarded_alu,
    opcodes.TENSOR_LOAD: _load,
    opcodes.PSEUDO_TENSOR_LOAD: _load,
    opcodes.TENSOR_STORE: _store,
    opcodes.PSEUDO_TENSOR_STORE: _store,
}
