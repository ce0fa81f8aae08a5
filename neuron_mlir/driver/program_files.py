"""Running a `.mlir` or `.nprog` file on arrays from files."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from neuron_mlir import progress
from neuron_mlir.arch import get_target
from neuron_mlir.diagnostics import Error, SourceLine
from neuron_mlir.driver.options import current_options, for_rank
from neuron_mlir.driver.program import load, machine_of
from neuron_mlir.driver.ranks import Case, run_ranks, world_of
from neuron_mlir.files import read_bytes
from neuron_mlir.machine import Hbm, Machine
from neuron_mlir.machine.arguments import bind, read_arguments
from neuron_mlir.numerics.arrays import Array, as_dtype, dtype_of, load_arrays
from neuron_mlir.numerics.casts import float_limits
from neuron_mlir.numerics.comparison import first_difference
from neuron_mlir.wire.image import Image

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from neuron_mlir.reference import Reference

_FLOAT32_TOLERANCE = 1e-5  # room for another order of summation


@progress.stage("preparing")
def run_file(file: str, inputs: Sequence[str], arch: str | None) -> Hbm:
    """`arch` overrides the chip of IR. A saved program must have been compiled for it."""
    try:
        arrays, named = read_arguments(inputs)
        if not _is_saved(file):
            from neuron_mlir.driver.launch import launch

            return launch(_read_ir(file, arch), arrays, named)
        machine, options = _read_saved(file, arch), current_options()
        hbm = Hbm(machine.interface, bind(machine.interface, arrays, named))
        options.after_run(machine.image, machine.run(hbm, options.schedule, check=options.check))
    except Error as error:
        raise error.at((SourceLine(file),)) from None
    return hbm


@progress.stage("preparing")
def run_file_on_ranks(
    file: str, inputs: Sequence[str], arch: str | None, size: int | None
) -> dict[int, Hbm]:
    """`run_file` for each rank of this process. Ranks that name the same file share its program."""

    @cache
    def executors_of(name: str) -> "Sequence[Reference | Machine]":
        if _is_saved(name):
            return [_read_saved(name, arch)]
        from neuron_mlir.driver.launch import executors

        return executors(_read_ir(name, arch))

    def case_of(rank: int) -> Case:
        arrays, named = read_arguments(for_rank(name, rank) for name in inputs)
        return Case(executors_of(for_rank(file, rank)), arrays, named)

    return run_ranks(world_of(size), case_of, {}, (SourceLine(file),))[0]


@progress.stage("preparing")
def image_of_file(file: str, arch: str | None) -> Image:
    """The bundles that `run_file` would run."""
    try:
        if _is_saved(file):
            return _read_saved(file, arch).image
        from neuron_mlir.driver.compiler import compile_in_place

        return compile_in_place(_read_ir(file, arch))
    except Error as error:
        raise error.at((SourceLine(file),)) from None


def _is_saved(file: str) -> bool:
    return Path(file).suffix.lower() == ".nprog"


def _read_saved(file: str, arch: str | None) -> Machine:
    return machine_of(load(file), get_target(arch) if arch else None)


def _read_ir(file: str, arch: str | None) -> "ModuleOp":
    # Imported here so that a saved program runs without xDSL.
    from neuron_mlir.dialects.neuron.kernels import set_arch, verify
    from neuron_mlir.dialects.reader import make_context, read_module
    from neuron_mlir.driver.compiler import convert_linalg

    module = read_module(make_context(), read_bytes(file), file)
    if arch:
        set_arch(module, get_target(arch))
    verify(module)
    convert_linalg(module)
    return module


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
