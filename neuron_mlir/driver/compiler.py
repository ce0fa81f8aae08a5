"""From a module to an image."""

from collections.abc import Collection
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from neuron_mlir import progress
from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.dialects.neuron.copies import copy_of
from neuron_mlir.dialects.neuron.cores import only_program
from neuron_mlir.dialects.neuron.kernels import (
    allow_optimizing,
    arch_of,
    kernels_of,
    require_interface,
    verify,
)
from neuron_mlir.dialects.neuron.ops import is_private
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.driver.dumps import Dump
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.options import current_options
from neuron_mlir.driver.program import Program
from neuron_mlir.passes.catalogue import all_passes
from neuron_mlir.passes.emitter import emit_image
from neuron_mlir.passes.isa.programs import assemble
from neuron_mlir.passes.isa.validate_isa import ValidateIsaPass
from neuron_mlir.passes.linalg.functions import called_in
from neuron_mlir.passes.pipeline import lower
from neuron_mlir.wire.image import Image


@entry_point
def compile(module: ModuleOp, *, optimize: bool = False) -> Program:
    """Compile a module of linalg or of any of the four levels. It is left as it was.

    With `optimize`, an author's instructions may be removed and fused too.
    """
    try:
        if not isinstance(module, ModuleOp):
            message = f"compile takes a module, not a {type(module).__name__}"
            raise Error(f"{message}; get one from neuron_mlir.trace", "bad-argument")
        with paused_gc(), progress.stage("compiling"):
            verify(module)
            import_kernels(module := copy_of(module))
            if optimize:
                allow_optimizing(*kernels_of(module))
            return Program(compile_in_place(module))
    except Error as error:
        raise error.at(caller()) from None


def import_kernels(module: ModuleOp) -> None:
    """Beside a kernel that nothing calls, a function of tensors is the host's."""
    is_model = all(is_private(each) and each in called_in(module) for each in kernels_of(module))
    names = ["convert-stablehlo-to-linalg", "convert-linalg-to-nki"] * is_model
    for name in (*names, "convert-upstream-to-nki"):
        all_passes()[name]()().apply(make_context(), module)
    for kernel in kernels_of(module):
        require_interface(kernel)


def compile_in_place(module: ModuleOp, done: Collection[type[ModulePass]] = ()) -> Image:
    """Lower a verified module that nobody needs afterwards."""
    if current_options().optimize:
        allow_optimizing(*kernels_of(module))
    if not (directory := current_options().dump):
        image = emit_image(make_context(), module, done)
        return replace(image, is_ordered=False) if current_options().check_lowering else image
    dump, cores = Dump(directory, module), only_program(module)
    lower(make_context(), module, dump.after_level, done)
    dump.save_program(image := assemble(ValidateIsaPass(), cores, arch_of(module)))
    return image
