"""The wire validators. They see only bytes and, but for extended bundles, one bundle at a time.

A bundle is checked in this order: the opcode against the engine, the header, its descriptors
in slot order, and then the rules of its opcode. Not checked here: that a whole pattern stays
inside its partition, and anything about engine state. The machine reports those.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from neuron_mlir.arch import EngineType, Feature
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.wire.codec import WORD_LENGTH, Instruction, decode, opcode_at, split_events
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import Alu, Tag
from neuron_mlir.wire.fields import Choice, Field
from neuron_mlir.wire.formats import ALU, DTYPE, UPDATE, WAIT
from neuron_mlir.wire.opcodes import COLLECTIVE_EXTENSION, OPCODES, TRIGGER_COLLECTIVE2, Opcode
from neuron_mlir.wire.rules import (  # noqa: F401 (they fill RULES)
    collectives,
    compute,
    control,
    dma,
    gathers,
    matmul,
    random,
    search,
    selection,
    statistics,
    tensor_scalar,
)
from neuron_mlir.wire.rules.base import RULES, Bundle, Violation
from neuron_mlir.wire.rules.descriptors import is_shaped, slot_violations

__all__ = ["Violation", "check", "stream_violations", "violations"]

_OPCODE_AND_LENGTH = 0xFFFF
_EQUAL_COUNTS = "G3"


def violations(bundle: bytes, engine: EngineType, generation: int) -> tuple[Violation, ...]:
    """Every rule that `bundle` breaks; empty if it is valid."""
    events, operation = split_events(bundle)
    if events.wait_mode in WAIT.names and events.update_mode in UPDATE.names:
        bundle = operation  # nothing else depends on the events, and without them bundles repeat
    if bundle[0] == dma.PAIR[0] and not _violations(dma.essence(bundle), engine, generation):
        return ()
    return _violations(bundle, engine, generation)


def stream_violations(
    stream: Sequence[bytes], engine: EngineType, generation: int
) -> Iterator[tuple[Violation, ...]]:
    """For each bundle of a stream, the rules that it breaks alone or with its neighbour."""
    for index, bundle in enumerate(stream):
        broken = violations(bundle, engine, generation)
        if bundle[0] == TRIGGER_COLLECTIVE2.code:
            broken += tuple(collectives.pairing_violations(stream, index))
        elif bundle[0] in dma.PAIR and opcode_at(stream, index) is COLLECTIVE_EXTENSION:
            broken = _violations(bundle, engine, generation, COLLECTIVE_EXTENSION)
        elif bundle[0] in dma.PAIR:
            broken += tuple(dma.pairing_violations(stream, index))
            broken += tuple(dma.extended_violations(stream, index, engine, generation))
        yield broken


def check(bundle: bytes, engine: EngineType, broken: Sequence[Violation]) -> None:
    """Raise an `Error` that lists the rules that `bundle` breaks, if there are any."""
    if broken:
        name = OPCODES.get(bundle[0], "unknown")
        raise Error(
            f"invalid {name} bundle on {engine.internal_name}: {'; '.join(map(str, broken))}",
            "invalid-bundle",
        )


@lru_cache(8192)
def _violations(
    raw: bytes, engine: EngineType, generation: int, opcode: Opcode | None = None
) -> tuple[Violation, ...]:
    opcode = opcode or OPCODES.get(raw[0])
    if opcode is None or generation < opcode.generation:
        return (Violation("H1", "opcode", hex(raw[0]), f"does not exist on gen{generation}"),)
    bundle = Bundle(decode(raw, opcode), engine, generation)
    # The later rules read enums as members, so they wait for a sound header.
    if broken := tuple(_header_violations(raw, bundle)):
        return broken
    rules = (slot_violations, *RULES[opcode])
    broken = tuple(violation for rule in rules for violation in rule(bundle.instruction, bundle))
    if broken and any(is_shaped(bundle.instruction[name]) for name in opcode.slots):
        return tuple(violation for violation in broken if violation.rule != _EQUAL_COUNTS)
    return broken


def _header_violations(raw: bytes, bundle: Bundle) -> Iterator[Violation]:
    instruction: Instruction = bundle.instruction
    opcode = instruction.opcode
    if bundle.engine not in opcode.engines:
        engines = one_of(engine.internal_name for engine in opcode.engines)
        yield Violation("H1", "opcode", opcode.name, f"runs on {engines} only")
    if opcode.has_header and raw[1] != WORD_LENGTH:
        yield Violation("H2", "inst_word_len", str(raw[1]), f"must be {WORD_LENGTH}")
    for field, kind in _choices(opcode):
        value = instruction[field.name]
        if value not in kind.names or _generation_of(kind, value) > bundle.generation:
            yield bundle.violation("H3", field.name, f"is not defined on gen{bundle.generation}")
    word = int.from_bytes(raw, "little")
    stray = word & _reserved_bits(opcode, bundle.generation)
    for name, slot in opcode.slots.items():
        if not isinstance(instruction[name], Tensor):  # the other arms do not fill their slots
            field = opcode.format.fields[name]
            stray |= (
                word >> field.shift & field.mask ^ slot.pack(instruction[name])
            ) << field.shift
    if stray:
        byte = ((stray & -stray).bit_length() - 1) // 8
        yield Violation("H4", f"byte {byte}", hex(raw[byte]), "is reserved and must be zero")


def _generation_of(kind: Choice, value: int) -> int:
    if kind is ALU:
        return Alu(value).generation
    return Feature.MX.generation if kind is DTYPE and value == Tag.fp4_e2 else 0


@cache
def _choices(opcode: Opcode) -> list[tuple[Field, Choice]]:
    fields = opcode.format.fields.values()
    return [(field, field.kind) for field in fields if isinstance(field.kind, Choice)]


@cache
def _reserved_bits(opcode: Opcode, generation: int) -> int:
    return ~(opcode.format.claimed_bits(generation) | _OPCODE_AND_LENGTH)
