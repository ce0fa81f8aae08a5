"""A line on the terminal for work that takes long. Anywhere else, nothing is written.

A thread asks the innermost stage how far it is, so the work itself pays nothing.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import NamedTuple

_QUIET_SECONDS = 2.0
_TICK_SECONDS = 0.25
_BAR_WIDTH = 20
_ERASE, _SAVE_CURSOR, _RESTORE_CURSOR = (
    "\x1b[K",
    "\x1b7\x1b[?7l",
    "\x1b[?7h\x1b8",
)  # nor wrap meanwhile


class Status(NamedTuple):
    text: str
    share: float | None = None
    """How much is done, if that is known."""


Poll = Callable[[], Status | None]
"""None hides the line for now."""

_stages: ContextVar[list[Poll] | None] = ContextVar("stages", default=None)


@contextmanager
def stage(poll: Poll | str) -> Iterator[None]:
    """The quiet seconds count from the start of the outermost stage."""
    with _watched() if (outer := _stages.get()) is None else nullcontext(outer) as stages:
        stages.append((lambda: Status(poll)) if isinstance(poll, str) else poll)
        try:
            yield
        finally:
            stages.pop()


@contextmanager
def _watched() -> Iterator[list[Poll]]:
    stages, ended = list[Poll](), threading.Event()
    watcher = threading.Thread(target=_watch, args=[stages, ended], daemon=True)
    token = _stages.set(stages)
    with suppress(AttributeError, ValueError):  # a script's own kind of stream, or a closed one
        if sys.stderr.isatty() and threading.current_thread() is threading.main_thread():
            watcher.start()
    try:
        yield stages
    finally:
        _stages.reset(token)
        ended.set()
        if watcher.ident:
            watcher.join()


def _watch(stages: list[Poll], ended: threading.Event) -> None:
    """It draws to the right of the cursor, since `rich.live` would erase an unfinished line."""
    if ended.wait(_QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.progress_bar import ProgressBar

    console = Console(file=sys.stderr, markup=False, highlight=False, soft_wrap=True)
    with suppress(OSError, ValueError):  # the terminal may go away
        while not console.is_dumb_terminal:
            status = None if ended.is_set() else next((poll() for poll in stages[-1:]), None)
            with console.capture() as line:
                if status and status.share is not None:
                    console.print(
                        ProgressBar(1, status.share, _BAR_WIDTH), f"{status.share:5.0%} ", end=""
                    )
                console.print(status.text if status else "", end="")
            console.file.write(
                _ERASE + (f"{_SAVE_CURSOR}{line.get()}{_RESTORE_CURSOR}" if status else "")
            )
            console.file.flush()
            if status is None and ended.is_set():
                return
            ended.wait(_TICK_SECONDS)
