"""The tensors of a legacy kernel. Making a view never fails; using it does, after its mask."""

import copy
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.legacy import moves
from neuron_mlir.legacy.boxes import Box, shape_of, whole
from neuron_mlir.legacy.context import instance
from neuron_mlir.legacy.dtypes import as_numpy, dtype_of
from neuron_mlir.legacy.indices import ALWAYS, Index, Mask, mask_of, substituted
from neuron_mlir.legacy.storage import Block, Content, Result, Storage
from neuron_mlir.legacy.subscripts import Shifted, select
from neuron_mlir.nki.language import integers, tiles
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.tracing import views
from neuron_mlir.tracing.memory import MemoryRegion, is_hbm
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.values import RunTimeValue
from neuron_mlir.tracing.views import bad_view, whole_numbers


class ParDim(int):
    """Marks the partition dimension of a shape. Those before it count blocks."""


def sizes_of(shape: Any) -> Shape:
    """Kernels divide sizes with `/`."""
    given = shape if isinstance(shape, tuple | list) else whole_numbers(shape, "shape")
    return whole_numbers(
        [int(n) if isinstance(n, float) and not n % 1 else n for n in given], "shape"
    )


def partition_axis_of(shape: Any) -> int | None:
    sizes = shape if isinstance(shape, tuple | list) else ()
    marked = [axis for axis, size in enumerate(sizes) if isinstance(size, ParDim)]
    if len(marked) > 1:
        raise Error(f"the shape {shape} has more than one par_dim", "bad-shape")
    return marked[0] if marked else None


class _Overhang(NamedTuple):
    """A subscript that leaves its dimension, unless a mask cuts it."""

    position: Index
    dimension: int
    shape: Shape

    @property
    def outside(self) -> int | None:
        low, high = self.position.extent()
        return low if low < 0 else high if high >= self.shape[self.dimension] else None


class _Dynamic(NamedTuple):
    """A tile that moves the view along a dimension at run time."""

    tile: "Tensor"
    position: Index
    size: int
    stride: int


def _binary(name: str, *, is_reflected: bool = False) -> Any:
    def method(self: "Tensor", other: Any) -> Any:
        if not isinstance(other, Tensor | Index | Shifted | Mask | int | float | np.generic):
            return NotImplemented
        if name == "add" and isinstance(other, Index) and self._may_be_subscript():
            return Shifted(self, other)
        return _call(name, *((other, self) if is_reflected else (self, other)))

    return method


def _operator(name: str) -> tuple[Any, Any, Any]:
    """The plain, the reflected and the in-place method."""

    def in_place(self: "Tensor", other: Any) -> "Tensor":
        instance().launch.syntax.update(name, self, other)
        return self

    return _binary(name), _binary(name, is_reflected=True), in_place


def _unary(name: str) -> Any:
    return lambda self: _call(name, self)


def _call(name: str, *args: Any, **kwargs: Any) -> Any:
    return getattr(instance().launch.syntax.language, name)(*args, **kwargs)


class Tensor(RunTimeValue):
    """A tensor in HBM, a tile, or blocks of tiles. A subscript gives a view of it."""

    def __init__(self, storage: Storage, layout: View, element: DType, blocks: int = 0) -> None:
        self.storage, self.layout = storage, layout
        self.element = element
        """The declared dtype. In PSUM, `layout` may hold it as float32."""
        self.blocks = blocks
        """The axes before the partition axis."""
        self.mask = ALWAYS
        self.is_broadcast = False
        self._overhangs: Sequence[_Overhang] = ()
        self._dynamic: Sequence[_Dynamic] = ()

    @classmethod
    def over(
        cls, tensor: NkiTensor, element: DType | None = None, content: Content = Content.DATA
    ) -> Self:
        return cls(Storage.over(tensor, content), moves.layout_of(tensor), element or tensor.dtype)

    def __class_getitem__(cls, shape: object) -> type[Self]:
        return cls

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return as_numpy(self.element)

    @property
    def itemsize(self) -> int:
        return self.element.size

    @property
    def buffer(self) -> MemoryRegion:
        return self.storage.region

    @property
    def on_chip(self) -> bool:
        return not is_hbm(self.storage.region)

    def assert_shape(self, shape: Any) -> Self:
        """The tensor itself, if it has this shape."""
        if (wanted := whole_numbers(shape, "shape")) != self.shape:
            raise Error(f"the tensor has the shape {self.shape}, not {wanted}", "shape-mismatch")
        return self

    def astype(self, dtype: Any) -> Any:
        """A copy with another dtype."""
        return _call("copy", self, dtype=dtype)

    def broadcast_to(self, shape: Any) -> Any:
        """A view with axes of size 1 repeated, or a copy if that takes more partitions."""
        return _call("broadcast_to", self, shape=shape)

    def expand_dims(self, axis: Any) -> "Tensor":
        """A view with a new axis of size 1 at each of these places."""
        added = whole_numbers(axis, "axis")
        rank = self.ndim + len(added)
        places = {place % rank for place in added}
        return self[tuple(None if place in places else slice(None) for place in range(rank))]

    def reshape(self, shape: Any, *more: int) -> "Tensor":
        """A view of the same elements in the same order."""
        shape = (shape, *more) if more else shape
        layout = views.reshape(self._settled(), sizes_of(shape))
        blocks = partition_axis_of(shape) if self.on_chip else 0
        if blocks is None:
            count, rows = prod(self.shape[: self.blocks]), self.shape[self.blocks]
            fitting = (
                axis
                for axis, size in enumerate(layout.shape)
                if (prod(layout.shape[:axis]), size) == (count, rows)
            )
            blocks = next(fitting, 0)
        padding = [(1, 1)] * (self.on_chip * (blocks + 2 - len(layout.shape)))
        return Tensor(self.storage, layout.with_dims(layout.dims + padding), self.element, blocks)

    def view(self, dtype: Any) -> "Tensor":
        """The same bytes as another dtype. The last dimension grows or shrinks to suit."""
        if self.layout.dtype is not self.element:
            raise bad_view(f"PSUM holds this {self.element} as float32; copy it to SBUF first")
        layout = views.reinterpret(self._settled(), dtype_of(dtype))
        return Tensor(self.storage, layout, layout.dtype, self.blocks)

    def __getitem__(self, key: Any) -> "Tensor":
        if isinstance(key, Mask | bool | np.bool_):
            masked = copy.copy(self)
            masked.mask = self.mask & Mask(tuple(term.over(self.shape) for term in mask_of(key)))
            return masked
        chosen = select(self.shape, key, self.blocks if self.on_chip else None)
        part = self._at(chosen.positions, chosen.shape, chosen.blocks)
        part.mask = self.mask.at(chosen.positions, chosen.shape)
        bounds = (_Overhang(each, axis, self.shape) for axis, each in enumerate(chosen.positions))
        part._overhangs = [*part._overhangs, *(b for b in bounds if b.outside is not None)]
        for axis, tile in chosen.tiles.items():
            moved = _Dynamic(tile, chosen.positions[axis], *self.layout.dims[axis])
            part._dynamic = [*part._dynamic, moved]
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        instance().launch.syntax.assign(self[key], value)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[position] for position in range(len(self)))

    def _at(self, positions: Sequence[Index], shape: Shape, blocks: int) -> "Tensor":
        dtype, offset, _, strides = self.layout
        offset, strides = substituted(offset, strides, positions, len(shape))
        part = Tensor(self.storage, View(dtype, offset, shape, strides), self.element, blocks)
        part.is_broadcast = self.is_broadcast
        part._overhangs = [
            each._replace(position=each.position.at(positions, shape)) for each in self._overhangs
        ]
        for each in self._dynamic:
            tile = each.tile if each.tile.size == 1 else each.tile._rows(positions[0])
            moved = each._replace(tile=tile, position=each.position.at(positions, shape))
            part._dynamic = [*part._dynamic, moved]
        return part

    def _may_be_subscript(self) -> bool:
        return self.element.is_integer and self.collapsed(1).size == len(self)

    def _rows(self, position: Index) -> "Tensor":
        if any(position.steps[1:]):
            raise Error("the rows that a tile picks must stay on axis 0", "bad-index")
        return self[Index(position.constant, (position.steps[0], 0), (position.shape[0], 1)), 0]

    def cut(self, box: Box) -> "Tensor":
        if box == whole(self.shape):
            return self
        shape = shape_of(box)
        positions = [Index.along(axis, span, shape) for axis, span in enumerate(box)]
        return self._at(positions, shape, self.blocks)

    def rearranged(self, axes: Sequence[int | None], shape: Shape) -> "Tensor":
        """New axis `a` is the old `axes[a]`. With None, or from a size of 1, it repeats."""
        positions = [
            Index.along(axes.index(old), range(size), shape)
            if size > 1 and old in axes
            else Index(0).spread(shape)
            for old, size in enumerate(self.shape)
        ]
        return self._at(positions, shape, 0)

    def collapsed(self, first: int = 0) -> "Tensor":
        """Without the repeats along an axis, from `first` on, that no subscript follows."""
        moved = {0} if any(each.tile.size > 1 for each in self._dynamic) else ()
        return self.cut(
            tuple(
                range(size if stride or axis < first or axis in moved else 1)
                for axis, (size, stride) in enumerate(self.layout.dims)
            )
        )

    def tile(self) -> "Tensor":
        """Itself as an operand, which lies in one block."""
        if not self.blocks:
            return self
        if prod(self.shape[: self.blocks]) > 1:
            message = f"this view of shape {self.shape} spans several blocks, but an operation"
            raise bad_view(f"{message} takes one; give an integer for each axis before par_dim")
        tile = self.rearranged(range(self.blocks, self.ndim), self.shape[self.blocks :])
        tile.mask = self.mask
        return tile

    @property
    def result(self) -> Result | None:
        """If it is all of what an operation returned."""
        block = self.storage.blocks.get(0)
        if block is None or (result := block.result) is None or self._dynamic or self._overhangs:
            return None
        if result.box != whole(result.layout.shape) and result.layout.shape != self.shape:
            return None
        return result if result.layout.folded() == self.layout.folded() else None

    def is_same_view(self, other: "Tensor") -> bool:
        return self._identity() == other._identity()

    def _identity(self) -> object:
        moved = [(each.tile._identity(), each.stride) for each in self._dynamic]
        return self.storage, self.layout, moved

    def read(self) -> NkiTensor:
        block, view = self.locate()
        return self._moved(block.read(self._whole(view) if self._dynamic else view), view)

    def reach(self) -> NkiTensor:
        """As a destination. Whoever writes it then calls `note`."""
        if self.is_broadcast and self.collapsed().size < self.size:
            message = "this view from broadcast_to repeats its elements, so it cannot be written"
            raise bad_view(f"{message}; write to an nl.copy of it")
        block, view = self.locate()
        return self._moved(block.reach(view), view)

    def note(self, content: Content) -> None:
        block, view = self.locate()
        if self.on_chip:
            block.note(self._whole(view) if self._dynamic else view, content)

    def written(self) -> NkiTensor:
        target = self.read() if self._dynamic else self.reach()
        self.note(Content.DATA)
        return target

    def contents(self) -> set[Content]:
        block, view = self.locate()
        return block.contents(view) if self.on_chip and not self._dynamic else {Content.DATA}

    def _whole(self, view: View) -> View:
        return self.storage.buffer.whole if self.on_chip else view

    def _settled(self) -> View:
        if self._dynamic or self.mask.terms:
            raise bad_view(
                "a view with a tile or a mask as a subscript keeps its shape and its dtype"
            )
        self._check_bounds()
        return self.layout

    def _check_bounds(self) -> None:
        for each in self._overhangs:
            if (outside := each.outside) is not None:
                what = repr(self.storage.name) if self.storage.name else "a tensor"
                message = f"index {outside} is outside dimension {each.dimension} of {what}"
                fix = "pass a mask that leaves it out"
                raise Error(f"{message}, whose shape is {each.shape}; {fix}", "out-of-bounds")

    def locate(self) -> tuple[Block, View]:
        if not self.size:
            raise Error(f"this view is empty: it has the shape {self.shape}", "out-of-bounds")
        self._check_bounds()
        block, view = self.storage.locate(self.tile().layout)
        if self.on_chip:
            pitch = self.storage.buffer.partition_bytes // view.dtype.size
            low, high = view.with_dims(view.dims[1:]).extent()
            if low // pitch != (high - 1) // pitch or (len(self) > 1 and view.strides[0] % pitch):
                message = "axis 0 of a tile must step from partition to partition, and no other"
                fix = "to transpose, use nisa.nc_transpose"
                raise Error(f"{message}, unlike in this {self.shape} view; {fix}", "bad-index")
        return block, view

    def _moved(self, tile: NkiTensor, view: View) -> NkiTensor:
        tile = tile.with_view(view)
        columns = [each for each in self._dynamic if each.tile.size > 1]
        if columns and (self.on_chip or len(self._dynamic) > 1 or view.strides[0]):
            message = "a column of indices picks rows of a tensor in HBM, and nothing else may"
            raise Error(f"{message} move along axis 0 or at run time", "bad-index")
        for each in self._dynamic:
            index = moves.in_sbuf(moves.source(each.tile.read()))
            if not index.dtype.is_integer:
                message = f"a tile that is a subscript holds integers, not {index.dtype}"
                raise Error(message, "bad-dtype")
            index = index if index.dtype in integers.WORDS else tiles.as_words(index)
            room = each.size - each.position.extent()[1], each.stride
            if columns:
                rows = tile.with_view(view.with_dims([room, *view.dims[1:]]))
                tile = rows.vector_select(0, index.reshape((len(index), 1)))
            else:
                widened = tile.with_view(view.with_dims([*view.dims, room]))
                tile = widened.select(len(view.shape), index)
        return tile

    def _place(self) -> Ref | None:
        return None if self._dynamic else self.read().as_static_ref()

    def _describe(self) -> str:
        return f"tensor(shape={self.shape}, dtype={self.element}, buffer={self.buffer})"

    def __array_ufunc__(self, function: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        """A NumPy scalar on the left of an operator comes this way."""
        plain = (arg[()] if isinstance(arg, np.ndarray) and not arg.ndim else arg for arg in args)
        name = {"absolute": "abs", "remainder": "mod"}.get(function.__name__, function.__name__)
        if method != "__call__":
            message = f"NumPy cannot {method} a tensor with {function.__name__}"
            raise Error(f"{message}; use a function of nl, such as nl.sum", "run-time-value")
        return _call(name, *plain, **kwargs)

    __add__, __radd__, __iadd__ = _operator("add")
    __sub__, __rsub__, __isub__ = _operator("subtract")
    __mul__, __rmul__, __imul__ = _operator("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operator("divide")
    __mod__, __rmod__, __imod__ = _operator("mod")
    __pow__, __rpow__, __ipow__ = _operator("power")
    __and__, __rand__, __iand__ = _operator("bitwise_and")
    __or__, __ror__, __ior__ = _operator("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operator("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operator("left_shift")
    __rshift__, __rrshift__, __irshift__ = _operator("right_shift")
    __lt__, __le__, __eq__ = map(_binary, ("less", "less_equal", "equal"))
    __gt__, __ge__, __ne__ = map(_binary, ("greater", "greater_equal", "not_equal"))
    __neg__, __abs__, __invert__ = map(_unary, ("negative", "abs", "invert"))
    __matmul__ = _binary("matmul")
    __hash__ = object.__hash__
