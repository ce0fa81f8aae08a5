"""Sums whose results tell the orders and the widths of the additions apart."""

import numpy as np
import pytest

from neuron_mlir.numerics import chip_rounding

BIG = 2.0**24


@pytest.mark.parametrize(
    ("terms", "depth", "total"),
    [
        ({0: BIG, 1: 1, 2: 1}, 1, BIG),  # one by one, each 1 is lost
        ({0: BIG, 32: 1, 33: 1}, 1, BIG + 2),  # but the next chain starts afresh
        ({0: BIG, 64: 1, 96: 1}, 1, BIG + 2),  # and neighbouring chains meet first
        ({0: 2.0**127, 1: 2.0**127, 2: -(2.0**127)}, 1, 2.0**127),  # the exponent is wider
        ({0: 2048, 1: 1}, 2, 2048),  # a pair has 11 bits
        ({0: 2048, 2: 1}, 2, 2049),
        ({0: 2048, 2: 1, 3: 1}, 4, 2050),
        ({0: BIG, 4 * 8: 1, 4 * 24: 1}, 4, BIG + 2),  # partitions 8 and 24 share a chain
    ],
)
def test_a_sum(terms, depth, total):
    column = np.zeros((128 * depth, 1), np.float32)
    column[list(terms), 0] = list(terms.values())
    assert chip_rounding.product(column, np.ones_like(column), depth) == total
