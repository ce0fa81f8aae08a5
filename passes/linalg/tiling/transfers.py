"""The transfers that are more than a plain load: of constants, gathers and joined outputs."""

from itertools import product
from math import gcd

import numpy as np
from xdsl.ir import SSAValue

from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.linalg import arrangements, indices, terms
from neuron_mlir.passes.linalg.terms import Argument, Gather, Joined, Table, Term
from neuron_mlir.passes.linalg.tiling.demands import Rule, demand
from neuron_mlir.passes.linalg.tiling.instructions import Builder, part, seen_as, stretched, view_of
from neuron_mlir.passes.linalg.tiling.plan import Piece
from neuron_mlir.passes.linalg.tiling.windows import Block, Window


def pieces_of(term: Term, argument: Argument | None = None) -> list[Piece]:
    """What to store for a term. Its parts go straight to their places, if that takes no more."""
    dense, later, base = View.dense(term.dtype, term.shape), list[Piece](), term
    while isinstance(node := base.node, Joined) and terms.is_whole(base):
        later += (
            (terms.placed(dense, indices.index_of(box), p.shape), p) for box, p in node.pieces[::-1]
        )
        base = node.base
    is_there = base.node is argument and terms.is_whole(base)
    return (
        later[::-1] if is_there or (later and arrangements.is_undefined(base)) else [(dense, term)]
    )


def load_arranged(b: Builder, node: Table, window: Window) -> Ref:
    """A constant is stored as its tiles, so that any window of it is one contiguous transfer."""
    distinct = window.part(0, 0, 1) if window.is_repeated else window
    _, offset, shape, strides = terms.placed(node.view, distinct.index, distinct.shape)
    size = node.dtype.size
    bits = np.ndarray(shape, node.bits.dtype, node.bits, offset * size, [n * size for n in strides])
    home, view = b.tensors.tile_of(node, bits, b.location)
    rows = window.shape[0], 0 if window.is_repeated else view.strides[0]
    return b.load(seen_as(home, view.with_dims([rows, *view.dims[1:]])))


def gathered(b: Builder, node: Gather, block: Block, home: SSAValue) -> Rule:
    """One transfer for each column of counts. It picks a row of HBM for each partition."""
    window, (count, table) = block.window, node.operands
    view = terms.placed(terms.place_of(table), window.index, window.shape)
    dims = sorted(window.dims_moving(count.axes) - {0})
    counts = yield demand(count, window.keeping([0, *dims] if dims else [0, None]))
    rows, step = view.dims[0]
    shift, unit, shape = min(step * (rows - 1), 0), gcd(node.stride, step), view_of(counts).shape
    if unit != node.stride:
        counts = b.binary(
            AluOp.multiply, DType.int32, counts, b.fill(node.stride // unit, DType.int32, shape)
        )
    if step:
        own = b.ramp((-shift // unit, step // unit, *[0] * len(shape[1:])), shape)
        counts = b.binary(AluOp.add, DType.int32, counts, own)
    dst, source = (
        b.new(node.dtype, window.shape),
        seen_as(home, view.with_dims([(rows, 0), *view.dims[1:]], shift)),
    )
    for entries in product(*(range(window.shape[dim]) for dim in dims)):
        some, row, column = dst, source, counts
        for number, (dim, entry) in enumerate(zip(dims, entries, strict=True), 1):
            some, row, column = (
                part(some, dim, entry, 1),
                part(row, dim, entry, 1),
                part(column, number, entry, 1),
            )
        b.gather(some, row, stretched(column, (rows, 1), [0]), unit)
    return dst
