"""What the steps of a plan cost, in nanoseconds, by the model that times bundles."""

from math import prod

from neuron_mlir.arch import Arch, Feature
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View, fold
from neuron_mlir.passes.analysis import costs

_EACH_INSTRUCTION = 100  # its waits, and the time that compiling it takes
_SINGLE_ELEMENTS = 4  # times the model's cost, since they also hold up every other transfer


class Prices:
    def __init__(self, arch: Arch) -> None:
        self.arch = arch

    def arithmetic(self, shape: Shape, tiles: int = 2) -> float:
        return _EACH_INSTRUCTION + costs.arithmetic_nanoseconds(
            prod(shape[1:]), tiles > 1, self.arch
        )

    def matmul(self, dtype: DType, columns: int) -> float:
        return _EACH_INSTRUCTION + costs.matmul_nanoseconds(dtype, columns, self.arch)

    def transposes(self, count: int, dtype: DType, rows: int, columns: int) -> float:
        """Of so many tiles of that shape."""
        if is_transposed_whole(self.arch, dtype, (rows, columns)):
            return count * self.matmul(DType.bfloat16, rows) + self.arithmetic((1, count * rows), 1)
        edge = self.arch.core.partitions_per_quadrant
        return count * -(-rows // edge) * -(-columns // edge) * self.arithmetic((edge, edge))

    def transfer(self, view: View, *, is_store: bool = False) -> float:
        """Between this view of HBM and a tile of its shape."""
        dims = fold((count, stride) for count, stride in view.dims[1:])
        run = dims[-1][0] if dims and dims[-1][1] == 1 else 1
        shape = view.shape[0], prod(view.shape[1:]) // run, run
        time = costs.transfer_nanoseconds(view.dtype, shape, is_store, self.arch)
        return _EACH_INSTRUCTION + time * (_SINGLE_ELEMENTS if run == 1 < shape[1] else 1)

    def contiguous(self, dtype: DType, shape: Shape) -> float:
        return self.transfer(View.dense(dtype, shape))


def is_transposed_whole(arch: Arch, dtype: DType, shape: Shape) -> bool:
    """Without a transpose mode the Tensor engine multiplies, and one infinity would spread."""
    is_large = max(shape) > arch.core.partitions_per_quadrant
    return is_large and dtype.size > 1 and arch.has(Feature.TRANSPOSE_MODE)
