"""Reading textual IR so that every op knows its line."""

from xdsl.context import Context
from xdsl.dialects import get_all_dialects

from neuron_mlir.dialects import all_dialects
from neuron_mlir.parsing.reader import read_module

__all__ = ["make_context", "read_module"]


def make_context() -> Context:
    """A context that knows our dialects and xDSL's, and loads each when it meets it."""
    ctx = Context()
    for name, loader in (get_all_dialects() | all_dialects()).items():
        ctx.register_dialect(name, loader)
    return ctx
