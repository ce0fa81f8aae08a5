"""Instructions on random numbers."""

from typing import ClassVar

from neuron_mlir.arch import COMMON, Arch, EngineType, Feature
from neuron_mlir.chip import random as chip
from neuron_mlir.dialects.instructions import encode, rules
from neuron_mlir.dialects.instructions.base import ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.encode import Bundles, Fields, slots
from neuron_mlir.dialects.instructions.restrictions import TFLOAT32, UNLISTED_FP8, Dtypes, Rank
from neuron_mlir.dialects.neuron.attributes import immediate_value
from neuron_mlir.dialects.neuron.instruction import EngineState
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import SBUF_ONLY, Shape, destination, scalar, source
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.portability import API_REFERENCE, Restriction
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.enums import Distribution, OperandSource, RandomAlgorithm, RandomGenerator

RANDOM_STATE = EngineState("an engine's random state")
_XORWOW = {"algorithm": RandomAlgorithm.xorwow, "generator": RandomGenerator.xorwow}


class Random(ChipInstruction):
    """It uses the random state of its engine, which has a lane per partition."""

    ENGINES: ClassVar[tuple[EngineType, ...]] = chip.RAND2.engines
    STATE: ClassVar = (RANDOM_STATE,)
    INDIVISIBLE: ClassVar[bool] = True


class Rng(Random):
    """dst = random bits."""

    NAMES: ClassVar = named("rng")
    SLOTS: ClassVar = slots(chip.RNG, dst="dst")
    dst = destination()

    def check_target(self, refs: Refs, arch: Arch) -> None:
        if self.runs_on is EngineType.POOL:
            rules.require(arch, Feature.GPSIMD_RNG, "use the Vector engine")


class Rand2(Random):
    """dst = min + (max - min) * u, for a uniform random u in [0, 1)."""

    NAMES: ClassVar = named("rand2")
    SLOTS: ClassVar = slots(chip.RAND2, dst="dst")
    RESTRICTIONS: ClassVar = (
        Dtypes(("dst",), without=UNLISTED_FP8),
        Dtypes(("min", "max"), without=TFLOAT32),
    )
    dst = destination()
    min = scalar()
    max = scalar()

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.require_opcode(self, arch, chip.RAND2, "scale the bits of nisa.rng")
        for role in ("min", "max"):
            rules.require_dtype(refs, role, rules.FLOAT32S, rules.CONVERT)

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        yield from super().restrictions(refs, arch)
        if self.min is None or self.max is None or refs.keys() & {"min", "max"}:
            return
        if not (low := immediate_value(self.min)) < (high := immediate_value(self.max)):
            problem = f"{self.name} needs min below max, but they are {low} and {high}"
            yield Restriction(problem, API_REFERENCE, "swap them, or use nisa.memset for one value")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        fields = encode.immediates(self, refs, min="min", max="max")
        return fields | {"algorithm": RandomAlgorithm.xorwow, "post_process": Distribution.uniform}


class Dropout(Random):
    """dst = 0 with the probability prob, else data. Nothing is rescaled."""

    NAMES: ClassVar = named("dropout")
    SLOTS: ClassVar = slots(chip.DROPOUT, dst="dst", data="src")
    MOVES_BITS: ClassVar[bool] = True
    dst = destination()
    data = source()
    prob = scalar()

    def verify_operands(self, refs: Refs) -> None:
        self.require_same_dtype(refs, "data")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.require_dtype(
            refs,
            "prob",
            rules.FLOATS if refs["data"].dtype.is_float else rules.FLOAT32S,
            rules.CONVERT,
        )

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        if refs["data"].dtype.is_integer:
            yield from Dtypes(("prob",), without=TFLOAT32)(self, refs, arch)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return encode.typed_immediate(self, refs, "prob", "threshold")


class RandomState(Random):
    """Its one operand has the words of a lane's random state in each partition."""

    ENGINES: ClassVar = chip.RAND_GET_STATE.engines

    def verify_operands(self, refs: Refs) -> None:
        (role,), engine = refs, self.runs_on
        why = f"for the state of the {engine.external_name} engine"
        self.require_elements(refs, role, COMMON.random_state_words(engine), why)

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.require_opcode(self, arch, chip.RAND_GET_STATE)
        if self.runs_on is EngineType.DVE:
            rules.require(arch, Feature.VECTOR_RANDOM_STATE, "use the GpSimd engine")
        rules.require_dtype(refs, next(iter(refs)), (DType.uint32,))


class RandGetState(RandomState):
    """dst = the engine's random state."""

    NAMES: ClassVar = named("rand_get_state")
    SLOTS: ClassVar = slots(chip.RAND_GET_STATE, dst="dst")
    RESTRICTIONS: ClassVar = (Rank("dst", 2),)
    dst = destination(Shape.OWN)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return _XORWOW


class RandSetState(RandomState):
    """The engine's random state = src_seeds."""

    NAMES: ClassVar = named("rand_set_state")
    SLOTS: ClassVar = slots(chip.RAND_SET_STATE, src_seeds="src")
    RESTRICTIONS: ClassVar = (Rank("src_seeds", 2),)
    src_seeds = source(Shape.OWN, SBUF_ONLY)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return _XORWOW


class SetRngSeed(Random):
    """Seed every lane of the Vector engine from the 32 bits of src_seeds."""

    NAMES: ClassVar = named("set_rng_seed")
    DENSE: ClassVar = ("src_seeds",)
    RESTRICTIONS: ClassVar = (Rank("src_seeds", 2),)
    src_seeds = source(Shape.OWN)

    def verify_operands(self, refs: Refs) -> None:
        self.require_shape("src_seeds", refs["src_seeds"], (1, 1), "as a seed")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.require_dtype(refs, "src_seeds", (DType.uint32, DType.int32, *rules.FLOAT32S))

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        load = encode.one_element(encode.SCRATCH_REGISTER, DType.uint32)
        load["start_addr"] = encode.dense_address(self, refs, "src_seeds")
        seed = {"seed_src": OperandSource.register, "seed": encode.SCRATCH_REGISTER}
        return [(opcodes.TENSOR_LOAD, load), (chip.SET_RNG_SEED, seed)]
