"""The ops of `memref`."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Operation

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import AllocOp, Memory, Ref
from neuron_mlir.numerics.views import Shape
from neuron_mlir.passes.upstream.builder import Builder, unsupported
from neuron_mlir.passes.upstream.integers import Integers, Number, Scaled
from neuron_mlir.passes.upstream.windows import Window


def access_memory(
    op: Operation, operands: list[Any], builder: Builder
) -> list[Number | Window] | None:
    """Its results, or None if it is not an op that we know."""
    match op:
        case memref.AllocOp() | memref.AllocaOp():
            given = op.memref.type
            shape = _constants(_filled(given.get_shape(), iter(operands)))
            type = MemRefType(given.element_type, shape, given.layout, given.memory_space)
            (alloc := builder.add(AllocOp.create(result_types=[type]))).verify_()
            alloc.result.name_hint = op.memref.name_hint
            return [Window.whole(alloc.result)]
        case memref.DeallocOp():
            return []
        case memref.CastOp():
            return operands
        case memref.DimOp() if operands[1] in range(len(operands[0].view.shape)):
            return [operands[0].view.shape[operands[1]]]
        case memref.SubviewOp():
            dynamic, lists = (
                iter(operands[1:]),
                (op.static_offsets, op.static_sizes, op.static_strides),
            )
            ranges = zip(*[_filled(each.get_values(), dynamic) for each in lists], strict=True)
            return [operands[0].part(builder, ranges).without_ones(op.result.type.get_shape())]
        case memref.ExpandShapeOp():
            sizes = _filled(op.static_output_shape.get_values(), iter(operands[1:]))
            return [operands[0].reshaped(_constants(sizes))]
        case memref.CollapseShapeOp():
            shape = operands[0].view.shape
            groups = ([shape[axis.value.data] for axis in group] for group in op.reassociation)
            return [operands[0].reshaped(tuple(map(prod, groups)))]
        case memref.CopyOp():
            src, dst = (window.as_ref() for window in operands)
            is_far = Memory.HBM in (src.memory, dst.memory)
            builder.emit(nki.DmaCopyOp if is_far else nki.TensorCopyOp, dst=dst, src=src)
            return []
        case memref.LoadOp():
            return [Scaled(builder.load(_cell(builder, *operands)))]
        case memref.StoreOp() if isinstance(operands[0], int | Scaled):
            register = Integers(builder).copy(operands[0])
            builder.emit(nki.RegisterStoreOp, register, dst=_cell(builder, *operands[1:]))
            return []
    return None


def _filled(static: Iterable[int], dynamic: Iterator[Number]) -> list[Number]:
    return [next(dynamic) if number == DYNAMIC_INDEX else number for number in static]


def _constants(sizes: Sequence[Number]) -> Shape:
    if len(known := tuple(size for size in sizes if isinstance(size, int))) != len(sizes):
        raise unsupported("a shape that is known only at run time")
    return known


def _cell(builder: Builder, window: Window, *indices: Number) -> Ref:
    return window.part(builder, ((index, 1, 1) for index in indices)).as_ref()
