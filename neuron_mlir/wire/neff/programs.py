"""A package as an `Image`, and edited streams back into their package.

Each core has a folder with a `def.json`, which names its other files. Inputs and outputs of one
name are one tensor on both cores. Scratch variables get bytes of their own, though they overlap on
the chip.
"""

import json
import posixpath
from collections import defaultdict
from typing import Any

import numpy as np

from neuron_mlir.arch import COMMON, EngineType, get_target
from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.arrays import read_npy
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.dtypes import FP8_FORMS, DType
from neuron_mlir.numerics.segments import SegmentTables
from neuron_mlir.numerics.views import View
from neuron_mlir.sources import Stack
from neuron_mlir.wire.activation_tables import ALL_SETS
from neuron_mlir.wire.addresses import PEER_SBUF_VARIABLE, SBUF_VARIABLE
from neuron_mlir.wire.fields import BUNDLE_BYTES
from neuron_mlir.wire.image import CoreImage, Image, Interface, Queue, Result, Variable
from neuron_mlir.wire.instruction_set import InstructionSet
from neuron_mlir.wire.json_values import Json, ints, of, require, sizes
from neuron_mlir.wire.neff.descriptors import (
    dtype_named,
    dtypes_of,
    read_descriptor,
    refused,
    require_known,
)
from neuron_mlir.wire.neff.package import Package
from neuron_mlir.wire.structure import default_structure
from neuron_mlir.wire.transfers import Block

_CHIPS = {"sunda": "trn1", "cayman": "trn2", "mariana": "trn3"}
_SCRATCH = ("virtual", "tmp-buf")
_ENGINES = {
    EngineType.PE: "pe",
    EngineType.ACTIVATION: "act",
    EngineType.POOL: "pool",
    EngineType.DVE: "dve",
    EngineType.SP: "sp",
}


class _Folder:
    """The files of one core."""

    def __init__(self, package: Package, definition: str) -> None:
        self._members, self._name = package.members, posixpath.dirname(definition)
        self.definition: Json = json.loads(package.members[definition])

    def path(self, file: str) -> str:
        return posixpath.join(self._name, file)

    def read(self, file: str) -> bytes:
        return self._members[self.path(file)]

    def json(self, file: str) -> Json:
        return of(dict, json.loads(self.read(file)))

    def has(self, file: str) -> bool:
        return self.path(file) in self._members


def _folders(package: Package) -> list[_Folder]:
    if "kelf-1.json" in package.members:
        raise refused("several programs")
    graphs = json.loads(package.members["kelf-0.json"])["graphs"]
    return [_Folder(package, graph["definition"]) for graph in graphs]


def image_of(package: Package, name: str, known: InstructionSet) -> Image:
    target = json.loads(package.members["kelf-0.json"])["target"]
    if target not in _CHIPS:
        raise refused(f"the target {target!r}")
    arch, folders, tensors = get_target(_CHIPS[target]), _folders(package), _Tensors()
    require(0 < len(folders) <= arch.board.device.num_cores, f"it holds {len(folders)} cores")
    cores = tuple(_core(folder, number, tensors) for number, folder in enumerate(folders))
    return Image(arch, known, tensors.interface(name), _fp8_form(tensors, folders[0]), cores)


def _fp8_form(tensors: "_Tensors", folder: _Folder) -> DType:
    """The one that a tensor or a transfer names, or else the one that conversions are set to."""
    named = tensors.transferred | {variable.dtype for variable in tensors.variables.values()}
    if len(forms := named.intersection(FP8_FORMS)) > 1:
        raise refused(f"both {' and '.join(FP8_FORMS)}")
    is_extended = folder.definition.get("fp8_conversion_config", {}).get("fp8_range_extension")
    return forms.pop() if forms else DType.float8_e4m3fn if is_extended else DType.float8_e4m3


class _Tensors:
    """The variables of all cores."""

    def __init__(self) -> None:
        self.variables: dict[int, Variable] = {}
        self.transferred: set[DType] = set()
        self.of_first_core: dict[str, int] = {}
        """The ids of its scratch."""
        self._constants: dict[int, Bits] = {}
        self._ids: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """By type and name."""

    def id_of(self, name: str, entry: Json, folder: _Folder, described: Json) -> int:
        kind, id = entry["type"], len(self.variables) + 1
        if entry.get("ops"):
            raise refused(f"a variable {name!r} with operations of its own")
        is_sbuf = kind in ("remote", "state-buffer") and name in ("SB{0}", "SB{1}")
        if kind == "remote" and not is_sbuf:
            return self._remote(name, entry["size"])
        if kind not in ("input", "output", "file", "dge-table", *_SCRATCH) and not is_sbuf:
            raise refused(f"a variable of type {kind!r}")
        variable = Variable(name, DType.uint8, sizes([entry.get("size", 1)]))
        if kind in ("input", "output"):
            tensor = described[name]
            variable = Variable(name, dtype_named(tensor["dtype"]), sizes(tensor["tf_shape"]))
            require(variable.nbytes == entry["size"], f"{name!r} has two different sizes")
            id = self._ids[kind].get(name, id)
            require(self.variables.get(id, variable) == variable, f"the cores differ on {name!r}")
        elif kind == "file":
            self._constants[id] = _constant(folder, entry["file_name"], variable.nbytes)
        self.variables[id] = variable
        self._ids[kind].setdefault(name, id)
        return id

    def _remote(self, name: str, size: int) -> int:
        """Its name is that of the first core's scratch, and then `{0}`."""
        if (id := self.of_first_core.get(name.removesuffix("{0}"))) is None:
            raise refused(f"a remote variable {name!r} that is no scratch of the first core")
        require(self.variables[id].nbytes == size, f"the cores differ on {name!r}")
        return id

    def interface(self, name: str) -> Interface:
        results = tuple(
            Result(id, View.dense(*self.variables[id][1:])) for id in self._ids["output"].values()
        )
        arguments, structure = tuple(self._ids["input"].values()), default_structure(len(results))
        return Interface(name, self.variables, arguments, results, structure, self._constants)


def _constant(folder: _Folder, file: str, size: int) -> Bits:
    data = folder.read(file)
    data = read_npy(data).tobytes("A") if file.endswith(".npy") else data
    require(len(data) == size, f"{file} holds {len(data):,} bytes, not {size:,}")
    return np.frombuffer(data, np.uint8)


def _core(folder: _Folder, number: int, tensors: _Tensors) -> CoreImage:
    definition, described = folder.definition, folder.json("tensor_map.json")
    entries = sorted(definition["var"].items(), key=lambda pair: pair[1]["var_id"])
    own = {name: entry["var_id"] for name, entry in entries}
    require([*own.values()] == [*range(len(own))], "its variables are not numbered from 0")
    require(entries[SBUF_VARIABLE][1]["type"] == "state-buffer", "variable 0 is not SBUF")
    ids = tuple(tensors.id_of(name, entry, folder, described) for name, entry in entries[1:])
    if number == 0:
        named = zip(entries[1:], ids, strict=True)
        tensors.of_first_core = {name: id for (name, e), id in named if e["type"] in _SCRATCH}
    tables = [ints(entry["list"]) for _, entry in entries if entry["type"] == "dge-table"]
    if len(tables) > 1:
        raise refused("several tables of variables")
    own |= {f"SB{{{number}}}": SBUF_VARIABLE, f"SB{{{1 - number}}}": PEER_SBUF_VARIABLE}

    streams = {engine: folder.read(definition[f"{key}_instr"]) for engine, key in _ENGINES.items()}
    for engine, stream in streams.items():
        require(not len(stream) % BUNDLE_BYTES, f"the stream of {engine.internal_name} is cut off")
    listings = {key: folder.json(definition[key]) for key in _ENGINES.values()}
    sets, activation_tables = _activation_sets(folder, listings["act"])
    transfers = [entry for listing in listings.values() for entry in listing.get("dma", ())]
    tensors.transferred.update(*(dtypes_of(each) for entry in transfers for each in entry["desc"]))
    return CoreImage(
        streams,
        _queues(transfers, own),
        sets,
        {engine: _sources(folder, key) for engine, key in _ENGINES.items()},
        variables=ids,
        replica_groups=tuple(
            tuple(map(ints, each)) for each in definition.get("replica_groups", ())
        ),
        table=tables[0] if tables else (),
        activation_tables=activation_tables,
    )


def _queues(transfers: list[Json], ids: dict[str, int]) -> dict[str, Queue]:
    listed: defaultdict[str, list[Json]] = defaultdict(list)
    for entry in transfers:
        listed[of(str, entry.get("instance_name") or entry["queue"])].append(entry)
    queues = {}
    for name, entries in listed.items():
        entries.sort(key=lambda entry: entry["id"])
        require([e["id"] for e in entries] == [*range(len(entries))], f"{name!r} skips a transfer")
        semaphores = ints([entry["semaphore"] for entry in entries])
        require(set(semaphores) <= set(range(COMMON.num_semaphores)), "a semaphore does not exist")
        rotation = tuple(dict.fromkeys(semaphores))
        rotates = semaphores[len(rotation) :] == semaphores[: -len(rotation)]
        blocks = tuple(_block(entry, ids) for entry in entries)
        queues[name] = Queue(rotation if rotates else semaphores, blocks)
    return queues


def _block(entry: Json, ids: dict[str, int]) -> Block:
    require_known(entry, {"id", "queue", "instance_name", "semaphore", "desc"})
    require(bool(entry["desc"]), "a transfer has no descriptor")
    return tuple(each for descriptor in entry["desc"] for each in read_descriptor(descriptor, ids))


def _activation_sets(
    folder: _Folder, listing: Json
) -> tuple[tuple[int, ...], dict[int, SegmentTables]]:
    """A set's place in the catalogue that the file carries is its number in ours."""
    if not (names := listing.get("activation_function_sets")):
        return (), {}
    catalogue = folder.json(listing.get("act_info", "act_info.json"))["act_func_sets"]
    numbers = {entry["name"]: number for number, entry in enumerate(catalogue)}
    tables = {}
    for name in names:
        if numbers[name] not in ALL_SETS:
            raise refused(f"the activation set {name!r}")
        files = [
            catalogue[numbers[name]].get(k, "") for k in ("bkt_bin", "ctrl_bin", "profile_json")
        ]
        if all(map(folder.has, files)):
            tables[numbers[name]] = SegmentTables(*map(folder.read, files))
    return tuple(numbers[name] for name in names), tables


def _debug_files(folder: _Folder, key: str) -> list[str]:
    lists = (folder.definition.get(f"{key}_{kind}") for kind in ("asm_dbg", "dbg"))
    files: list[Any] = [each[0] for each in lists if isinstance(each, list) and each]
    return [file for file in files if isinstance(file, str) and folder.has(file)]


def _sources(folder: _Folder, key: str) -> list[Stack]:
    from neuron_mlir.wire.neff.source_lines import source_lines  # protobuf is slow to import

    files = _debug_files(folder, key)
    return source_lines(*map(folder.read, files)) if len(files) == 2 else []


def with_streams(package: Package, image: Image) -> Package:
    """The package with the streams of `image`, which must differ from it in nothing else."""
    original = image_of(package, image.interface.name, image.instruction_set)
    theirs, ours = _surroundings(original), _surroundings(image)
    if differing := [what for what in theirs if theirs[what] != ours[what]]:
        message = f"only streams can be put back, but this program's {differing[0]} differ too"
        raise Error(message, "unsupported")
    members = dict(package.members)
    for folder, old, new in zip(_folders(package), original.cores, image.cores, strict=True):
        for engine, key in _ENGINES.items():
            members[folder.path(folder.definition[f"{key}_instr"])] = new.streams[engine]
            if len(new.streams[engine]) != len(old.streams[engine]):  # its lines would be astray
                members |= {folder.path(file): b"" for file in _debug_files(folder, key)[:1]}
    return package._replace(members=members)


def _surroundings(image: Image) -> dict[str, object]:
    interface = image.interface
    return {
        "chip and cores": (image.arch.name, len(image.cores)),
        "variables": ([v[1:] for v in interface.variables.values()], interface.arguments),
        "results": interface.results,
        "constants": {id: bits.tobytes() for id, bits in interface.constants.items()},
        "queues": [core.queues for core in image.cores],
        "tables": [(c.table, c.activation_sets, c.replica_groups) for c in image.cores],
    }
