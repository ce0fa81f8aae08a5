"""The queued transfers that an engine's JSON file lists."""

from collections.abc import Container, Mapping
from typing import Any

from neuron_mlir.arch import COMMON
from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.addresses import SBUF_VARIABLE
from neuron_mlir.wire.enums import TAG_SIZES, Tag, input_tag, output_tag
from neuron_mlir.wire.json_values import Json, ints, of, require, sizes
from neuron_mlir.wire.transfers import QUEUED_RANK, Block, Side, Transfer

_SIDE_KEYS = ("", "_dtype", "_off", "_sizes", "_steps")
_KNOWN_KEYS = {side + key for side in ("from", "to") for key in _SIDE_KEYS} | {
    *("op", "from_arr", "num_tiling_dimensions"),
    *("transpose_op", "transpose_shape", "transpose_element_size"),
}


def refused(what: str) -> Error:
    return Error(f"this NEFF has {what}, which is not supported", "unsupported")


def require_known(entry: Json, keys: Container[str]) -> None:
    """Any other key of a transfer might change what it does, unless it is a comment."""
    for key in entry:
        if key not in keys and not key.startswith("#"):
            raise refused(f"a transfer with {key!r}")


def dtype_named(name: Any) -> DType:
    if name == "float32r":
        return DType.tfloat32
    if name not in tuple(DType):
        raise refused(f"the dtype {name!r}")
    return DType(name)


def read_descriptor(entry: Json, ids: Mapping[str, int]) -> Block:
    """A sum of several sources becomes a copy and then additions."""
    sources, op = of(list, entry.get("from_arr", [entry])), entry.get("op", "copy")
    for each in (entry, *sources):
        require_known(each, _KNOWN_KEYS)
    if op not in ("copy", "cast", "add"):
        raise refused(f"a transfer whose op is {op!r}")
    dst, sides = _side(entry, "to", ids), [_side(each, "from", ids) for each in sources]
    first, *rest = sorted(sides, key=lambda side: not _may_overlap(side, dst))
    require(op == "add" or not rest, f"a transfer's {op} has {len(sides)} sources")
    if op == "copy" and first.dtype != dst.dtype:
        raise refused("a transfer that copies between two dtypes without a cast")
    if rest and dst.dtype != Tag.fp32 and (len(rest) > 1 or first.dtype != dst.dtype):
        raise refused("a transfer that adds up in more precision than its destination has")
    if any(_may_overlap(side, dst) for side in rest):
        raise refused("a transfer that adds up several sources that overlap its destination")
    return Transfer(first, dst, _tile(entry, first)), *(Transfer(s, dst, adds=True) for s in rest)


def _may_overlap(one: Side, other: Side) -> bool:
    def span(side: Side) -> tuple[int, int]:
        """In SBUF, within a partition."""
        pitch = COMMON.statebuf.partition_step if side.variable == SBUF_VARIABLE else 1 << 64
        dims = [dim for dim in zip(side.counts, side.steps, strict=True) if dim[1] % pitch]
        return (
            View(DType.uint8, side.offset % pitch, (), ())
            .with_dims([*dims, (side.run, 1)])
            .extent()
        )

    (low, high), (start, end) = span(one), span(other)
    return one.variable == other.variable and low < end and start < high


def dtypes_of(entry: Json) -> set[DType]:
    parts = (entry, *entry.get("from_arr", ()))
    return {dtype_named(part[key]) for part in parts for key in part if key.endswith("_dtype")}


def _side(entry: Json, side: str, ids: Mapping[str, int]) -> Side:
    (run, *counts), (unit, *steps) = sizes(entry[f"{side}_sizes"]), ints(entry[f"{side}_steps"])
    is_sound = unit == 1 and len(steps) == len(counts) <= QUEUED_RANK
    require(is_sound, "a transfer has a malformed pattern")
    dtype = dtype_named(entry[f"{side}_dtype"])
    tag = output_tag(dtype) if side == "to" and entry.get("op") == "cast" else input_tag(dtype)
    offset = of(int, entry[f"{side}_off"])
    return Side(ids[entry[side]], offset, tag, run, tuple(steps), tuple(counts))


def _tile(entry: Json, src: Side) -> tuple[int, ...]:
    if (order := entry.get("transpose_op")) is None:
        return ()
    shape, size = sizes(entry["transpose_shape"]), entry["transpose_element_size"]
    if (order, shape[:-2], size) != ("WZXY", (1, 1), TAG_SIZES[src.dtype]):
        raise refused(f"a transfer that transposes {list(shape)} by {order!r}, {size!r} bytes each")
    return shape[-2:]
