"""From a module to an image."""

from collections.abc import Collection

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from neuron_mlir import progress
from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.dialects.neuron.copies import copy_of
from neuron_mlir.dialects.neuron.cores import Cores, only_program
from neuron_mlir.dialects.neuron.kernels import arch_of, kernels_of, verify
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.driver.dumps import Dump
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.options import current_options
from neuron_mlir.driver.program import Program
from neuron_mlir.passes.bir.convert_bir_to_isa import ConvertBirToIsaPass
from neuron_mlir.passes.isa.listings import ByteListing
from neuron_mlir.passes.isa.programs import assemble
from neuron_mlir.passes.isa.validate_isa import ValidateIsaPass, validate_stream
from neuron_mlir.passes.pipeline import STAGES, lower
from neuron_mlir.wire.image import Image


@entry_point
def compile(module: ModuleOp) -> Program:
    """Compile a module of linalg or of any of the four levels. It is left as it was."""
    try:
        if not isinstance(module, ModuleOp):
            message = f"compile takes a module, not a {type(module).__name__}"
            raise Error(f"{message}; get one from neuron_mlir.trace", "bad-argument")
        with paused_gc(), progress.stage("compiling"):
            verify(module)
            convert_linalg(module := copy_of(module))
            return Program(compile_in_place(module))
    except Error as error:
        raise error.at(caller()) from None


def convert_linalg(module: ModuleOp) -> None:
    """Beside a kernel, a function of linalg is the host's. Without one, it is what was meant."""
    if not kernels_of(module):
        from neuron_mlir.passes.linalg.convert_linalg_to_nki import ConvertLinalgToNkiPass

        ConvertLinalgToNkiPass().apply(make_context(), module)


def compile_in_place(module: ModuleOp, done: Collection[type[ModulePass]] = ()) -> Image:
    """Lower a verified module that nobody needs afterwards."""
    cores, directory = only_program(module), current_options().dump
    if not directory:
        return _compile_unread(module, cores, done)
    dump = Dump(directory, module)
    lower(make_context(), module, dump.after_level, done)
    dump.save_program(image := assemble(ValidateIsaPass(), cores, arch_of(module)))
    return image


def _compile_unread(module: ModuleOp, cores: Cores, done: Collection[type[ModulePass]]) -> Image:
    """The same, but bundles go straight to bytes, since nobody will see them as `isa` ops."""
    ctx, arch = make_context(), arch_of(module)
    lower(ctx, module, done=[*done, *STAGES["isa"]])
    listings = [ByteListing(stack_of(kernel)) for kernel in cores]
    with progress.stage("compiling: encoding bundles"):
        for kernel, listing in zip(cores, listings, strict=True):
            ConvertBirToIsaPass().convert(kernel, arch, listing)
            for engine, bundles in listing.bundles.items() if ValidateIsaPass not in done else ():
                validate_stream(bundles, listing.sources[engine], engine, arch)
        for kind in STAGES["isa"]:  # for the queues, and for IR that came as `isa`
            kind().apply(ctx, module)
        return assemble(ValidateIsaPass(), cores, arch, listings)
