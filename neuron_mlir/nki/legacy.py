"""What has left the API, above all `neuronxcc.nki`. Only its annotations are still in use."""

import sys
import traceback
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import NoReturn

from neuron_mlir.diagnostics import Error, is_internal
from neuron_mlir.nki import typing
from neuron_mlir.portability import MIGRATION_GUIDE, Restriction
from neuron_mlir.sources import SourceLine

_ROOT, _PACKAGE, _TYPING = "neuronxcc", "neuronxcc.nki", "neuronxcc.nki.typing"

_CALL_IT = "call the kernel that nki.jit returns"
_TIME_IT = "for an estimate of its time, run the script with neuron-run --profile"
_LAUNCH_IT = "launch on two cores with kernel[2](...)"
NAMES = {
    "arange": "index with slices or .ap, and make values with nisa.iota",
    "mgrid": "index with slices or .ap",
    "par_dim": "dimension 0 is the partition axis, so give its size as it is",
    "loop_reduce": "accumulate in a tile with nisa.tensor_tensor",
    "atomic_rmw": "add in HBM with nisa.dma_compute",
    "spmd_dim": _LAUNCH_IT,
    "nc": _LAUNCH_IT,
    "baremetal": _CALL_IT,
    "benchmark": _TIME_IT,
    "profile": _TIME_IT,
    "simulate_kernel": "write nki.simulate(kernel)(...)",
}
"""What a half-migrated kernel most often looks for in the current modules, and what to do."""

_PATTERN = "pass pattern, offset and channel_multiplier"
_REMOVED = {
    ("nisa", "mask"): ("0.2", "slice the operands to the valid part"),
    ("nl", "mask"): ("0.2", "slice the operands to the valid part"),
    ("nisa.memset", "shape"): ("0.2", "allocate the tile and pass it as dst"),
    ("nisa.iota", "expr"): ("0.2", _PATTERN),
    ("nisa.affine_select", "pred"): ("0.2", _PATTERN),
    ("nisa.nc_matmul", "is_moving_zero"): ("0.2", "it is now is_moving_onezero"),
    ("nisa.nc_matmul", "psumAccumulateFlag"): ("0.2", "use accumulate"),
    ("nisa.sendrecv", "use_gpsimd_dma"): ("0.3", "pass dma_engine=nisa.dma_engine.gpsimd_dma"),
    ("nl.affine_range", "precise_schedule"): ("0.2", "order instructions with nl.no_reorder"),
}
"""Arguments of a function or a whole module, by the vendor's release notes. `isa/older.py` has
those that still work."""

PLATFORM_TARGET = Restriction(
    "since NKI 0.3, nki.jit takes no platform_target, and here it has no effect",
    MIGRATION_GUIDE,
    "set NEURON_PLATFORM_TARGET_OVERRIDE",
)


def removal(owner: str, name: str) -> str | None:
    """When a name left the API, and what took its place."""
    entry = _REMOVED.get((owner, name)) or _REMOVED.get((owner.partition(".")[0], name))
    return entry and "NKI {} removed it; {}".format(*entry)


class LegacyName(Error, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


class LegacyModule(Error, ImportError):
    """Also an ImportError, so that code which tries both generations falls back."""


def refuse(name: str, kind: type[Error] = LegacyName) -> NoReturn:
    frame, line = next(
        (frame, line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if not is_internal(frame.f_globals) and "importlib" not in frame.f_code.co_filename
    )
    port = "port the kernel with the vendor's NKI migration guide"
    raise kind(
        f"{name} belongs to the legacy API of NKI 0.1 (neuronxcc.nki), and neuron-mlir runs "
        "kernels written for NKI 0.2 to 0.6 (`import nki`, instructions with dst first); "
        + NAMES.get(name.rpartition(".")[2], port),
        "legacy-api",
        (SourceLine(frame.f_code.co_filename, line),),
    )


class _Importer:
    """Last on `sys.meta_path`, so it supplies only what no installed package does."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in (_ROOT, _PACKAGE) and not name.startswith(f"{_PACKAGE}."):
            return None
        return ModuleSpec(name, self, is_package=name != _TYPING)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The default kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == _TYPING:
            vars(module).update({name: getattr(typing, name) for name in typing.__all__})
        elif module.__name__ == _PACKAGE:
            vars(module)["__getattr__"] = lambda name: refuse(f"{_PACKAGE}.{name}")
        elif module.__name__ != _ROOT:
            refuse(module.__name__, LegacyModule)


_IMPORTER = _Importer()


def install() -> None:
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.append(_IMPORTER)


def require_current(kernel: object) -> None:
    """Refuse what the decorators of an installed `neuronxcc` have made."""
    if type(kernel).__module__.startswith(f"{_ROOT}."):
        refuse("this kernel", Error)
