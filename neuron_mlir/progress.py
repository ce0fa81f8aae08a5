"""A line on the terminal for work that takes long. Anywhere else, nothing is written.

A thread asks the innermost stage how far it is, so the work itself pays nothing.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

_QUIET_SECONDS = 2.0
_TICK_SECONDS = 0.25


class Status(NamedTuple):
    text: str
    share: float | None = None
    """How much is done, if that is known."""


Poll = Callable[[], Status | None]
"""None hides the line for now."""

_stages: list[Poll] = []


@contextmanager
def stage(poll: Poll | str) -> Iterator[None]:
    """The quiet seconds count from the start of the outermost stage."""
    is_watched = bool(_stages) or (sys.stderr is not None and sys.stderr.isatty())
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


def _watch(ended: threading.Event) -> None:
    if ended.wait(_QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.live import Live
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console, words = Console(stderr=True), TextColumn("{task.description}", markup=False)
    bar = Progress(BarColumn(20), TaskProgressColumn(), words, console=console)
    # What the script prints appears above the line, unless it goes elsewhere.
    line = Live(
        bar,
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    try:
        while console.is_interactive and not ended.is_set():
            if status := next((poll() for poll in _stages[-1:]), None):
                task = bar.add_task(status.text, total=None if status.share is None else 1)
                bar.update(task, completed=status.share or 0)
                line.start()
                line.refresh()
                bar.remove_task(task)
            else:
                line.stop()
            ended.wait(_TICK_SECONDS)
    finally:
        line.stop()
