"""An NKI kernel in a model. `torch.export` sees one op, which stands for its traced body."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import default_target
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import buffer_of
from neuron_mlir.dialects.neuron.kernels import (
    kernels_of,
    mark_kernel,
    structure_of,
    written_arguments,
)
from neuron_mlir.driver.frameworks import as_blank, optional
from neuron_mlir.frameworks.pytorch.results import unsupported
from neuron_mlir.passes.linalg.building import buffers
from neuron_mlir.passes.linalg.building.values import Value, emit
from neuron_mlir.tracing.kernels import Launch, bind_call, traced
from neuron_mlir.wire import structure

_TRACED: list[FuncOp] = []
"""An op can hold only a number, which is its kernel's place here."""


def record(launch: Launch, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """What the kernel returns, while a model is being exported."""
    torch, tensors = optional("torch"), list[Any]()

    def read(value: Any, name: str) -> Any:
        if isinstance(value, torch.Tensor | np.ndarray):
            tensors.append(value if torch.is_tensor(value) else torch.tensor(value))
        return as_blank(value, name)

    bound = bind_call(launch.func, args, kwargs, lambda blank, _: blank, read)
    kernel, *others = kernels_of(traced(launch, bound.args, bound.kwargs, default_target())[0])
    if others:
        raise unsupported("a kernel on two cores within a model, which runs on one")
    _TRACED.append(kernel)
    results, written = _op()(tensors, len(_TRACED) - 1), written_arguments(kernel)
    count = len(results) - len(written)
    for argument, contents in zip(written, results[count:], strict=True):
        tensors[argument.index].copy_(contents)
    return structure.build(structure_of(kernel), results[:count])


@cache
def _op() -> Any:
    """Its results are the kernel's, and then the arguments that the kernel writes."""
    torch = optional("torch")

    def without_data(tensors: Sequence[Any], number: int) -> list[Any]:
        kernel = _TRACED[number]
        made = map(buffer_of, (*_returned(kernel), *written_arguments(kernel)))
        return [torch.empty(shape, dtype=getattr(torch, dtype)) for _, dtype, shape in made]

    def refuse(tensors: Sequence[Any], number: int) -> list[Any]:
        raise Error("a model that was exported with a kernel runs only through from_torch", "usage")

    op = torch.library.custom_op(
        "neuron_mlir::kernel",
        refuse,
        mutates_args=(),
        schema="(Tensor[] tensors, int number) -> Tensor[]",
    )
    op.register_fake(without_data)
    return op


def _returned(kernel: FuncOp) -> Sequence[Any]:
    return end.operands if (end := kernel.get_return_op()) else ()


class Callees:
    def __init__(self) -> None:
        self.functions: list[FuncOp] = []

    def call(self, tensors: Sequence[Value], number: int) -> list[Value]:
        self.functions.append(kernel := _TRACED[number].clone())
        kernel.sym_name = StringAttr(f"{kernel.sym_name.data}_{len(self.functions)}")
        kernel.sym_visibility = StringAttr("private")
        mark_kernel(kernel)
        given = [
            buffers.holding(each, argument.type)
            for each, argument in zip(tensors, kernel.args, strict=True)
        ]
        call = emit(
            "func.call",
            given,
            kernel.function_type.outputs.data,
            callee=SymbolRefAttr(kernel.sym_name),
        )
        outcomes = (*call.results, *(given[each.index] for each in written_arguments(kernel)))
        return [buffers.read(each, buffer_of(each).dtype.value) for each in outcomes]
