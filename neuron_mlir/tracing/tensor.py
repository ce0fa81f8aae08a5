"""The tensors that a kernel handles while it is traced: views of buffers, with no values."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, Self

from xdsl.ir import SSAValue

from neuron_mlir.arch import HBM, EngineType
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.dialects.neuron import AllocOp, Buffer, Ref, ViewAttr, buffer_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.names import display_name, name_hint
from neuron_mlir.dialects.neuron.patterns import split_view
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View, fold
from neuron_mlir.portability import ACCESS_PATTERNS, Restriction
from neuron_mlir.tracing import restrictions, views
from neuron_mlir.tracing.memory import MemoryRegion, region_of
from neuron_mlir.tracing.movers import Index, Offset, Room
from neuron_mlir.tracing.trace import active_trace, current_target
from neuron_mlir.tracing.values import RunTimeValue, VirtualRegister, in_this_trace
from neuron_mlir.tracing.views import bad_view, whole_number, whole_numbers

_STATIC = {int, slice}


class DynamicSlice(NamedTuple):
    """What `nl.ds` gives for a start that exists only at run time."""

    start: RunTimeValue
    size: int


class NkiTensor(RunTimeValue):
    """`nl.ndarray(shape, dtype, buffer)` allocates one. Every method returns a view of it.

    `address=(partition, byte)` places a tile by hand, counting from the first usable byte.
    """

    __slots__ = ("_index", "_offsets", "_storage", "_view", "buffer", "is_test_result", "name")

    def __init__(
        self,
        shape: Any,
        dtype: Any,
        buffer: Any = MemoryRegion.sbuf,
        name: str | None = "",
        address: Sequence[int] | None = None,
    ) -> None:
        trace, region, sizes = active_trace(), region_of(buffer), whole_numbers(shape, "shape")
        if min(sizes, default=int(region.memory is HBM)) < 1:
            raise Error(f"a tensor in {region} cannot have the shape {sizes}", "bad-shape")
        if len(sizes) == 1 and region.memory is not HBM:
            problem = f"a tile of shape {sizes} has partitions but no free dimension"
            instead = f"give it the shape {(*sizes, 1)}"
            trace.warn_of(Restriction(problem, "the NKI language guide", instead))
        place = None if address is None else whole_numbers(address, "address")
        if place is not None and (len(place) != 2 or region.memory is HBM):
            message = "address is a (partition, byte) pair for a tile in SBUF or PSUM"
            raise Error(f"{message}, unlike {address} in {region}", "bad-address")
        storage = Buffer(region.memory, dtype_of(dtype), sizes)
        alloc = AllocOp.of(storage, trace.location(), str(name or ""), place)
        if region.memory is HBM:
            trace.add_outside_loops(alloc)
            trace.shared += [alloc] * (region is MemoryRegion.shared_hbm)
        else:
            trace.add(alloc)
        if name:
            trace.claim_name(str(name))
        self._bind(alloc.results[0], region, str(name or ""))

    @classmethod
    def over(cls, storage: SSAValue, region: MemoryRegion, name: str) -> Self:
        """The whole of a buffer that exists already."""
        tensor = cls.__new__(cls)
        tensor._bind(storage, region, name)
        return tensor

    def _bind(self, storage: SSAValue, region: MemoryRegion, name: str) -> None:
        self._storage, self._view = storage, buffer_of(storage).whole
        self.buffer, self.name, self.is_test_result = region, name, False
        self._offsets: tuple[Offset[NkiTensor], ...] = ()
        self._index: Index[NkiTensor] | None = None
        if name:
            storage.name_hint = name_hint(name)

    @property
    def form(self) -> object:
        steps = [offset[1:] for offset in self._offsets], self._index and self._index[1:]
        return self._storage.type, self.buffer, self._view, steps

    @property
    def movers(self) -> list[RunTimeValue]:
        index = [] if self._index is None else [self._index.tile]
        return [*(offset.source for offset in self._offsets), *index]

    def with_view(self, view: View) -> "NkiTensor":
        """Another view of the same storage, under no rule but to stay inside it."""
        if self._index is not None and (
            self._index.stride is None or not _keeps_rows(self._view, view)
        ):
            what = "further view" if self._index.stride is None else "other first dimension"
            raise bad_view(f"a view with an index takes no {what}; apply the index last")
        tensor = NkiTensor.__new__(NkiTensor)
        tensor._storage, tensor._view = self._storage, view
        tensor.buffer, tensor.name, tensor.is_test_result = self.buffer, self.name, False
        tensor._offsets, tensor._index = self._offsets, self._index
        return tensor

    def as_static_ref(self) -> Ref:
        """Where the tensor lies before any dynamic offset or index applies."""
        return Ref(in_this_trace(self._storage, "tensor"), ViewAttr.of(self._view))

    def as_ref(self) -> Ref:
        """The tensor as an operand of the next op in the trace, which is when offsets are read."""
        ref = self.as_static_ref()
        for offset in self._offsets:
            ref = offset.applied_to(ref)
        return ref if self._index is None else self._index.applied_to(ref)

    @property
    def definition(self) -> SSAValue:
        return self._storage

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
    def base_tensor(self) -> Self:
        """Itself. nki-library passes plain tensors where it expects its own wrapper of one."""
        return self

    @property
    def _on_chip(self) -> bool:
        return self.buffer.memory is not HBM

    def get_pattern(self) -> list[list[int]]:
        """The [stride, count] pairs that `ap` would take to give this view."""
        return [[stride, count] for count, stride in self._view.dims]

    def is_contiguous(self) -> bool:
        """Whether it is dense and row-major; on chip, within each partition."""
        runs = fold(self._view.dims[self._on_chip :])
        return not runs or (len(runs) == 1 and runs[0][1] == 1)

    def is_indirect(self) -> bool:
        """Whether its place depends on a value that exists only at run time."""
        return bool(self._offsets) or self._index is not None

    @property
    def has_index(self) -> bool:
        return self._index is not None

    def is_same_view(self, other: "NkiTensor") -> bool:
        """Whether the two name the same elements in the same order, whatever the kernel's data."""
        if (self._storage, self._view.folded()) != (other._storage, other._view.folded()):
            return False
        if self._index is None or other._index is None:
            return (self._index, self._offsets) == (other._index, other._offsets)
        (tile, stride, *_), (other_tile, other_stride, *_) = self._index, other._index
        return stride == other_stride and tile.is_same_view(other_tile)

    def __getitem__(self, key: Any) -> "NkiTensor":
        entries = key if type(key) is tuple else (key,)
        if _STATIC.issuperset(map(type, entries)) or not any(map(_is_dynamic, entries)):
            if self._index is not None and entries[0] is not ... and entries[0] != slice(None):
                raise bad_view("the first dimension of a view with an index cannot be sliced")
            part = views.index(self._view, key, self._on_chip, _warn_clamped)
            if not part.size:
                message = f"this slice of a tensor of shape {self.shape} is empty"
                return _Unusable(self, part, f"{message}: it has the shape {part.shape}")
            return self.with_view(part)
        view = self[tuple(map(_from_zero, entries))]
        for axis, entry in zip(views.indexed_axes(self._view, entries), entries, strict=True):
            if _is_dynamic(entry):
                start, size = entry if isinstance(entry, DynamicSlice) else (entry, 1)
                view = self._moved(view, start, axis, Room(max(self.shape[axis] - size, 0)))
        return view

    def slice(self, dim: int, start: int, end: int, step: int = 1) -> "NkiTensor":
        """Unlike `t[start:end]`, this refuses a range that leaves the dimension."""
        axis = views.axis_of(self._view, dim)
        start, end, step = whole_numbers((start, end, step), "a slice")
        if not 0 <= start < end <= self.shape[axis] or step < 1:
            message = f"{start}:{end}:{step} is not a slice of dimension {axis}"
            raise Error(f"{message}, which has {self.shape[axis]} entries", "out-of-bounds")
        return self._along(axis, slice(start, end, step))

    def select(self, dim: int, index: Any) -> "NkiTensor":
        """One entry of a dimension. A register or a (1, 1) tile picks it at run time."""
        return self._along(views.axis_of(self._view, dim), index)

    def _moved(self, view: "NkiTensor", source: Any, axis: int, room: Room) -> "NkiTensor":
        """`view`, further along this tensor's `axis` by as many entries as `source` will hold."""
        self._require_free(axis, "given a dynamic offset")
        is_scalar = isinstance(source, NkiTensor) and source.size == 1 and source.dtype.is_integer
        if not (is_scalar or isinstance(source, VirtualRegister)):
            message = "a dynamic offset is a register, or an integer tensor of one element"
            raise Error(f"{message}, not {source}", "bad-argument")
        if view._index is not None:
            raise bad_view("a view takes a scalar offset or an index, but not both")
        if view._offsets:
            active_trace().warn_of(restrictions.SECOND_OFFSET)
        if isinstance(source, NkiTensor) and not source._on_chip:
            problem = "a dynamic offset is a register or a tile in SBUF, not a tensor in HBM"
            active_trace().warn_of(Restriction(problem, ACCESS_PATTERNS, "load it first"))
        view._offsets += (Offset(source, self.strides[axis] * self.dtype.size, room),)
        return view

    def _along(self, axis: int, entry: Any) -> "NkiTensor":
        return self[(*[slice(None)] * axis, entry)]

    def reshape(self, shape: Any, *more: int) -> "NkiTensor":
        if more:
            active_trace().warn_of(restrictions.LOOSE_SHAPE)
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
        if self.is_indirect():
            active_trace().warn_of(restrictions.DYNAMIC_VIEW)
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

        With `dtype`, strides, counts and `offset` are in that type. `scalar_offset`, a register or
        a (1, 1) tile, adds that many steps of this view's dimension `indirect_dim` at run time.
        `vector_offset` does so for each entry of the first pair, whose own stride is ignored.
        """
        is_list = isinstance(pattern, tuple | list)
        pairs = [whole_numbers(pair, "pattern") for pair in pattern] if is_list else []
        if not pairs or any(len(pair) != 2 or pair[1] < 1 for pair in pairs):
            message = "a pattern is a list of [stride, count] pairs with positive counts"
            raise bad_view(f"{message}, unlike {pattern}")
        element = self.dtype if dtype is None else dtype_of(dtype)
        start = 0 if offset is None else whole_number(offset, "offset")
        pattern_view = View(element, start, (), ()).with_dims((n, s) for s, n in pairs)
        if self._steps_by_own_rows(pattern_view):
            pattern_view = views.compose(views.reinterpret(self._view, element), pattern_view)
        elif own := views.rescale(self.offset, self.dtype, element):
            if offset is not None:
                _warn_ambiguous(offset, own)
            pattern_view = pattern_view._replace(offset=own + start)
        if vector_offset is None:
            view = self._checked(pattern_view)
        else:
            view = self._picking(pattern_view, vector_offset, indirect_dim, is_lenient=True)
        if scalar_offset is None:
            return view
        axis = views.axis_of(self._view, indirect_dim)
        return self._moved(view, scalar_offset, axis, Room(self.shape[axis] - 1, is_lenient=True))

    def _steps_by_own_rows(self, pattern: View) -> bool:
        """Whether the first stride fits this view of a tile, and not the tile itself."""
        step = pattern.strides[0] * pattern.dtype.size
        is_row = step * len(self) == self.size * self.dtype.size if self._on_chip else False
        return is_row and step % buffer_of(self._storage).partition_bytes != 0

    def vector_select(self, dim: int, vector_offset: Any) -> "NkiTensor":
        """The entries of dimension 0 that a (P, 1) tile lists, for a DMA to gather or scatter."""
        rows = len(vector_offset) if isinstance(vector_offset, NkiTensor) else 1
        return self._picking(
            self._view.with_dims([(rows, 0), *self._view.dims[1:]]), vector_offset, dim
        )

    def _picking(
        self, view: View, index: Any, dim: int, *, is_lenient: bool = False
    ) -> "NkiTensor":
        if not isinstance(index, NkiTensor):
            message = f"vector_offset must be a tile, not a {type(index).__name__}"
            raise Error(message, "bad-argument")
        if self._on_chip or self.is_indirect():
            raise bad_view(f"a vector_offset picks rows of a static view in HBM, unlike {self}")
        if views.axis_of(self._view, dim):
            problem = f"the vendor takes a vector_offset only along dimension 0, not {dim}"
            instead = "reshape the tensor so that the indexed dimension is the first"
            active_trace().warn_of(Restriction(problem, ACCESS_PATTERNS, instead))
        rows = self._checked(view.with_dims([(view.shape[0], 0), *view.dims[1:]]))
        size, stride = self._view.dims[views.axis_of(self._view, dim)]
        rows._index = Index(index, stride * self.dtype.size, Room(size - 1, is_lenient))
        return rows

    def indirect(self, index: Any, num_elem: int | None = None) -> "NkiTensor":
        """The (P, num_elem) elements that lie as far from this view's first as `index` lists.

        Each group of G partitions (32 for a matmul, else 16) has its list: `index[i % G, i // G]`.
        By default the view takes all of that list. Its shape then assumes that G is 16.
        """
        if not isinstance(index, NkiTensor):
            raise Error(f"index must be a tile, not a {type(index).__name__}", "bad-argument")
        given = _listed(index, EngineType.DVE) if num_elem is None else num_elem
        count = whole_number(given, "num_elem")
        if count < 1 or not self._on_chip or self._offsets:
            message = "an indirect view takes at least one element of a static view in SBUF or PSUM"
            raise bad_view(f"{message}, unlike {count} of {self!r}")
        view = self.with_view(self._view.with_dims([self._view.dims[0], (count, 0)]))
        last = self._view.with_dims(self._view.dims[1:]).extent()[1] - 1
        view._index = Index(
            index, None, Room(last - self.offset, is_lenient=True), num_elem is None
        )
        return view

    def for_engine(self, engine: EngineType) -> "NkiTensor":
        """Itself, but an indirect view without `num_elem` takes the whole list of that engine."""
        if self._index is None or not self._index.is_whole:
            return self
        view, count = copy.copy(self), _listed(self._index.tile, engine)
        view._view = self._view.with_dims([self._view.dims[0], (count, 0)])
        return view

    def _checked(self, view: View) -> "NkiTensor":
        try:
            split_view(view, buffer_of(self._storage))
        except InvalidIR as fault:
            if fault.code != "out-of-bounds":
                raise
            return _Unusable(self, view, str(fault))
        return self.with_view(view)

    def _require_free(self, axis: int, change: str) -> int:
        if self._on_chip and axis == 0:
            raise bad_view(f"dimension 0 of a tile is its partition axis, and cannot be {change}")
        return axis

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:  # type: ignore[override]
        """Kernels write `if bias:` for `bias is not None`, so a tensor is true like any object."""
        if self.size == 1 or self.is_test_result:
            message = "a tensor is true whatever it holds, since Python runs before the kernel"
            fix = "write `is not None`, or select with nl.where"
            active_trace().warn(f"{message}; {fix}", "always-true")
        return True

    def _place(self) -> Ref | None:
        return None if self.is_indirect() else self.as_static_ref()

    def _describe(self) -> str:
        name = f"{self.name!r}, " if self.name else ""
        return f"NkiTensor({name}shape={self.shape}, dtype={self.dtype}, buffer={self.buffer})"

    def __setitem__(self, key: Any, value: Any) -> None:
        """A number fills the slice, and a tensor is copied into it."""
        active_trace().front_end.assign(self[key], value)


class _Unusable(NkiTensor):
    """An empty or overhanging view. Kernels make such views for work that they then skip."""

    def __init__(self, parent: NkiTensor, view: View, fault: str) -> None:
        self._storage, self._view, self.buffer = parent._storage, view, parent.buffer
        self.name, self.is_test_result, self._offsets, self._index = parent.name, False, (), None
        self._fault, self._origin = fault, active_trace().stack()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        error, is_later = Error(self._fault, "out-of-bounds"), caller() != self._origin[:1]
        if name := display_name(self._storage):
            _, dtype, shape = buffer_of(self._storage)
            error.noting(f"it is a view of {name!r}, {dtype}{list(shape)}")
        raise error.noting("the view is made here", self._origin) if is_later else error

    as_static_ref = with_view = _checked = ap = reshape = reshape_dim = flatten_dims = _refuse

    def _place(self) -> None:
        return None


def _listed(index: NkiTensor, engine: EngineType) -> int:
    return current_target().core.index_group(engine) * (index.size // len(index))


def _keeps_rows(old: View, new: View) -> bool:
    return new.shape[:1] == old.shape[:1] and (new.shape[0] == 1 or new.strides[0] == 0)


def _is_dynamic(entry: object) -> bool:
    return isinstance(entry, RunTimeValue | DynamicSlice)


def _from_zero(entry: Any) -> Any:
    if isinstance(entry, DynamicSlice):
        return slice(0, entry.size)
    return 0 if isinstance(entry, RunTimeValue) else entry


def _warn_ambiguous(offset: int, own: int) -> None:
    active_trace().warn(
        f"offset={offset} is added to this view's own offset of {own}, but parts of the "
        "NKI documentation say that it replaces it; call .ap on the whole tensor instead",
        "ambiguous-offset",
    )


def _warn_clamped(message: str) -> None:
    active_trace().warn(message, "clamped-slice")
