"""Kernels: tracing one by running its Python, and calling one."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, SSAValue

from neuron_mlir import progress
from neuron_mlir.arch import Arch, Feature, Memory, default_target, get_target
from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error, caller, one_of
from neuron_mlir.dialects.neuron import AllocOp, Buffer, ResultOp, buffer_of, buffer_type
from neuron_mlir.dialects.neuron.cores import set_core
from neuron_mlir.dialects.neuron.kernels import make_kernel, set_arch
from neuron_mlir.dialects.neuron.locations import location_of, stack_of
from neuron_mlir.driver.delivery import deliver
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.launch import launch
from neuron_mlir.nki import edits, legacy, printing, subset, tracing
from neuron_mlir.nki.arguments import map_arrays
from neuron_mlir.nki.doubts import Probe, Traced, settle
from neuron_mlir.nki.launches import check_configuration
from neuron_mlir.nki.loops import require_closed
from neuron_mlir.nki.memory import MemoryRegion
from neuron_mlir.nki.misuse import as_error
from neuron_mlir.nki.orderings import Schedule, require_known, schedule_of
from neuron_mlir.nki.python_state import Snapshot
from neuron_mlir.nki.sharing import share
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.nki.tracing import Trace
from neuron_mlir.nki.views import whole_numbers
from neuron_mlir.numerics.arrays import Array, dtype_of
from neuron_mlir.reference import unrounded
from neuron_mlir.sources import SourceLine, Stack
from neuron_mlir.wire import structure


class Kernel:
    """A function that runs on the device. `kernel[2]` launches it on two cores."""

    def __init__(self, function: Callable[..., Any], grid: tuple[int, ...] = ()) -> None:
        functools.update_wrapper(self, function)
        vars(self).pop("_get_func", None)  # that of a kernel which `function` wraps
        self.func = function
        self.grid = grid
        self.schedule: Schedule = ()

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
        if tracing.is_tracing():
            return self.func(*args, **kwargs)  # a kernel called from a kernel is inlined
        where = caller()
        with paused_gc(), progress.stage("compiling"):
            try:
                module, arrays = traced(self, args, kwargs, default_target(), has_values=True)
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

    The arrays become the function's arguments, and only their shapes and dtypes matter. Every
    other argument is a constant.
    """
    try:
        if not isinstance(args, tuple | list):
            raise Error("trace takes the kernel's arguments as a tuple", "bad-argument")
        target = default_target() if arch is None else get_target(arch)
        return traced(as_kernel(kernel), args, kwargs or {}, target)[0]
    except Error as error:
        raise error.at(caller()) from None


def as_kernel(function: Any) -> Kernel:
    legacy.require_current(function)
    if not callable(function):
        message = f"a kernel is a function, not a {type(function).__name__}"
        raise Error(message, "bad-argument", caller())
    return function if isinstance(function, Kernel) else Kernel(function)


def traced(
    kernel: Kernel,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    arch: Arch,
    *,
    has_values: bool = False,
) -> tuple[ModuleOp, list[Array]]:
    """The module, and the arrays that its arguments stand for. Each core is traced by itself."""
    count, name = prod(kernel.grid), getattr(kernel.func, "__name__", "kernel")
    available = arch.board.device.num_cores if arch.has(Feature.CORE_PAIRS) else 1
    if min(kernel.grid, default=1) < 1 or count > available:
        message = f"on {arch} a kernel runs on {one_of(range(1, available + 1))} core"
        raise Error(
            f"{message}{'s' * (available > 1)}, not {list(kernel.grid)}", "unsupported-on-target"
        )
    traces: list[Trace] = []
    functions = []
    types: list[Attribute] = []  # found first, since a block copies its arguments to add one
    bind_call(kernel.func, args, kwargs, lambda array, path: types.append(_type_of(array, path)))

    def new_trace(earlier: Sequence[Trace], probe: Probe | None = None) -> Trace:
        checks, entry = has_values and not probe, sys._getframe(1)
        return Trace(
            arch,
            kernel.grid,
            entry,
            earlier,
            argument_types=types,
            checks_target=checks,
            probe=probe,
        )

    def retrace(probe: Probe) -> Traced:
        again = new_trace(traces[:-1], probe)
        try:
            returns = _trace_core(kernel.func, args, kwargs, again, has_values=False)[1]
        except Exception as failure:
            return Traced(again.block, again.hoisted, None, again.growth.count, failure)
        return Traced(again.block, again.hoisted, returns, again.growth.count)

    for core in range(count):
        traces.append(trace := new_trace(traces))
        arrays, returns = _trace_core(kernel.func, args, kwargs, trace, has_values)
        if trace.doubts:
            state = Snapshot([kernel.func, args, kwargs])
            first = Traced(trace.block, trace.hoisted, returns, trace.growth.count)
            for warning in settle(trace.doubts, first, retrace, state):
                trace.report(warning)
        for names in kernel.schedule:
            tracing.require_order(trace, *map(trace.orderings.call_named, names))
        functions.append(
            make_kernel(f"{name}.core{core}" if core else name, trace.block, list(arrays), returns)
        )
    check_configuration(traces[0], _definition(kernel.func))
    require_known(kernel.schedule, [trace.orderings for trace in traces])
    module = ModuleOp([*(share(traces) if count > 1 else ()), *functions])
    module.location = location_of(_definition(kernel.func))
    for core, function in enumerate(functions):
        function.location = module.location
        if count > 1:
            set_core(function, core)
    set_arch(module, arch)
    return module, list(arrays.values())


def _type_of(array: Array, path: str) -> Attribute:
    try:
        buffer = Buffer(Memory.HBM, dtype_of(array.dtype), array.shape)
    except Error as error:
        raise Error(f"argument {path!r}: {error.message}", error.code) from None
    if not array.size:
        raise Error(f"argument {path!r} has the empty shape {array.shape}", "bad-shape")
    return buffer_type(buffer)


def _trace_core(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    trace: Trace,
    has_values: bool,
) -> tuple[dict[str, Array], Any]:
    """Fill the trace's block. Returns its arguments by name, and how its results nest."""
    home = _definition(function)
    arrays: dict[str, Array] = {}
    arguments = iter(trace.block.args)

    def as_argument(array: Array, path: str) -> NkiTensor:
        arrays[path], value = array, next(arguments)
        return NkiTensor.over(value, MemoryRegion.shared_hbm, path)

    bound = bind_call(function, args, kwargs, as_argument)
    values = list(arrays.values()) if has_values else None
    with (
        tracing.tracing(trace),
        printing.showing(trace, values),
        paused_gc(),
        progress.stage(trace.growth.status),
    ):
        if not (trace.core or trace.probe):
            for restriction, stack in subset.findings(function, bound, home):
                trace.warn_of(restriction, stack)
        try:
            returned = function(*bound.args, **bound.kwargs)
            require_closed(trace)
            results, returns = _results(returned, trace, home)
        except Exception as failure:
            if (error := as_error(failure)) is not None:
                trace.errors.add(error.at(home).with_traceback(failure.__traceback__))
            trace.errors.raise_any()  # the kernel's own exception may follow from one of those
            raise
    trace.errors.raise_any()
    if not (trace.core or trace.probe) and (warning := trace.growth.warning()):
        warning.stack = warning.stack or home
        warning.issue()

    trace.add(ReturnOp.create(operands=results, location=location_of(home)))
    return arrays, returns


def bind_call(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    convert: Callable[[Array, str], Any],
) -> inspect.BoundArguments:
    """The call with each array converted, in the order of the program's arguments."""
    name = getattr(function, "__name__", "kernel")
    try:
        bound = inspect.signature(function).bind(*args, **kwargs)
    except TypeError as reason:
        raise Error(f"cannot call {name}: {reason}", "bad-argument") from None
    for parameter, value in bound.arguments.items():
        is_keywords = bound.signature.parameters[parameter].kind is inspect.Parameter.VAR_KEYWORD
        bound.arguments[parameter] = (
            {key: map_arrays(item, key, convert) for key, item in value.items()}
            if is_keywords
            else map_arrays(value, parameter, convert)
        )
    return bound


def _definition(function: Callable[..., Any]) -> Stack:
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    if code is None:
        return caller()
    edits.notice(code)
    return (SourceLine(code.co_filename, code.co_firstlineno),)


def _results(returned: Any, trace: Trace, home: Stack) -> tuple[list[SSAValue], Any]:
    results: list[SSAValue] = []

    def index_of(value: object) -> int | None:
        if not isinstance(value, NkiTensor):
            return None
        if value.is_indirect():
            message = "the kernel returns a view with a dynamic offset"
            raise Error(f"{message}; copy it to a tensor of its own", "bad-result")
        buffer, pattern = value.as_ref()
        if buffer_of(buffer).memory is not Memory.HBM:
            message = f"the kernel returns a tile in {value.buffer.name.upper()}"
            raise Error(f"{message}; store it to a tensor in nl.shared_hbm", "bad-result")
        if value.buffer is not MemoryRegion.shared_hbm and isinstance(buffer.owner, AllocOp):
            trace.warn_of(legacy.PRIVATE_RESULT, stack_of(buffer.owner) or home)
        if pattern.data != buffer_of(buffer).whole:
            trace.add(view := ResultOp.of(buffer, pattern.data, location_of(home)))
            buffer = view.result
        results.append(buffer)
        return len(results) - 1

    is_nothing = isinstance(returned, tracing.NkiInstruction)  # as in `return nisa.dma_copy(...)`
    return results, structure.describe(None if is_nothing else returned, index_of)
