"""Ops of the Tensor engine."""

from abc import ABC
from functools import lru_cache
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.chip.matmul import (
    LDTAGS,
    LDWEIGHTS,
    LDWEIGHTS_MX,
    MATMUL,
    MATMUL_MX,
    MATMUL_SPARSE,
)
from neuron_mlir.dialects.bir.attributes import GroupAttr
from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.pe_tiles import widest_group_at


class MultiplyOp(BirOp, forms.Multiply, ABC):
    """`mark-accumulation-groups` replaces its `accumulate` by `group`.

    A group's first matmul clears the written marks of 2 ** `zero_region` aligned banks. With
    `zeroed`, the cells that it must overwrite hold zero already.
    """

    group = opt_prop_def(GroupAttr)
    zero_region = opt_prop_def(IntegerAttr)
    zeroed = opt_prop_def(UnitAttr)

    def tile_at(self, row: int, column: int) -> tuple[range, range]:
        """Its rows and columns of the array, given the partitions of stationary and of dst."""
        if self.tile_size is None:
            return widest_group_at(row), widest_group_at(column)
        rows, columns = integers_of(self.tile_size)
        return range(row, row + rows), range(column, column + columns)

    def traversal(self, role: str, free: View) -> View:
        """The first weight read lands in the last column, so the columns are read backwards."""
        return _backwards(free, self.depth(role) > 1) if role.startswith("stationary") else free


@lru_cache(4096)
def _backwards(free: View, has_rows: bool) -> View:
    columns = free.with_dims(free.dims[has_rows:]).reversed()
    return columns.with_dims([*free.dims[:has_rows], *columns.dims])


@irdl_op_definition
class MatmultOp(MultiplyOp, forms.Matmul):
    """`bir.matmult %psum, %stationary, %moving, group = first`

    With `reuses_weights`, the array holds stationary already.
    """

    name = "bir.matmult"
    SLOTS: ClassVar = slots(MATMUL, dst="dst", moving="src") | slots(LDWEIGHTS, stationary="src")
    reuses_weights = opt_prop_def(UnitAttr)


@irdl_op_definition
class MatmultMxOp(MultiplyOp, forms.MatmulMx):
    """`bir.matmult_mx %psum, %stationary, %moving, %stationary_scale, %moving_scale`"""

    name = "bir.matmult_mx"
    SLOTS: ClassVar = slots(MATMUL_MX, dst="dst", moving="src") | slots(
        LDWEIGHTS_MX, stationary="src"
    )


@irdl_op_definition
class MatmultSparseOp(MultiplyOp, forms.MatmulSparse):
    """`bir.matmult_sparse %psum, %stationary, %moving, %tags, compress_ratio = 2`"""

    name = "bir.matmult_sparse"
    SLOTS: ClassVar = (
        slots(MATMUL_SPARSE, dst="dst", moving="src")
        | slots(LDWEIGHTS, stationary="src")
        | slots(LDTAGS, tags="src")
    )
