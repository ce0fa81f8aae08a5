"""An `Image` to and from the JSON members of a `.nprog`.

Readers raise KeyError, TypeError or ValueError on malformed input; the container reports them.
"""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from neuron_mlir.arch import COMMON, DATAPATH_ENGINES, EngineType, Memory, get_target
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
from neuron_mlir.wire.transfers import QUEUED_RANK, Side, Transfer

FORMAT = "neuron-mlir program"
VERSION = 1

Json = dict[str, Any]
_T = TypeVar("_T")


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
        "fp8_form": image.fp8_form,
        "cores": [
            {
                "activation_sets": core.activation_sets,
                "queues": {name: _write_queue(queue) for name, queue in core.queues.items()},
                "variables": core.variables,
                "replica_groups": core.replica_groups,
            }
            for core in image.cores
        ],
    }


def _write_queue(queue: Queue) -> Json:
    def side(side: Side) -> Json:
        fields = side._asdict() | {"dtype": Tag(side.dtype).name}
        return {name: value for name, value in fields.items() if value is not None}

    transfers = [
        {name: value for name, value in transfer._asdict().items() if value}
        | {"src": side(transfer.src), "dst": side(transfer.dst)}
        for transfer in queue.transfers
    ]
    return {"semaphores": queue.semaphores, "transfers": transfers}


def read_manifest(
    manifest: Json,
    constants: dict[int, Bits],
    streams: list[dict[EngineType, bytes]],
    known: InstructionSet,
) -> Image:
    fp8_form = DType(manifest["fp8_form"])
    _require(fp8_form in FP8_FORMS, f"{fp8_form} is not an FP8 form")
    cores = tuple(map(_read_core, manifest["cores"], streams))
    arch, interface = get_target(manifest["chip"]), _read_interface(manifest, constants)
    _require(0 < len(cores) <= arch.board.device.num_cores, f"it holds {len(cores)} cores")
    for core in cores:
        _require(
            interface.variables.keys() >= set(core.variables), "a core names a missing variable"
        )
    return Image(arch, known, interface, fp8_form, cores)


def _read_interface(manifest: Json, constants: dict[int, Bits]) -> Interface:
    variables = {
        _of(int, entry["id"]): Variable(
            _of(str, entry["name"]), DType(entry["dtype"]), _sizes(entry["shape"])
        )
        for entry in manifest["variables"]
    }
    arguments = _ints(manifest["arguments"])
    prints = {_of(int, id): _of(str, prefix) for id, prefix in manifest.get("prints", ())}
    named = {*arguments, *constants, *prints}
    _require(variables.keys() >= named, "it names a variable that it lacks")
    constants = {
        id: bits if bits.ndim else np.broadcast_to(bits, variables[id].shape)
        for id, bits in constants.items()
    }
    for id, constant in constants.items():
        _require(constant.nbytes == variables[id].nbytes, f"constant {id} has the wrong size")
    results = tuple(_read_result(entry, variables) for entry in manifest["results"])
    structure.build(manifest["structure"], results)
    name = _of(str, manifest["name"])
    return Interface(name, variables, arguments, results, manifest["structure"], constants, prints)


def _read_result(entry: Json, variables: dict[int, Variable]) -> Result:
    dtype, offset = DType(entry["dtype"]), _of(int, entry["offset"])
    view = View(dtype, offset, _sizes(entry["shape"]), _ints(entry["strides"]))
    _require(all(abs(stride) < 1 << 48 for stride in view.strides), "a stride is out of bounds")
    low, high = view.byte_extent()
    _require(low >= 0 and high <= variables[entry["variable"]].nbytes, "a result is out of bounds")
    return Result(entry["variable"], view)


def _read_core(core: Json, streams: dict[EngineType, bytes]) -> CoreImage:
    sets = _ints(core["activation_sets"])
    _require(ALL_SETS.issuperset(sets), "it names an unknown activation set")
    queues = {name: _read_queue(queue) for name, queue in _of(dict, core["queues"]).items()}
    groups = tuple(tuple(map(_ints, lists)) for lists in core.get("replica_groups", ()))
    return CoreImage(
        streams, queues, sets, variables=_ints(core["variables"]), replica_groups=groups
    )


def _read_queue(queue: Json) -> Queue:
    semaphores = _ints(queue["semaphores"])
    exist = bool(semaphores) and all(0 <= number < COMMON.num_semaphores for number in semaphores)
    _require(exist, "a queue lacks valid semaphores")
    return Queue(semaphores, tuple(map(_read_transfer, queue["transfers"])))


def _read_transfer(transfer: Json) -> Transfer:
    transpose = _sizes(_of(dict, transfer).get("transpose", []))
    sides = _read_side(transfer["src"]), _read_side(transfer["dst"])
    return Transfer(*sides, transpose, _of(bool, transfer.get("adds", False)))


def _read_side(side: Json) -> Side:
    variable, offset, run = _ints([side["variable"], side["offset"], side["run"]])
    steps, counts = _ints(side["steps"]), _sizes(side["counts"])
    _require(len(steps) == len(counts) <= QUEUED_RANK, "a transfer has a malformed pattern")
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
        tuple(SourceLine(_of(str, file), _of(int, line)) for file, line in stack)
        for stack in debug["stacks"]
    ]

    for number, iteration in enumerate(debug.get("iterations", ())):
        stacks[number] = in_iteration(stacks[number], _of(str, iteration))

    def sources(core: Json) -> dict[EngineType, list[Stack]]:
        return {e: [stacks[n] for n in core.get(e.internal_name, ())] for e in DATAPATH_ENGINES}

    def tile(entry: Json) -> TileInfo:
        return TileInfo(
            _of(str, entry["name"]),
            stacks[entry["source"]],
            Memory(entry["memory"]),
            range(*_ints(entry["partitions"])),
            range(*_ints(entry["span"])),
            _of(int, entry["origin"]),
            DType(entry["dtype"]),
            _of(bool, entry["is_manual"]),
            _ints(entry["packed_reads"]),
            _ints(entry["packed_writes"]),
        )

    guards = debug.get("guards") or [[] for _ in image.cores]
    cores = tuple(
        replace(
            core,
            sources=sources(_of(dict, lines)),
            tiles=tuple(map(tile, tiles)),
            guards={_of(int, use): tuple(map(_read_guard, each)) for use, each in own},
        )
        for core, lines, tiles, own in zip(
            image.cores, debug["cores"], debug["tiles"], guards, strict=True
        )
    )
    variables = {_of(int, id): stacks[number] for id, number in debug["variables"]}
    return replace(image, cores=cores, interface=replace(image.interface, sources=variables))


def _read_guard(entry: list[Any]) -> Guard:
    most, last, is_fault, tensor, index = entry
    address = None if index is None else _of(int, index)
    return Guard(_of(int, most), _of(int, last), _of(bool, is_fault), _of(str, tensor), address)


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def _of(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r} stands where {kind.__name__} belongs")
    return value


def _ints(values: Any) -> tuple[int, ...]:
    return tuple(_of(int, value) for value in _of(list, values))


def _sizes(values: Any) -> tuple[int, ...]:
    sizes = _ints(values)
    _require(min(sizes, default=1) > 0, f"{values} holds a size below one")
    return sizes
