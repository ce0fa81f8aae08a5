"""convert-linalg-to-nki: tile and fuse a function of upstream `linalg` into a kernel.

The function is first read as a graph of expressions, in which indexing maps compose, calls are
inlined and loops unroll. A plan then gives each reduction, and each value that several others read,
the layout that is cheapest for the whole graph by the costs of the timing model: which axis lies
across the partitions, which factor is stationary, and how large a tile is.

The outputs are cut into tiles, and each tile is computed on demand from just the tiles that it
depends on, once. So every producer fuses into its consumers, and a value reaches HBM only if it is
an output, if it is read at computed places, if that is the cheapest way to rearrange it, or if
SBUF has no room for it until it is next needed.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, f64, i8, i16, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block
from xdsl.passes import ModulePass

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error, warn
from neuron_mlir.dialects.neuron import Buffer, buffer_type
from neuron_mlir.dialects.neuron.kernels import (
    allow_optimizing,
    arch_of,
    is_kernel,
    mark_kernel,
    name_of,
    note_host_types,
    set_arch,
)
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.parsing.linalg import element_type
from neuron_mlir.passes.base import blaming
from neuron_mlir.passes.linalg.dataflow import outputs_of
from neuron_mlir.passes.linalg.functions import tensor_functions, with_callees
from neuron_mlir.passes.linalg.scalars import is_wide
from neuron_mlir.passes.linalg.tiling.options import TilingOptions
from neuron_mlir.passes.linalg.tiling.plan import MOST_ROW_BLOCKS
from neuron_mlir.passes.linalg.tiling.schedule import scheduled
from neuron_mlir.passes.linalg.tiling.tensors import Tensors
from neuron_mlir.passes.linalg.tiling.windows import WIDTH

_HOST_TYPES: dict[Attribute, str] = {i8: "int8", i16: "int16", i32: "int32", f64: "float64"}


@dataclass(frozen=True)
class ConvertLinalgToNkiPass(TilingOptions, ModulePass):
    """Turn each function of `linalg`, with all that it calls, into an `nki` kernel."""

    name = "convert-linalg-to-nki"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for name, most in (
            ("width", WIDTH),
            ("row_blocks", MOST_ROW_BLOCKS),
            ("resident_bytes", 1 << 20),
        ):
            if (given := getattr(self, name)) is not None and not 1 + (
                name == "width"
            ) <= given <= most:
                raise Error(
                    f"{name} is from {1 + (name == 'width')} to {most}, not {given}", "usage"
                )
        arch, inlined = arch_of(op), set[FuncOp]()
        for function in tensor_functions(op):
            _, *callees = parts = with_callees(function)
            _warn_of_doubles(parts)
            with blaming(function), paused_gc():
                self._convert(function, arch)
            if not any(map(is_kernel, callees)):  # an author's instructions are kept
                allow_optimizing(function)
            inlined.update(callees)
            set_arch(op, arch)
        others = (each for each in op.ops if isinstance(each, FuncOp) and each not in inlined)
        for callee in inlined.difference(*map(with_callees, others)) if inlined else ():
            op.body.block.erase_op(callee)

    def _convert(self, function: FuncOp, arch: Arch) -> None:
        outputs, tensors = outputs_of(function), Tensors()
        block = Block(
            arg_types=[buffer_type(Buffer(Memory.HBM, a.dtype, a.shape)) for a in outputs.arguments]
        )
        ops, results = scheduled(
            outputs, dict(zip(outputs.arguments, block.args, strict=True)), tensors, arch, self
        )
        ops.append(ReturnOp.create(operands=results, location=function.location))
        block.add_ops([*tensors.definitions(ops), *ops])
        for new, old in zip(block.args, function.args, strict=True):
            new.name_hint = old.name_hint
        kinds = function.function_type
        note_host_types(
            function, *([_host_type(t) for t in side] for side in (kinds.inputs, kinds.outputs))
        )
        function.body.erase_block(function.body.block, safe_erase=False)
        function.body.add_block(block)
        function.update_function_type()
        if not block.args:
            mark_kernel(function)


def _host_type(type: Attribute) -> str | None:
    """The name in NumPy of elements that are wider than the chip's, or that have no sign."""
    element = getattr(type, "element_type", type)
    if is_wide(element):
        return "uint64" if str(element) == "ui64" else "int64"
    return _HOST_TYPES.get(element)


def _warn_of_doubles(functions: list[FuncOp]) -> None:
    """Front ends write constants in 64 bits and then narrow them, which loses nothing."""
    ops = (
        op for function in functions for op in function.walk() if name_of(op) != "arith.constant"
    )
    for op in ops:
        if f64 in map(element_type, op.args if isinstance(op, FuncOp) else op.results):
            warn(
                "the chip has no float64, so all such values are computed in float32",
                "narrowed",
                stack_of(op),
            )
            return
