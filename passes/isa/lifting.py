"""The bundles of a NEFF as `isa` IR, for a pass to study or edit."""

import re
from collections import Counter
from os import PathLike

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from neuron_mlir.arch import EngineType, Memory
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.collector import paused_gc
from neuron_mlir.dialects import isa
from neuron_mlir.dialects.neuron import AllocOp, Buffer, EngineAttr, RankListsAttr, buffer_type
from neuron_mlir.dialects.neuron.attributes import integer, integers
from neuron_mlir.dialects.neuron.cores import set_core
from neuron_mlir.dialects.neuron.kernels import make_kernel, note_host_types, set_arch
from neuron_mlir.dialects.neuron.locations import location_of
from neuron_mlir.dialects.neuron.ops import ConstantOp
from neuron_mlir.dialects.neuron.shared import GetSharedOp, SharedOp
from neuron_mlir.wire.codec import bundles
from neuron_mlir.wire.container import read_image
from neuron_mlir.wire.image import CoreImage, Image, Queue
from neuron_mlir.wire.structure import default_structure
from neuron_mlir.wire.upgrades import VERSION


@paused_gc()
def read_neff(path: str | PathLike[str]) -> ModuleOp:
    """Its ops have no `bytes`, so their fields can be changed. `compile` encodes them again."""
    image = read_image(path, INSTRUCTION_SET)
    interface = image.interface
    counts = Counter(id for number in range(len(image.cores)) for id in _ids(image, number))
    shared = {id for id, cores in counts.items() if cores > 1} - set(interface.arguments)
    declarations = [
        SharedOp.create(
            properties={"sym_name": StringAttr(_symbol(image, id)), "type": _type(image, id)}
        )
        for id in sorted(shared)
    ]
    kernels = [_kernel(image, number, shared) for number in range(len(image.cores))]
    set_arch(module := ModuleOp([*declarations, *kernels]), image.arch)
    return module


def _ids(image: Image, core: int) -> list[int]:
    """Its own variables, and then those that its function takes or returns all the same."""
    returned = [] if core else [result.variable for result in image.interface.results]
    return list(
        dict.fromkeys([*image.cores[core].variables, *image.interface.arguments, *returned])
    )


def _symbol(image: Image, id: int) -> str:
    return f"{image.interface.variables[id].name}.{id}"


def _buffer(image: Image, id: int) -> Buffer:
    return Buffer(Memory.HBM, *image.interface.variables[id][1:])


def _type(image: Image, id: int) -> Attribute:
    return buffer_type(_buffer(image, id))


def _kernel(image: Image, number: int, shared: set[int]) -> FuncOp:
    interface, core = image.interface, image.cores[number]
    body = Block(arg_types=[_type(image, id) for id in interface.arguments])
    values: dict[int, SSAValue] = dict(zip(interface.arguments, body.args, strict=True))
    ids = _ids(image, number)
    for id in ids:
        if id not in values:
            body.add_op(definition := _definition(image, id, shared))
            values[id] = definition.results[0]
        values[id].name_hint = (
            re.sub(r"\W|^(?=\d)", "_", interface.variables[id].name, flags=re.ASCII) or None
        )
    body.add_op(_program(image, core, [values[id] for id in ids]))
    results = [] if number else [values[result.variable] for result in interface.results]
    body.add_op(ReturnOp(*results))
    names = [interface.variables[id].name for id in interface.arguments]
    name = f"{interface.name}.{number}" if number else interface.name
    kernel = make_kernel(name, body, names, default_structure(len(results)))
    note_host_types(
        kernel,
        [*map(interface.host_arguments.get, range(len(names)))],
        [*map(interface.host_results.get, range(len(results)))],
    )
    if len(image.cores) > 1:
        set_core(kernel, number)
    return kernel


def _definition(image: Image, id: int, shared: set[int]) -> Operation:
    if id in shared:
        symbol = SymbolRefAttr(_symbol(image, id))
        return GetSharedOp.create(result_types=[_type(image, id)], properties={"symbol": symbol})
    if (bits := image.interface.constants.get(id)) is not None:
        return ConstantOp.of(_buffer(image, id), bits.tobytes())
    return AllocOp.of(_buffer(image, id), label=image.interface.variables[id].name)


def _program(image: Image, core: CoreImage, variables: list[SSAValue]) -> isa.ProgramOp:
    body: list[Operation] = [_stream(core, engine) for engine in core.streams]
    body += (_queue(name, queue) for name, queue in core.queues.items())
    for ranks in core.replica_groups:
        body.append(isa.GroupsOp.create(properties={"ranks": RankListsAttr.of(ranks)}))
    lists = {"activation_sets": core.activation_sets, "table": core.table}
    properties: dict[str, Attribute] = {
        name: integers(each) for name, each in lists.items() if each
    }
    properties |= {"fp8_form": StringAttr(image.fp8_form.value), "version": integer(VERSION)}
    regions = [Region(Block(body))]
    return isa.ProgramOp.create(operands=variables, properties=properties, regions=regions)


def _stream(core: CoreImage, engine: EngineType) -> isa.StreamOp:
    stream = list(bundles(core.streams[engine]))
    ops = (
        isa.BundleOp.from_bytes(
            bundle,
            INSTRUCTION_SET.opcode_at(stream, index),
            location_of(core.source(engine, index)),
        )
        for index, bundle in enumerate(stream)
    )
    properties = {"engine": EngineAttr.of(engine)}
    return isa.StreamOp.create(properties=properties, regions=[Region(Block(ops))])


def _queue(name: str, queue: Queue) -> isa.QueueOp:
    ops = (
        isa.TransferOp.of(transfer, continues=position > 0)
        for block in queue.transfers
        for position, transfer in enumerate(block)
    )
    properties = {"name": StringAttr(name), "semaphores": integers(queue.semaphores)}
    return isa.QueueOp.create(properties=properties, regions=[Region(Block(ops))])
