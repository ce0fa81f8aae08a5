"""The `.nprog` file: a zip of a JSON manifest, constants, bare bundles and a debug section.

A NEFF is read through here too.
"""

import io
import json
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from neuron_mlir.arch import DATAPATH_ENGINES, EngineType
from neuron_mlir.diagnostics import Error
from neuron_mlir.files import FileUses, read_bytes, write_bytes
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.arrays import read_npy
from neuron_mlir.sources import SourceLine
from neuron_mlir.wire import manifest
from neuron_mlir.wire.fields import BUNDLE_BYTES
from neuron_mlir.wire.image import Image
from neuron_mlir.wire.instruction_set import InstructionSet
from neuron_mlir.wire.neff.package import is_named_neff, is_package, pack, unpack
from neuron_mlir.wire.neff.programs import image_of, with_streams
from neuron_mlir.wire.upgrades import VERSION, upgraded_image

_MANIFEST, _DEBUG = "manifest.json", "debug.json"
_LARGE = 1 << 16  # bytes of a constant. Weights hardly compress, and trying takes long
_MALFORMED = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    LookupError,
    RuntimeError,  # zipfile's answer to encryption and to unknown compression
    TypeError,
    AttributeError,
    OverflowError,
    OSError,  # from a decompressor, or an offset before the start
    ValueError,
)


def _stream_member(core: int, engine: EngineType) -> str:
    return f"core{core}/{engine.internal_name}.bin"


def _constant_member(variable: int) -> str:
    return f"constants/{variable}.npy"


def write_image(image: Image, path: str | PathLike[str]) -> None:
    members = {_MANIFEST: json.dumps(manifest.write_manifest(image)).encode()}
    for variable, constant in image.interface.constants.items():
        stored = constant if any(constant.strides) else constant.flat[0]  # a splat's one element
        np.save(npy := io.BytesIO(), stored, allow_pickle=False)
        members[_constant_member(variable)] = npy.getvalue()
    weights = {name for name in members if name != _MANIFEST and len(members[name]) > _LARGE}
    for number, core in enumerate(image.cores):
        members |= {_stream_member(number, engine): data for engine, data in core.streams.items()}
    members[_DEBUG] = json.dumps(manifest.write_debug(image)).encode()

    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            # A bare ZipInfo has a fixed date, so equal programs give equal files.
            method = zipfile.ZIP_STORED if name in weights else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), data, method)
    write_bytes(path, packed.getvalue())


def read_image(path: str | PathLike[str], known: InstructionSet) -> Image:
    """Of a `.nprog`, or of a NEFF."""
    data = _within_limit(path)
    if is_package(data) or is_named_neff(path):
        with _reading(path, "NEFF"):
            return image_of(unpack(data), Path(path).stem, known)
    with _reading(path, ".nprog"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        return _read(archive, known)


def write_like(image: Image, path: str | PathLike[str], like: str | PathLike[str]) -> None:
    """Put its streams into a copy of the NEFF that it came from."""
    (files := FileUses()).reads(like, "like=")
    files.writes(path, "save")
    with _reading(like, "NEFF"):
        package = with_streams(unpack(_within_limit(like)), image)
    write_bytes(path, pack(package))


def _within_limit(path: str | PathLike[str]) -> bytes:
    if os.path.isfile(path):
        with _reading(path, "program"):
            Limit.unpacked_bytes.require(Path(path).stat().st_size, "this file's size is")
    return read_bytes(path)


@contextmanager
def _reading(path: str | PathLike[str], kind: str) -> Iterator[None]:
    where = (SourceLine(str(path)),)
    try:
        yield
    except Error as error:
        raise error.at(where) from None
    except _MALFORMED as reason:
        problem = f"it lacks {reason}" if isinstance(reason, KeyError) else reason
        raise Error(f"this is not a valid {kind} file: {problem}", "bad-program", where) from None


def _read(archive: zipfile.ZipFile, known: InstructionSet) -> Image:
    def member(name: str) -> bytes:
        if name not in archive.namelist():
            raise KeyError(name)
        return archive.read(name)

    def stream(core: int, engine: EngineType) -> bytes:
        data = member(name := _stream_member(core, engine))
        if len(data) % BUNDLE_BYTES:
            raise ValueError(f"{name} ends in the middle of a bundle")
        return data

    Limit.unpacked_bytes.require(sum(i.file_size for i in archive.infolist()), "this unpacks to")
    contents = json.loads(member(_MANIFEST))
    if contents["format"] != manifest.FORMAT:
        raise ValueError("its manifest is of another format")
    if contents["version"] not in range(1, VERSION + 1):
        raise Error(
            f"this program has format version {contents['version']}, "
            f"and this release reads versions up to {VERSION}",
            "bad-program",
        )
    constants = {
        variable: read_npy(member(_constant_member(variable))) for variable in contents["constants"]
    }
    cores = range(len(contents["cores"]))
    streams = [{engine: stream(core, engine) for engine in DATAPATH_ENGINES} for core in cores]
    image = manifest.read_manifest(contents, constants, streams, known)
    image = upgraded_image(image) if contents["version"] == 1 else image
    has_debug = _DEBUG in archive.namelist()
    return manifest.with_debug(image, json.loads(member(_DEBUG))) if has_debug else image
