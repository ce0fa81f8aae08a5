"""Tracing a kernel by running its Python."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any, Protocol

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, SSAValue

from neuron_mlir import progress
from neuron_mlir.arch import Arch, Feature, Memory
from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error, caller, one_of
from neuron_mlir.dialects.neuron import AllocOp, Buffer, ResultOp, buffer_of, buffer_type
from neuron_mlir.dialects.neuron.cores import set_core
from neuron_mlir.dialects.neuron.kernels import make_kernel, set_arch
from neuron_mlir.dialects.neuron.locations import location_of, stack_of
from neuron_mlir.driver.frameworks import as_array, as_blank
from neuron_mlir.numerics.arrays import Array, dtype_of
from neuron_mlir.portability import LEGACY_MODULE
from neuron_mlir.sources import SourceLine, Stack
from neuron_mlir.tracing import edits, printing, restrictions, subset
from neuron_mlir.tracing.arguments import Reader, map_arrays
from neuron_mlir.tracing.doubts import Probe, Traced, settle
from neuron_mlir.tracing.launches import check_configuration
from neuron_mlir.tracing.loops import require_closed
from neuron_mlir.tracing.memory import MemoryRegion
from neuron_mlir.tracing.orderings import Schedule, require_known
from neuron_mlir.tracing.python_state import Snapshot
from neuron_mlir.tracing.sharing import share
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import FrontEnd, NkiInstruction, Trace, recording, require_order
from neuron_mlir.wire import structure


class Launch(Protocol):
    front_end: FrontEnd
    func: Callable[..., Any]
    grid: tuple[int, ...]
    schedule: Schedule


def traced(
    kernel: Launch,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    arch: Arch,
    *,
    has_values: bool = False,
    checks_target: bool = False,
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
        checks, entry = (has_values or checks_target) and not probe, sys._getframe(1)
        return Trace(
            kernel.front_end,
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
            require_order(trace, *map(trace.orderings.call_named, names))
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
    if not kernel.front_end.is_current:
        module.attributes[LEGACY_MODULE] = UnitAttr()
    traces.clear()  # each holds this frame, and through it every op
    del trace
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
        recording(trace),
        printing.showing(trace, values),
        paused_gc(),
        progress.stage(trace.growth.status),
    ):
        if trace.front_end.is_current and not (trace.core or trace.probe):
            for restriction, stack in subset.findings(function, bound, home):
                trace.warn_of(restriction, stack)
        try:
            returned = trace.front_end.run(function, bound.args, bound.kwargs)
            require_closed(trace)
            results, returns = _results(returned, trace, home)
        except Exception as failure:
            if (error := trace.front_end.as_error(failure)) is not None:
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
    read: Reader = as_array,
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
            {key: map_arrays(item, key, convert, read) for key, item in value.items()}
            if is_keywords
            else map_arrays(value, parameter, convert, read)
        )
    return bound


def without_data(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Sequence[Any], Mapping[str, Any]]:
    """The call with only the shape and the dtype of each array, which may have no more."""
    bound = bind_call(function, args, kwargs, lambda blank, _: blank, as_blank)
    return bound.args, bound.kwargs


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
            trace.warn_of(restrictions.PRIVATE_RESULT, stack_of(buffer.owner) or home)
        if pattern.data != buffer_of(buffer).whole:
            trace.add(view := ResultOp.of(buffer, pattern.data, location_of(home)))
            buffer = view.result
        results.append(buffer)
        return len(results) - 1

    is_nothing = isinstance(returned, NkiInstruction)  # as in `return nisa.dma_copy(...)`
    return results, structure.describe(None if is_nothing else returned, index_of)
