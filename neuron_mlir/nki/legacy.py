"""What has left the current API, and what took its place."""

from typing import NoReturn

from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.portability import MIGRATION_GUIDE, Restriction

_LAUNCH_IT = "launch on two cores with kernel[2](...)"
NAMES = {
    "arange": "index with slices or .ap, and make values with nisa.iota",
    "mgrid": "index with slices or .ap",
    "par_dim": "give the size as it is, in dimension 0",
    "loop_reduce": "accumulate in a tile with nisa.tensor_tensor",
    "atomic_rmw": "add in HBM with nisa.dma_compute",
    "spmd_dim": _LAUNCH_IT,
    "nc": _LAUNCH_IT,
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


def refuse(name: str) -> NoReturn:
    raise LegacyName(
        f"{name} belongs to the legacy API of NKI 0.1, and `import nki` gives the current one; "
        f"import neuronxcc.nki throughout the kernel, or {NAMES[name.rpartition('.')[2]]}",
        "legacy-api",
        caller(),
    )


def require_current(kernel: object) -> None:
    """Refuse what the decorators of an installed `neuronxcc` have made."""
    if type(kernel).__module__.startswith("neuronxcc."):
        message = "this kernel was made by the installed neuronxcc"
        raise Error(f"{message}; call install_nki() before importing it", "legacy-api", caller())
