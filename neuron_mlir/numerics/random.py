"""Random numbers, from Marsaglia's XORWOW ("Xorshift RNGs", 2003).

The chips' own streams are not public, so these have the right distribution but other values.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.arch import COMMON, EngineType
from neuron_mlir.numerics.casts import Bits, Floats, bits_dtype, from_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand

Words = NDArray[np.uint32]

_XORWOW_WORDS = 6
_WEYL_STEP = 362437
_MANTISSA = 1 << 23


class Generators:
    """One engine's. Lanes count from an instruction's first partition.

    A lane holds one XORWOW state for every six words. They step together, and serve successive
    elements in turn.
    """

    def __init__(self, engine: EngineType) -> None:
        self._shape = COMMON.statebuf.num_partitions, COMMON.random_state_words(engine)

    @cached_property
    def state(self) -> Words:
        return self._expanded(0)

    def seed(self, word: int) -> None:
        self.state = self._expanded(word)

    def _expanded(self, seed: int) -> Words:
        lanes, words = self._shape
        mixed = np.random.SeedSequence([seed, words]).generate_state(lanes * words)
        return mixed.astype(np.uint32).reshape(self._shape)

    def get(self, lanes: int) -> Words:
        return self.state[:lanes].copy()

    def set(self, src: Operand) -> None:
        self.state[: src.partitions] = src.bits()

    def draw(self, lanes: int, count: int) -> Words:
        state = self.state[:lanes].reshape(lanes, -1, _XORWOW_WORDS)
        x, y, z, w, v, d = state.transpose(2, 0, 1).copy()
        rounds = []
        for _ in range(0, count, state.shape[1]):
            t = x ^ x >> 2
            x, y, z, w = y, z, w, v
            v = (v ^ v << 4 ^ t ^ t << 1).astype(np.uint32, copy=False)
            d += _WEYL_STEP
            rounds.append(v + d)
        state[...] = np.stack([x, y, z, w, v, d], axis=-1)
        return np.hstack(rounds)[:, :count]

    def uniform(self, lanes: int, count: int) -> Floats:
        """In [0, 1)."""
        return (self.draw(lanes, count) % _MANTISSA).astype(np.float32) / np.float32(_MANTISSA)


def generators() -> dict[EngineType, Generators]:
    """Those of one core, as a kernel finds them."""
    return {engine: Generators(engine) for engine in (EngineType.DVE, EngineType.POOL)}


def random_bits(source: Generators, lanes: int, count: int, out: DType) -> Bits:
    return source.draw(lanes, count).astype(bits_dtype(out))


def between(
    source: Generators, low: Operand, high: Operand, lanes: int, count: int, out: DType
) -> Bits:
    span = high.floats() - low.floats()
    return from_float(low.floats() + span * source.uniform(lanes, count), out)


def dropout(source: Generators, src: Operand, threshold: Operand, *, keeps: bool = False) -> Bits:
    """Zero each element with the probability `threshold` or, if it `keeps`, the opposite one."""
    bits = src.bits()
    is_below = source.uniform(src.partitions, bits.shape[1]) < threshold.floats()
    return np.where(is_below == keeps, bits, bits.dtype.type(0))
