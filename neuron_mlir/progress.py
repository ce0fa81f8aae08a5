"""A line on the terminal for work that takes long. Anywhere else, nothing is written.

A thread asks the innermost stage how far it is, so the work itself pays nothing.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple, TextIO

_QUIET_SECONDS = 2.0
_TICK_SECONDS = 0.25
_BAR_WIDTH = 20
_ERASE = "\x1b[K"
_IN_PLACE = "\x1b7\x1b[?7l{}\x1b[?7h\x1b8"  # without wrapping, and the cursor goes back


class Status(NamedTuple):
    text: str
    share: float | None = None
    """How much is done, if that is known."""

    def __str__(self) -> str:
        if self.share is None:
            return self.text
        return (
            f"{'#' * round(self.share * _BAR_WIDTH):.<{_BAR_WIDTH}} {self.share:4.0%} {self.text}"
        )


Poll = Callable[[], Status | None]
"""None hides the line for now."""

_stages: list[Poll] = []


@contextmanager
def stage(poll: Poll | str) -> Iterator[None]:
    """The quiet seconds count from the start of the outermost stage."""
    is_watched = bool(_stages) or _is_terminal(sys.stderr)
    if not is_watched or threading.current_thread() is not threading.main_thread():
        yield
        return
    ended = threading.Event()
    watcher = None if _stages else threading.Thread(target=_watch, args=[ended], daemon=True)
    _stages.append((lambda: Status(poll)) if isinstance(poll, str) else poll)
    try:
        if watcher:
            watcher.start()
        yield
    finally:
        _stages.pop()
        if watcher:
            ended.set()
            watcher.join()


def _is_terminal(stream: TextIO | None) -> bool:
    try:
        return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"
    except (AttributeError, ValueError):  # a script's own kind of stream, or a closed one
        return False


def _watch(ended: threading.Event) -> None:
    if ended.wait(_QUIET_SECONDS):
        return
    line = _Line(sys.stderr)
    with ExitStack() as undo, suppress(OSError, ValueError):  # the terminal may go away
        for stream in filter(_is_terminal, {sys.stdout, sys.stderr}):
            undo.enter_context(line.yielding_to(stream))
        while not ended.is_set():
            line.show(next((poll() for poll in _stages[-1:]), None))
            ended.wait(_TICK_SECONDS)
        line.show(None)


class _Line:
    """Text to the right of the cursor, so that a prompt or an unfinished line stays as it is.

    `rich.live` would not do: it rewraps what the script prints, and reads it as markup.
    """

    def __init__(self, terminal: TextIO) -> None:
        self._write, self._flush = terminal.write, terminal.flush
        self._lock, self._is_shown = threading.RLock(), False

    def show(self, status: Status | None) -> None:
        with self._lock:
            if status or self._is_shown:
                self._write(_ERASE + (_IN_PLACE.format(status) if status else ""))
                self._flush()
            self._is_shown = status is not None

    @contextmanager
    def yielding_to(self, stream: TextIO) -> Iterator[None]:
        """Erase the line before each write. Loggers hold the stream itself, so that is changed."""
        write, own = stream.write, getattr(stream, "__dict__", {})
        earlier = own.get("write")

        def erasing(text: str) -> int:
            with self._lock:
                self.show(None)
                return write(text)

        own["write"] = erasing
        try:
            yield
        finally:
            if earlier:
                own["write"] = earlier
            else:
                own.pop("write", None)
