"""Kernels, and calling one."""

import copy
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from neuron_mlir import progress
from neuron_mlir.arch import Arch, default_target, get_target
from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.driver.delivery import deliver
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.frameworks import is_exporting
from neuron_mlir.driver.launch import launch
from neuron_mlir.frameworks.jax_calls import call_from_jax, is_traced_by_jax
from neuron_mlir.nki import legacy, measuring
from neuron_mlir.nki.language.assignment import assign
from neuron_mlir.nki.loops import test_of_while
from neuron_mlir.nki.misuse import as_error
from neuron_mlir.reference import unrounded
from neuron_mlir.tracing.kernels import traced, without_data
from neuron_mlir.tracing.orderings import Schedule, schedule_of
from neuron_mlir.tracing.trace import FrontEnd, is_tracing
from neuron_mlir.tracing.views import whole_numbers


class Kernel:
    """A function that runs on the device. `kernel[2]` launches it on two cores."""

    front_end = FrontEnd(assign, test_of_while, as_error)

    def __init__(self, function: Callable[..., Any], grid: tuple[int, ...] = ()) -> None:
        functools.update_wrapper(self, function)
        vars(self).pop("_get_func", None)  # that of a kernel which `function` wraps
        self.func = function
        self.grid = grid
        self.schedule: Schedule = ()

    def target(self) -> Arch:
        return default_target()

    def inlined(self) -> Callable[..., Any]:
        """What a call from another kernel runs."""
        return self.func

    def with_schedule(self, edges: Any) -> "Kernel":
        """A copy in which, for each pair of names, the first instruction waits for the second."""
        scheduled = copy.copy(self)
        try:
            scheduled.schedule = schedule_of(edges)
        except Error as error:
            raise error.at(caller()) from None
        return scheduled

    @entry_point
    def __getitem__(self, grid: Any) -> "Kernel":
        try:
            sizes = whole_numbers(grid, "a launch grid")
        except Error as error:
            raise error.at(caller()) from None
        launched = copy.copy(self)
        launched.grid = sizes
        return launched

    @entry_point
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return self.inlined()(*args, **kwargs)
        if is_exporting():
            from neuron_mlir.frameworks.pytorch.kernels import record  # and with it, linalg

            return record(self, args, kwargs)
        where = caller()
        with paused_gc(), progress.stage("compiling"):
            try:
                if is_traced_by_jax(args, kwargs):
                    return call_from_jax(self, args, kwargs, self.target(), where)
                module, arrays = traced(self, args, kwargs, self.target(), has_values=True)
            except Error as error:
                raise error.at(where) from None
            hbm = launch(module, arrays, {}, is_unrounded=unrounded.is_requested(), is_traced=True)
        return deliver(hbm, arrays, where)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle finds a function by its name, but `@jit` has given that name to a kernel."""
        state = {name: value for name, value in vars(self).items() if name != "_get_func"}
        holder: object = sys.modules.get(self.__module__)
        for name in getattr(self.func, "__qualname__", "").split("."):
            holder = getattr(holder, name, None)
        if isinstance(holder, Kernel) and holder.func is self.func:
            del state["func"], state["__wrapped__"]
            state["_get_func"] = holder._get_func
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if get_func := vars(self).pop("_get_func", None):
            self.func = self.__wrapped__ = get_func()

    @functools.cached_property
    def _get_func(self) -> Callable[[], Callable[..., Any]]:
        """A function that pickle does find by its name, and that cloudpickle can take by value."""
        func = self.func

        def get_func() -> Callable[..., Any]:
            return func

        get_func.__module__ = func.__module__
        get_func.__qualname__ = f"{func.__qualname__}._get_func"
        return get_func


def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Mark a function as a kernel. The vendor's options are accepted, and have no effect."""
    if "platform_target" in options:
        legacy.PLATFORM_TARGET.warning(caller()).issue()
    return jit if fn is None else as_kernel(fn)


def simulate(kernel: Callable[..., Any]) -> Kernel:
    """A callable that traces `kernel`, compiles it and runs its bundles, as a plain call does."""
    return as_kernel(kernel)


@entry_point
def trace(
    kernel: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    arch: str | None = None,
) -> ModuleOp:
    """The `nki` IR of `kernel(*args, **kwargs)`.

    The arrays become the function's arguments, and only their shapes and dtypes matter, so a meta
    tensor or a `jax.ShapeDtypeStruct` will do. Every other argument is a constant.
    """
    try:
        if not isinstance(args, tuple | list):
            raise Error("trace takes the kernel's arguments as a tuple", "bad-argument")
        launched = as_kernel(kernel)
        target = launched.target() if arch is None else get_target(arch)
        return traced(launched, *without_data(launched.func, args, kwargs or {}), target)[0]
    except Error as error:
        raise error.at(caller()) from None


def as_kernel(function: Any, kind: type[Kernel] = Kernel) -> Kernel:
    function = function.kernel if isinstance(function, measuring.Measured) else function
    legacy.require_current(function)
    if not callable(function):
        message = f"a kernel is a function, not a {type(function).__name__}"
        raise Error(message, "bad-argument", caller())
    return function if isinstance(function, Kernel) else kind(function)


baremetal, benchmark, profile = measuring.launchers(lambda function, _: as_kernel(function))
