"""Random numbers. XORWOW, with its state in a tensor, is all that the rules admit."""

from collections.abc import Callable

from neuron_mlir.arch import ARCHS, COMMON, EngineType, Feature
from neuron_mlir.chip.parts import GPSIMD, INTEGER, VECTOR
from neuron_mlir.machine.core import Complete, Core, Issue, pipelined
from neuron_mlir.numerics import random
from neuron_mlir.timing.compute_costs import Datapath, each, guess
from neuron_mlir.wire import formats
from neuron_mlir.wire.enums import (
    FLOAT_TAGS,
    Distribution,
    OperandSource,
    RandomAlgorithm,
    RandomGenerator,
    Source,
    Tag,
    Threshold,
)
from neuron_mlir.wire.fields import U32, Array, Choice, Field
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.rules.descriptors import immediate_violations, sourced_violations


def _arrives(b: Bundle, engine: EngineType, feature: Feature, field: str) -> Violations:
    allowed = b.engine is not engine or ARCHS[b.generation].has(feature)
    yield from b.require("H1", field, allowed, f"needs gen{feature.generation} on this engine")


def _check_rng(i: Decoded, b: Bundle) -> Violations:
    yield from _arrives(b, EngineType.POOL, Feature.GPSIMD_RNG, "dst")


def _run_rng(core: Core, i: Decoded) -> Issue:
    dst, source = core.slot(i, "dst"), core.generators[core.engine]
    return pipelined(dst, lambda: random.random_bits(source, dst.partitions, i.dst.size, dst.dtype))


RNG = Datapath(
    0x4D, "rng", formats.D4_MR, VECTOR + GPSIMD,
    "Fill dst with the low bits of random words.",
    rules=(Limits("N1", dtype=INTEGER, serialization=0, set_value=0), _check_rng), run=_run_rng,
    cost=guess, reads_sequencer=True,
)  # fmt: skip

_ALGORITHM = Field("algorithm", 12, Choice(RandomAlgorithm))
_DISTRIBUTION = Field("post_process", 14, Choice(Distribution))

D3_RAND = formats.with_header(
    "D3_RAND",
    _ALGORITHM,
    _DISTRIBUTION,
    *formats.ONE_TYPE,
    Field("min_src", 38, formats.SOURCE),
    Field("max_src", 39, formats.SOURCE),
    Field("min", 40, formats.IMMEDIATE),
    Field("max", 44, formats.IMMEDIATE),
    formats.result_field(48, 3, "dtype"),
)


def _check_rand2(i: Decoded, b: Bundle) -> Violations:
    yield from sourced_violations(b, "N2", Tag.fp32, "min", "max")


def _run_rand2(core: Core, i: Decoded) -> Issue:
    dst, source = core.slot(i, "dst"), core.generators[EngineType.DVE]
    arguments = core.sourced(i, "min"), core.sourced(i, "max"), dst.partitions, i.dst.size
    return pipelined(dst, lambda: random.between(source, *arguments, dst.dtype))


RAND2 = Datapath(
    0xE2, "rand2", D3_RAND, VECTOR,
    "dst = min + (max - min) * u, for a uniform random u in [0, 1).",
    rules=(Limits("N2", algorithm=RandomAlgorithm.xorwow,
           post_process=Distribution.uniform), _check_rand2),
    run=_run_rand2, cost=guess, generation=4,
)  # fmt: skip

S3D3_DROPOUT = formats.with_header(
    "S3D3_DROPOUT",
    formats.source_field(16, 3),
    *formats.TYPED,
    Field("threshold_src", 35, formats.SOURCE),
    Field("threshold_dtype", 36, formats.DTYPE),
    Field("threshold_type", 43, Choice(Threshold)),
    Field("threshold", 44, formats.IMMEDIATE),
    formats.result_field(48, 3),
)


def threshold_tag(i: Decoded) -> int:
    return int(i.threshold_dtype or Tag.fp32)


def _check_dropout(i: Decoded, b: Bundle) -> Violations:
    tags = FLOAT_TAGS if i.in_dtype in FLOAT_TAGS else {Tag.fp32}
    yield from b.among("N4", "threshold_dtype", {Tag.invalid, *tags})
    yield from sourced_violations(b, "N4", threshold_tag(i), "threshold")


def _run_dropout(core: Core, i: Decoded) -> Issue:
    src, threshold = core.slot(i, "src"), core.sourced(i, "threshold", threshold_tag(i))
    source, keeps = core.generators[EngineType.DVE], i.threshold_type == Threshold.keep
    return pipelined(
        core.slot(i, "dst"), lambda: random.dropout(source, src, threshold, keeps=keeps)
    )


DROPOUT = Datapath(
    0x7F, "dropout", S3D3_DROPOUT, VECTOR,
    "dst = src or 0, as a random number for each element compares with threshold.",
    rules=(Limits("N4", out_dtype="in_dtype"), _check_dropout), run=_run_dropout, cost=each(1),
)  # fmt: skip

D4_RAND = formats.with_header(
    "D4_RAND",
    _ALGORITHM,
    Field("steps", 13),
    _DISTRIBUTION,
    Field("generator", 15, Choice(RandomGenerator)),
    Field("params", 16, Array(U32, 4)),
    *formats.ONE_TYPE,
    formats.result_field(44, 4, "dtype"),
)

_STATE_LIMITS = Limits("N3", algorithm=RandomAlgorithm.xorwow, generator=RandomGenerator.xorwow)


def _check_state(i: Decoded, b: Bundle) -> Violations:
    ((name, slot),) = i.opcode.slots.items()
    yield from _arrives(b, EngineType.DVE, Feature.VECTOR_RANDOM_STATE, name)
    yield from b.among("N3", slot.dtype, [Tag.uint32])
    yield from b.holds("N3", name, COMMON.random_state_words(b.engine))
    yield from b.zero("N3", *(("steps", "post_process") if slot.writes else ("update",)))


def _run_get_state(core: Core, i: Decoded) -> Issue:
    dst, source = core.slot(i, "dst"), core.generators[core.engine]
    return pipelined(dst, lambda: source.get(dst.partitions))


RAND_GET_STATE = Datapath(
    0x77, "rand_get_state", D4_RAND, VECTOR + GPSIMD,
    "dst = the random state of each lane.",
    rules=(_STATE_LIMITS, _check_state), run=_run_get_state, cost=guess, generation=3,
    reads_sequencer=True,
)  # fmt: skip

S1_RAND = formats.with_header(
    "S1_RAND",
    _ALGORITHM,
    Field("num_active_channels", 13),
    Field("update", 14),
    Field("in_dtype", 15, formats.DTYPE),
    formats.source_field(16, 1),
    Field("generator", 24, Choice(RandomGenerator)),
    Field("state", 32, Array(U32, 8)),
)


def _without_result(change: Callable[[], None]) -> Issue:
    """It still completes in its turn, since its signal also vouches for earlier instructions."""

    def issue() -> Complete:
        change()
        return lambda: None

    return issue


def _run_set_state(core: Core, i: Decoded) -> Issue:
    return _without_result(lambda: core.generators[core.engine].set(core.slot(i, "src")))


RAND_SET_STATE = Datapath(
    0x78, "rand_set_state", S1_RAND, VECTOR + GPSIMD,
    "The random state of each lane = src.",
    rules=(_STATE_LIMITS, _check_state), run=_run_set_state, cost=guess, generation=3,
    resizes=True, reads_sequencer=True,
)  # fmt: skip

PSEUDO_SET_RNG_SEED = formats.with_header(
    "PSEUDO_SET_RNG_SEED",
    Field("seed_src", 12, Choice(OperandSource)),
    Field("seed", 16, formats.IMMEDIATE),
)


def _check_seed(i: Decoded, b: Bundle) -> Violations:
    if i.seed_src == OperandSource.register:
        yield from immediate_violations(b, "N5", "seed", Source.register, Tag.uint32)


def _run_seed(core: Core, i: Decoded) -> Issue:
    seed = core.registers[i.seed] if i.seed_src == OperandSource.register else i.seed
    return _without_result(lambda: core.generators[core.engine].seed(seed))


SET_RNG_SEED = Datapath(
    0xD0, "set_rng_seed", PSEUDO_SET_RNG_SEED, VECTOR,
    "Seed every lane from seed, or from the register that it names.",
    rules=(_check_seed,), run=_run_seed, cost=guess, reads_sequencer=True,
)  # fmt: skip
