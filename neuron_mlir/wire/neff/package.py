"""The container: a header of 1,024 bytes, then a gzipped tar archive. It stays in memory."""

import gzip
import hashlib
import io
import os
import struct
import tarfile
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from neuron_mlir.limits import Limit

_START, _HEADER_BYTES = struct.Struct("<QQ"), 1024
_MAGIC = _START.pack(2, _HEADER_BYTES)
_SIZE, _DIGESTS = slice(0x10, 0x18), (0xAC, 0xCC)


class Package(NamedTuple):
    header: bytes
    members: dict[str, bytes]


def is_package(data: bytes) -> bool:
    """It has no magic number, but starts with its version and the size of its header."""
    return data.startswith(_MAGIC)


def is_named_neff(path: str | PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".neff"


def is_neff(path: str | PathLike[str]) -> bool:
    """By its name or by its start. A pipe is not looked into, since that would use it up."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            if is_package(file.read(len(_MAGIC))):
                return True
    return is_named_neff(path)


class _Payload(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        Limit.unpacked_bytes.require(self.tell(), "this unpacks to at least")
        return super().read(size)


def unpack(data: bytes) -> Package:
    """The digest in its header is not checked, since several compilers get it wrong."""
    if not is_package(data):
        raise ValueError("it does not start with the header of one")
    end = _HEADER_BYTES + int.from_bytes(data[_SIZE], "little")
    if len(data) < end:
        raise ValueError(f"it is cut off after {len(data):,} of its {end:,} bytes")
    members, total = {}, 0
    with _Payload(fileobj=io.BytesIO(data[_HEADER_BYTES:end])) as payload:
        with tarfile.open(fileobj=payload, mode="r|") as archive:
            for member in archive:
                Limit.unpacked_bytes.require(
                    total := total + member.size, "this unpacks to at least"
                )
                if member.isfile() and (contents := archive.extractfile(member)):
                    members[member.name.removeprefix("./")] = contents.read()
        while payload.read(1 << 20):  # gzip's checksum comes last
            pass
    return Package(data[:_HEADER_BYTES], members)


def pack(package: Package) -> bytes:
    """As neuronx-cc 2.27 does, with no padding, and the payload's MD5 as both digests."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, contents in package.members.items():
            (member := tarfile.TarInfo(name)).size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    payload, header = gzip.compress(packed.getvalue(), 6, mtime=0), bytearray(package.header)
    header[_SIZE] = len(payload).to_bytes(8, "little")
    digest = hashlib.md5(payload, usedforsecurity=False).digest()
    for offset in _DIGESTS:
        header[offset : offset + len(digest)] = digest
    return bytes(header) + payload
