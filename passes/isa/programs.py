"""Reaching the bundles of an `isa.program`, and assembling them into an image."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, EngineType
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.dialects import isa
from neuron_mlir.dialects.isa.bundles import StreamEntry
from neuron_mlir.dialects.neuron.attributes import integer, integers, integers_of
from neuron_mlir.dialects.neuron.cores import Cores, joint_interface
from neuron_mlir.dialects.neuron.kernels import arch_of
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.numerics.dtypes import FP8_FORMS, DType
from neuron_mlir.passes.base import KernelPass, replace
from neuron_mlir.passes.isa.listings import ByteListing, tile_of
from neuron_mlir.wire.image import CoreImage, Image, Queue
from neuron_mlir.wire.transfers import Transfer
from neuron_mlir.wire.upgrades import VERSION, plain_table, upgraded_bundle, upgraded_transfer


def program_of(user: KernelPass, kernel: FuncOp) -> isa.ProgramOp:
    programs = user.ops_of(kernel, "isa", isa.ProgramOp)
    if not programs:
        raise user.not_ready(kernel, "holds no isa.program", "convert-bir-to-isa")
    if len(programs) > 1:
        raise error_at(programs[1], "a kernel holds one isa.program", "invalid-ir")
    if programs[0].version is None:
        _upgrade(programs[0], arch_of(cast(ModuleOp, kernel.parent_op())))
    return programs[0]


def _upgrade(program: isa.ProgramOp, arch: Arch) -> None:
    streams = (stream for stream in program.streams if stream.engine.data is EngineType.PE)
    for op in [op for stream in streams for op in stream.body.ops]:
        assert isinstance(op, StreamEntry)
        old = op.emitted() or cast(isa.BundleOp, op).encode()
        if (bundle := upgraded_bundle(old, INSTRUCTION_SET, arch.generation)) != old:
            new = isa.BundleOp.from_bytes(bundle, INSTRUCTION_SET.by_code[old[0]], op.location)
            if op.emitted():
                new.properties["bytes"] = StringAttr(bundle.hex())
            replace(op, [new])
    for entry in (entry for queue in program.queues for entry in queue.descriptors):
        if tile := upgraded_transfer(entry.transfer).transpose:
            entry.transpose = integers(tile)
    program.table = program.table or integers(plain_table(len(program.variables)))
    program.version = integer(VERSION)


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
    queues = listing.named_queues | {queue.label.data: _queue(queue) for queue in program.queues}
    joined = {engine: b"".join(bundles) for engine, bundles in streams.items()}
    tiles = (*listing.tiles, *map(tile_of, program.tiles))
    groups = tuple(op.ranks.data for op in program.replica_groups)
    guards = {op.bundle.value.data: op.guards.data for op in program.guards}
    return CoreImage(
        joined, queues, program.sets, sources, ids, tiles, groups, guards, program.entries
    )


def _queue(queue: isa.QueueOp) -> Queue:
    blocks: list[list[Transfer]] = []
    for op in queue.descriptors:
        if op.continues is None:
            blocks.append([])
        blocks[-1].append(op.transfer)
    return Queue(integers_of(queue.semaphores), tuple(map(tuple, blocks)))
