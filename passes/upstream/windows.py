"""Views of buffers, which fold into the patterns of the instructions that use them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import Memory, OffsetOp, Ref, View, ViewAttr, buffer_of, integer
from neuron_mlir.dialects.neuron.patterns import Pattern, join_tile
from neuron_mlir.numerics.views import Shape, composed, reshaped
from neuron_mlir.passes.upstream.builder import Builder, unsupported
from neuron_mlir.passes.upstream.integers import Integers, Number, Scaled


class Window(NamedTuple):
    """What a memref value stands for."""

    buffer: SSAValue
    view: View

    @staticmethod
    def whole(buffer: SSAValue) -> "Window":
        return Window(buffer, buffer_of(buffer).whole)

    @property
    def is_whole(self) -> bool:
        return self.view == buffer_of(self.buffer).whole

    def as_ref(self) -> Ref:
        return Ref(self.buffer, ViewAttr.of(self.view))

    def locate(self, pattern: Pattern) -> Ref:
        """`pattern` counts as if the window were a dense buffer of its own."""
        if self.is_whole:
            return Ref(self.buffer, pattern)
        buffer, given = buffer_of(self.buffer), pattern.data
        (rows, step), row = [*self.view.dims, (1, 0)][0], buffer.whole.strides[0]
        if buffer.memory is not Memory.HBM and rows > 1 and step % row:
            message = f"dimension 0 of this view of {buffer.memory.name} runs within a partition"
            raise Error(f"{message}; keep the partitions as a dimension, even of one", "bad-view")
        if not isinstance(given, View):
            given = join_tile(given, buffer._replace(shape=self.view.shape))
        is_plain = given.dtype.size == buffer.dtype.size and not pattern.IS_PHYSICAL
        found = (
            composed(self.view, given) or composed(self.view.folded(), given) if is_plain else None
        )
        if found is None:
            message = f"the pattern <{pattern.inline()}> does not follow the rows of its subview"
            raise Error(f"{message}; apply it to the whole buffer instead", "bad-view")
        return Ref(self.buffer, pattern.from_view(found._replace(dtype=given.dtype), buffer))

    def reshaped(self, shape: Shape) -> "Window":
        if (view := reshaped(self.view, shape)) is None:
            raise Error(f"this view of shape {self.view.shape} cannot become {shape}", "bad-view")
        return Window(self.buffer, view)

    def part(self, builder: Builder, ranges: Iterable[tuple[Number, Number, Number]]) -> "Window":
        """The offset, the size and the step along each dimension."""
        buffer, dims, shift = self.buffer, [], 0
        for axis, ((offset, size, step), (whole, stride)) in enumerate(
            zip(ranges, self.view.dims, strict=True)
        ):
            if not (isinstance(size, int) and isinstance(step, int)):
                raise unsupported("a subview whose sizes or strides are known only at run time")
            if isinstance(offset, Scaled) and not _is_direct(offset):
                offset = Scaled(Integers(builder).copy(offset))
            start = offset if isinstance(offset, int) else offset.shift
            low, high = sorted((start, start + (size - 1) * step))
            if size < 1 or low < 0 or high >= whole:
                message = f"this takes {size} entries of dimension {axis} from {start}"
                raise Error(f"{message}, but that has {whole}", "out-of-bounds")
            if isinstance(offset, Scaled):
                if axis == 0 and buffer_of(buffer).memory is not Memory.HBM:
                    raise unsupported("a subview whose first partition is known only at run time")
                bytes_apart, most = (
                    offset.scale * stride * self.view.dtype.size,
                    (whole - 1 - high) // offset.scale,
                )
                alias = OffsetOp.of(
                    None, buffer, offset.register, stride=integer(bytes_apart), most=integer(most)
                )
                buffer = builder.add(alias).result
            dims.append((size, step * stride))
            shift += start * stride
        return Window(buffer, self.view.with_dims(dims, shift))

    def without_ones(self, shape: Sequence[int]) -> "Window":
        """Drop dimensions of one entry until its shape is `shape`, as a subview may."""
        dims = self.view.dims
        for axis in reversed(range(len(dims))):
            wanted = axis - (len(dims) - len(shape))
            if len(dims) > len(shape) and dims[axis][0] == 1 and (wanted < 0 or shape[wanted] != 1):
                del dims[axis]
        return Window(self.buffer, self.view.with_dims(dims))


def _is_direct(offset: Scaled) -> bool:
    """Whether its register can serve as the unsigned count of a `neuron.offset`."""
    may_wrap = not offset.is_wide and (offset.scale, offset.shift) != (1, 0)
    is_rising = offset.shift == 0 or (offset.shift > 0 and offset.is_natural)
    return offset.scale > 0 and is_rising and not may_wrap
