"""Settings that hold for the duration of a `with`, such as those of a command's flags."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Ambient(Generic[_T]):
    """Each thread has its own. Unlike with a `ContextVar`, a script's threads see the script's."""

    def __init__(self, default: _T) -> None:
        self._default, self._by_thread = default, dict[threading.Thread, _T]()

    def get(self) -> _T:
        inherited = self._by_thread.get(threading.main_thread(), self._default)
        return self._by_thread.get(threading.current_thread(), inherited)

    @contextmanager
    def holding(self, value: _T) -> Iterator[None]:
        thread = threading.current_thread()
        earlier = {thread: self._by_thread[thread]} if thread in self._by_thread else {}
        self._by_thread[thread] = value
        try:
            yield
        finally:
            del self._by_thread[thread]
            self._by_thread.update(earlier)
