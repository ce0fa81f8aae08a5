"""Memory that costs only what is used of it. SBUF and PSUM span 36 MiB for each core."""

import mmap
from collections import defaultdict

import numpy as np

from neuron_mlir.arch.model import Psumbuf, Statebuf
from neuron_mlir.numerics.operand import Bytes

_FEW_CORES = 2
_MOST_SPARES = 2 * _FEW_CORES  # of one size, since PSUM's marks are as large as PSUM
_HUGE_PAGES_FROM = 1 << 22  # the size at which NumPy asks for them
_STRIP = 2048

_spares: defaultdict[int, list[Bytes]] = defaultdict(list)
"""Memories of finished runs, by size. New pages take longer to get than a small kernel to run."""


class Partitions:
    """A memory that is as large as its address window, so that an address indexes it directly.

    Its bytes get their first value only when an operand comes to reach them.
    """

    def __init__(self, geometry: Statebuf | Psumbuf, fresh: int, cores: int) -> None:
        """`cores` is their number in the job."""
        size, self._is_kept = geometry.num_partitions * geometry.partition_step, cores <= _FEW_CORES
        self.bytes = _any_bytes(size) if self._is_kept else zeroed_memory(size)
        self._strips = self.bytes.reshape(geometry.num_partitions, -1, _STRIP)
        self._fresh, self._is_bare = fresh, np.ones(self._strips.shape[:2], np.bool_)
        self._is_filled = bytearray(self._strips.shape[1])
        """For each strip, whether that holds of all partitions, which is quicker to ask."""

    def reach(self, top: int, bottom: int, low: int, high: int) -> Bytes:
        """All of it, with bytes [low, high) of partitions [top, bottom) ready for use."""
        first, end = low // _STRIP, -(-high // _STRIP)
        if self._is_filled.find(0, first, end) >= 0:
            box = np.s_[top:bottom, first:end]
            if (is_bare := self._is_bare[box]).any():
                self._strips[box][... if is_bare.all() else is_bare] = self._fresh
                is_bare.fill(False)
                self._is_filled[first:end] = (~self._is_bare[:, first:end].any(axis=0)).tobytes()
        return self.bytes

    def release(self) -> None:
        """Let another run have it. What has been bound to it then tells only where it lay."""
        if self._is_kept and len(spares := _spares[len(self.bytes)]) < _MOST_SPARES:
            spares.append(self.bytes)
        self._is_kept = False


def _any_bytes(size: int) -> Bytes:
    try:
        return _spares[size].pop()
    except IndexError:
        return np.empty(size, np.uint8)


def zeroed_memory(size: int) -> Bytes:
    """In NumPy's huge pages, one byte in each partition would bring in all of SBUF."""
    if size < _HUGE_PAGES_FROM:
        return np.zeros(size, np.uint8)
    try:
        return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
    except OSError:
        raise MemoryError(f"unable to map {size:,} bytes") from None
