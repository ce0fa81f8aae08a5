"""Copying a verified module, in half the time of `clone`."""

from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from neuron_mlir.dialects.neuron.kernels import is_kernel
from neuron_mlir.dialects.neuron.loops import LoopOp

_Op = TypeVar("_Op", bound=Operation)


def copy_of(module: ModuleOp) -> ModuleOp:
    copy = module.clone_without_regions()
    copy.body.add_block(Block(_copy(op, {}) if is_kernel(op) else op.clone() for op in module.ops))
    return copy


def _copy(op: _Op, values: dict[SSAValue, SSAValue]) -> _Op:
    """A kernel or a loop. They define each value before its uses, so one walk is enough."""
    if len(op.regions[0].blocks) != 1:
        return op.clone(values)
    copy, block = op.clone_without_regions(values), op.regions[0].block
    copy.regions[0].add_block(body := Block(arg_types=block.arg_types))
    for old, new in zip(block.args, body.args, strict=True):
        values[old], new.name_hint, new.location = new, old.name_hint, old.location
    for inner in block.ops:
        if not inner.regions:
            body.add_op(inner.clone_without_regions(values))
        else:
            body.add_op(_copy(inner, values) if type(inner) is LoopOp else inner.clone(values))
    return copy
