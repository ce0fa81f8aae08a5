"""Which values are computed for themselves, and which only as part of the one that reads them.

A *head* is computed once, in tiles of its own. An element-wise node that only one head needs, and
always at the same places, is *inline*: it is computed on that head's tiles. So is a cheap one that
depends only on HBM, whoever reads it. A head with its inline nodes is a region.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import NamedTuple

from neuron_mlir.passes.linalg.terms import Apply, Gather, Node, Reduce, Scan, Shaped, Stored, Term


class Region(NamedTuple):
    """Its terms are in the loops of its head."""

    inline: list[Term]
    leaves: list[Term]
    """The heads and the sources that it reads."""


class Regions:
    def __init__(self, roots: Sequence[Term], is_product: Callable[[Reduce], bool]) -> None:
        self._is_product = is_product
        self.products: set[Node] = set()
        """The sums that the Tensor engine takes."""
        self.uses = self._count_uses(roots)
        self.heads: list[Node] = []
        """Each comes before those that it reads."""
        self._inline: set[Node] = set()
        self._find_heads(roots)

    def is_inline(self, node: Node) -> bool:
        return node in self._inline or (node.is_cheap and not isinstance(node, Shaped))

    def region(self, *starts: Term) -> Region:
        found, seen, pending = Region([], []), set(), list(starts)
        while pending:
            if (key := ((term := pending.pop()).node, term.index)) in seen:
                continue
            seen.add(key)
            if not self.is_inline(term.node):
                found.leaves.append(term)
            elif isinstance(term.node, Apply):
                found.inline.append(term)
                pending += (side.through(term.index, term.shape) for side in term.node.operands)
        return found

    def _inputs(self, node: Node) -> Iterable[Term]:
        return node.factors if isinstance(node, Reduce) and node in self.products else node.inputs

    def _count_uses(self, roots: Sequence[Term]) -> Counter[Node]:
        uses, pending = Counter[Node](), list(roots)
        while pending:
            uses[node := pending.pop().node] += 1
            if uses[node] == 1:
                if isinstance(node, Reduce) and node.factors and self._is_product(node):
                    self.products.add(node)
                pending += self._inputs(node)
        return uses

    def _find_heads(self, roots: Sequence[Term]) -> None:
        """A node is visited after all that read it. A reading names its region, or None."""
        readings = defaultdict[Node, list[tuple[object, Term]]](list)
        pending: list[tuple[object, Term]] = [(object(), root) for root in roots]
        while pending:
            node = (reading := pending.pop())[1].node
            readings[node].append(reading)
            if len(readings[node]) < self.uses[node]:
                continue
            (owner, term), *others = readings.pop(node)
            is_alone = all(who is owner and how.index == term.index for who, how in others)
            if isinstance(node, Apply) and owner and is_alone and term.size <= prod(node.extent):
                self._inline.add(node)
                pending += ((owner, side.through(term.index, term.shape)) for side in node.operands)
                continue
            if not self.is_inline(node):
                self.heads.append(node)
            has_region = (
                isinstance(node, Apply | Reduce | Scan | Gather) and node not in self.products
            )
            for each in self._inputs(node):
                pending.append(
                    (object() if isinstance(node, Stored) else node if has_region else None, each)
                )
