"""Memory that costs only the pages that are written. SBUF and PSUM span 36 MiB for each core."""

import atexit
import mmap
import os
import tempfile
from functools import cache
from typing import IO

import numpy as np

from neuron_mlir.numerics.operand import Bytes, fresh_memory

_FEW_CORES = 2
_HUGE_PAGES_FROM = 1 << 22  # the size at which NumPy asks for them
_SPARE_DESCRIPTORS = 64  # a mapping holds one, and the process needs some of its own


def on_chip_memory(size: int, cores: int) -> Bytes:
    """Fresh memory. Among many cores it shares its pages with the others' until it is written."""
    if cores > _FEW_CORES and os.name == "posix":
        try:
            template = _template(size).fileno()
            os.close(first_free := os.dup(template))
            if first_free + _SPARE_DESCRIPTORS < os.sysconf("SC_OPEN_MAX"):
                pages = mmap.mmap(template, size, access=mmap.ACCESS_COPY)
                return np.frombuffer(pages, np.uint8)
        except OSError:  # no room for the file, or no descriptor left
            pass
    return fresh_memory(size)


def zeroed_memory(size: int) -> Bytes:
    """In NumPy's huge pages, one byte in each partition would bring in all of SBUF."""
    if size < _HUGE_PAGES_FROM:
        return np.zeros(size, np.uint8)
    try:
        return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
    except OSError:
        raise MemoryError(f"unable to map {size:,} bytes") from None


@cache
def _template(size: int) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (it serves until the process ends)
    atexit.register(file.close)
    file.write(fresh_memory(size).data)
    file.flush()
    return file
