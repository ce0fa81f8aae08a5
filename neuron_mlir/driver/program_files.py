"""Running a `.mlir`, `.nprog` or `.neff` file on arrays from files."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from neuron_mlir import progress
from neuron_mlir.arch import get_target
from neuron_mlir.diagnostics import Error
from neuron_mlir.driver.options import current_options, for_rank
from neuron_mlir.driver.program import load, machine_of
from neuron_mlir.driver.ranks import Case, run_ranks, world_of
from neuron_mlir.files import read_bytes
from neuron_mlir.machine import Hbm, Machine
from neuron_mlir.machine.arguments import bind, read_arguments
from neuron_mlir.sources import SourceLine
from neuron_mlir.wire.image import Image
from neuron_mlir.wire.neff.package import is_neff

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from neuron_mlir.reference import Reference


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
    return Path(file).suffix.lower() == ".nprog" or is_neff(file)


def _read_saved(file: str, arch: str | None) -> Machine:
    return machine_of(load(file), get_target(arch) if arch else None)


def _read_ir(file: str, arch: str | None) -> "ModuleOp":
    # Imported here so that a saved program runs without xDSL.
    from neuron_mlir.dialects.neuron.kernels import set_arch, verify
    from neuron_mlir.dialects.reader import make_context
    from neuron_mlir.driver.compiler import import_kernels
    from neuron_mlir.parsing.reader import read_module

    module = read_module(make_context(), read_bytes(file), file)
    if arch:
        set_arch(module, get_target(arch))
    verify(module)
    import_kernels(module)
    return module
