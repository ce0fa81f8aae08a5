"""How Trainium3 was measured to sum a matmul, by jiayi-wang98/MMA-Sim-TPU-Trainium.

Each partition gives one term. Chains of terms are added one by one, and then the chains as a
balanced tree, all to 24 bits. The exponent is wider than float32's until the end.
"""

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.ambient import Ambient
from neuron_mlir.arch import COMMON
from neuron_mlir.numerics.casts import Floats

_REQUEST = Ambient(False)
is_requested, requesting = _REQUEST.get, _REQUEST.holding

_Doubles = NDArray[np.float64]
_SUM_BITS, _PAIR_BITS, _MX_DEPTH = 24, 11, 4

_CHAINS = np.arange(COMMON.pe.dimensions.num_rows).reshape(-1, COMMON.partitions_per_quadrant)
"""The partitions of each chain, in the order of their addition."""
_MX_CHAINS = _CHAINS.reshape(-1, 2, 2, 8).swapaxes(1, 2).reshape(2 * len(_CHAINS), -1)


def product(stationary: Floats, moving: Floats, depth: int) -> Floats:
    """`stationary.T @ moving`, where each partition holds `depth` consecutive rows of both."""
    left, right = (
        each.astype(np.float64).reshape(-1, depth, each.shape[1]) for each in (stationary, moving)
    )
    sums = []
    for chain in _MX_CHAINS if depth == _MX_DEPTH else _CHAINS:
        total = np.zeros((left.shape[2], right.shape[2]))
        for partition in chain[chain < len(left)]:
            products = left[partition, :, :, np.newaxis] * right[partition, :, np.newaxis]
            total = _rounded(total + _tree(products, _PAIR_BITS), _SUM_BITS)
        sums.append(total)
    return _tree(np.stack(sums), _SUM_BITS).astype(np.float32)


def _tree(terms: _Doubles, bits: int) -> _Doubles:
    while len(terms) > 1:
        terms = _rounded(terms[::2] + terms[1::2], bits)
    return np.asarray(terms[0])


def _rounded(values: _Doubles, bits: int) -> _Doubles:
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(fractions * 2.0**bits), exponents - bits))
