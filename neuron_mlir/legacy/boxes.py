"""What a mask leaves of an operation: a range of each axis."""

from collections.abc import Iterable

from neuron_mlir.diagnostics import Error
from neuron_mlir.legacy.indices import Index, Mask, Term
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.views import Shape

Box = tuple[range, ...]


def whole(shape: Shape) -> Box:
    return tuple(map(range, shape))


def nothing(shape: Shape) -> Box:
    return (range(0),) * len(shape)


def shape_of(box: Box) -> Shape:
    return tuple(map(len, box))


def common(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


def axis_of(term: Term) -> int | None:
    """None for a term that keeps or drops the whole operation."""
    axes = [axis for axis, step in enumerate(term.index.steps) if step]
    if len(axes) > 1 or (axes and term.test is AluOp.not_equal):
        message = "a mask must leave one range of each axis, so a comparison can bound only one"
        raise Error(f"{message}; choose other elements with nisa.affine_select", "bad-mask")
    return axes[0] if axes else None


def box_of(shape: Shape, terms: Iterable[Term]) -> Box:
    """An axis that the shape lacks has only position 0."""
    box = list(whole(shape))
    for term in (each.over(shape) for each in terms):
        axis = axis_of(term)
        if axis is not None and axis < len(box):
            box[axis] = within(box[axis], term, axis)
        elif not holds_at_start(term):
            return nothing(shape)
    return tuple(box)


def holds_at_start(term: Term) -> bool:
    value = term.index.constant
    return value >= 0 if term.test is AluOp.greater_equal else bool(value) != (term.test == "equal")


def within(span: range, term: Term, axis: int) -> range:
    """The positions of `span` at which a term along `axis` holds."""
    constant, step = term.index.constant, term.index.steps[axis]
    if term.test is AluOp.equal:
        position, rest = divmod(-constant, step)
        return common(span, range(position, position + (not rest)))
    if step > 0:
        return common(span, range(-(constant // step), span.stop))
    return common(span, range(constant // -step + 1))


def carried(box: Box, shape: Shape, other: Shape) -> Box:
    """The same elements in `other`, which differs from `shape` only by axes of size 1."""
    if not all(box):
        return nothing(other)
    spans = (span for span, size in zip(box, shape, strict=True) if size != 1)
    return tuple(range(1) if size == 1 else next(spans) for size in other)


def mask_for(box: Box, shape: Shape) -> Mask:
    """The mask that leaves this box."""
    positions = (Index.along(axis, range(size), shape) for axis, size in enumerate(shape))
    bounds = (
        (at >= span.start) & (at < span.stop) for at, span in zip(positions, box, strict=True)
    )
    return Mask(tuple(term for bound in bounds for term in bound))
