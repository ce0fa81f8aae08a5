"""The tensors that a kernel makes in HBM: results, constants and scratch."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import AllocOp, Buffer, ConstantOp, DType
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.passes.linalg.terms import Table


class Tensors:
    def __init__(self) -> None:
        self._made: list[Operation] = []
        self._scratch: set[SSAValue] = set()
        self._tables: dict[Table, SSAValue] = {}
        self._pools: dict[Table, tuple[AllocOp, bytearray]] = {}
        """The tiles of each constant so far, and what stands for them until they are all known."""

    def new(
        self, dtype: DType, shape: Shape, location: LocationAttr, *, is_scratch: bool
    ) -> SSAValue:
        self._made.append(alloc := AllocOp.of(Buffer(Memory.HBM, dtype, shape), location))
        if is_scratch:
            self._scratch.add(alloc.result)
        return alloc.result

    def table(self, node: Table, location: LocationAttr) -> SSAValue:
        if node not in self._tables:
            buffer = Buffer(Memory.HBM, node.dtype, node.shape)
            self._made.append(op := ConstantOp.of(buffer, node.bits.tobytes(), location))
            self._tables[node] = op.result
        return self._tables[node]

    def tile_of(self, node: Table, bits: Bits, location: LocationAttr) -> tuple[SSAValue, View]:
        if node not in self._pools:
            self._pools[node] = (
                AllocOp.of(Buffer(Memory.HBM, node.dtype, (1,)), location),
                bytearray(),
            )
        alloc, contents = self._pools[node]
        view = View.dense(node.dtype, bits.shape, len(contents) // node.dtype.size)
        contents += bits.tobytes()
        return alloc.result, view

    def definitions(self, ops: Sequence[Operation]) -> list[Operation]:
        """What must come before these ops, which are all that use the tensors."""
        while self._pools:
            node, (alloc, contents) = self._pools.popitem()
            buffer = Buffer(Memory.HBM, node.dtype, (len(contents) // node.dtype.size,))
            self._made.append(op := ConstantOp.of(buffer, bytes(contents), alloc.location))
            alloc.result.replace_all_uses_with(op.result)
        self._reuse_scratch(ops)
        used = {value for op in ops for inner in op.walk() for value in inner.operands}
        return [op for op in self._made if op.results[0] in used]

    def _reuse_scratch(self, ops: Sequence[Operation]) -> None:
        """A tensor takes the place of the one of its type that has been done with for longest."""
        spans: dict[SSAValue, list[int]] = {}
        for time, op in enumerate(ops if self._scratch else ()):
            for value in self._scratch.intersection(
                v for inner in op.walk() for v in inner.operands
            ):
                spans.setdefault(value, [time, time])[1] = time
        free = defaultdict[object, list[tuple[int, int, SSAValue]]](list)
        order: dict[SSAValue, int] = {op.results[0]: n for n, op in enumerate(self._made)}
        for value in sorted(spans, key=lambda value: (spans[value][0], order[value])):
            (first, last), alike = spans[value], free[value.type]
            if alike and alike[0][0] < first:
                value.replace_all_uses_with(value := heappop(alike)[2])
            heappush(alike, (last, order[value], value))
