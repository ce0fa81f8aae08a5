"""nki-python: a module of the `nki` level, as source for the vendor's toolchain or for ours."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.target import Target

from neuron_mlir.arch import Arch
from neuron_mlir.dialects.neuron.cores import Cores, programs_of
from neuron_mlir.dialects.neuron.kernels import arch_of, verify
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.passes.nki.python.bodies import Body
from neuron_mlir.passes.nki.python.scope import Scope
from neuron_mlir.passes.nki.python.text import INDENT, Names, wrapped

_IMPORTS = {
    "ml_dtypes": "import ml_dtypes",
    "nki": "import nki",
    "ncc": "import nki.collectives as ncc",
    "nisa": "import nki.isa as nisa",
    "nl": "import nki.language as nl",
    "np": "import numpy as np",
}


@dataclass(frozen=True)
class NkiPythonTarget(Target):
    """Print each kernel as an `@nki.jit` function that takes its arrays by position."""

    name = "nki-python"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        verify(module)
        if not (programs := programs_of(module)):
            message = "this module has no kernel to print; for linalg, run convert-linalg-to-nki"
            raise error_at(module, message, "pass-order")
        names, arch = Names(), arch_of(module)
        source = "\n".join(line for cores in programs for line in _program(cores, names, arch))
        imports = (line for name, line in _IMPORTS.items() if f"{name}." in source)
        output.write("\n".join([*imports, source, ""]))


def _program(cores: Cores, names: Names, arch: Arch) -> Iterator[str]:
    function, scope = names.fresh(cores[0].sym_name.data), Scope(cores, names)
    bodies = [Body(scope, kernel, core) for core, kernel in enumerate(cores)]
    if len(bodies) == 1:
        launch, lines = "", list(bodies[0].lines(INDENT))
    else:
        launch, lines = f", launched as {function}[2](...)", list(scope.shared_allocations())
        for test, body in zip(("if nl.program_id(0) == 0:", "else:"), bodies, strict=True):
            lines += [INDENT + test, *body.lines(2 * INDENT)]
    if scope.constants:
        yield from ("", *scope.constants)
    yield from ("", "", "@nki.jit")
    yield from wrapped(f"def {function}", (name for name, _ in scope.parameters), "", ":")
    yield f'{INDENT}"""For {arch}{launch}.'
    yield ""
    for name, (_, dtype, shape) in scope.parameters:
        yield f"{INDENT}{name}: {dtype}{list(shape)}"
    yield f'{INDENT}"""'
    yield from lines
