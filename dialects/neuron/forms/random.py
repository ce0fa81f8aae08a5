"""The forms of instructions on random numbers."""

from abc import ABC
from typing import ClassVar

from neuron_mlir.arch import COMMON, EngineType
from neuron_mlir.chip.random import RAND2, RAND_GET_STATE, RNG
from neuron_mlir.dialects.neuron.instruction import (
    SBUF_ONLY,
    EngineState,
    Instruction,
    Ref,
    Shape,
    destination,
    scalar,
    source,
)

RANDOM_STATE = EngineState("an engine's random state")


class Random(Instruction, ABC):
    """It uses the random state of its engine, which has a lane per partition."""

    ENGINES: ClassVar[tuple[EngineType, ...]] = RAND2.engines
    STATE: ClassVar = (RANDOM_STATE,)
    INDIVISIBLE: ClassVar[bool] = True

    @property
    def drawn_from(self) -> EngineType:
        return self.engine.data if self.engine else self.ENGINES[0]


class Rng(Random, ABC):
    """dst = random bits."""

    ENGINES: ClassVar = RNG.engines
    dst = destination()


class Rand2(Random, ABC):
    """dst = min + (max - min) * u, for a uniform random u in [0, 1)."""

    dst = destination()
    min = scalar()
    max = scalar()


class Dropout(Random, ABC):
    """dst = 0 with the probability prob, else data. Nothing is rescaled."""

    dst = destination()
    data = source()
    prob = scalar()

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        self.require_same_dtype(refs, "data")


class RandomState(Random, ABC):
    """Its one operand has the words of a lane's random state in each partition."""

    ENGINES: ClassVar = RAND_GET_STATE.engines

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        (role,), engine = refs, self.drawn_from
        why = f"for the state of the {engine.external_name} engine"
        self.require_elements(refs, role, COMMON.random_state_words(engine), why)


class RandGetState(RandomState, ABC):
    """dst = the engine's random state."""

    dst = destination(Shape.OWN)


class RandSetState(RandomState, ABC):
    """The engine's random state = src_seeds."""

    src_seeds = source(Shape.OWN, SBUF_ONLY)


class SetRngSeed(Random, ABC):
    """Seed every lane of the Vector engine from the 32 bits of src_seeds."""

    src_seeds = source(Shape.OWN)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        self.require_shape("src_seeds", refs["src_seeds"], (1, 1), "as a seed")
