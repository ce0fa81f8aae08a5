"""What a declaration allocates: blocks, each a tile of its own that is made on first use."""

from collections.abc import Callable
from enum import IntEnum
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation

from neuron_mlir.dialects.neuron import AllocOp, Buffer, buffer_of
from neuron_mlir.legacy import moves
from neuron_mlir.legacy.boxes import Box
from neuron_mlir.legacy.edits import emitting_after
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.tracing.memory import MemoryRegion, is_psum
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace


class Content(IntEnum):
    """What last wrote an element. It decides whether `+=` and `loop_reduce` start or go on."""

    NOTHING = 0
    ZERO = 1
    SUM = 2
    """A matmul."""
    DATA = 3


class Result(NamedTuple):
    """A tile that only the operation which returned it has written."""

    layout: View
    box: Box
    """What its mask left."""
    casts: bool
    """Whether its instruction may just as well write another dtype."""


class Block:
    def __init__(self, tile: NkiTensor, content: Content) -> None:
        self._tile, self._first = tile, content
        self._writes: list[tuple[View, Content]] = []
        self._contents: NDArray[np.uint8] | None = None
        self._applied = 0
        self.result: Result | None = None
        self.owes_zeros = False
        """PSUM needs none where a matmul writes first, so they wait until something reads them."""
        self.restore: Callable[[], None] | None = None
        """Brings back the instruction that wrote it, if an assignment has taken that."""

    def read(self, view: View) -> NkiTensor:
        self._revive()
        if self.owes_zeros and Content.ZERO in self.contents(view):
            self.owes_zeros = False
            _fill(self._tile, 0)
        return self._tile.with_view(view)

    def reach(self, view: View) -> NkiTensor:
        self._revive()
        return self._tile.with_view(view)

    def note(self, view: View, content: Content) -> None:
        self.result = None
        self._writes.append((view, content))

    def contents(self, view: View) -> set[Content]:
        if not self._writes or self._writes[-1][0] == view:
            return {self._writes[-1][1] if self._writes else self._first}
        if self._contents is None:
            buffer = buffer_of(self._tile.definition)
            self._contents = np.full(prod(buffer.shape) * buffer.dtype.size, self._first, np.uint8)
        for written, content in self._writes[self._applied :]:
            _bytes_of(self._contents, written)[...] = content
        self._applied = len(self._writes)
        found = _bytes_of(self._contents, view)
        least, most = int(found.min()), int(found.max())
        return {Content(n) for n in range(least, most + 1) if n in (least, most) or n in found}

    def _revive(self) -> None:
        if restore := self.restore:
            self.restore = None
            restore()


def _bytes_of(contents: NDArray[np.uint8], view: View) -> NDArray[np.uint8]:
    size = view.dtype.size
    strides = (*(stride * size for stride in view.strides), 1)
    return np.ndarray((*view.shape, size), np.uint8, contents, view.offset * size, strides)


def _fill(tile: NkiTensor, value: Any) -> None:
    """Right after its allocation, and on the line of that."""
    alloc = tile.definition.owner
    assert isinstance(alloc, Operation)
    with emitting_after(alloc, alloc.location):
        moves.fill(tile, value)


class Storage:
    """Views count elements through all of its blocks, as if those lay one after another."""

    def __init__(
        self,
        buffer: Buffer,
        region: MemoryRegion,
        counts: Shape = (),
        fill: Any = None,
        address: Callable[[Shape], Shape] | None = None,
    ) -> None:
        self.buffer, self.region, self.counts, self.fill = buffer, region, counts, fill
        self.blocks: dict[int, Block] = {}
        self.name = ""
        self._address = address
        self._location = active_trace().location()

    @classmethod
    def over(cls, tile: NkiTensor, content: Content = Content.DATA) -> "Storage":
        storage = cls(buffer_of(tile.definition), tile.buffer)
        storage.blocks[0], storage.name = Block(tile, content), tile.name
        return storage

    def locate(self, view: View) -> tuple[Block, View]:
        """The block in which a view starts, and the view within that."""
        size = prod(self.buffer.shape) * self.buffer.dtype.size // view.dtype.size
        number, offset = divmod(view.offset, size)
        if number not in self.blocks:
            self.blocks[number] = self._allocate(number)
        return self.blocks[number], view._replace(offset=offset) if number else view

    def _allocate(self, number: int) -> Block:
        address = None
        if self._address:
            address = self._address(tuple(map(int, np.unravel_index(number, self.counts))))
        active_trace().add(alloc := AllocOp.of(self.buffer, self._location, address=address))
        tile = NkiTensor.over(alloc.result, self.region, self.name)
        if self.fill is None:
            return Block(tile, Content.NOTHING)
        block = Block(tile, Content.DATA if self.fill else Content.ZERO)
        block.owes_zeros = is_psum(self.region) and not self.fill
        if not block.owes_zeros:
            _fill(tile, self.fill)
        return block
