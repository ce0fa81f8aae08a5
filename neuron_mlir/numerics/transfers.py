"""What a DMA transfer does. Both executors call these."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics import operations
from neuron_mlir.numerics.casts import Bits, bits_dtype, from_float
from neuron_mlir.numerics.operand import Bytes, Operand
from neuron_mlir.numerics.views import Shape, View


class Scattered(Operand):
    """Elements at addresses known only at run time, some of which may lie outside the memory."""

    __slots__ = ("_addresses", "_inside")

    def __init__(self, memory: Bytes, view: View, shifts: NDArray[Any] | int = 0) -> None:
        """`shifts` count elements, and broadcast against the shape of `view`."""
        size = view.dtype.size
        super().__init__(
            memory[: len(memory) // size * size].view(bits_dtype(view.dtype)), view.dtype
        )
        steps = np.ix_(*(np.arange(count) * stride for count, stride in view.dims))
        self._addresses = np.atleast_1d(sum(steps, np.int64(view.offset) + shifts))
        self._inside: NDArray[np.bool_] = (self._addresses >= 0) & (
            self._addresses < len(self._cells)
        )

    @property
    def inside(self) -> NDArray[np.bool_]:
        return self._inside

    @property
    def partitions(self) -> int:
        return 1

    @property
    def cells(self) -> Bits:
        return self._cells.take(self._addresses, mode="clip")

    def addresses(self, memory: Bytes) -> NDArray[np.int64]:
        return np.asarray(self._addresses * self.dtype.size)

    def fill(self, bits: int) -> None:
        self._cells[self._addresses[self._inside]] = bits

    def store_where(self, bits: Bits, chosen: NDArray[np.bool_]) -> None:
        self._cells[self._addresses.reshape(-1)[chosen]] = bits[chosen]


def picked_rows(
    memory: Bytes, view: View, axis: int, index: Operand, stride: int, *, skips: bool, name: str
) -> Scattered:
    """`view` with each entry along `axis` moved `stride` elements for each count of its index."""
    indices = index.bits().T.reshape(-1)[: view.shape[axis]].astype(np.int64)
    others = [other for other in range(len(view.shape)) if other != axis]
    rows = Scattered(memory, view, np.expand_dims(indices * stride, others))
    if not skips and not rows.inside.all():
        position = int(np.argmin(rows.inside.all(axis=tuple(others))))
        last = (len(memory) // view.dtype.size - view.extent()[1]) // stride
        found = int(indices[position].astype(np.int32))
        is_scaled = found > 0 and stride > 1 and found % stride == 0 and found // stride <= last
        hint = f"; it counts rows of {stride} elements, not elements" * is_scaled
        tensor = repr(name) if name else "the tensor"
        message = f"index {position} is {found}, but {tensor} has room for 0 to {last}{hint}"
        raise Error(message, "out-of-bounds")
    return rows


def move(dst: Operand, src: Operand, *, adds: bool = False, order: tuple[int, ...] = ()) -> None:
    """Copy or add element by element, but for those outside the memory of either side.

    With `order`, they are a series of tiles of those sizes, whose first and last change places.
    """

    def flat(array: NDArray[Any]) -> NDArray[Any]:
        return (array.reshape(-1, *order).swapaxes(1, -1) if order else array).reshape(-1)

    if adds:
        bits = from_float(dst.floats().reshape(-1) + flat(src.floats()), dst.dtype)
    else:
        bits = flat(operations.copy(src, dst.dtype))
    masks = [flat(src.inside)] if src.inside is not None else []
    masks += [dst.inside.reshape(-1)] if dst.inside is not None else []
    if masks:
        dst.store_where(bits, np.logical_and.reduce(masks))
    else:
        dst.store(bits)


def tile_of(shape: Shape) -> Shape:
    """The `order` that transposes all of this shape at once."""
    between = prod(shape[1:-1])
    return (shape[0], between, shape[-1]) if between > 1 else (shape[0], shape[-1])
