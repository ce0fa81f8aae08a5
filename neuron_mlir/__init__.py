"""An open compiler and instruction-level simulator for AWS Trainium kernels.

The names here, the `nki` modules, and the dialect and pass classes are the public surface.
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error, KernelWarning

if TYPE_CHECKING:
    from neuron_mlir.driver.compiler import compile
    from neuron_mlir.driver.program import Program, load
    from neuron_mlir.frameworks.jax_import import from_jax
    from neuron_mlir.frameworks.pytorch.importer import from_torch
    from neuron_mlir.nki.kernel import trace
    from neuron_mlir.nki.ranks import simulate_ranks
    from neuron_mlir.nki.sweeps import sweep

__all__ = [
    "Error",
    "KernelWarning",
    "Program",
    "compile",
    "from_jax",
    "from_torch",
    "install_nki",
    "load",
    "simulate_ranks",
    "sweep",
    "trace",
]

# Imported on first use, so that loading a program does not pay for the compiler.
_HOMES = {
    "Program": "driver.program",
    "load": "driver.program",
    "compile": "driver.compiler",
    "from_jax": "frameworks.jax_import",
    "from_torch": "frameworks.pytorch.importer",
    "trace": "nki.kernel",
    "simulate_ranks": "nki.ranks",
    "sweep": "nki.sweeps",
}
_NKI_MODULES = ("", ".collectives", ".isa", ".isa.constants", ".language", ".typing")


def install_nki() -> None:
    """Make `import nki` yield `neuron_mlir.nki` in this process, and in those that it spawns.

    `neuronxcc.nki` becomes `neuron_mlir.legacy`. `torch_xla`, `torch_neuronx` and `neuron_dtypes`
    get stand-ins if they are not installed.
    """
    with paused_gc():
        for name in _NKI_MODULES:
            sys.modules[f"nki{name}"] = import_module(f"{__name__}.nki{name}")
    sys.modules["nki.dtype"] = sys.modules["nki"].dtype  # a type in annotations, yet also imported
    import_module(f"{__name__}.nki.supplied").install()
    if (folder := str(Path(__file__).with_name("nki") / "importable")) not in sys.path:
        sys.path.insert(1, folder)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
