"""The Tensor engine's tiles. Position and size travel as a mask with a bit per quadrant."""

from functools import cache

from neuron_mlir.arch import COMMON
from neuron_mlir.wire.enums import TAG_SIZES, Tag, TransposeMode
from neuron_mlir.wire.opcode import Decoded

_QUADRANT = COMMON.partitions_per_quadrant
_EDGE = COMMON.pe.dimensions.num_rows


def group_mask(lanes: range) -> int:
    return (1 << len(lanes) // _QUADRANT) - 1 << lanes.start // _QUADRANT


GROUPS = {
    group_mask(lanes): lanes
    for size in (_EDGE, _EDGE // 2, _QUADRANT)
    for lanes in (range(start, start + size) for start in range(0, _EDGE, size))
}
"""The rows or columns that each legal mask selects, widest first."""

ALL_LANES = next(iter(GROUPS))
TILE_EDGES = tuple(sorted({len(lanes) for lanes in GROUPS.values()}))

XBUS_SELECTORS = {0xF: 0x10, 0x3: 0x01, 0xC: 0x04, 0x1: 0x01, 0x2: 0x02, 0x4: 0x04}
"""gen2's `xbus_sel` for each column group. The last quadrant has none, so it cannot be used."""


def weights_selector(columns: int, tag: int) -> int:
    """The `xbus_sel` of LDWEIGHTS. No program shows it for a narrower group, or for bytes."""
    if columns != ALL_LANES:
        return XBUS_SELECTORS.get(columns, 0)
    return 0x2 if TAG_SIZES.get(tag) == 4 else 0xF


@cache
def widest_group_at(start: int) -> range:
    """The tile of a matmul that names none: the largest that begins where its operand does."""
    return next(lanes for lanes in GROUPS.values() if lanes.start == start)


def result_tag(matmul: Decoded) -> int:
    """The type of the PSUM cells that a MATMUL writes."""
    is_transpose = vars(matmul).get("transpose_mode") == TransposeMode.on
    if is_transpose and TAG_SIZES.get(matmul.in_dtype, 4) < 4:
        return Tag.uint16
    return int(matmul.out_dtype or Tag.fp32)


def forced_tag_bits(rows: range) -> int:
    """LDTAGS' `force_tag_bits` for a row tile."""
    return rows.start // _QUADRANT * 4
