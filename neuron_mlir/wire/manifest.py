"""An `Image` to and from the JSON members of a `.nprog`.

Readers raise KeyError, TypeError or ValueError on malformed input; the container reports them.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from neuron_mlir.arch import COMMON, DATAPATH_ENGINES, EngineType, Memory, get_target
from neuron_mlir.numerics.arrays import HOST_TYPES
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.dtypes import FP8_FORMS, DType
from neuron_mlir.numerics.views import View
from neuron_mlir.sources import SourceLine, Stack, in_iteration, iteration_of
from neuron_mlir.wire import structure
from neuron_mlir.wire.activation_tables import ALL_SETS
from neuron_mlir.wire.enums import Tag
from neuron_mlir.wire.guards import Guard
from neuron_mlir.wire.image import CoreImage, Image, Interface, Queue, Result, TileInfo, Variable
from neuron_mlir.wire.instruction_set import InstructionSet
from neuron_mlir.wire.json_values import Json, ints, of, require, sizes
from neuron_mlir.wire.transfers import QUEUED_RANK, Block, Side, Transfer
from neuron_mlir.wire.upgrades import VERSION

FORMAT = "neuron-mlir program"
_HOST_KEYS = "host_arguments", "host_results"


def write_manifest(image: Image) -> Json:
    interface = image.interface
    return {
        "format": FORMAT,
        "version": VERSION,
        "chip": image.arch.name,
        "name": interface.name,
        "variables": [{"id": id, **v._asdict()} for id, v in interface.variables.items()],
        "arguments": interface.arguments,
        "constants": list(interface.constants),
        "prints": list(interface.prints.items()),
        "results": [{"variable": r.variable, **r.view._asdict()} for r in interface.results],
        "structure": interface.structure,
        **{key: [*named.items()] for key in _HOST_KEYS if (named := getattr(interface, key))},
        "fp8_form": image.fp8_form,
        "cores": [
            {
                "activation_sets": core.activation_sets,
                "queues": {name: _write_queue(queue) for name, queue in core.queues.items()},
                "variables": core.variables,
                "replica_groups": core.replica_groups,
                "table": core.table,
            }
            for core in image.cores
        ],
    }


def _write_queue(queue: Queue) -> Json:
    def side(side: Side) -> Json:
        fields = side._asdict() | {"dtype": Tag(side.dtype).name}
        return {name: value for name, value in fields.items() if value is not None}

    def descriptor(transfer: Transfer) -> Json:
        given = {name: value for name, value in transfer._asdict().items() if value}
        return given | {"src": side(transfer.src), "dst": side(transfer.dst)}

    transfers = [list(map(descriptor, block)) for block in queue.transfers]
    return {"semaphores": queue.semaphores, "transfers": transfers}


def read_manifest(
    manifest: Json,
    constants: dict[int, Bits],
    streams: list[dict[EngineType, bytes]],
    known: InstructionSet,
) -> Image:
    fp8_form = DType(manifest["fp8_form"])
    require(fp8_form in FP8_FORMS, f"{fp8_form} is not an FP8 form")
    cores = tuple(map(_read_core, manifest["cores"], streams))
    arch, interface = get_target(manifest["chip"]), _read_interface(manifest, constants)
    require(0 < len(cores) <= arch.board.device.num_cores, f"it holds {len(cores)} cores")
    for core in cores:
        require(
            interface.variables.keys() >= set(core.variables), "a core names a missing variable"
        )
    return Image(arch, known, interface, fp8_form, cores)


def _read_interface(manifest: Json, constants: dict[int, Bits]) -> Interface:
    variables = {
        of(int, entry["id"]): Variable(
            of(str, entry["name"]), DType(entry["dtype"]), sizes(entry["shape"])
        )
        for entry in manifest["variables"]
    }
    arguments = ints(manifest["arguments"])
    prints = {of(int, id): of(str, prefix) for id, prefix in manifest.get("prints", ())}
    named = {*arguments, *constants, *prints}
    require(variables.keys() >= named, "it names a variable that it lacks")
    constants = {
        id: bits if bits.ndim else np.broadcast_to(bits, variables[id].shape)
        for id, bits in constants.items()
    }
    for id, constant in constants.items():
        require(constant.nbytes == variables[id].nbytes, f"constant {id} has the wrong size")
    results = tuple(_read_result(entry, variables) for entry in manifest["results"])
    structure.build(manifest["structure"], results)
    name = of(str, manifest["name"])
    hosts = [{of(int, n): of(str, kind) for n, kind in manifest.get(key, ())} for key in _HOST_KEYS]
    require(
        all(kind in HOST_TYPES for each in hosts for kind in each.values()),
        "it names an unknown type",
    )
    return Interface(
        name, variables, arguments, results, manifest["structure"], constants, prints, {}, *hosts
    )


def _read_result(entry: Json, variables: dict[int, Variable]) -> Result:
    dtype, offset = DType(entry["dtype"]), of(int, entry["offset"])
    view = View(dtype, offset, sizes(entry["shape"]), ints(entry["strides"]))
    require(all(abs(stride) < 1 << 48 for stride in view.strides), "a stride is out of bounds")
    low, high = view.byte_extent()
    require(low >= 0 and high <= variables[entry["variable"]].nbytes, "a result is out of bounds")
    return Result(entry["variable"], view)


def _read_core(core: Json, streams: dict[EngineType, bytes]) -> CoreImage:
    sets = ints(core["activation_sets"])
    require(ALL_SETS.issuperset(sets), "it names an unknown activation set")
    queues = {name: _read_queue(queue) for name, queue in of(dict, core["queues"]).items()}
    groups = tuple(tuple(map(ints, lists)) for lists in core.get("replica_groups", ()))
    variables, table = ints(core["variables"]), ints(core.get("table", []))
    return CoreImage(streams, queues, sets, variables=variables, replica_groups=groups, table=table)


def _read_queue(queue: Json) -> Queue:
    semaphores = ints(queue["semaphores"])
    exist = bool(semaphores) and all(0 <= number < COMMON.num_semaphores for number in semaphores)
    require(exist, "a queue lacks valid semaphores")
    return Queue(semaphores, tuple(map(_read_block, queue["transfers"])))


def _read_block(block: Json | list[Json]) -> Block:
    """In version 1, it was its only descriptor."""
    require(bool(block), "a transfer has no descriptor")
    return tuple(map(_read_transfer, block if isinstance(block, list) else [block]))


def _read_transfer(transfer: Json) -> Transfer:
    transpose = sizes(of(dict, transfer).get("transpose", []))
    sides = _read_side(transfer["src"]), _read_side(transfer["dst"])
    return Transfer(*sides, transpose, of(bool, transfer.get("adds", False)))


def _read_side(side: Json) -> Side:
    variable, offset, run = ints([side["variable"], side["offset"], side["run"]])
    steps, counts = ints(side["steps"]), sizes(side["counts"])
    require(len(steps) == len(counts) <= QUEUED_RANK, "a transfer has a malformed pattern")
    return Side(variable, offset, Tag[side["dtype"]], run, steps, counts)


def write_debug(image: Image) -> Json:
    """Each distinct call stack once, and for every bundle the number of its stack."""
    numbers: dict[tuple[Stack, str], int] = {}

    def number(stack: Stack) -> int:
        return numbers.setdefault((stack, iteration_of(stack)), len(numbers))

    cores = [
        {engine.internal_name: list(map(number, stacks)) for engine, stacks in core.sources.items()}
        for core in image.cores
    ]
    tiles = [
        [_write_tile(tile, number(tile.source)) for tile in core.tiles] for core in image.cores
    ]
    variables = [(id, number(stack)) for id, stack in image.interface.sources.items()]
    return {
        "stacks": [stack for stack, _ in numbers],
        "iterations": [iteration for _, iteration in numbers],
        "cores": cores,
        "tiles": tiles,
        "variables": variables,
        "guards": [list(core.guards.items()) for core in image.cores],
    }


def _write_tile(tile: TileInfo, source: int) -> Json:
    ranges = {
        name: (r.start, r.stop) for name in ("partitions", "span") for r in [getattr(tile, name)]
    }
    return tile._asdict() | {"source": source} | ranges


def with_debug(image: Image, debug: Json) -> Image:
    stacks = [
        tuple(SourceLine(of(str, file), of(int, line)) for file, line in stack)
        for stack in debug["stacks"]
    ]

    for number, iteration in enumerate(debug.get("iterations", ())):
        stacks[number] = in_iteration(stacks[number], of(str, iteration))

    def sources(core: Json) -> dict[EngineType, list[Stack]]:
        return {e: [stacks[n] for n in core.get(e.internal_name, ())] for e in DATAPATH_ENGINES}

    def tile(entry: Json) -> TileInfo:
        return TileInfo(
            of(str, entry["name"]),
            stacks[entry["source"]],
            Memory(entry["memory"]),
            range(*ints(entry["partitions"])),
            range(*ints(entry["span"])),
            of(int, entry["origin"]),
            DType(entry["dtype"]),
            of(bool, entry["is_manual"]),
            ints(entry["packed_reads"]),
            ints(entry["packed_writes"]),
        )

    guards = debug.get("guards") or [[] for _ in image.cores]
    cores = tuple(
        replace(
            core,
            sources=sources(of(dict, lines)),
            tiles=tuple(map(tile, tiles)),
            guards={of(int, use): tuple(map(_read_guard, each)) for use, each in own},
        )
        for core, lines, tiles, own in zip(
            image.cores, debug["cores"], debug["tiles"], guards, strict=True
        )
    )
    variables = {of(int, id): stacks[number] for id, number in debug["variables"]}
    return replace(image, cores=cores, interface=replace(image.interface, sources=variables))


def _read_guard(entry: list[Any]) -> Guard:
    most, last, is_fault, tensor, index = entry
    address = None if index is None else of(int, index)
    return Guard(of(int, most), of(int, last), of(bool, is_fault), of(str, tensor), address)
