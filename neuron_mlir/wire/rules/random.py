"""The N rules: random numbers. XORWOW, with its state in a tensor, is all that they admit."""

from neuron_mlir.arch import ARCHS, COMMON, EngineType, Feature
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import (
    FLOAT_TAGS,
    INTEGER_TAGS,
    Distribution,
    OperandSource,
    RandomAlgorithm,
    RandomGenerator,
    Source,
    Tag,
)
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for
from neuron_mlir.wire.rules.compute import INTEGER
from neuron_mlir.wire.rules.descriptors import immediate_violations, sourced_violations


def _arrives(b: Bundle, engine: EngineType, feature: Feature, field: str) -> Violations:
    allowed = b.engine is not engine or ARCHS[b.generation].has(feature)
    yield from b.require("H1", field, allowed, f"needs gen{feature.generation} on this engine")


@rule_for(opcodes.RNG)
def _rng(i: Instruction, b: Bundle) -> Violations:
    yield from _arrives(b, EngineType.POOL, Feature.GPSIMD_RNG, "dst")
    yield from b.among("N1", "dtype", INTEGER_TAGS, INTEGER)
    yield from b.zero("N1", "serialization", "set_value")


@rule_for(opcodes.RAND2)
def _rand2(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("N2", "algorithm", [RandomAlgorithm.xorwow])
    yield from b.among("N2", "post_process", [Distribution.uniform])
    yield from sourced_violations(b, "N2", Tag.fp32, "min", "max")


@rule_for(opcodes.RAND_GET_STATE, opcodes.RAND_SET_STATE)
def _state(i: Instruction, b: Bundle) -> Violations:
    ((name, slot),) = i.opcode.slots.items()
    yield from _arrives(b, EngineType.DVE, Feature.VECTOR_RANDOM_STATE, name)
    yield from b.among("N3", "algorithm", [RandomAlgorithm.xorwow])
    yield from b.among("N3", "generator", [RandomGenerator.xorwow])
    yield from b.among("N3", slot.dtype, [Tag.uint32])
    yield from b.holds("N3", name, COMMON.random_state_words(b.engine))
    yield from b.zero("N3", *(("steps", "post_process") if slot.writes else ("update",)))


@rule_for(opcodes.DROPOUT)
def _dropout(i: Instruction, b: Bundle) -> Violations:
    yield from b.equal("N4", "out_dtype", "in_dtype")
    tags = FLOAT_TAGS if i.in_dtype in FLOAT_TAGS else {Tag.fp32}
    yield from b.among("N4", "threshold_dtype", {Tag.invalid, *tags})
    yield from sourced_violations(b, "N4", threshold_tag(i), "threshold")


def threshold_tag(i: Instruction) -> int:
    return int(i.threshold_dtype or Tag.fp32)


@rule_for(opcodes.SET_RNG_SEED)
def _seed(i: Instruction, b: Bundle) -> Violations:
    if i.seed_src == OperandSource.register:
        yield from immediate_violations(b, "N5", "seed", Source.register, Tag.uint32)
