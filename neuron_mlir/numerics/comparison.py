"""Comparing results."""

import numpy as np

from neuron_mlir.numerics.arrays import Array


def first_difference(got: Array, want: Array, rtol: float = 0, atol: float = 0) -> str | None:
    """How `got` strays from `want` by more than `atol + rtol * |want|`. NaN equals NaN."""
    if got.shape != want.shape:
        return f"the shape is {list(got.shape)}, not {list(want.shape)}"
    with np.errstate(invalid="ignore"):  # widening a signalling NaN is no fault
        got, want = got.astype(np.float64), want.astype(np.float64)
    wrong = ~np.isclose(got, want, rtol, atol, equal_nan=True)
    if not wrong.any():
        return None
    at = np.unravel_index(wrong.argmax(), wrong.shape)
    return (
        f"{wrong.sum()} of {wrong.size} elements differ, first at {list(map(int, at))}: "
        f"got {got[at]:.9g}, expected {want[at]:.9g}"
    )
