"""convert-upstream-to-nki: a kernel written with upstream MLIR becomes straight `nki`.

Loops of constant bounds unroll, branches on constants are taken, calls are inlined, and integers
and subviews fold into patterns. What depends on a `memref.load` stays for run time: a loop or a
branch as a `neuron.loop`, and an offset as a `neuron.offset`.

It is one walk, as in a partial evaluator. xDSL has no inliner, and its unroller and `lower-affine`
take only literal bounds, so they would have to be iterated with a folder. They may run first.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block
from xdsl.passes import ModulePass
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from neuron_mlir.collector import paused_gc
from neuron_mlir.dialects.neuron import AliasOp
from neuron_mlir.dialects.neuron.buffers import is_plain_hbm
from neuron_mlir.dialects.neuron.kernels import kernels_of, mark_kernel, require_arguments
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.dialects.neuron.ops import is_private
from neuron_mlir.passes.base import HIDING, replace

_UPSTREAM = (*HIDING, "arith.")


@dataclass(frozen=True)
class ConvertUpstreamToNkiPass(ModulePass):
    """Unroll, inline and fold the `scf`, `affine`, `arith`, `memref` and calls of each kernel."""

    name = "convert-upstream-to-nki"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = kernels_of(op)
        mixed = [kernel for kernel in kernels if _has_upstream_ops(kernel)]
        called = {name for kernel in mixed for name in _callees(kernel)}
        helpers = [each for each in kernels if each.sym_name.data in called or _is_helper(each)]
        functions = {each.sym_name.data: each for each in op.ops if isinstance(each, FuncOp)}
        with paused_gc():
            for kernel in [each for each in mixed if each not in helpers or helpers == kernels]:
                _convert(kernel, functions)
        others = (each for each in functions.values() if each not in kernels)
        still_called = {name for function in others for name in _callees(function)}
        for helper in helpers if helpers != kernels else ():
            if helper.sym_name.data not in still_called:
                op.body.block.erase_op(helper)


def _has_upstream_ops(kernel: FuncOp) -> bool:
    kinds = {type(op) for block in kernel.body.blocks for op in in_order(block)}
    return any(kind.name.startswith(_UPSTREAM) for kind in kinds)


def _callees(function: FuncOp) -> set[str]:
    calls = (op for op in function.walk() if isinstance(op, CallOp))
    return {call.callee.string_value() for call in calls} - {function.sym_name.data}


def _is_helper(function: FuncOp) -> bool:
    """Whether it could only be called by a kernel."""
    return is_private(function) and not all(map(is_plain_hbm, function.function_type.inputs))


def _convert(kernel: FuncOp, functions: dict[str, FuncOp]) -> None:
    # Only now, since it brings three of xDSL's dialects.
    from neuron_mlir.passes.upstream.evaluator import Evaluator

    require_arguments(kernel)
    old, new = kernel.body.block, Block(arg_types=kernel.body.block.arg_types)
    for argument, given in zip(new.args, old.args, strict=True):
        argument.name_hint = given.name_hint
    Evaluator(functions, new).kernel(old)
    for op in reversed(in_order(new)):
        if (isinstance(op, AliasOp) or op.name.startswith(_UPSTREAM)) and is_trivially_dead(op):
            replace(op, [])
    for op in in_order(new):
        if op.name.startswith(HIDING):
            raise error_at(op, f"a kernel cannot have this {op.name}", "unsupported")
    kernel.body.erase_block(old, safe_erase=False)
    kernel.body.add_block(new)
    kernel.update_function_type()
    if not new.args:
        mark_kernel(kernel)
