"""Forgetting what was read from a source file, once it has been edited and loaded again.

An edit alone changes nothing, since the running code is still that of the old text.
"""

import linecache
import os
from collections.abc import Callable
from functools import cache, lru_cache
from types import CodeType
from typing import TypeVar
from weakref import WeakValueDictionary

from neuron_mlir.driver.cache import forget_programs
from neuron_mlir.sources import assigned_name

_T = TypeVar("_T")


class _Seen:
    def __init__(self) -> None:
        self.code = WeakValueDictionary[
            int, CodeType
        ]()  # by identity, since code is slow to compare
        self.versions: dict[str, tuple[int, int]] = {}


_seen = cache(_Seen)


def per_version(function: Callable[..., _T]) -> Callable[..., _T]:
    """Remember what is derived from a file, its last argument, until `notice` finds that edited."""
    remembered = lru_cache(4096)(lambda version, *given: function(*given))
    return lambda *given: remembered(_seen().versions.get(given[-1]), *given)


def notice(code: CodeType) -> None:
    """Call this with running code before its source is read."""
    if id(code) in (seen := _seen()).code:
        return
    seen.code[id(code)], file = code, code.co_filename
    try:
        status = os.stat(file)
    except (OSError, ValueError):  # it comes from no file
        return
    version = status.st_mtime_ns, status.st_size
    if seen.versions.setdefault(file, version) != version:
        seen.versions[file] = version
        linecache.checkcache(file)
        assigned_name.cache_clear()
        forget_programs()
