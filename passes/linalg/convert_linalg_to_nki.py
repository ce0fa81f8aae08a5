"""convert-linalg-to-nki: tile and fuse a function of upstream `linalg` into a kernel.

The function is first read as a graph of expressions, in which indexing maps compose. Its outputs
are then cut into tiles, and each tile is computed on demand from just the tiles that it depends on.
So a producer fuses into every consumer, and a value reaches HBM only if it is an output, if no
affine map can express how it is reshaped or put together, or if it would be computed too often.

A tile is computed once. One that is cheap to make again, as a load is, is forgotten when SBUF gets
crowded. A sum of products becomes matmuls that accumulate in one PSUM tile, and any other
reduction folds the innermost dimensions of its operand's tiles.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.collector import paused_gc
from neuron_mlir.dialects.neuron import Buffer, buffer_type
from neuron_mlir.dialects.neuron.kernels import (
    allow_optimizing,
    arch_of,
    linalg_functions,
    mark_kernel,
    set_arch,
)
from neuron_mlir.limits import Limit
from neuron_mlir.passes.base import located
from neuron_mlir.passes.linalg.dataflow import Outputs, outputs_of
from neuron_mlir.passes.linalg.instructions import Builder
from neuron_mlir.passes.linalg.scalars import unsupported
from neuron_mlir.passes.linalg.schedule import Overwritten, Schedule
from neuron_mlir.passes.linalg.structured import blaming
from neuron_mlir.passes.linalg.terms import Argument, Computed, Reduce, Term
from neuron_mlir.passes.linalg.windows import PARTITIONS, WIDTH


@dataclass(frozen=True)
class ConvertLinalgToNkiPass(ModulePass):
    """Turn each function that has `linalg` ops into an `nki` kernel for the module's chip."""

    name = "convert-linalg-to-nki"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch, functions = arch_of(op), linalg_functions(op)
        _require_uncalled(op, functions)
        for function in functions:
            outputs = outputs_of(function)
            with blaming(function), paused_gc():
                _require_feasible(outputs)
                _replace_body(function, _scheduled(function, outputs, arch))
            set_arch(op, arch)


def _require_uncalled(module: ModuleOp, functions: Sequence[FuncOp]) -> None:
    """A kernel takes HBM buffers, so a call that was left alone would no longer suit it."""
    names = {function.sym_name.data for function in functions}
    for call in module.walk() if names else ():
        if isinstance(call, CallOp) and call.callee.string_value() in names:
            fix = "run mlir-opt --inline first, or keep the caller in a module of its own"
            what = f"func.call of {call.callee}, which becomes a kernel; {fix}"
            raise located(unsupported(what), call)


def _scheduled(function: FuncOp, outputs: Outputs, arch: Arch) -> Block:
    """Arguments are updated in place, except those for which that proves to be too early."""
    types = [buffer_type(Buffer(Memory.HBM, a.dtype, a.shape)) for a in outputs.arguments]
    staged: set[Argument] = set()
    while True:
        block = Block(arg_types=types)
        try:
            results = Schedule(Builder(block, arch), outputs).write(staged)
        except Overwritten as conflict:
            staged.add(conflict.argument)
        else:
            block.add_op(ReturnOp.create(operands=results, location=function.location))
            return block


def _replace_body(function: FuncOp, block: Block) -> None:
    for new, old in zip(block.args, function.args, strict=True):
        new.name_hint = old.name_hint
    function.body.erase_block(function.body.block, safe_erase=False)
    function.body.add_block(block)
    function.update_function_type()
    allow_optimizing(function)
    if not block.args:
        mark_kernel(function)


def _require_feasible(outputs: Outputs) -> None:
    """Refuse at once what would pass the limit even if every instruction were full."""
    pending: list[Term] = [*outputs.results, *outputs.updates.values()]
    least, seen = 0, set()
    while pending:
        node = (term := pending.pop()).node
        if node in seen or not isinstance(node, Computed):
            continue
        seen.add(node)
        is_product = isinstance(node, Reduce) and bool(node.factors)
        pending += node.factors if isinstance(node, Reduce) and is_product else node.operands
        elements = prod(term.shape[axis] for axis in term.axes)
        elements *= prod(node.sizes[axis] for axis in node.axes) if isinstance(node, Reduce) else 1
        least += elements // (PARTITIONS * WIDTH * (PARTITIONS if is_product else 4))
    Limit.instructions.require(least, "the instructions of this function would number at least")
