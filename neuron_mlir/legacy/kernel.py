"""Legacy kernels, and the ways to launch one."""

import copy
import functools
from collections.abc import Callable
from typing import Any

from neuron_mlir.arch import Arch, get_target
from neuron_mlir.diagnostics import Error, caller, one_of
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.legacy.grids import LaunchGrid
from neuron_mlir.legacy.instances import run_instances
from neuron_mlir.legacy.loops import with_returns_hoisted
from neuron_mlir.nki import kernel as current
from neuron_mlir.nki import measuring, misuse
from neuron_mlir.tracing.trace import FrontEnd

_MODES = ("auto", "simulation", "baremetal", "benchmark", "profile", "jax", "torchxla", "trace")


class Kernel(current.Kernel):
    """`kernel[a, b]` runs its instances in turn on one core, unless an axis has an `nl.nc`."""

    launch_grid = LaunchGrid()
    platform: str | None = None
    places_by_hand = True
    is_simulated = False
    """The vendor's simulator lets a kernel return a tile."""

    @property
    def front_end(self) -> FrontEnd:  # type: ignore[override]
        run = functools.partial(
            run_instances,
            grid=self.launch_grid,
            places_by_hand=self.places_by_hand,
            may_return_tiles=self.is_simulated,
        )
        return current.Kernel.front_end._replace(as_error=_as_error, run=run, is_current=False)

    def target(self) -> Arch:
        return get_target(self.platform) if self.platform else super().target()

    def inlined(self) -> Callable[..., Any]:
        return with_returns_hoisted(self.func)

    @entry_point
    def __getitem__(self, grid: Any) -> Any:
        try:
            launch_grid = LaunchGrid.of(grid)
        except Error as error:
            raise error.at(caller()) from None
        return changed(self, launch_grid=launch_grid, grid=launch_grid.cores)


def _as_error(failure: Exception) -> Error | None:
    """Each operation reports a bad call of itself."""
    return None if isinstance(failure, TypeError) else misuse.as_error(failure)


def changed(function: Any, **settings: Any) -> Any:
    """A copy with other settings. A kernel of the current API stays as it is."""
    kernel = current.as_kernel(function, Kernel)
    if isinstance(kernel, Kernel):
        vars(kernel := copy.copy(kernel)).update(settings)
    return kernel


def _for_platform(function: Any, options: dict[str, Any]) -> Any:
    platform = options.get("platform_target")
    return changed(function, **({"platform": platform} if platform else {}))


def jit(func: Any = None, mode: str = "auto", **options: Any) -> Any:
    """Mark a function as a kernel. Every mode simulates, and `platform_target` picks the chip."""
    if mode not in _MODES:
        raise Error(f"mode is {one_of(_MODES)}, not {mode!r}", "bad-argument", caller())
    if func is None:
        return functools.partial(jit, mode=mode, **options)
    kernel = changed(_for_platform(func, options), is_simulated=mode == "simulation")
    launcher = {"baremetal": baremetal, "benchmark": benchmark, "profile": profile}.get(mode)
    return launcher(kernel, **options) if launcher else kernel


def trace(func: Any = None, **options: Any) -> Any:
    """An older name of `jit`."""
    return jit(func, **options)


def simulate_kernel(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a plain function, a decorated one or `kernel[grid]`."""
    return changed(kernel, is_simulated=True)(*args, **kwargs)


baremetal, benchmark, profile = measuring.launchers(_for_platform)
