"""The emitter: the pipeline, with its last stage writing bytes where that would make `isa` ops.

Nobody reads those ops unless a dump is asked for. A test requires the same file either way.
"""

from collections.abc import Collection
from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from neuron_mlir import progress
from neuron_mlir.arch import Arch
from neuron_mlir.dialects.neuron.cores import only_program
from neuron_mlir.dialects.neuron.kernels import arch_of
from neuron_mlir.dialects.neuron.locations import stack_at, stack_of
from neuron_mlir.passes.bir.convert_bir_to_isa import ConvertBirToIsaPass
from neuron_mlir.passes.bir.insert_semaphores import has_waits
from neuron_mlir.passes.isa.listings import ByteListing
from neuron_mlir.passes.isa.programs import assemble
from neuron_mlir.passes.isa.validate_isa import ValidateIsaPass, validate_stream, validate_transfer
from neuron_mlir.passes.pipeline import STAGES, lower
from neuron_mlir.wire.image import Image


def emit_image(ctx: Context, module: ModuleOp, done: Collection[type[ModulePass]] = ()) -> Image:
    """Run the passes that are not `done`, and use the module up."""
    cores, arch = only_program(module), arch_of(module)
    is_ordered = not any(map(has_waits, cores))
    lower(ctx, module, done=[*done, *STAGES["isa"]])
    listings = [ByteListing(stack_of(kernel)) for kernel in cores]
    with progress.stage("compiling: encoding bundles"):
        for kernel, listing in zip(cores, listings, strict=True):
            ConvertBirToIsaPass().convert(kernel, arch, listing)
            if ValidateIsaPass not in done:
                _validate(listing, arch)
        for kind in STAGES["isa"]:  # for IR that came as `isa`
            kind().apply(ctx, module)
        return replace(assemble(ValidateIsaPass(), cores, arch, listings), is_ordered=is_ordered)


def _validate(listing: ByteListing, arch: Arch) -> None:
    for engine, bundles in listing.bundles.items():
        validate_stream(bundles, listing.sources[engine], engine, arch)
    for transfer, _, at in listing.transfers:
        validate_transfer(transfer, stack_at(at))
