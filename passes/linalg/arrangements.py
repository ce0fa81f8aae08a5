"""Terms that only move elements to places which are known when compiling."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod

from neuron_mlir.numerics.views import Shape, View, reshaped
from neuron_mlir.passes.linalg import indices, terms
from neuron_mlir.passes.linalg.indices import Box, Index, along
from neuron_mlir.passes.linalg.terms import (
    COSTLY,
    Alias,
    Constant,
    Joined,
    Merged,
    Source,
    Stored,
    Term,
    whole,
)


def undefined(like: Term, shape: Shape) -> Term:
    return Term(Constant(0, is_defined=False, dtype=like.dtype), (), shape, like.location)


def is_undefined(term: Term) -> bool:
    return isinstance(term.node, Constant) and not term.node.is_defined


def sliced(term: Term, index: Index, shape: Shape) -> Term:
    """`through`, except that what lies within one part of a joined tensor is just that part."""
    term = term.through(index, shape)
    while isinstance(node := term.node, Joined):
        wanted = indices.box_around(term.index, shape)
        met = [(box, piece) for box, piece in node.pieces if indices.intersection(box, wanted)]
        if not met:
            term = node.base.through(term.index, shape)
        elif indices.contains(met[0][0], wanted):
            term = met[0][1].through(indices.places_in(met[0][0], term.index), shape)
        else:
            break
    return term


def joined(base: Term, pieces: Sequence[tuple[Box, Term]]) -> Term:
    if pieces[0][1].shape == base.shape:
        return pieces[0][1]
    parts = [piece for _, piece in pieces] + [base] * (not is_undefined(base))
    bound = max(part.node.magnitude for part in parts)
    node = Joined(base.shape, base, tuple(pieces), dtype=base.dtype, bound=bound, cost=COSTLY)
    return whole(node, pieces[0][1].location)


def padded(term: Term, low: Sequence[int], high: Sequence[int], filler: Term) -> Term:
    shape = tuple(map(sum, zip(low, term.shape, high, strict=True)))
    box = tuple(range(start, start + n) for start, n in zip(low, term.shape, strict=True))
    return joined(filler.spread(shape), [(box, term)])


def concatenated(parts: Sequence[Term], axis: int) -> Term:
    start, pieces, box = 0, [], [*map(range, parts[0].shape)]
    for part in parts:
        box[axis] = range(start, start := start + part.shape[axis])
        pieces.append((tuple(box), part))
    return joined(undefined(parts[0], tuple(span.stop for span in box)), pieces)


def stored(term: Term) -> Term:
    """A copy in HBM, in row-major order."""
    pieces = ((View.dense(term.dtype, term.shape), term),)
    node = Stored(term.shape, pieces, dtype=term.dtype, bound=term.node.bound)
    return whole(node, term.location)


def aliased(term: Term, place: View) -> Term:
    """Elements of the storage that a term of a `Source` lies in."""
    owner = term.node.of if isinstance(term.node, Alias) else term
    node = Alias(place.shape, owner, place, dtype=term.dtype, bound=term.node.bound)
    return whole(node, term.location)


def viewed(term: Term, view: View) -> Term:
    """The elements that `view` picks from the row-major order of `term`."""
    if (index := _unravelled(view, term.shape)) is None:
        term = _merged(term, _fewest_merges(view, term.shape))
        index = _unravelled(view, term.shape)
    assert index is not None
    return sliced(term, index, view.shape)


def updated(term: Term, view: View, piece: Term) -> Term:
    """`term` with `piece` written over the elements that `view` picks."""
    if view.size == prod(term.shape) and view.is_dense:
        return viewed(piece, View.dense(term.dtype, term.shape))
    if (index := _unravelled(view, term.shape)) is not None:
        box = indices.box_around(index, view.shape)
        if indices.volume(box) == view.size and _keeps_order(index):
            return joined(
                term, [(box, viewed(piece, View.dense(term.dtype, indices.shape_of(box))))]
            )
    earlier = [] if is_undefined(term) else [(View.dense(term.dtype, term.shape), term)]
    return whole(Stored(term.shape, (*earlier, (view, piece)), dtype=term.dtype), piece.location)


def _keeps_order(index: Index) -> bool:
    axes = [axis for row in index for axis in sorted(indices.moved_by([row]))]
    return all(a < b for a, b in pairwise(axes))


def _unravelled(view: View, shape: Shape) -> Index | None:
    """The coordinates in `shape` as affine functions, if no step of the view carries over."""
    places = view.offset, *(stride * (count > 1) for count, stride in view.dims)
    if len(shape) == 1:
        return (places,)
    index = []
    for axis, (size, unit) in enumerate(View.dense(view.dtype, shape).dims):
        row = tuple(p // unit % size if axis else p // unit for p in places)
        if min(row) < 0 or indices.span_of(row, view.shape)[-1] >= size:
            return None
        index.append(row)
    return tuple(index)


def _fewest_merges(view: View, shape: Shape) -> list[range]:
    cuts = [0]
    for cut in range(1, len(shape)):
        sizes = tuple(prod(shape[a:b]) for a, b in pairwise([*cuts, cut, len(shape)]))
        if _unravelled(view, sizes) is not None:
            cuts.append(cut)
    return [range(a, b) for a, b in pairwise([*cuts, len(shape)])]


def _merged(term: Term, groups: Sequence[range]) -> Term:
    shape = tuple(prod(term.shape[axis] for axis in group) for group in groups)
    rows = [reshaped(View(term.dtype, row[0], term.shape, row[1:]), shape) for row in term.index]
    if all(rows):  # each coordinate steps evenly across every group
        index = tuple((row.offset, *row.strides) for row in rows if row)
        return Term(term.node, index, shape, term.location).through(indices.identity(shape), shape)
    if isinstance(term.node, Source) and (place := reshaped(terms.place_of(term), shape)):
        return aliased(term, place)
    node = Merged(shape, term, tuple(groups), dtype=term.dtype, bound=term.node.bound, cost=COSTLY)
    return whole(node, term.location)


def permuted(term: Term, order: Sequence[int]) -> Term:
    index = tuple(along(order.index(axis), len(order)) for axis in range(len(order)))
    return term.through(index, tuple(term.shape[axis] for axis in order))
