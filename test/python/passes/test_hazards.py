"""The boxes from which dependences in HBM follow."""

import random
from itertools import combinations

import numpy as np
import pytest

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import Buffer, Tile
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.analysis.hazards import hbm_boxes

ROWS, COLUMNS = 4, 1001


@pytest.mark.parametrize(("count", "is_exact"), [(60, True), (200, False)])
def test_boxes_meet_wherever_their_accesses_do(count, is_exact):
    """Only with more strips than bits do others meet too."""
    rng, cells = random.Random(count), {}
    for _ in range(count):
        top, left = rng.randrange(ROWS), rng.randrange(COLUMNS)
        width = min(COLUMNS - left, rng.choice((1, 7, 90, 900)))
        height = rng.randint(1, ROWS - top)
        view = View(DType.float32, top * COLUMNS + left, (height, width), (COLUMNS, 1))
        cells[Tile(0, 1, view)] = touched = np.zeros((ROWS, COLUMNS), bool)
        touched[top : top + height, left : left + width] = True
    boxes = hbm_boxes(cells, Buffer(Memory.HBM, DType.float32, (ROWS, COLUMNS)))
    for one, other in combinations(cells, 2):
        a, b = boxes[one], boxes[other]
        meet = a.low < b.high and b.low < a.high and bool(a.mask & b.mask)
        overlap = bool((cells[one] & cells[other]).any())
        assert meet == overlap if is_exact else meet >= overlap
