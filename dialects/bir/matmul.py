"""The matmuls, whose bundles carry what only this level decides: their place in a group."""

from abc import ABC
from functools import lru_cache

from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.arch import COMMON, Arch, Feature
from neuron_mlir.chip import matmul as chip
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.bir.attributes import GroupAttr
from neuron_mlir.dialects.bir.base import BirOp
from neuron_mlir.dialects.instructions.encode import Bundles, Fields, descriptor
from neuron_mlir.dialects.instructions.matmul import (
    Matmul,
    MatmulMx,
    MatmulSparse,
    Multiply,
    result_cells,
    transposed_dtype,
)
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import matmul
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.descriptors import Descriptor
from neuron_mlir.wire.enums import AccumulateFlag, PerfMode, Tag, TransposeMode, input_tag, mx_tag
from neuron_mlir.wire.pe_tiles import (
    GROUPS,
    XBUS_SELECTORS,
    forced_tag_bits,
    group_mask,
    weights_selector,
    widest_group_at,
)


class MultiplyOp(BirOp, Multiply, ABC):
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


@irdl_op_definition
class MatmultOp(MultiplyOp, Matmul):
    """`bir.matmult %psum, %stationary, %moving, group = first`

    With `reuses_weights`, the array holds stationary already.
    """

    name = "bir.matmult"
    reuses_weights = opt_prop_def(UnitAttr)

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        """A LDWEIGHTS and a MATMUL for each part of the weights, within one group."""
        dst, stationary, moving = refs["dst"], refs["stationary"], refs["moving"]
        tile = _tile(self, refs, arch)
        if self.perf_mode:
            tile["perf_opt"] = PerfMode.double_row
        load = tile | {
            "src": _source(self, refs, "stationary"),
            "in_dtype": input_tag(stationary.dtype),
            "transpose_mode": bool(self.is_transpose),
        }
        multiply = tile | _result(self, refs)
        multiply["src"], multiply["in_dtype"] = (
            _source(self, refs, "moving"),
            input_tag(moving.dtype),
        )
        multiply["fp32_mode"] = matmul.moving_mode(moving.dtype)
        passes = matmul.stationary_passes(stationary.dtype)
        if self.is_transpose and arch.has(Feature.TRANSPOSE_MODE):
            tag = input_tag(transposed_dtype(stationary.dtype, dst.dtype, arch))
            passes = (Fp32Mode.low if tag is Tag.fp32 else Fp32Mode.none,)
            widens = dst.dtype.size == 4 > stationary.dtype.size
            mode = TransposeMode.widened if widens else TransposeMode.on
            load["in_dtype"], multiply["out_dtype"] = tag, Tag.invalid
            multiply |= {"in_dtype": tag, "transpose_mode": mode}
            multiply["fp32_mode"] = Fp32Mode.low_high if tag is Tag.fp32 else Fp32Mode.none
        if arch.generation == 2:
            load["xbus_sel"] = weights_selector(tile["col_grp"], input_tag(stationary.dtype))

        bundles: Bundles = []
        for part in passes:
            flags = multiply["psum_accumulate_flags"]
            if part is not passes[0]:
                flags &= ~int(AccumulateFlag.start)
            if part is not passes[-1]:
                flags &= ~int(AccumulateFlag.stop)
            if not self.reuses_weights:
                bundles.append((chip.LDWEIGHTS, load | {"fp32_mode": part}))
            bundles.append((chip.MATMUL, multiply | {"psum_accumulate_flags": flags}))
        return bundles


@irdl_op_definition
class MatmultMxOp(MultiplyOp, MatmulMx):
    """`bir.matmult_mx %psum, %stationary, %moving, %stationary_scale, %moving_scale`"""

    name = "bir.matmult_mx"

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        load, multiply = (
            _tile(self, refs, arch)
            | {"src": descriptor(self, refs, role), "in_dtype": mx_tag(refs[role].dtype)}
            for role in ("stationary", "moving")
        )
        return [(chip.LDWEIGHTS_MX, load), (chip.MATMUL_MX, multiply | _result(self, refs))]


@irdl_op_definition
class MatmultSparseOp(MultiplyOp, MatmulSparse):
    """`bir.matmult_sparse %psum, %stationary, %moving, %tags, compress_ratio = 2`"""

    name = "bir.matmult_sparse"

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        tile = _tile(self, refs, arch)
        tags, load, multiply = (
            tile | {"src": _source(self, refs, role), "in_dtype": input_tag(refs[role].dtype)}
            for role in ("tags", "stationary", "moving")
        )
        rows = GROUPS.get(tile["row_grp"], range(0))
        return [
            (chip.LDTAGS, tags | {"in_dtype": Tag.int16, "force_tag_bits": forced_tag_bits(rows)}),
            (chip.LDWEIGHTS, load),
            (chip.MATMUL_SPARSE, multiply | _result(self, refs)),
        ]


@lru_cache(4096)
def _backwards(free: View, has_rows: bool) -> View:
    columns = free.with_dims(free.dims[has_rows:]).reversed()
    return columns.with_dims([*free.dims[:has_rows], *columns.dims])


def _tile(op: MultiplyOp, refs: Refs, arch: Arch) -> Fields:
    """The fields that place each of a matmul's bundles in the array."""
    stationary, dst = refs["stationary"].tile, refs["dst"].tile
    if any(tile.start % COMMON.partitions_per_quadrant for tile in (stationary, dst)):
        raise Error("a matmul's operands must start on a quadrant", "start-partition")
    rows, columns = map(group_mask, op.tile_at(stationary.start, dst.start))
    fields = {
        "num_active_rows": stationary.partitions,
        "num_active_cols": dst.partitions,
        "row_grp": rows,
        "col_grp": columns,
    }
    return fields | {"xbus_sel": XBUS_SELECTORS.get(columns, 0)} if arch.generation == 2 else fields


def _source(op: MultiplyOp, refs: Refs, role: str) -> Descriptor:
    """The pair of a double-row operand, or the sparse candidates, are the outermost dimension."""
    free = op.traversal(role, refs[role].tile.free)
    if op.depth(role) > 1:
        spare = [(1, 1)] * (op.SLOTS[role].slot.rank - len(free.shape))
        free = free.with_dims([free.dims[0], *spare, *free.dims[1:]])
    return descriptor(op, refs, role, free)


def _result(op: MultiplyOp, refs: Refs) -> Fields:
    assert op.group is not None
    dst = refs["dst"]
    return {
        "dst": descriptor(op, refs, "dst", result_cells(dst.tile.free)),
        "out_dtype": Tag.bf16 if dst.dtype is DType.bfloat16 else Tag.invalid,
        "psum_zero_region": op.zero_region.value.data if op.zero_region else 0,
        "psum_accumulate_flags": int(op.group.data),
    }
