"""StableHLO's usual printed form, which JAX's own copy of MLIR turns into the generic one."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.sources import SourceLine

DIALECTS = ("stablehlo.", "chlo.", "sdy.")
"""Their ops and attributes are read as unregistered ones."""


class UsualForm(Exception):
    """An op of these dialects is not in its generic form."""

    def __init__(self, position: int) -> None:
        self.position = position


def generic_text(module: Any) -> str:
    """Of a module in JAX's bindings of MLIR."""
    return str(module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True))


def in_generic_form(text: str, where: SourceLine) -> str:
    """Each op keeps its line as its location. `where` is the first that needs this."""
    if not find_spec("jax"):
        message = "reading StableHLO in this form needs JAX; run `pip install jax`, or print the"
        raise Error(f"{message} module with --mlir-print-op-generic", "syntax", (where,))
    mlir = import_module("jax.interpreters.mlir")
    try:
        with mlir.make_ir_context():
            generic = generic_text(mlir.ir.Module.parse(text))
    except mlir.ir.MLIRError as failure:
        first = failure.error_diagnostics[0]
        line = re.search(r'"-":(\d+)', str(first.location))
        raise Error(
            first.message, "syntax", (where._replace(line=int(line[1])) if line else where,)
        ) from None
    escaped = "".join(f"\\{byte:02X}" for byte in where.file.encode())
    return generic.replace('loc("-":', f'loc("{escaped}":')
