"""NKI's rules for making one view from another. On chip, dimension 0 is the partition axis."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from math import prod
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View, composed, reshaped

Names = Sequence[str | Sequence[str]]

_INT, _ALL = {int}, slice(None)


def bad_view(message: str) -> Error:
    return Error(message, "bad-view")


def whole_number(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        message = f"{what} must be an integer known while tracing, not {value!r}"
        raise Error(message, "bad-argument") from None


def whole_numbers(values: Any, what: str) -> Shape:
    """A sequence of integers; a lone one stands for a sequence of one."""
    values = values if isinstance(values, tuple | list | range) else _items(values)
    if _INT.issuperset(map(type, values)):
        return tuple(values)
    return tuple([whole_number(value, f"each entry of {what}") for value in values])


def _items(values: Any) -> Iterable[Any]:
    return values.reshape(-1).tolist() if hasattr(values, "tolist") else [values]


def axis_of(view: View, dim: Any, *, inserting: bool = False) -> int:
    rank, axis = len(view.shape) + inserting, whole_number(dim, "a dimension")
    if not -rank <= axis < rank:
        raise bad_view(f"a tensor of shape {view.shape} has no dimension {axis}")
    return axis % rank


def index(view: View, key: Any, on_chip: bool, on_clamp: Callable[[str], None]) -> View:
    """NumPy's basic indexing, except that an on-chip tensor keeps dimension 0 and rank 2."""
    entries = _in_full(view, list(key) if isinstance(key, tuple) else [key])
    if on_chip and entries[0] is None:
        raise bad_view("nothing can come before the partition axis of a tile")

    dims, shift, axis = [], 0, 0
    for entry in entries:
        if entry is None:
            dims.append((1, 1))
            continue
        size, stride = view.shape[axis], view.strides[axis]
        if isinstance(entry, slice):
            span = _span(entry, size, axis, on_clamp)
            dims.append((len(span), span.step * stride))
            shift += span.start * stride
        else:
            if not -size <= (position := whole_number(entry, "an index")) < size:
                message = f"index {position} is outside dimension {axis}, which has {size} entries"
                raise Error(message, "out-of-bounds")
            dims += [(1, stride)] * (on_chip and axis == 0)
            shift += position % size * stride
        axis += 1
    return view.with_dims(dims + [(1, 1)] * (1 + on_chip - len(dims)), shift)


def _in_full(view: View, entries: list[Any]) -> list[Any]:
    """With one for each dimension, and no ellipsis."""
    spare, ellipses = len(view.shape), []
    for position, entry in enumerate(entries):
        if entry is Ellipsis:
            ellipses.append(position)
        elif entry is not None:
            spare -= 1
    if spare < 0 or len(ellipses) > 1:
        raise bad_view(f"too many indices for a tensor of shape {view.shape}")
    at = ellipses[0] if ellipses else len(entries)
    entries[at : at + 1] = [_ALL] * spare
    return entries


def indexed_axes(view: View, entries: Sequence[Any]) -> list[int]:
    """The dimension at which each entry of a valid key applies."""
    spare = len(view.shape) - sum(e is not None and e is not Ellipsis for e in entries)
    widths = (spare if e is Ellipsis else int(e is not None) for e in entries)
    return list(accumulate(widths, initial=0))[:-1]


def _span(entry: slice, size: int, axis: int, on_clamp: Callable[[str], None]) -> range:
    try:
        span = range(size)[entry]
    except (TypeError, ValueError):
        message = f"a slice needs integers known while tracing and a nonzero step, unlike {entry}"
        raise Error(message, "bad-argument") from None
    overshoots = (entry.stop or 0) > size or (entry.start or 0) < -size
    if overshoots and span:
        written = ":".join("" if end is None else str(end) for end in (entry.start, entry.stop))
        subject = f"the slice {written} of dimension {axis}, which has {size} entries,"
        on_clamp(f"{subject} is cut short to {len(span)}")
    return span


def reshape(view: View, shape: Shape) -> View:
    """The same elements in the same order, if strides can express that."""
    shape = _inferred(shape, view.size)
    if (result := reshaped(view, shape)) is None:
        raise bad_view(
            f"a view of shape {view.shape} and strides {view.strides} cannot become {shape} "
            "without copying; copy it into a new tile first"
        )
    return result


def _inferred(shape: Shape, size: int) -> Shape:
    known = prod(n for n in shape if n != -1)
    resolved = tuple(size // known if n == -1 and known > 0 else n for n in shape)
    if shape.count(-1) > 1 or min(resolved, default=1) < 1 or prod(resolved) != size:
        raise bad_view(f"{size} elements cannot take the shape {shape}")
    return resolved


def reshape_span(view: View, first: int, end: int, shape: Shape) -> View:
    """Reshape dimensions [first, end) and leave the others."""
    dims = view.dims
    return view.with_dims(
        [*dims[:first], *reshape(view.with_dims(dims[first:end]), shape).dims, *dims[end:]]
    )


def reshape_tile(view: View, shape: Shape) -> View:
    shape = _inferred(shape, view.size)
    if shape[:1] != view.shape[:1]:
        raise bad_view(f"a tile keeps its {view.shape[0]} partitions, so it cannot become {shape}")
    return reshape_span(view, 1, len(view.shape), shape[1:])


def permute(view: View, order: Shape) -> View:
    if sorted(order) != list(range(len(view.shape))):
        raise bad_view(f"{order} is not a permutation of {len(view.shape)} dimensions")
    return view.with_dims([view.dims[axis] for axis in order])


def broadcast(view: View, axis: int, size: int) -> View:
    if view.shape[axis] != 1 or size < 1:
        raise bad_view(f"dimension {axis} of shape {view.shape} cannot broadcast to {size}")
    dims = view.dims
    return view.with_dims([*dims[:axis], (size, 0), *dims[axis + 1 :]]) if size > 1 else view


def reinterpret(view: View, dtype: DType) -> View:
    """The same bytes as another dtype. The last dimension grows or shrinks to suit."""
    if dtype.size == view.dtype.size:
        return view._replace(dtype=dtype)
    *outer, (count, stride) = view.dims or [(1, 1)]
    if count > 1 and stride != 1:
        raise bad_view(f"viewing {view.dtype} as {dtype} needs a contiguous last dimension")
    dims = [(n, rescale(s, view.dtype, dtype) if n > 1 else 1) for n, s in outer]
    start = View(dtype, rescale(view.offset, view.dtype, dtype), (), ())
    return start.with_dims([*dims, (rescale(count, view.dtype, dtype), 1)])


def rescale(elements: int, old: DType, new: DType) -> int:
    scaled, rest = divmod(elements * old.size, new.size)
    if rest:
        raise bad_view(f"{elements} elements of {old} are not a whole number of {new}")
    return scaled


def rearrangement(
    shape: Shape, source: Names, target: Names, fixed: Mapping[str, int]
) -> tuple[Shape, Shape, Shape]:
    """An einops-style pattern as a shape to split into, a permutation, and a shape to merge to."""
    groups, merged, fixed = _name_groups(source), _name_groups(target), _fixed_sizes(fixed)
    names, wanted = ([name for group in pattern for name in group] for pattern in (groups, merged))
    if (
        len(groups) != len(shape)
        or sorted(names) != sorted(set(wanted))
        or len(names) != len(wanted)
    ):
        raise bad_view(f"{source} to {target} does not rearrange a tensor of shape {shape}")
    sizes: dict[str, int] = {}
    for group, size in zip(groups, shape, strict=True):
        parts = _inferred(tuple(fixed.get(name, -1) for name in group), size)
        sizes.update(zip(group, parts, strict=True))
    final = tuple(prod(sizes[name] for name in group) for group in merged)
    return tuple(sizes.values()), tuple(map(names.index, wanted)), final


def _name_groups(pattern: Any) -> list[list[str]]:
    if isinstance(pattern, Sequence):
        groups = [list(g) if isinstance(g, tuple | list) else [g] for g in pattern]
        if all(isinstance(name, str) for group in groups for name in group):
            return groups
    message = f"a pattern is a tuple of names and of tuples of names, not {pattern!r}"
    raise Error(message, "bad-argument")


def _fixed_sizes(fixed: Any) -> dict[str, int]:
    if not isinstance(fixed, Mapping):
        raise Error(f"fixed_sizes must map names to sizes, unlike {fixed!r}", "bad-argument")
    return {name: whole_number(size, f"the size of {name!r}") for name, size in fixed.items()}


def compose(view: View, pattern: View) -> View:
    if (result := composed(view, pattern)) is None:
        message = f"the pattern does not follow the rows of the {view.shape} view"
        raise bad_view(f"{message} that it is applied to; call .ap on the whole tile instead")
    return result
