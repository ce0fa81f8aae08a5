"""Listing `nki` ops that work on whole tiles. Each method gives the tile that it has made."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from math import isinf, prod
from typing import Any, NamedTuple, cast

import numpy as np
from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import (
    ActivationAttr,
    AllocOp,
    AluOpAttr,
    Buffer,
    EngineAttr,
    Instruction,
    OffsetOp,
    Ref,
    RegisterOp,
    RowsOp,
    TileAttr,
    ViewAttr,
)
from neuron_mlir.dialects.neuron.attributes import CommandAttr, flag, immediate, integer, integers
from neuron_mlir.dialects.neuron.instruction import Part, Registers
from neuron_mlir.dialects.neuron.registers import RegisterType
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import bits_dtype, numpy_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.passes.linalg.indices import Affine
from neuron_mlir.passes.linalg.operators import saturates
from neuron_mlir.passes.linalg.tiling.prices import is_transposed_whole
from neuron_mlir.passes.linalg.tiling.tensors import Tensors
from neuron_mlir.passes.linalg.tiling.windows import MOST_WALKED, WIDTH
from neuron_mlir.wire.guards import assertion

Recipe = Callable[..., Sequence[Operation]]
"""It makes several ops from a location and parts, as `Instruction.of` makes one."""

_FOLDING = (AluOp.add, AluOp.multiply, AluOp.maximum, AluOp.minimum)


def view_of(tile: Ref) -> View:
    view: View = tile.pattern.data
    return view


def seen_as(buffer: SSAValue, view: View) -> Ref:
    return Ref(buffer, ViewAttr.of(view))


def part(tile: Ref, dim: int, start: int, count: int) -> Ref:
    """At most `count` entries of one dimension."""
    dims = (view := view_of(tile)).dims
    size, stride = dims[dim]
    dims[dim] = min(count, size - start), stride
    return seen_as(tile.buffer, view.with_dims(dims, start * stride))


def stretched(tile: Ref, shape: Shape, dims: Sequence[int]) -> Ref:
    """The tile as the dimensions `dims` of `shape`, repeated along the others."""
    strides = dict(zip(dims, (view := view_of(tile)).strides, strict=False))
    return seen_as(tile.buffer, view.with_dims((n, strides.get(d, 0)) for d, n in enumerate(shape)))


def low_bits(tile: Ref, dtype: DType) -> Ref:
    view = view_of(tile)
    ratio = view.dtype.size // dtype.size
    strides = tuple(stride * ratio for stride in view.strides)
    return seen_as(tile.buffer, View(dtype, view.offset * ratio, view.shape, strides))


def is_column(tile: Ref) -> bool:
    return not any(stride for count, stride in view_of(tile).dims[1:] if count > 1)


def is_in_runs(tile: Ref) -> bool:
    """Otherwise a DMA would move each element by itself."""
    strides = [stride for count, stride in view_of(tile).dims[1:] if count > 1]
    return strides[-1:] in ([], [1]) and all(strides)


class Stage(NamedTuple):
    op: AluOp
    operand: Ref | float
    is_reversed: bool


class Step(NamedTuple):
    """An op that has yet to be made, since its tiles may still move."""

    kind: type[Instruction] | Recipe
    parts: dict[str, Any]
    location: LocationAttr

    def refs(self) -> list[tuple[str, Ref]]:
        return [(role, part) for role, part in self.parts.items() if type(part) is Ref]

    def ops(self) -> Sequence[Operation]:
        if isinstance(self.kind, type) and issubclass(self.kind, Instruction):
            return [self.kind.of(self.location, **self.parts)]
        return cast(Recipe, self.kind)(self.location, **self.parts)


class Builder:
    def __init__(self, tensors: Tensors, arch: Arch) -> None:
        self.tensors, self.arch = tensors, arch
        self.steps: list[Step] = []
        self.location: LocationAttr = UnknownLoc()
        self._limit = Limit.instructions.most
        self._negated: dict[Ref, Ref] = {}
        self._may_fold: dict[Ref, int] = {}
        """By their results, the places of the steps whose accumulator is still free."""

    def emit(self, kind: type[Instruction] | Recipe, **parts: object) -> None:
        if len(self.steps) >= self._limit:
            raise Limit.instructions.exceeded("this function needs more instructions")
        self.steps.append(Step(kind, parts, self.location))

    def add_whole(self, ops: Sequence[Operation]) -> None:
        """Ops that use no tile of ours, and may need all of SBUF."""
        self.emit(lambda location: ops)

    def new(self, dtype: DType, shape: Shape, memory: Memory = Memory.SBUF) -> Ref:
        alloc = AllocOp.of(buffer := Buffer(memory, dtype, shape), self.location)
        return seen_as(alloc.result, buffer.whole)

    def make(
        self, kind: type[Instruction], dtype: DType, shape: Shape, **parts: Part | None
    ) -> Ref:
        self.emit(kind, dst=(dst := self.new(dtype, shape)), **parts)
        return dst

    def load(self, source: Ref) -> Ref:
        return self.make(nki.DmaCopyOp, source.dtype, view_of(source).shape, src=source)

    def copy(self, tile: Ref, dtype: DType | None = None) -> Ref:
        return self.make(nki.TensorCopyOp, dtype or tile.dtype, view_of(tile).shape, src=tile)

    def move(self, dst: Ref, tile: Ref) -> None:
        """By an engine, if it can reach the partitions of both."""
        reaches = all(
            ref.first_partition in self.arch.core.start_partitions(rows := ref.tile.partitions)
            and (ref.tile.step == 1 or rows == 1)
            for ref in (dst, tile)
        )
        shape = view_of(dst).shape
        is_spread = dst.tile.step > 1 < shape[0]  # the vendor's DMA takes consecutive partitions
        if is_spread or sum(count > 1 for count in shape[1:]) > MOST_WALKED:
            dim = 0 if is_spread else min((n, d) for d, n in enumerate(shape) if d and n > 1)[1]
            for entry in range(shape[dim]):
                self.move(part(dst, dim, entry, 1), part(tile, dim, entry, 1))
            return
        if not reaches and not is_in_runs(tile):
            tile = tile if tile.first_partition else self.copy(tile)
        self.emit(nki.TensorCopyOp if reaches else nki.DmaCopyOp, dst=dst, src=tile)

    def gather(self, dst: Ref, rows: Ref, counts: Ref, stride: int) -> None:
        self.emit(_gathering, dst=dst, src=rows, counts=counts, stride=stride * rows.dtype.size)

    def forbid(self, condition: Ref, message: str) -> None:
        self.emit(_forbidding, condition=condition, message=message)

    def fill(self, value: float, dtype: DType, shape: Shape) -> Ref:
        self.fill_into(dst := self.new(dtype, shape), value)
        return dst

    def fill_into(self, dst: Ref, value: float) -> None:
        if saturates(dtype := dst.dtype) and isinf(value):
            bits = np.array(value, numpy_dtype(dtype)).view(bits_dtype(dtype))
            dst, value = low_bits(dst, dtype.bits), int(bits)
        self.emit(
            nki.MemsetOp, dst=dst, value=immediate(value if dst.dtype.is_integer else float(value))
        )

    def scan(self, op: AluOp, x: Ref, neutral: float, initial: Ref | None) -> Ref:
        shape, code = view_of(x).shape, AluOpAttr.of(op)
        other = stretched(self.fill(neutral, DType.float32, (shape[0], 1)), shape, [0])
        parts = {"op0": code, "op1": code, "initial": initial or immediate(neutral)}
        return self.make(
            nki.TensorTensorScanOp, DType.float32, shape, data0=x, data1=other, **parts
        )

    def ramp(self, values: Affine, shape: Shape) -> Ref:
        return self.make(
            nki.IotaOp,
            DType.int32,
            shape,
            counts=integers(shape[1:]),
            steps=integers(values[2:]),
            offset=integer(values[0]),
            channel_multiplier=integer(values[1]),
        )

    def activation(self, function: Activation, dtype: DType, x: Ref, bias: Ref | None) -> Ref:
        op = ActivationAttr.of(function)
        dst = self.make(nki.ActivationOp, dtype, view_of(x).shape, data=x, op=op, bias=bias)
        self._may_fold[dst] = len(self.steps) - 1
        return dst

    def negated(self, column: Ref) -> Ref:
        if column not in self._negated:
            self._negated[column] = self.binary(AluOp.multiply, column.dtype, column, -1.0)
        return self._negated[column]

    def binary(self, op: AluOp, dtype: DType, left: Ref | float, right: Ref | float) -> Ref:
        """A constant or a float32 column on either side goes in as a scalar operand."""
        code = AluOpAttr.of(op)
        for data, other, is_reversed in ((left, right, False), (right, left, True)):
            if isinstance(data, Ref) and (operand := _scalar(other, op)) is not None:
                parts = {"op0": code, "operand0": operand, "reverse0": flag(is_reversed)}
                dst = self.make(nki.TensorScalarOp, dtype, view_of(data).shape, data=data, **parts)
                if op in _FOLDING and data.dtype.is_float and not is_reversed:
                    self._may_fold[dst] = len(self.steps) - 1
                return dst
        assert isinstance(left, Ref) and isinstance(right, Ref)
        shape = view_of(left).shape
        return self.make(nki.TensorTensorOp, dtype, shape, data1=left, data2=right, op=code)

    def staged(self, dtype: DType, data: Ref, first: Stage, second: Stage) -> Ref:
        """Two operators in one instruction. Only the second may have a whole tile as operand."""
        parts: dict[str, Part | None] = {"data": data}
        for number, (op, operand, is_reversed) in enumerate((first, second)):
            scalar = _scalar(operand, op)
            parts[f"op{number}"], parts[f"reverse{number}"] = AluOpAttr.of(op), flag(is_reversed)
            parts[f"operand{number}"] = (
                operand if scalar is None and isinstance(operand, Ref) else scalar
            )
        kind = nki.ScalarTensorTensorOp if scalar is None else nki.TensorScalarOp
        return self.make(kind, dtype, view_of(data).shape, **parts)

    def select(self, condition: Ref, chosen: Ref, otherwise: Ref) -> Ref:
        dst = self.copy(otherwise)
        self.emit(nki.TensorCopyPredicatedOp, dst=dst, predicate=condition, src=chosen)
        return dst

    def reduce(self, op: AluOp, dtype: DType, x: Ref, dims: int) -> Ref:
        """Fold the last `dims` dimensions."""
        kept = view_of(x).shape[:-dims]
        shape = kept + (1,) * (len(kept) == 1)
        if (
            len(kept) == 1
            and x.dtype is dtype is DType.float32
            and (total := self._folded_on_the_way(op, x))
        ):
            return total
        return self.make(
            nki.TensorReduceOp, dtype, shape, data=x, op=AluOpAttr.of(op), axes=integer(dims)
        )

    def _folded_on_the_way(self, op: AluOp, x: Ref) -> Ref | None:
        """By the accumulator of the instruction that made the tile, if that can."""
        if x not in self._may_fold or op not in _FOLDING:
            return None
        kind, parts, location = self.steps[self._may_fold[x]]
        if kind is nki.TensorScalarOp:
            kind, parts = nki.TensorScalarReduceOp, parts | {"op1": AluOpAttr.of(op)}
            del parts["reverse0"]
        elif op is not AluOp.add:
            return None
        total, command = (
            self.new(x.dtype, (x.shape[0], 1)),
            CommandAttr.of(AccumulatorCommand.reset_reduce),
        )
        self.steps[self._may_fold.pop(x)] = Step(
            kind, parts | {"reduce_cmd": command, "reduce_res": total}, location
        )
        return total

    def reduce_exactly(self, op: AluOp, x: Ref, dims: int) -> Ref:
        """Only `tensor_tensor` is exact on 32-bit integers, so fold one half onto the other."""
        shape, code = view_of(x).shape, AluOpAttr.of(op)
        kept, count = shape[:-dims], prod(shape[-dims:])
        x, last = seen_as(self.copy(x).buffer, View.dense(x.dtype, (*kept, count))), len(kept)
        while count > 1:
            half = count // 2
            count -= half
            low = part(x, last, 0, half)
            self.emit(
                nki.TensorTensorOp, dst=low, data1=low, data2=part(x, last, count, half), op=code
            )
        return stretched(x, kept + (1,) * (len(kept) == 1), range(last))

    def transpose(self, pairs: Sequence[tuple[Ref, Ref]]) -> None:
        """Each is a place and a tile. Neighbours share a bank of PSUM, and the copy from it."""
        while pairs:
            if is_transposed_whole(self.arch, pairs[0][1].dtype, view_of(pairs[0][1]).shape):
                pairs = pairs[self._transpose_bank(pairs) :]
            else:
                self._transpose_quadrants(*pairs[0])
                pairs = pairs[1:]

    def _transpose_bank(self, pairs: Sequence[tuple[Ref, Ref]]) -> int:
        """How many it took."""
        first, *others = (
            view_of(dst) for dst, _ in pairs[: WIDTH // view_of(pairs[0][0]).shape[1]]
        )
        (rows, width), count = first.shape, 1
        step = others[0].offset - first.offset if others and not width % 2 else 0
        while step and others[count - 1 :][:1] == [
            first._replace(offset=first.offset + count * step)
        ]:
            count += 1
        shape = (rows, count, width) if count > 1 else (rows, width)
        cells = self.new(first.dtype, shape, Memory.PSUM)
        for number, (_, tile) in enumerate(pairs[:count]):
            place = seen_as(
                cells.buffer, View(first.dtype, number * width, first.shape, (count * width, 1))
            )
            self.emit(nki.TransposeOp, dst=place, data=tile, engine=EngineAttr.of(EngineType.PE))
        dims = [first.dims[0], *[(count, step)] * (count > 1), first.dims[1]]
        self.emit(
            nki.TensorCopyOp, dst=seen_as(pairs[0][0].buffer, first.with_dims(dims)), src=cells
        )
        return count

    def _transpose_quadrants(self, dst: Ref, x: Ref) -> None:
        edge, (rows, columns) = self.arch.core.partitions_per_quadrant, view_of(x).shape
        for row, column in product(range(0, rows, edge), range(0, columns, edge)):
            self.emit(
                nki.TransposeOp,
                dst=part(part(dst, 0, column, edge), 1, row, edge),
                data=part(part(x, 0, row, edge), 1, column, edge),
                engine=EngineAttr.of(EngineType.DVE),
            )


def _gathering(
    location: LocationAttr, dst: Ref, src: Ref, counts: Ref, stride: int
) -> list[Operation]:
    rows = RowsOp.of(
        location,
        src.buffer,
        counts.buffer,
        pattern=TileAttr.of(counts.tile),
        stride=integer(stride),
    )
    return [rows, nki.DmaCopyOp.of(location, dst=dst, src=Ref(rows.result, src.pattern))]


def _forbidding(location: LocationAttr, condition: Ref, message: str) -> list[Operation]:
    """A read at an offset that goes nowhere, for the sake of its guard."""
    cell = AllocOp.of(Buffer(Memory.SBUF, DType.int32, (1, 1)), location, assertion(message))
    register = RegisterOp.create(result_types=[RegisterType()], location=location)
    alias = OffsetOp.of(
        location, cell.result, register.results[0], stride=integer(0), most=integer(0)
    )
    load = partial(nki.RegisterLoadOp.of, location, registers=Registers(register.results))
    fill = nki.MemsetOp.of(location, dst=Ref.of(cell.result), value=immediate(0))
    return [cell, fill, register, load(src=condition), alias, load(src=Ref.of(alias.result))]


def _scalar(value: Ref | float, op: AluOp) -> Part | None:
    if not isinstance(value, Ref):
        return immediate(value)
    if value.dtype is not DType.float32 or op is AluOp.power or not is_column(value):
        return None
    return stretched(value, (view_of(value).shape[0], 1), [0])
