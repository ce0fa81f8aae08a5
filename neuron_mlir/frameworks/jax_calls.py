"""A kernel inside `jax.jit`: it is compiled while JAX traces, and run by a callback."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument

from neuron_mlir.arch import Arch
from neuron_mlir.diagnostics import warn
from neuron_mlir.dialects.neuron import Instruction
from neuron_mlir.driver.cache import machine_for
from neuron_mlir.driver.delivery import deliver
from neuron_mlir.driver.frameworks import as_array
from neuron_mlir.driver.launch import DONE_BY_TRACING, launch
from neuron_mlir.driver.options import current_options, using_options
from neuron_mlir.numerics.casts import numpy_dtype
from neuron_mlir.sources import Stack
from neuron_mlir.tracing.arguments import map_leaves
from neuron_mlir.tracing.kernels import Launch, bind_call, traced, without_data
from neuron_mlir.wire import structure
from neuron_mlir.wire.image import Interface


def is_traced_by_jax(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    if (jax := sys.modules.get("jax")) is None:
        return False
    found: list[bool] = []

    def note(value: Any, name: str) -> Any:
        found.append(isinstance(value, jax.core.Tracer))
        return value

    map_leaves((args, kwargs), "", note)
    return any(found)


def call_from_jax(
    kernel: Launch, args: Sequence[Any], kwargs: Mapping[str, Any], arch: Arch, where: Stack
) -> Any:
    """Faults of the kernel's text are raised now. Those of its data come from the callback."""
    jax, options = sys.modules["jax"], current_options()
    operands: list[Any] = []

    def collect(value: Any, name: str) -> Any:
        if isinstance(value, jax.core.Tracer) or isinstance(
            value := as_array(value, name), np.ndarray
        ):
            operands.append(value)
        return value

    bind_call(kernel.func, args, kwargs, lambda array, _: array, collect)
    module, _ = traced(kernel, *without_data(kernel.func, args, kwargs), arch, checks_target=True)
    interface = machine_for(module.clone(), DONE_BY_TRACING).interface
    for name in _written_in_vain(module, interface):
        message = f"the kernel writes {name!r}, but JAX's arrays are read-only; return it"
        warn(message, "read-only", where)

    def run(*given: Any) -> list[Any]:
        arrays = [np.array(array) for array in given]
        with using_options(options):
            hbm = launch(module.clone(), arrays, {}, is_traced=True)
        deliver(hbm, arrays, where)
        return list(hbm.results())

    shapes = [
        jax.ShapeDtypeStruct(view.shape, numpy_dtype(view.dtype)) for _, view in interface.results
    ]
    results = jax.pure_callback(run, shapes, *operands, vmap_method="sequential")
    return structure.build(interface.structure, results)


def _written_in_vain(module: ModuleOp, interface: Interface) -> list[str]:
    ops = (op for op in module.walk() if isinstance(op, Instruction))
    written = {each.buffer for op in ops for each in op.touches if each.writes}
    positions = {value.index for value in written if isinstance(value, BlockArgument)}
    lost = {interface.arguments[i] for i in positions} - {
        each.variable for each in interface.results
    }
    return [interface.variables[id].name for id in sorted(lost)]
