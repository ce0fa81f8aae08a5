"""Values of which no element is known before a whole line of their operand is, as in a softmax.

Each line that is begun stays in SBUF until it is finished, so a tile should begin few of them.
"""

from collections.abc import Iterable
from typing import NamedTuple

from neuron_mlir.passes.linalg import indices
from neuron_mlir.passes.linalg.terms import Apply, Merged, Node, Reduce
from neuron_mlir.passes.linalg.tiling.regions import Regions
from neuron_mlir.passes.linalg.tiling.windows import PARTITIONS, Window

_BYTES_OF_AN_ELEMENT = 8  # it is there before and after the fold, in float32


class Line(NamedTuple):
    axis: int
    length: int

    def bytes_begun_by(self, window: Window) -> int:
        """In each partition."""
        box = window.box
        lines = indices.volume(box) // len(box[self.axis])
        return -(-lines // PARTITIONS) * self.length * _BYTES_OF_AN_ELEMENT


def lines_of(regions: Regions) -> dict[Node, Line]:
    found: dict[Node, Line] = {}
    for node in reversed(regions.heads):
        if line := max(
            _candidates(node, regions, found), key=lambda each: each.length, default=None
        ):
            found[node] = line
    return found


def _candidates(node: Node, regions: Regions, found: dict[Node, Line]) -> Iterable[Line]:
    if isinstance(node, Merged):
        leaves, axes = [node.operand], {a: n for n, group in enumerate(node.groups) for a in group}
    elif isinstance(node, Apply):
        leaves, axes = regions.region(*node.operands).leaves, {a: a for a in node.varies}
    else:
        return
    for leaf in leaves:
        if line := found.get(leaf.node):
            yield from (
                Line(axes[a], line.length) for a in indices.moved_by([leaf.index[line.axis]])
            )
        elif isinstance(fold := leaf.node, Reduce) and fold not in regions.products:
            lengths = {fold.sizes[axis] for axis in fold.axes}
            yield from (
                Line(axes[a], leaf.shape[a])
                for a in axes.keys() - leaf.axes
                if leaf.shape[a] in lengths
            )
