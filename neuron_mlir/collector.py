"""Holding back Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_gc() -> Iterator[None]:
    """Imports and IR make little garbage but many objects, which it would scan again and again."""
    if was_enabled := gc.isenabled():  # else another thread may be about to end its pause
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
