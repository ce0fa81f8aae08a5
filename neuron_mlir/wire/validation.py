"""The wire validators. They see only bytes and, but for extended bundles, one bundle at a time.

A bundle is checked in this order: the opcode against the engine, the header, its descriptors
in slot order, and then the rules of its opcode. Not checked here: that a whole pattern stays
inside its partition, and anything about engine state. The machine reports those.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from neuron_mlir.arch import EngineType, Feature
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import WORD_LENGTH, decode
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import Alu, DgeOp, Tag
from neuron_mlir.wire.fields import Choice, Field
from neuron_mlir.wire.formats import ALU, DTYPE
from neuron_mlir.wire.forms import form_of
from neuron_mlir.wire.instruction_set import InstructionSet
from neuron_mlir.wire.opcode import Bundle, Decoded, Opcode, Violation, Violations
from neuron_mlir.wire.rules import dma
from neuron_mlir.wire.rules.descriptors import compute_violations, is_shaped, slot_violations

_OPCODE_AND_LENGTH = 0xFFFF
_EQUAL_COUNTS = "G3"
_PAIR_OPCODES = (opcodes.DMA_DIRECT2D, opcodes.DMA_EXTENSION)
_PAIR = tuple(opcode.code for opcode in _PAIR_OPCODES)
_DGE_OP = opcodes.DMA_DIRECT2D.format.fields["dge_op"].offset


class Validator(NamedTuple):
    """Judges the bundles of one engine."""

    known: InstructionSet
    engine: EngineType
    generation: int

    def violations(self, bundle: bytes, opcode: Opcode | None = None) -> tuple[Violation, ...]:
        """Every rule that `bundle` breaks by itself; empty if it is valid."""
        opcode = opcode or self.known.by_code.get(bundle[0])
        if opcode is None or self.generation < opcode.generation:
            name = opcodes.UNSUPPORTED.get(bundle[0])
            reason = f"is {name}, which is not supported" if name else "is not one that we know"
            if opcode:
                reason = f"does not exist on gen{self.generation}"
            return (Violation("H1", "opcode", hex(bundle[0]), reason),)
        if not _form_violations(form_of(bundle, opcode), opcode, self.engine, self.generation):
            return ()
        return bundle_violations(bundle, opcode, self.engine, self.generation)  # with its values

    def stream_violations(self, stream: Sequence[bytes]) -> Iterator[tuple[Violation, ...]]:
        """For each bundle, the rules that it breaks alone or with its neighbour."""
        return (self.violations_at(stream, index) for index in range(len(stream)))

    def violations_at(self, stream: Sequence[bytes], index: int) -> tuple[Violation, ...]:
        broken = self.violations(stream[index], opcode := self.known.opcode_at(stream, index))
        if opcode is opcodes.TRIGGER_COLLECTIVE2:
            if _code_after(stream, index) != opcodes.COLLECTIVE_EXTENSION.code:
                broken += (
                    Violation("C4", "opcode", opcode.name, "needs a collective_extension next"),
                )
        elif opcode in _PAIR_OPCODES:
            broken += tuple(_pairing_violations(stream, index))
            broken += tuple(_extended_violations(stream, index, self.engine, self.generation))
        return broken

    @staticmethod
    def is_paired(stream: Sequence[bytes], index: int) -> bool:
        """Whether a bundle may break a rule that is about more than its form."""
        if (code := stream[index][0]) == _PAIR[0]:
            return stream[index][_DGE_OP] != DgeOp.direct or _code_after(stream, index) == _PAIR[1]
        return code in (_PAIR[1], opcodes.TRIGGER_COLLECTIVE2.code)

    def check(self, bundle: bytes, broken: Sequence[Violation]) -> None:
        """Raise an `Error` that lists the rules that `bundle` breaks, if there are any."""
        if broken:
            name, reasons = (
                self.known.by_code.get(bundle[0], "unknown"),
                "; ".join(map(str, broken)),
            )
            message = f"invalid {name} bundle on {self.engine.internal_name}: {reasons}"
            raise Error(message, "invalid-bundle")


def _code_after(stream: Sequence[bytes], index: int) -> int | None:
    return stream[index + 1][0] if index + 1 < len(stream) else None


def bundle_violations(
    raw: bytes, opcode: Opcode, engine: EngineType, generation: int
) -> tuple[Violation, ...]:
    bundle = Bundle(decode(raw, opcode), engine, generation)
    # The later rules read enums as members, so they wait for a sound header.
    if broken := tuple(_header_violations(raw, bundle)):
        return broken
    rules = (slot_violations, compute_violations, *opcode.rules)
    broken = tuple(violation for rule in rules for violation in rule(bundle.instruction, bundle))
    if broken and any(is_shaped(bundle.instruction[name]) for name in opcode.slots):
        return tuple(violation for violation in broken if violation.rule != _EQUAL_COUNTS)
    return broken


_form_violations = lru_cache(8192)(bundle_violations)


def _header_violations(raw: bytes, bundle: Bundle) -> Iterator[Violation]:
    instruction: Decoded = bundle.instruction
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


def _extended_violations(
    stream: Sequence[bytes], index: int, engine: EngineType, generation: int
) -> Violations:
    """The rules that read a transfer together with its extension."""
    pair = stream[index : index + 2]
    is_pair = tuple(bundle[0] for bundle in pair) == _PAIR
    if is_pair and (rule := dma.PAIR_RULES.get(pair[0][_DGE_OP])):
        yield from rule(*(Bundle(i, engine, generation) for i in map(decode, pair, _PAIR_OPCODES)))


def _pairing_violations(stream: Sequence[bytes], index: int) -> Violations:
    """An extension directly follows each transfer that is not plain, and may one with a bound."""

    def has_bound(at: int) -> bool:
        if at < 0 or stream[at][0] != opcodes.DMA_DIRECT2D.code:
            return False
        dma = decode(stream[at], opcodes.DMA_DIRECT2D)
        return bool(dma.src_bound_reg or dma.dst_bound_reg)

    def needs_extension(at: int) -> bool:
        is_dma = at >= 0 and stream[at][0] == opcodes.DMA_DIRECT2D.code
        return is_dma and stream[at][_DGE_OP] != DgeOp.direct

    def is_extension(at: int) -> bool:
        return at < len(stream) and stream[at][0] == opcodes.DMA_EXTENSION.code

    if needs_extension(index) and not is_extension(index + 1):
        kind = decode(stream[index], opcodes.DMA_DIRECT2D).show("dge_op")
        yield Violation("D4", "dge_op", kind, "needs a dma_extension next")
    if is_extension(index) and not (needs_extension(index - 1) or has_bound(index - 1)):
        reason = "must follow a DMA whose dge_op is set, or that has a bound"
        yield Violation("D4", "opcode", "dma_extension", reason)
