"""How every command ends: diagnostics without tracebacks, and an exit status."""

import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

from neuron_mlir.diagnostics import Error, KernelWarning


def run_command(name: str, command: Callable[[], int | None]) -> int:
    """Run `command`, printing its `Error` or warnings on stderr, and return the exit status."""
    show_others = warnings.showwarning

    def report(diagnostic: Error | KernelWarning) -> None:
        sys.stdout.flush()
        print(diagnostic if diagnostic.stack else f"{name}: {diagnostic}", file=sys.stderr)

    def show(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        if isinstance(message, KernelWarning):
            report(message)
        else:
            show_others(message, *args, **kwargs)

    warnings.showwarning = show
    try:
        status = command() or 0
        sys.stdout.flush()
    except (Error, KernelWarning) as error:
        report(error)
        return 1
    except BrokenPipeError:  # a pager or `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    finally:
        warnings.showwarning = show_others
    return status
