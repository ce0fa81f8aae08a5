"""The tensors in HBM: giving each a buffer when it is first read, and storing tiles into it."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from neuron_mlir.dialects import nki
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.linalg import arrangements, indices, terms
from neuron_mlir.passes.linalg.outputs import KernelCall, Loop, Outputs
from neuron_mlir.passes.linalg.terms import (
    Alias,
    Argument,
    Call,
    Merged,
    Node,
    Outcome,
    Refused,
    Stored,
    Table,
    Term,
)
from neuron_mlir.passes.linalg.tiling import calls
from neuron_mlir.passes.linalg.tiling.demands import Context, Steps, demand
from neuron_mlir.passes.linalg.tiling.instructions import is_in_runs, seen_as
from neuron_mlir.passes.linalg.tiling.plan import Piece

Buffers = Mapping[Node, SSAValue]


class Overwritten(Exception):
    """An argument's old elements were needed after its new ones had been written."""

    def __init__(self, argument: Argument) -> None:
        self.argument = argument


class Homes:
    def __init__(
        self,
        context: Context,
        known: Buffers,
        ops_of: Callable[[Outputs, Buffers], list[Operation]],
    ) -> None:
        """`ops_of` tiles the body of a loop."""
        self._context, self._b, self._ops_of = context, context.b, ops_of
        self._buffers = dict(known)
        self._copies: dict[Node, Term] = {}
        self.being_copied: set[Node] = set()
        self._called: dict[Call, list[SSAValue]] = {}
        self._written: dict[Node, np.ndarray[Any, Any]] = {}
        """For each argument that is being updated, which elements are new."""

    def readable(self, node: Node, view: View | None = None) -> Steps[SSAValue]:
        """Its buffer, of which that view, or else every part, must still have the old elements."""
        owner = node.of.node if isinstance(node, Alias) else node
        if owner not in self._buffers:
            self._buffers[owner] = yield from self._new_buffer(owner)
        new = self._written.get(owner)
        if new is not None and (new if view is None else _elements(new, view)).any():
            assert isinstance(owner, Argument)
            raise Overwritten(owner)
        return self._buffers[owner]

    def copy_of(self, node: Node) -> Term:
        """A head in HBM. Unless it is only a reshape, it is stored as the tiles that it has."""
        if node not in self._copies:
            place = View.dense(node.dtype, node.extent)
            if isinstance(node, Merged):
                copy = arrangements.stored(node.operand)
            else:
                copy, place = self._as_its_tiles(node)
            self._copies[node] = arrangements.aliased(copy, place)
        return self._copies[node]

    def update(self, argument: Argument, pieces: Sequence[Piece]) -> Steps[None]:
        self._written[argument] = np.zeros(prod(argument.shape), bool)
        yield from self.store(self._buffers[argument], pieces, self._written[argument])

    def store(
        self, buffer: SSAValue, pieces: Sequence[Piece], written: np.ndarray[Any, Any] | None = None
    ) -> Steps[None]:
        b, plan = self._b, self._context.plan
        for view, term in pieces:
            bands = (plan.row_blocks(leaf.node) for leaf in plan.regions.region(term).leaves)
            for window in plan.grid_of((view, term)).windows(max(bands, default=1)):
                tile = yield demand(term, window)
                place, b.location = terms.placed(view, window.index, window.shape), term.location
                tile = tile if is_in_runs(tile) else b.copy(tile)
                b.emit(nki.DmaCopyOp, dst=seen_as(buffer, place), src=tile)
                if written is not None:
                    _elements(written, place)[...] = True

    def _as_its_tiles(self, node: Node) -> tuple[Term, View]:
        grid, axes = self._context.plan.layout_of(node).grid, range(len(node.extent))
        order = sorted(axes, key=lambda axis: axis != grid.rows)
        dense = View.dense(node.dtype, [node.extent[axis] for axis in order])
        place = dense.with_dims(dense.dims[order.index(axis)] for axis in axes)
        piece = place, Term(node, indices.identity(node.extent), node.extent, self._b.location)
        self._context.plan.fix(piece, grid)
        return terms.whole(Stored(dense.shape, (piece,), dtype=node.dtype), self._b.location), place

    def _new_buffer(self, node: Node) -> Steps[SSAValue]:
        if isinstance(node, Refused):
            raise node.error
        if isinstance(node, Table):
            return self._b.tensors.table(node, self._b.location)
        if isinstance(node, Outcome):
            if node.call not in self._called:
                self._called[node.call] = yield from self._call(node.call)
            return self._called[node.call][node.number]
        assert isinstance(node, Stored)
        buffer = self._b.tensors.new(node.dtype, node.shape, self._b.location, is_scratch=True)
        copied = {piece.node for piece in node.inputs} & self._copies.keys()
        self.being_copied |= copied
        yield from self.store(buffer, node.pieces)
        self.being_copied -= copied
        if not self._context.plan.options.fuse:
            self._context.forget(copied)
        return buffer

    def _call(self, call: Call) -> Steps[list[SSAValue]]:
        buffers = []
        for term in call.inputs:
            buffers.append((yield from self.readable(term.node)))
        if isinstance(call, KernelCall):
            return buffers + calls.inline(self._b, call, buffers)
        assert isinstance(call, Loop)
        ops = self._ops_of(call.body, dict(zip(call.body.arguments, buffers, strict=True)))
        calls.repeat(self._b, call, buffers[0], ops)
        return buffers


def _elements(flags: np.ndarray[Any, Any], view: View) -> np.ndarray[Any, Any]:
    return np.ndarray(view.shape, bool, flags, view.offset, view.strides)
