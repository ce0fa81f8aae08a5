"""Which functions of a module become kernels."""

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.dialects.func import CallOp, FuncOp

from neuron_mlir.dialects.neuron.kernels import callee_of, is_kernel, kernels_of, name_of
from neuron_mlir.dialects.neuron.ops import is_private


def tensor_functions(module: ModuleOp) -> list[FuncOp]:
    """Those that nothing calls, and that reach an op of linalg.

    If none does, and there is no kernel to run instead, it is those that take or give tensors.
    """
    functions = [op for op in module.ops if isinstance(op, FuncOp) and not op.is_declaration]
    called = called_in(module)
    entries = [each for each in functions if each not in called and not is_kernel(each)]
    found = [each for each in entries if any(map(_has_linalg, with_callees(each)))]
    if not found and called.issuperset(kernels_of(module)):
        return [each for each in entries if _has_tensors(each) and not is_private(each)]
    return found


def called_in(module: ModuleOp) -> set[FuncOp]:
    """The functions that another calls."""
    functions = (op for op in module.ops if isinstance(op, FuncOp))
    return {callee for function in functions for callee in with_callees(function)[1:]}


def with_callees(function: FuncOp) -> list[FuncOp]:
    found = [function]
    for each in found:
        callees = (callee_of(op) for op in each.walk() if isinstance(op, CallOp))
        found += (callee for callee in dict.fromkeys(callees) if callee not in found)
    return found


def _has_linalg(function: FuncOp) -> bool:
    return any(name_of(op).startswith("linalg.") for op in function.walk())


def _has_tensors(function: FuncOp) -> bool:
    types = (*function.function_type.inputs, *function.function_type.outputs)
    return any(isinstance(type, TensorType) for type in types)
