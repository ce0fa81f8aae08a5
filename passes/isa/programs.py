"""Reaching the bundles of an `isa.program`, and assembling them into an image."""

from collections.abc import Iterator, Sequence
from functools import partial

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, EngineType
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.dialects import isa
from neuron_mlir.dialects.isa.bundles import StreamEntry
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.cores import Cores, joint_interface
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.numerics.dtypes import FP8_FORMS, DType
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.isa.listings import ByteListing, tile_of
from neuron_mlir.wire.image import CoreImage, Image, Queue
from neuron_mlir.wire.transfers import Transfer


def program_of(user: KernelPass, kernel: FuncOp) -> isa.ProgramOp:
    programs = user.ops_of(kernel, "isa", isa.ProgramOp)
    if not programs:
        raise user.not_ready(kernel, "holds no isa.program", "convert-bir-to-isa")
    if len(programs) > 1:
        raise error_at(programs[1], "a kernel holds one isa.program", "invalid-ir")
    return programs[0]


def emitted_bundles(
    user: KernelPass, program: isa.ProgramOp
) -> Iterator[tuple[EngineType, StreamEntry, bytes]]:
    for stream in program.streams:
        engine = stream.engine.data
        for op in stream.body.block.ops:
            assert isinstance(op, StreamEntry)
            if (bundle := op.emitted()) is None:
                raise user.not_ready(op, "has no bytes", "emit-descriptors")
            yield engine, op, bundle


def transfers_of(queue: isa.QueueOp) -> Iterator[tuple[isa.TransferOp, Transfer]]:
    for op in queue.body.block.ops:
        assert isinstance(op, isa.TransferOp)
        yield (
            op,
            Transfer(
                op.src.data,
                op.dst.data,
                integers_of(op.transpose) if op.transpose else (),
                op.adds is not None,
            ),
        )


def assemble(
    user: KernelPass, cores: Cores, arch: Arch, listings: Sequence[ByteListing] = ()
) -> Image:
    """The image of an emitted program: the bytes of its ops, or of the listings made instead."""
    listings = listings or [ByteListing(()) for _ in cores]
    programs = [program_of(user, kernel) for kernel in cores]
    interface, ids = joint_interface(cores, [program.variables for program in programs])
    forms = [DType(program.fp8_form.data) for program in programs if program.fp8_form]
    if len(set(forms)) > 1:
        raise error_at(cores[1], f"the cores use both {' and '.join(FP8_FORMS)}", "mixed-fp8")
    images = tuple(map(partial(_core_image, user), programs, listings, [(), *ids[1:]]))
    return Image(arch, INSTRUCTION_SET, interface, (forms or FP8_FORMS)[0], images)


def _core_image(
    user: KernelPass, program: isa.ProgramOp, listing: ByteListing, ids: tuple[int, ...]
) -> CoreImage:
    streams, sources = listing.bundles, listing.sources
    for engine, op, bundle in emitted_bundles(user, program):
        streams[engine].append(bundle)
        sources[engine].append(stack_of(op))
    queues = {
        queue.label.data: Queue(
            integers_of(queue.semaphores), tuple(transfer for _, transfer in transfers_of(queue))
        )
        for queue in program.queues
    }
    joined = {engine: b"".join(bundles) for engine, bundles in streams.items()}
    tiles = (*listing.tiles, *map(tile_of, program.tiles))
    groups = tuple(op.ranks.data for op in program.replica_groups)
    guards = {op.bundle.value.data: op.guards.data for op in program.guards}
    return CoreImage(joined, queues, program.sets, sources, ids, tiles, groups, guards)
