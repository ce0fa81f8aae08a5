"""Products and transposes."""

from collections.abc import Iterator
from math import prod
from typing import Any

from neuron_mlir.arch import Feature
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.instructions.rules import FLOAT32S
from neuron_mlir.legacy import boxes, moves
from neuron_mlir.legacy.boxes import Box
from neuron_mlir.legacy.dtypes import dtype_or
from neuron_mlir.legacy.indices import Term, mask_of
from neuron_mlir.legacy.results import box_of, issued, operation, produce, tile
from neuron_mlir.legacy.storage import Content
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import isa
from neuron_mlir.nki import language as current
from neuron_mlir.nki.language import tiles
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing.memory import MemoryRegion
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import current_target

__all__ = ["matmul", "transpose"]

_F32 = DType.float32


def flat_span(box: Box, shape: Shape, role: str) -> range:
    """The free axes become one, so a mask can cut only the first that is longer than 1."""
    spans = [(span, size) for span, size in zip(box, shape, strict=True) if size > 1]
    if not all(box) or not spans:
        return range(all(box))
    if any(len(span) < size for span, size in spans[1:]):
        raise Error(f"a mask can cut only the first free axis of {role}", "bad-mask")
    step = prod(size for _, size in spans[1:])
    return range(spans[0][0].start * step, spans[0][0].stop * step)


def transposed(x: Tensor, mask: Any, dtype: Any, engine: Any) -> Tensor:
    """The mask is over the axes of `x`."""
    box, element = box_of(x.shape, mask, x), dtype_or(dtype, x.element)
    shape, core = (x.size // len(x), len(x)), current_target().core
    if max(shape) > core.pe.dimensions.num_cols:
        edge = core.pe.dimensions.num_cols
        message = f"a transpose takes at most {edge} x {edge}, not the shape {x.shape}"
        raise Error(f"{message}; transpose it piece by piece", "tile-too-large")
    is_small = max(shape) <= core.partitions_per_quadrant
    on_vector = engine == isa.engine.vector or (is_small and engine != isa.engine.tensor)

    def compute() -> NkiTensor:
        part = moves.source(x.cut(box).read())
        sizes = part.size // len(part), len(part)
        if on_vector:
            made = issued(isa.nc_transpose, sizes, part.dtype, part, isa.engine.vector)
        else:
            made = _on_tensor_engine(moves.in_sbuf(part), x.element)
        return made if element is x.element else tiles.converted(made, element)

    spans = flat_span(box[1:], x.shape[1:], "a transpose"), box[0]
    return produce(shape, spans, element, compute, casts=element is x.element)


def _on_tensor_engine(x: NkiTensor, element: DType) -> NkiTensor:
    """Like every narrow tile in PSUM, the result is held as float32."""
    sizes = x.size // len(x), len(x)
    if x.dtype not in current_target().core.pe.dtypes:
        wanted = element if element.size == _F32.size else _F32
        return current.transpose(moves.in_shape(x, sizes[::-1]), wanted)
    isa.nc_transpose(made := NkiTensor(sizes, _F32, MemoryRegion.psum), x, isa.engine.tensor)
    return made


@operation
def transpose(x: Any, *, dtype: Any = None, mask: Any = None) -> Tensor:
    """`x.T`, of at most 128 x 128."""
    return transposed(tile(x, "x"), mask, dtype, None)


def _shares(mask: Any, stationary: Tensor, moving: Tensor) -> Iterator[list[Term]]:
    """Axis 0 is the contraction. A term on another goes to each operand whose extent it has."""
    placed = (term.over(moving.shape).over(stationary.shape) for term in mask_of(mask))
    terms = [(term, boxes.axis_of(term)) for term in placed]

    def fits(term: Term, axis: int | None, x: Tensor) -> bool:
        return not axis or x.shape[axis : axis + 1] == (term.index.shape[axis],)

    if not all(fits(*each, stationary) or fits(*each, moving) for each in terms):
        message = f"this mask has the extent of neither {stationary.shape} nor {moving.shape}"
        raise Error(f"{message}; mask one operand, as in x[mask]", "bad-mask")
    for x in (stationary, moving):
        yield [*(term for term, axis in terms if fits(term, axis, x)), *x.mask]


def _factors(stationary: NkiTensor, moving: NkiTensor, is_transpose: bool) -> list[NkiTensor]:
    """In SBUF, on the same partitions, and of types that the array multiplies with each other."""
    arch, pair = current_target(), (stationary, moving)
    floats = [x.dtype for x in pair if x.dtype in arch.core.pe.dtypes]
    types = [x.dtype if x.dtype in floats else _holder(x.dtype, floats) for x in pair]
    if is_transpose and arch.has(Feature.TRANSPOSE_MODE):
        types[1] = types[0]
    elif (types[0] in FLOAT32S) != (types[1] in FLOAT32S):
        types = [each if each in FLOAT32S else _F32 for each in types]
    cast = map(tiles.converted, map(moves.source, pair), types)
    return moves.side_by_side(*map(moves.in_sbuf, cast))


def _holder(integer: DType, floats: list[DType]) -> DType:
    return floats[0] if integer.size == 1 and floats and floats[0].size > 1 else _F32


def product(stationary: Tensor, moving: Tensor, mask: Any, **options: Any) -> Tensor:
    if len(stationary) != len(moving):
        message = f"stationary.T @ moving sums over axis 0, where {stationary.shape} and"
        raise Error(f"{message} {moving.shape} differ", "shape-mismatch")
    first = 2 if options.get("perf_mode") not in (None, "", "none") else 1
    shape = prod(stationary.shape[first:]), *moving.shape[first:]
    if (columns := prod(shape[1:])) > (most := current.tile_size.gemm_moving_fmax):
        message = f"moving has a free size of {columns}, but a matmul takes {most} at most"
        raise Error(f"{message}; split it", "tile-too-large")
    left, right = map(
        boxes.box_of, (stationary.shape, moving.shape), _shares(mask, stationary, moving)
    )
    depth = tuple(map(boxes.common, left[:first], right[:first]))
    box = flat_span(left[first:], stationary.shape[first:], "stationary"), *right[first:]

    def compute() -> NkiTensor:
        parts = (
            stationary.cut(depth + left[first:]).read(),
            moving.cut(depth + right[first:]).read(),
        )
        first_factor, second_factor = _factors(*parts, bool(options.get("is_transpose")))
        made = NkiTensor(boxes.shape_of(box), _F32, MemoryRegion.psum)
        isa.nc_matmul(made, first_factor, second_factor, **options)
        return made

    return produce(
        shape, box if all(depth) else boxes.nothing(shape), _F32, compute, content=Content.SUM
    )


@operation
def matmul(x: Any, y: Any, *, transpose_x: bool = False, mask: Any = None) -> Tensor:
    """`x @ y`, or `x.T @ y` with `transpose_x`, as a float32 tile in PSUM."""
    x, y = tile(x, "x"), tile(y, "y")
    if transpose_x:
        return product(x, y, mask)
    if x.size // len(x) != len(y):
        message = f"x @ y is not defined for x of shape {x.shape} and y of shape {y.shape}"
        raise Error(message, "shape-mismatch")
    turned = transposed(x, None, None, None)
    assert turned.result is not None
    box = turned.result.box

    def in_sbuf() -> NkiTensor:
        part = moves.source(turned.cut(box).read())
        return tiles.copy(part, x.element) if part.buffer is MemoryRegion.psum else part

    if turned.buffer is MemoryRegion.psum:
        turned = produce(turned.shape, box, x.element, in_sbuf)
    return product(turned[boxes.mask_for(box, turned.shape)], y, mask)
