"""How every command ends: diagnostics without tracebacks, and an exit status."""

import argparse
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from neuron_mlir.diagnostics import WARNING_CODES, Error, KernelWarning, one_of
from neuron_mlir.limits import out_of_host_memory
from neuron_mlir.sources import SourceLine, source_text

Filter = tuple[Literal["error", "ignore"], str]


def add_reporting_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("diagnostics").add_argument
    add("--format", choices=["text", "json"], default="text", help="json: an object on each line")
    for action, verb in (("ignore", "silence a warning"), ("error", "make a warning an error")):
        add(
            "--allow" if action == "ignore" else "--deny",
            dest="filters",
            action="append",
            default=[],
            type=partial(_filter, action),
            metavar="CODE",
            help=f"{verb}, by its code or `all`",
        )


def _filter(action: str, code: str) -> tuple[str, str]:
    if code not in (*WARNING_CODES, "all"):
        raise argparse.ArgumentTypeError(
            f"{code!r} is no warning; use {one_of([*WARNING_CODES, 'all'])}"
        )
    return action, code


def run_command(
    name: str,
    command: Callable[[], int | None],
    *,
    as_json: bool = False,
    filters: Sequence[Filter] = (),
) -> int:
    """Run `command`, printing its `Error` or warnings on stderr, and return the exit status."""
    show_others = warnings.showwarning

    def report(diagnostic: Error | KernelWarning, severity: str) -> None:
        sys.stdout.flush()
        text = (
            diagnostic.render(severity)
            if diagnostic.stack
            else f"{name}: {diagnostic.render(severity)}"
        )
        print(_as_json(diagnostic, severity) if as_json else text, file=sys.stderr)

    def show(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        if isinstance(message, KernelWarning):
            report(message, message.severity)
        else:
            show_others(message, *args, **kwargs)

    with warnings.catch_warnings():
        warnings.showwarning = show
        for action, code in filters:
            pattern = "" if code == "all" else rf".*\[{re.escape(code)}\]"
            warnings.filterwarnings(action, pattern, KernelWarning)
        try:
            status = command() or 0
            sys.stdout.flush()
        except (Error, KernelWarning) as error:
            for each in (error, *(error.others if isinstance(error, Error) else ())):
                report(each, Error.severity)
            return 1
        except MemoryError as failure:
            report(out_of_host_memory(failure.with_traceback(None)), Error.severity)
            return 1
        except BrokenPipeError:  # a pager or `head` has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
    return status


def _as_json(diagnostic: Error | KernelWarning, severity: str) -> str:
    def place(where: SourceLine | None) -> dict[str, object]:
        file, line = where or (None, 0)
        return {
            "file": file,
            "line": line or None,
            "source": (where and source_text(where)) or None,
        }

    head = {"severity": severity, "code": diagnostic.code, "message": diagnostic.message}
    notes = [{"message": message, **place(where)} for message, where in diagnostic.all_notes()]
    return json.dumps({**head, **place(next(iter(diagnostic.stack), None)), "notes": notes})
