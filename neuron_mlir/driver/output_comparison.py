"""Comparing a run's outputs: with the reference executor's, or with a file's."""

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.machine import Hbm
from neuron_mlir.numerics.arrays import Array, as_dtype, dtype_of, load_arrays
from neuron_mlir.numerics.casts import float_limits
from neuron_mlir.numerics.comparison import first_difference
from neuron_mlir.sources import SourceLine

_FLOAT32_TOLERANCE = 1e-5  # room for another order of summation


def require_same(machine: Hbm, reference: Hbm) -> None:
    expected = reference.outputs()
    for name, got in machine.outputs().items():
        if difference := first_difference(got, expected.get(name, np.empty(0))):
            raise Error(
                f"the bundles and the reference executor disagree on {name}: {difference}. Either "
                "it depends on unwritten data or on tiles placed over each other, or this is a "
                "fault in neuron-mlir",
                "lowering-mismatch",
            )


def check_expected(hbm: Hbm, file: str, rtol: float | None, atol: float | None) -> int:
    """Compare a run's outputs with a file's arrays, by name or else in order; count them."""
    outputs, wanted, where = hbm.outputs(), load_arrays(file), (SourceLine(file),)
    results = list(outputs)[: len(hbm.interface.results)]
    names = list(wanted) if outputs.keys() >= wanted.keys() else list(outputs)[: len(wanted)]
    if len(names) != len(wanted) or not set(results) <= set(names):
        message = f"this holds {len(wanted)} arrays, but the kernel gives {', '.join(outputs)}"
        raise Error(message, "unexpected-result", where)
    for name, want in zip(names, wanted.values(), strict=True):
        if difference := _difference(outputs[name], want, rtol, atol):
            raise Error(f"{name} does not match: {difference}", "unexpected-result", where)
    return len(names)


def _difference(got: Array, want: Array, rtol: float | None, atol: float | None) -> str | None:
    """By default integers are exact, and floats within two steps of the value or of the rms."""
    dtype = dtype_of(got.dtype)
    if want.dtype.kind not in "biuf":
        if (typed := as_dtype(want, dtype)) is None:
            return f"it is {dtype}, not {want.dtype.name}"
        want = typed
    step = float(float_limits(dtype).eps) if dtype.is_float else 0
    tolerance = step and max(2 * step, _FLOAT32_TOLERANCE)
    if atol is None:
        finite = want[np.isfinite(want)].astype(np.float64)
        atol = tolerance * float(np.sqrt(np.mean(finite**2))) if finite.size else 0
    return first_difference(got, want, tolerance if rtol is None else rtol, atol)
