"""The tensors that a kernel handles while it is traced: views of buffers, with no values."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self

from xdsl.ir import SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import AllocOp, Buffer, Ref, ViewAttr, buffer_of
from neuron_mlir.dialects.neuron.patterns import split_view
from neuron_mlir.nki import tracing, views
from neuron_mlir.nki.memory import MemoryRegion, region_of
from neuron_mlir.nki.unbuilt import not_built
from neuron_mlir.nki.views import bad_view, whole_number, whole_numbers
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View, fold


class NkiTensor:
    """`nl.ndarray(shape, dtype, buffer)` allocates one. Every method returns a view of it.

    `address=(partition, byte)` places a tile by hand, counting from the first usable byte.
    """

    __slots__ = ("_storage", "_view", "buffer", "name")

    def __init__(
        self,
        shape: Any,
        dtype: Any,
        buffer: Any = MemoryRegion.sbuf,
        name: str | None = "",
        address: Sequence[int] | None = None,
    ) -> None:
        trace, region, sizes = tracing.active(), region_of(buffer), whole_numbers(shape, "shape")
        if min(sizes, default=int(region.memory is Memory.HBM)) < 1:
            raise Error(f"a tensor in {region} cannot have the shape {sizes}", "bad-shape")
        place = None if address is None else whole_numbers(address, "address")
        if place is not None and (len(place) != 2 or region.memory is Memory.HBM):
            message = "address is a (partition, byte) pair for a tile in SBUF or PSUM"
            raise Error(f"{message}, unlike {address} in {region}", "bad-address")
        storage = Buffer(region.memory, dtype_of(dtype), sizes)
        alloc = AllocOp.of(storage, trace.location(), str(name or ""), place)
        trace.add(alloc)
        self._bind(alloc.results[0], region, str(name or ""))

    @classmethod
    def over(cls, storage: SSAValue, region: MemoryRegion, name: str) -> Self:
        """The whole of a buffer that exists already."""
        tensor = cls.__new__(cls)
        tensor._bind(storage, region, name)
        return tensor

    def _bind(self, storage: SSAValue, region: MemoryRegion, name: str) -> None:
        self._storage, self._view = storage, buffer_of(storage).whole
        self.buffer, self.name = region, name
        if name:
            storage.name_hint = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)

    def with_view(self, view: View) -> "NkiTensor":
        """Another view of the same storage, under no rule but to stay inside it."""
        tensor = NkiTensor.__new__(NkiTensor)
        tensor._storage, tensor._view = self._storage, view
        tensor.buffer, tensor.name = self.buffer, self.name
        return tensor

    def as_ref(self) -> Ref:
        """The tensor as an operand of an op in the running trace."""
        owner = self._storage.owner
        if tracing.active().block not in (owner, owner.parent):
            raise Error("this tensor belongs to another call of a kernel", "outside-kernel")
        return Ref(self._storage, ViewAttr.of(self._view))

    @property
    def shape(self) -> Shape:
        return self._view.shape

    @property
    def strides(self) -> Shape:
        return self._view.strides

    @property
    def offset(self) -> int:
        return self._view.offset

    @property
    def dtype(self) -> DType:
        return self._view.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._view.size

    @property
    def _on_chip(self) -> bool:
        return self.buffer.memory is not Memory.HBM

    def get_pattern(self) -> list[list[int]]:
        """The [stride, count] pairs that `ap` would take to give this view."""
        return [[stride, count] for count, stride in self._view.dims]

    def is_contiguous(self) -> bool:
        """Whether it is dense and row-major; on chip, within each partition."""
        runs = fold(self._view.dims[self._on_chip :])
        return not runs or (len(runs) == 1 and runs[0][1] == 1)

    def is_indirect(self) -> bool:
        return False

    def __getitem__(self, key: Any) -> "NkiTensor":
        if any(isinstance(entry, NkiTensor) for entry in (key if type(key) is tuple else [key])):
            raise not_built("indexing with a tensor")
        return self.with_view(views.index(self._view, key, self._on_chip, _warn_clamped))

    def slice(self, dim: int, start: int, end: int, step: int = 1) -> "NkiTensor":
        """Unlike `t[start:end]`, this refuses a range that leaves the dimension."""
        axis = views.axis_of(self._view, dim)
        start, end, step = whole_numbers((start, end, step), "a slice")
        if not 0 <= start < end <= self.shape[axis] or step < 1:
            message = f"{start}:{end}:{step} is not a slice of dimension {axis}"
            raise Error(f"{message}, which has {self.shape[axis]} entries", "out-of-bounds")
        return self._along(axis, slice(start, end, step))

    def select(self, dim: int, index: Any) -> "NkiTensor":
        return self._along(views.axis_of(self._view, dim), index)

    def _along(self, axis: int, entry: Any) -> "NkiTensor":
        return self[(*[slice(None)] * axis, entry)]

    def reshape(self, shape: Any, *more: int) -> "NkiTensor":
        sizes = whole_numbers((shape, *more) if more else shape, "shape")
        reshape = views.reshape_tile if self._on_chip else views.reshape
        return self.with_view(reshape(self._view, sizes))

    def reshape_dim(self, dim: int, shape: Any) -> "NkiTensor":
        """Split one dimension into several."""
        axis, sizes = views.axis_of(self._view, dim), whole_numbers(shape, "shape")
        view = views.reshape_span(self._view, axis, axis + 1, sizes)
        if len(sizes) != 1:
            self._require_free(axis, "split")
        return self.with_view(view)

    def flatten_dims(self, start_dim: int, end_dim: int) -> "NkiTensor":
        """Merge dimensions `start_dim` through `end_dim`."""
        first, last = (views.axis_of(self._view, dim) for dim in (start_dim, end_dim))
        self._require_free(first, "merged")
        if first > last:
            raise bad_view(f"start_dim {start_dim} comes after end_dim {end_dim}")
        return self.with_view(views.reshape_span(self._view, first, last + 1, (-1,)))

    def expand_dim(self, dim: int) -> "NkiTensor":
        axis = self._require_free(views.axis_of(self._view, dim, inserting=True), "displaced")
        return self.with_view(views.reshape_span(self._view, axis, axis, (1,)))

    def squeeze_dim(self, dim: int) -> "NkiTensor":
        axis = self._require_free(views.axis_of(self._view, dim), "removed")
        if self.shape[axis] != 1:
            raise bad_view(f"dimension {axis} of shape {self.shape} is not of size 1")
        return self._along(axis, 0)

    def permute(self, dims: Sequence[int]) -> "NkiTensor":
        order = tuple(views.axis_of(self._view, dim) for dim in whole_numbers(dims, "dims"))
        view = views.permute(self._view, order)
        if order and order[0] != 0:
            self._require_free(0, "moved")
        return self.with_view(view)

    def broadcast(self, dim: int, size: int) -> "NkiTensor":
        axis = self._require_free(views.axis_of(self._view, dim), "broadcast")
        return self.with_view(views.broadcast(self._view, axis, whole_number(size, "size")))

    def rearrange(
        self,
        src_pattern: views.Names,
        dst_pattern: views.Names,
        fixed_sizes: Mapping[str, int] | None = None,
    ) -> "NkiTensor":
        """Split, reorder and merge dimensions by name, as einops does."""
        steps = views.rearrangement(self.shape, src_pattern, dst_pattern, fixed_sizes or {})
        return self.reshape(steps[0]).permute(steps[1]).reshape(steps[2])

    def view(self, dtype: Any) -> "NkiTensor":
        """The same bytes as another dtype."""
        return self._checked(views.reinterpret(self._view, dtype_of(dtype)))

    reinterpret_cast = view

    def ap(
        self,
        pattern: Sequence[Sequence[int]],
        offset: int | None = None,
        scalar_offset: Any = None,
        vector_offset: Any = None,
        indirect_dim: int = 0,
        dtype: Any = None,
    ) -> "NkiTensor":
        """[stride, count] pairs over the flattened storage, from this view's offset plus `offset`.

        With `dtype`, strides, counts and `offset` are in that type.
        """
        if scalar_offset is not None or vector_offset is not None:
            raise not_built("an access pattern with a scalar_offset or a vector_offset")
        is_list = isinstance(pattern, tuple | list)
        pairs = [whole_numbers(pair, "pattern") for pair in pattern] if is_list else []
        if not pairs or any(len(pair) != 2 or pair[1] < 1 for pair in pairs):
            message = "a pattern is a list of [stride, count] pairs with positive counts"
            raise bad_view(f"{message}, unlike {pattern}")
        element = self.dtype if dtype is None else dtype_of(dtype)
        start = views.rescale(self.offset, self.dtype, element)
        if offset is not None and start:
            tracing.active().warn(
                f"offset={offset} is added to this view's own offset of {start}, but parts of the "
                "NKI documentation say that it replaces it; call .ap on the whole tensor instead",
                "ambiguous-offset",
            )
        start += 0 if offset is None else whole_number(offset, "offset")
        return self._checked(View(element, start, (), ()).with_dims((n, s) for s, n in pairs))

    def vector_select(self, dim: int, vector_offset: Any) -> "NkiTensor":
        raise not_built("NkiTensor.vector_select")

    def indirect(self, index: Any, num_elem: int | None = None) -> "NkiTensor":
        raise not_built("NkiTensor.indirect")

    def _checked(self, view: View) -> "NkiTensor":
        split_view(view, buffer_of(self._storage))
        return self.with_view(view)

    def _require_free(self, axis: int, change: str) -> int:
        if self._on_chip and axis == 0:
            raise bad_view(f"dimension 0 of a tile is its partition axis, and cannot be {change}")
        return axis

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        name = f"{self.name!r}, " if self.name else ""
        return f"NkiTensor({name}shape={self.shape}, dtype={self.dtype}, buffer={self.buffer})"

    def _has_no_value(self, *args: object, **kwargs: object) -> NoReturn:
        raise Error(
            "a tensor's values exist only when the kernel runs, so Python cannot compute or "
            "branch on them; use an nki.isa or nki.language operation",
            "run-time-value",
        )

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        message = "a tensor cannot be assigned to; pass the slice as the dst of an nki.isa call"
        raise Error(f"{message}, or to nl.store", "run-time-value")

    __bool__ = __int__ = __float__ = __array__ = __neg__ = _has_no_value
    __lt__ = __le__ = __gt__ = __ge__ = _has_no_value
    __add__ = __sub__ = __mul__ = __truediv__ = __matmul__ = __pow__ = _has_no_value
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _has_no_value


def _warn_clamped(message: str) -> None:
    tracing.active().warn(message, "clamped-slice")
