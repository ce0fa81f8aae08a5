"""Which values to keep in HBM, so that fusion computes none of them more than a few times.

A tile is shared only by those who ask for exactly its window. A stencil asks for shifted ones, and
a stack of stencils for ever more of them, so what a stencil reads is stored whole and then loaded.
Other patterns are harder to foresee. So the work spent on each value is counted, and one that has
been computed twice over is stored as well.

Only the head of a region is stored. The others in it are read by that region alone, in its own
loops, and so are computed no more often than the head is.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import prod

from neuron_mlir.numerics.views import View
from neuron_mlir.passes.linalg import terms
from neuron_mlir.passes.linalg.terms import Computed, Node, Reduce, Stored, Term, along, moved_by
from neuron_mlir.passes.linalg.windows import Window

_TIMES_OVER = 2
_FEW_PIECES = 2
_OVERLAPPING = 1.5  # times its size, read at different shifts


class Reuse:
    def __init__(self, roots: Iterable[Term]) -> None:
        self.uses = _count_uses(roots := list(roots))
        self._allowance: dict[Node, int] = {}
        """For the head of each region, how many more elements may be computed."""
        self._copies: dict[Node, Term] = {}
        self._find_heads(roots)

    def _find_heads(self, roots: list[Term]) -> None:
        """A node is visited after all that read it."""
        readings = defaultdict[Node, list[tuple[Term, Node | None]]](list)
        pending: list[tuple[Term, Node | None]] = [(root, None) for root in roots]
        while pending:
            node = (reading := pending.pop())[0].node
            readings[node].append(reading)
            if len(readings[node]) < self.uses[node]:
                continue
            seen, (head, *others) = zip(*readings.pop(node), strict=True)
            if not isinstance(node, Computed):
                head = None
            elif head is None or set(others) - {head} or not all(map(terms.shares_loops, seen)):
                self._allow(head := node, seen)
            pending += [(operand, head) for operand in _operands(node)]

    def _allow(self, node: Computed, seen: Iterable[Term]) -> None:
        size = _elements(terms.own(node))
        by_start = {
            tuple(row[0] for row in term.index): _elements(term)
            for term in sorted(seen, key=_elements)
        }
        if sum(by_start.values()) > _OVERLAPPING * size:
            self._allowance[node] = 0
        elif not node.is_cheap:
            self._allowance[node] = _TIMES_OVER * size

    def pieces_of(self, node: Stored) -> Sequence[tuple[View, Term]]:
        """An earlier state that is needed anyway is copied, and not put together once more."""
        later, state = [], node
        while state.earlier and len(state.earlier.pieces) > _FEW_PIECES:
            later.append(state.pieces[-1])
            state = state.earlier
            if self.uses[state]:
                copy = terms.whole(state, later[0][1].location)
                return [(terms.place_of(copy), copy), *reversed(later)]
        return node.pieces

    def spend(self, node: Node, window: Window) -> None:
        if node in self._allowance:
            self._allowance[node] -= prod(window.shape[dim] for dim in moved_by(window.index))

    def copy_for(self, node: Node, reader: Node | None) -> Term | None:
        """The stored copy that `reader` should load, if the node has been computed often enough."""
        if self._allowance.get(node, 1) > 0 or reader is node:
            return None
        if node not in self._copies:
            assert isinstance(node, Computed)
            self._copies[node] = _stored(terms.own(node))
        return None if reader is self._copies[node].node else self._copies[node]


def _operands(node: Node) -> Iterator[Term]:
    if isinstance(node, Stored):
        yield from (piece for _, piece in node.pieces)
    if isinstance(node, Computed):
        yield from node.operands
    if isinstance(node, Reduce):
        yield from node.factors


def _count_uses(roots: list[Term]) -> Counter[Node]:
    uses, pending = Counter[Node](), list(roots)
    while pending:
        uses[node := pending.pop().node] += 1
        if uses[node] == 1:
            pending += _operands(node)
    return uses


def _elements(term: Term) -> int:
    return prod(term.shape[axis] for axis in term.axes)


def _stored(term: Term) -> Term:
    shape = tuple(size if axis in term.axes else 1 for axis, size in enumerate(term.shape))
    piece = term.through(tuple(along(axis, len(shape)) for axis in range(len(shape))), shape)
    copy = Stored(shape, ((View.dense(term.dtype, shape), piece),), dtype=term.dtype)
    return terms.whole(copy, term.location)
