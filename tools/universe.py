"""The `xdsl.universe` entry point, through which `xdsl-opt` finds our dialects, passes and target.

Every xDSL tool loads it at its start, so it only names things: they are imported on first use.
That is also the one chance to correct how the tool reads floats, before it reads any.
"""

import sys
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from types import TracebackType

from xdsl.universe import Universe
from xdsl.utils.exceptions import VerifyException

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import all_dialects
from neuron_mlir.parsing.literals import correct_stock_parser
from neuron_mlir.passes.catalogue import all_passes


def _report_plainly(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    """`xdsl-opt` lets every exception through, and a traceback would bury what ours say."""
    if not isinstance(error, Error | VerifyException) or not kind.__module__.startswith(
        "neuron_mlir"
    ):
        return sys.__excepthook__(kind, error, traceback)
    lines = (
        [error.render("error")]
        if isinstance(error, Error)
        else [f"error: {error}", *getattr(error, "__notes__", ())]
    )
    print(*lines, sep="\n", file=sys.stderr)


if Path(sys.argv[0]).stem == "xdsl-opt":
    sys.excepthook = _report_plainly
correct_stock_parser()

UNIVERSE = Universe(
    all_dialects=all_dialects(),
    all_passes=all_passes(),
    all_targets={
        "nki-python": partial(resolve_name, "neuron_mlir.passes.nki.python:NkiPythonTarget")
    },
)
