"""interpret: run emitted bundles on the machine, inside a pipeline."""

import sys
from dataclasses import dataclass
from math import prod

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.cores import cores_beside, programs_of
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.files import FileUses
from neuron_mlir.machine import Hbm, Machine
from neuron_mlir.machine.arguments import bind, read_arguments
from neuron_mlir.numerics.arrays import Array, save_arrays, show_array, to_host
from neuron_mlir.numerics.casts import from_float
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.isa.programs import assemble
from neuron_mlir.wire.image import Interface


@dataclass(frozen=True)
class InterpretPass(KernelPass):
    """Execute each kernel, and print its results as comments or save them. The IR is unchanged."""

    name = "interpret"

    inputs: tuple[str, ...] = ()
    """`.npy` files in the order of the arguments, or `.npz` files that name them."""
    seed: int | None = None
    """Without inputs: fill the arguments with seeded whole numbers from -4 to 4.
    With neither, each argument counts 0, 1, 2, ..."""
    schedule: int | None = None
    """Seeds a random legal interleaving of engines and DMA."""
    output: str | None = None
    """A `.npz` file for the results, in place of printing them."""

    def __post_init__(self) -> None:
        if self.seed is not None and self.seed < 0:
            raise Error(f"the seed of {self.name} must be 0 or more, not {self.seed}", "usage")

    def declare_files(self, files: FileUses, user: str) -> None:
        for path in self.inputs:
            files.reads(path, user)
        if self.output is not None:
            files.writes(self.output, user)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.output is not None:
            if len(programs := programs_of(op)) > 1:
                message = (
                    f"this module has {len(programs)} programs, but output holds one's results"
                )
                raise error_at(programs[1][0], message, "usage")
            files = FileUses()
            for place in (place for cores in programs for place in stack_of(cores[0])):
                files.reads(place.file, "the compiler")
            self.declare_files(files, self.name)
        super().apply(ctx, op)

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        if kernel is not (cores := cores_beside(kernel))[0]:
            return
        image = assemble(self, cores, arch)
        try:
            hbm = Hbm(image.interface, self._arguments(image.interface))
            Machine(image).run(hbm, self.schedule)
        except Error as error:
            raise error.at(stack_of(kernel)) from None
        for line in hbm.printed():
            print(f"// {line}")
        if self.output is not None:
            save_arrays(self.output, hbm.outputs())
            return
        for name, array in hbm.outputs().items():
            for line in show_array(f"@{image.interface.name} {name}", array, sys.maxsize):
                print(f"// {line}")

    def _arguments(self, interface: Interface) -> list[Array]:
        if self.inputs:
            return bind(interface, *read_arguments(self.inputs))
        rng, arrays = np.random.default_rng(self.seed), []
        for _, dtype, shape in map(interface.variables.__getitem__, interface.arguments):
            size = prod(shape)
            values = np.arange(size) if self.seed is None else rng.integers(-4, 5, size)
            with np.errstate(over="ignore"):
                bits = from_float(values.astype(np.float32), dtype)
            arrays.append(to_host(bits, dtype).reshape(shape))
        return arrays
