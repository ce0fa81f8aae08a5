"""The operands of one instruction, each cut to what its mask leaves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.legacy import boxes, moves
from neuron_mlir.legacy.dtypes import dtype_or
from neuron_mlir.legacy.results import box_of, common_shape, may_cast, operand, part, produce, tile
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki.language import tiles
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing.operands import number
from neuron_mlir.tracing.tensor import NkiTensor


class Frame:
    """The mask is over the axes of the main operands."""

    def __init__(self, mask: Any, **main: Any) -> None:
        self.main = [tile(value, role) for role, value in main.items()]
        self.shape = common_shape(self.main)
        self.box = box_of(self.shape, mask, *self.main)
        self.sizes = boxes.shape_of(self.box)

    def __bool__(self) -> bool:
        return all(self.box)

    def source(self, x: Tensor) -> NkiTensor:
        return tiles.stretched(part(x, self.shape, self.box), self.sizes)

    def sources(self) -> list[NkiTensor]:
        return moves.side_by_side(*map(self.source, self.main))

    def rows(self, value: Any, role: str) -> Tensor:
        """An operand that has only its partitions in common with the main ones."""
        x = tile(value, role)
        if len(x) not in (1, self.shape[0]):
            message = f"{role} has the shape {x.shape}, but needs {self.shape[0]} partitions"
            raise Error(message, "shape-mismatch")
        return x if len(x) == 1 else x.cut((self.box[0], *boxes.whole(x.shape[1:])))

    def column(self, value: Any, role: str, dtype: DType | None = DType.float32) -> Any:
        """A number, or one value for each partition. With None, any float will do."""
        if value is None or not isinstance(value := operand(value, role), Tensor):
            return value if value is None else number(value, role)
        x = moves.source(self.rows(value, role).collapsed(1).read())
        return moves.column(
            x, self.sizes[0], dtype or (x.dtype if x.dtype.is_float else DType.float32)
        )

    @contextmanager
    def writing(self, value: Any, role: str) -> Iterator[Any]:
        """A second result, such as `reduce_res`, which the instruction writes in place."""
        if value is None:
            yield None
            return
        with moves.destination(self.rows(value, role).collapsed(1).written()) as target:
            yield target

    def result(
        self, write: Callable[[NkiTensor], object], dtype: Any, natural: DType | None = None
    ) -> Tensor:
        """`write` fills a new tile of the frame's shape."""
        return self._produce(write, self.shape, self.box, dtype, natural)

    def result_by_row(
        self, write: Callable[[NkiTensor], object], free: Shape, dtype: Any, natural: DType | None
    ) -> Tensor:
        """The same for a result with free axes of its own."""
        box = (self.box[0] if self else range(0), *boxes.whole(free))
        return self._produce(write, (self.shape[0], *free), box, dtype, natural)

    def _produce(
        self,
        write: Callable[[NkiTensor], object],
        shape: Shape,
        box: boxes.Box,
        dtype: Any,
        natural: DType | None,
    ) -> Tensor:
        element = dtype_or(dtype, natural or self.main[0].element)

        def compute() -> NkiTensor:
            write(dst := NkiTensor(boxes.shape_of(box), element))
            return dst

        return produce(shape, box, element, compute, casts=may_cast(dtype, element))
