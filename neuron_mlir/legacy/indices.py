"""Indices, as `nl.arange` and `nl.mgrid` make them, and the masks that comparing them gives."""

import ast
import numbers
import operator
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.views import Shape
from neuron_mlir.sources import SourceLine, statements_at
from neuron_mlir.tracing.trace import active_trace
from neuron_mlir.tracing.views import bad_view, whole_number


class Index:
    """`constant + sum(steps[a] * position[a])` over a shape. An axis is known by its position."""

    __slots__ = ("constant", "shape", "steps")
    __array_ufunc__ = None  # so that a NumPy scalar on the left leaves the operator to us

    def __init__(self, constant: int, steps: Sequence[int] = (), shape: Shape = ()) -> None:
        self.constant, self.shape = constant, shape
        self.steps = tuple([s if n > 1 else 0 for s, n in zip(steps, shape, strict=True)])

    @classmethod
    def along(cls, axis: int, span: range, shape: Shape) -> "Index":
        return cls(span.start, [span.step * (a == axis) for a in range(len(shape))], shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def extent(self) -> tuple[int, int]:
        """Its lowest and its highest value."""
        reaches = [step * (size - 1) for step, size in zip(self.steps, self.shape, strict=True)]
        down = sum(reach for reach in reaches if reach < 0)
        return self.constant + down, self.constant + sum(reaches) - down

    def at(self, positions: Sequence["Index"], shape: Shape) -> "Index":
        """Its values where each axis has the position that an index over `shape` gives."""
        return Index(*substituted(self.constant, self.steps, positions, len(shape)), shape)

    def __getitem__(self, key: Any) -> "Index":
        constant, dims, axes = self.constant, [], zip(self.steps, self.shape, strict=True)
        for entry in spelled_out(key if isinstance(key, tuple) else (key,), self.shape):
            step, size = (0, 1) if entry is None else next(axes)
            if entry is None or isinstance(entry, slice):
                span = range(size)[entry or slice(None)]
                constant += step * span.start
                dims.append((step * span.step, len(span)))
            else:
                position = whole_number(entry, "a subscript of an index")
                if not -size <= position < size:
                    message = f"{position} is outside an index of shape {self.shape}"
                    raise Error(message, "out-of-bounds")
                constant += step * (position % size)
        return Index(constant, [step for step, _ in dims], tuple(size for _, size in dims))

    def __add__(self, other: Any) -> Any:
        if isinstance(other, numbers.Integral):
            return Index(self.constant + int(other), self.steps, self.shape)
        if isinstance(other, numbers.Real):
            self._refuse()
        if not isinstance(other, Index):
            return NotImplemented
        shape = common_shape([self, other])
        steps = map(operator.add, self.spread(shape).steps, other.spread(shape).steps)
        return Index(self.constant + other.constant, list(steps), shape)

    def __mul__(self, other: Any) -> "Index":
        if not isinstance(other, numbers.Integral):
            self._refuse()
        factor = int(other)
        return Index(self.constant * factor, [step * factor for step in self.steps], self.shape)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Index":
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -(int(other) if isinstance(other, numbers.Integral) else other)

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def spread(self, shape: Shape) -> "Index":
        return Index(self.constant, (0,) * (len(shape) - self.ndim) + self.steps, shape)

    def _refuse(self, *_: object) -> NoReturn:
        message = "an index can only be added to, subtracted from and multiplied by an integer"
        raise Error(f"{message}; for other arithmetic, make it a tile with nisa.iota", "bad-index")

    __floordiv__ = __truediv__ = __mod__ = __rfloordiv__ = __rtruediv__ = __rmod__ = _refuse

    def _compared(self, other: Any, test: AluOp, sign: int = 1, gap: int = 0) -> Any:
        if isinstance(other, float) and other.is_integer():
            other = int(other)
        if not isinstance(other, Index | numbers.Real):
            return NotImplemented
        return Mask((Term((self - other) * sign - gap, test),))

    def __ge__(self, other: Any) -> Any:
        return self._compared(other, AluOp.greater_equal)

    def __gt__(self, other: Any) -> Any:
        return self._compared(other, AluOp.greater_equal, gap=1)

    def __le__(self, other: Any) -> Any:
        return self._compared(other, AluOp.greater_equal, sign=-1)

    def __lt__(self, other: Any) -> Any:
        return self._compared(other, AluOp.greater_equal, sign=-1, gap=1)

    def __eq__(self, other: object) -> Any:
        return self._compared(other, AluOp.equal)

    def __ne__(self, other: object) -> Any:
        return self._compared(other, AluOp.not_equal)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        terms = (f"{step} * axis{axis}" for axis, step in enumerate(self.steps) if step)
        return f"Index({' + '.join([str(self.constant), *terms])}, shape={self.shape})"


def substituted(
    constant: int, steps: Sequence[int], positions: Sequence[Index], rank: int
) -> tuple[int, Shape]:
    totals = [0] * rank
    for step, position in zip(steps, positions, strict=False):
        constant += step * position.constant
        for axis, each in enumerate(position.steps):
            totals[axis] += step * each
    return constant, tuple(totals)


def spelled_out(entries: Sequence[Any], shape: Shape) -> list[Any]:
    """The subscripts with a slice for each dimension that `...`, or nothing, stands for."""
    spare = len(shape) - sum(entry is not None and entry is not ... for entry in entries)
    gaps = [position for position, entry in enumerate(entries) if entry is ...]
    if spare < 0 or len(gaps) > 1:
        raise bad_view(f"too many indices for the shape {shape}")
    gap = gaps[0] if gaps else len(entries)
    return [*entries[:gap], *[slice(None)] * spare, *entries[gap + 1 :]]


def common_shape(indices: Sequence[Index]) -> Shape:
    shapes = list(dict.fromkeys(index.shape for index in indices))
    try:
        return shapes[0] if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        message = f"indices of the shapes {' and '.join(map(str, shapes))} do not broadcast"
        raise Error(f"{message}; give each its own axis with [:, None]", "shape-mismatch") from None


class Grid(tuple[Index, ...]):
    """What `nl.mgrid` gives: an index for each axis, which are also named p, x, y and z."""

    p, x, y, z = (property(operator.itemgetter(axis)) for axis in range(4))


class Term(NamedTuple):
    """It holds where `index test 0` does."""

    index: Index  # type: ignore[assignment]
    test: AluOp

    def over(self, shape: Shape) -> "Term":
        """With fewer axes it starts at axis 0, unless it fits only the last, as in a subscript."""
        index = self.index
        if index.ndim >= len(shape) or not any(index.steps):
            return self
        first, last = (
            all(n == size for n, size in zip(index.shape, sizes, strict=True) if n > 1)
            for sizes in (shape[: index.ndim], shape[-index.ndim :])
        )
        if first and last and index.ndim == 1:
            message = f"this comparison has one axis, which fits two of the shape {shape}"
            raise Error(f"{message}; place its index with [:, None] or [None, :]", "bad-mask")
        if first or not last:
            return self
        padded = (1,) * (len(shape) - index.ndim) + index.shape
        return Term(index.spread(padded), self.test)


class Mask:
    """Comparisons of indices that must all hold."""

    __array_ufunc__ = None

    def __init__(self, terms: tuple[Term, ...] = ()) -> None:
        self.terms = terms

    def __iter__(self) -> Iterator[Term]:
        return iter(self.terms)

    def at(self, positions: Sequence[Index], shape: Shape) -> "Mask":
        """The same mask for a view of what it masks."""
        terms = (Term(index.at(positions, shape), test) for index, test in self.terms)
        return Mask(tuple(terms)) if self.terms else self

    def __and__(self, other: Any) -> "Mask":
        return Mask(self.terms + mask_of(other).terms)

    __rand__ = __and__

    def __or__(self, other: object) -> NoReturn:
        message = "masks can only be joined by &; write one operation for each alternative"
        raise Error(message, "bad-mask")

    __ror__ = __or__

    def __invert__(self) -> "Mask":
        match self.terms:
            case [(index, AluOp.greater_equal)]:
                return Mask((Term(-index - 1, AluOp.greater_equal),))
        raise Error("only a single <, <=, > or >= can be inverted", "bad-mask")

    def __bool__(self) -> bool:
        frame = sys._getframe(1)
        for statement in statements_at(SourceLine(frame.f_code.co_filename, frame.f_lineno))[-1:]:
            joins = any(isinstance(node, ast.BoolOp) for node in ast.walk(statement))
            if joins and not hasattr(statement, "test"):
                message = "a mask is true whatever it holds, so `and` and `or` drop one side"
                active_trace().warn(f"{message}; join masks with &", "always-true")
                return True
        message = "a comparison of indices differs from element to element"
        raise Error(f"{message}, so Python cannot branch on it; pass it as mask=", "bad-mask")


_NEVER = Mask((Term(Index(-1), AluOp.greater_equal),))
ALWAYS = Mask()


def mask_of(value: Any) -> Mask:
    """With its loops unrolled, a comparison of loop variables is a plain boolean."""
    if isinstance(value, Mask):
        return value
    if value is None or (isinstance(value, numbers.Integral | np.bool_) and value in (0, 1)):
        return ALWAYS if value is None or value else _NEVER
    message = f"a mask compares indices or loop variables, and is not a {type(value).__name__}"
    raise Error(f"{message}; to choose by a tile's values, use nl.where", "bad-mask")
