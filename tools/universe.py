"""The `xdsl.universe` entry point, through which `xdsl-opt` finds our dialects, passes and target.

Every xDSL tool loads it at its start, so it only names things: they are imported on first use.
That is also the one chance to correct how the tool reads floats, before it reads any.
"""

from functools import partial
from pkgutil import resolve_name

from xdsl.universe import Universe

from neuron_mlir.dialects import all_dialects
from neuron_mlir.parsing.literals import correct_stock_parser
from neuron_mlir.passes.catalogue import all_passes

correct_stock_parser()

UNIVERSE = Universe(
    all_dialects=all_dialects(),
    all_passes=all_passes(),
    all_targets={
        "nki-python": partial(resolve_name, "neuron_mlir.passes.nki.python:NkiPythonTarget")
    },
)
