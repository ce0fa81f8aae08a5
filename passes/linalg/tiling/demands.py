"""Asking for tiles, and remembering those that have been made.

A rule is a generator that yields each tile that it needs, so that a graph may be of any depth.
"""

from collections import defaultdict, deque
from collections.abc import Container, Generator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.passes.linalg import indices, terms
from neuron_mlir.passes.linalg.terms import Node, Source, Term
from neuron_mlir.passes.linalg.tiling.instructions import Builder, seen_as, view_of
from neuron_mlir.passes.linalg.tiling.plan import Plan
from neuron_mlir.passes.linalg.tiling.windows import WIDTH, Block, Window

_LONGEST_WAIT = 512  # instructions, for a tile that is cheaper to make again than to store
_LARGEST_PATCH = 8 * WIDTH  # elements in a partition


class Demand(NamedTuple):
    node: Node
    window: Window


_T = TypeVar("_T")
Steps = Generator[Demand, Ref, _T]
Rule = Steps[Ref]


@dataclass
class Context:
    b: Builder
    plan: Plan
    tiles: dict[Demand, Ref] = field(default_factory=dict)
    """Only a cheap one is ever made again. Which stay in SBUF is decided afterwards."""
    patches: defaultdict[Node, deque[tuple[Block, Ref]]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=2))
    )

    last_used: dict[Demand, int] = field(default_factory=dict)

    def forget(self, nodes: Container[Node]) -> None:
        for key in [key for key in self.tiles if key.node in nodes]:
            del self.tiles[key]

    def recall(self, asked: Demand) -> Ref | None:
        if asked.node.is_cheap and not isinstance(asked.node, Source):
            now = len(self.b.steps)
            if now - self.last_used.get(asked, now) > _LONGEST_WAIT:
                self.tiles.pop(asked, None)
                self.patches.pop(asked.node, None)
            self.last_used[asked] = now
        if (tile := self.tiles.get(asked)) or asked.node not in self.patches:
            return tile
        for patch, tile in self.patches[asked.node]:
            if _holds(patch, asked.window.block(patch.rows)):
                return self.tiles.setdefault(asked, view_in(tile, patch, asked.window))
        return None


def _holds(patch: Block, block: Block | None) -> bool:
    """On the same partitions."""
    if block is None or block.rows != patch.rows or not indices.contains(patch.box, block.box):
        return False
    return patch.rows is None or patch.box[patch.rows] == block.box[patch.rows]


def demand(term: Term, window: Window) -> Demand:
    return Demand(term.node, window.of(term.index))


def patch(context: Context, term: Term, window: Window) -> Steps[None]:
    """Fetch the box around a window, so that the points of a stencil are all views of one tile."""
    block = window.of(term.index).without_repeats()[0].block(None)
    if block and block.box and indices.volume(block.box) <= _LARGEST_PATCH * block.window.shape[0]:
        tile = yield Demand(term.node, block.window)
        context.patches[term.node].appendleft((block, tile))


def view_in(tile: Ref, block: Block, window: Window) -> Ref:
    """The elements of a window, in the tile of a block that holds them all."""
    view = view_of(tile)
    strides = dict(zip([block.rows, *block.free], view.strides, strict=False))
    whole = view.with_dims((len(span), strides.get(axis, 0)) for axis, span in enumerate(block.box))
    found = terms.placed(whole, indices.places_in(block.box, window.index), window.shape)
    if window.shape[0] == 1:
        found = found.with_dims([(1, view.strides[0]), *found.dims[1:]])
    return seen_as(tile.buffer, found)
