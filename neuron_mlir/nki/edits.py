"""Forgetting what was read from a source file, once it has been edited and loaded again.

An edit alone changes nothing, since the running code is still that of the old text.
"""

import linecache
import os
from collections.abc import Callable
from types import CodeType
from weakref import WeakValueDictionary

from neuron_mlir.driver.cache import forget_programs
from neuron_mlir.sources import assigned_name

on_edit: list[Callable[[], None]] = [assigned_name.cache_clear, forget_programs]
"""Each clears something that was derived from source text."""

_seen = WeakValueDictionary[int, CodeType]()  # by identity, since code is slow to compare
_versions: dict[str, tuple[int, int]] = {}


def notice(code: CodeType) -> None:
    """Call this with running code before its source is read."""
    if id(code) in _seen:
        return
    _seen[id(code)], file = code, code.co_filename
    try:
        status = os.stat(file)
    except (OSError, ValueError):  # it comes from no file
        return
    version = status.st_mtime_ns, status.st_size
    if _versions.setdefault(file, version) != version:
        _versions[file] = version
        linecache.checkcache(file)
        for forget in on_edit:
            forget()
