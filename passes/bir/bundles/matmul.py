"""The bundles of the Tensor engine."""

from neuron_mlir.arch import COMMON, Arch, Feature
from neuron_mlir.chip.matmul import (
    LDTAGS,
    LDWEIGHTS,
    LDWEIGHTS_MX,
    MATMUL,
    MATMUL_MX,
    MATMUL_SPARSE,
)
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import placement
from neuron_mlir.numerics import matmul
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.passes.bir.bundles.operands import Bundles, Fields, Refs, descriptor, encodes
from neuron_mlir.wire.descriptors import Descriptor
from neuron_mlir.wire.enums import (
    AccumulateFlag,
    PerfMode,
    Tag,
    TransposeMode,
    input_tag,
    mx_tag,
)
from neuron_mlir.wire.pe_tiles import GROUPS, XBUS_SELECTORS, forced_tag_bits, group_mask


def _tile(op: bir.MultiplyOp, refs: Refs, arch: Arch) -> Fields:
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


def _source(op: bir.MultiplyOp, refs: Refs, role: str) -> Descriptor:
    """The pair of a double-row operand, or the sparse candidates, are the outermost dimension."""
    free = op.traversal(role, refs[role].tile.free)
    if op.depth(role) > 1:
        spare = [(1, 1)] * (op.SLOTS[role].rank - len(free.shape))
        free = free.with_dims([free.dims[0], *spare, *free.dims[1:]])
    return descriptor(op, refs, role, free)


def _result(op: bir.MultiplyOp, refs: Refs) -> Fields:
    assert op.group is not None
    dst = refs["dst"]
    return {
        "dst": descriptor(op, refs, "dst", placement.result_cells(dst.tile.free)),
        "out_dtype": Tag.bf16 if dst.dtype is DType.bfloat16 else Tag.invalid,
        "psum_zero_region": op.zero_region.value.data if op.zero_region else 0,
        "psum_accumulate_flags": int(op.group.data),
    }


@encodes(bir.MatmultOp)
def _dense(op: bir.MatmultOp, refs: Refs, arch: Arch) -> Bundles:
    """A LDWEIGHTS and a MATMUL for each pass; the first pass starts the group, the last ends it."""
    dst, stationary, moving = refs["dst"], refs["stationary"], refs["moving"]
    tile = _tile(op, refs, arch)
    if op.perf_mode:
        tile["perf_opt"] = PerfMode.double_row
    load = tile | {
        "src": _source(op, refs, "stationary"),
        "in_dtype": input_tag(stationary.dtype),
        "transpose_mode": bool(op.is_transpose),
    }
    multiply = tile | _result(op, refs)
    multiply["src"], multiply["in_dtype"] = _source(op, refs, "moving"), input_tag(moving.dtype)
    multiply["fp32_mode"] = matmul.moving_mode(moving.dtype)
    passes = matmul.stationary_passes(stationary.dtype)
    if op.is_transpose and arch.has(Feature.TRANSPOSE_MODE):
        tag = input_tag(placement.transposed_dtype(stationary.dtype, dst.dtype, arch))
        passes = (Fp32Mode.low if tag is Tag.fp32 else Fp32Mode.none,)
        mode = TransposeMode.on if dst.dtype.size == 4 else TransposeMode.packed
        load["in_dtype"], multiply["out_dtype"] = tag, Tag.invalid
        multiply |= {"in_dtype": tag, "fp32_mode": passes[0], "transpose_mode": mode}

    bundles: Bundles = []
    for part in passes:
        flags = multiply["psum_accumulate_flags"]
        if part is not passes[0]:
            flags &= ~int(AccumulateFlag.start)
        if part is not passes[-1]:
            flags &= ~int(AccumulateFlag.stop)
        if not op.reuses_weights:
            bundles.append((LDWEIGHTS, load | {"fp32_mode": part}))
        bundles.append((MATMUL, multiply | {"psum_accumulate_flags": flags}))
    return bundles


@encodes(bir.MatmultMxOp)
def _mx(op: bir.MatmultMxOp, refs: Refs, arch: Arch) -> Bundles:
    load, multiply = (
        _tile(op, refs, arch)
        | {"src": descriptor(op, refs, role), "in_dtype": mx_tag(refs[role].dtype)}
        for role in ("stationary", "moving")
    )
    return [(LDWEIGHTS_MX, load), (MATMUL_MX, multiply | _result(op, refs))]


@encodes(bir.MatmultSparseOp)
def _sparse(op: bir.MatmultSparseOp, refs: Refs, arch: Arch) -> Bundles:
    tile = _tile(op, refs, arch)
    tags, load, multiply = (
        tile | {"src": _source(op, refs, role), "in_dtype": input_tag(refs[role].dtype)}
        for role in ("tags", "stationary", "moving")
    )
    rows = GROUPS.get(tile["row_grp"], range(0))
    return [
        (LDTAGS, tags | {"in_dtype": Tag.int16, "force_tag_bits": forced_tag_bits(rows)}),
        (LDWEIGHTS, load),
        (MATMUL_SPARSE, multiply | _result(op, refs)),
    ]
