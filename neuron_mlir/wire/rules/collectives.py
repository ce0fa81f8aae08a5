"""Rules of the bundles that start collectives, and that ask for ranks."""

from neuron_mlir.arch import COMMON, Feature
from neuron_mlir.wire import enums
from neuron_mlir.wire.addresses import (
    SBUF_VARIABLE,
    STATIC_MARKERS,
    Marker,
    marker_of,
    split_variable_address,
)
from neuron_mlir.wire.collectives import MAX_RING_CHANNELS, MAX_STREAMS, METADATA_DTYPE
from neuron_mlir.wire.enums import Alu, CollectiveType, RankTarget
from neuron_mlir.wire.opcode import Bundle, Decoded, Violations
from neuron_mlir.wire.rules.dma import MAX_PRIORITY


def _operand(i: Decoded, b: Bundle, name: str, alignment: int = 1) -> Violations:
    field = f"{name}_addr"
    (variable, byte), marker = split_variable_address(i[field]), marker_of(i[field])
    yield from b.require("C2", field, marker in STATIC_MARKERS, "must be a variable")
    yield from b.require("C2", field, byte % alignment == 0, f"must be aligned to {alignment}")
    in_sbuf = (marker, variable) == (Marker.VARIABLE, SBUF_VARIABLE)
    is_reachable = not in_sbuf or b.generation >= Feature.SBUF_COLLECTIVES.generation
    yield from b.require("C2", field, is_reachable, f"cannot be in SBUF on gen{b.generation}")
    yield from b.require("C2", f"{name}_num", all(i[f"{name}_num"]), "must be positive")


def trigger(i: Decoded, b: Bundle) -> Violations:
    kind = CollectiveType(i.ctype)
    yield from b.require("C1", "ctype", kind is not CollectiveType.invalid, "must be set")
    yield from b.among("C1", "op", enums.COLLECTIVE_REDUCTIONS if kind.reduces else [Alu.bypass])
    yield from b.among("C1", "dtype", enums.TAG_DTYPES)
    has_second = kind.has_metadata or kind is CollectiveType.permute_implicit_reduce
    if "num_elements" in vars(i):
        yield from b.require("C1", "ctype", not has_second, "needs trigger_collective2")
        yield from b.require("C2", "num_elements", i.num_elements > 0, "must be positive")
        return
    size = enums.TAG_SIZES.get(i.dtype, 1)
    yield from b.among("C1", "cc_dim", [0, 1] if kind is CollectiveType.all_gather else [0])
    yield from _operand(i, b, "src0", size)
    if has_second:
        yield from _operand(i, b, "src1", METADATA_DTYPE.size if kind.has_metadata else size)
    else:
        yield from b.zero("C2", "src1_addr")


def ids(i: Decoded, b: Bundle) -> Violations:
    yield from b.among("C3", "stream_id", range(MAX_STREAMS))
    yield from b.among("C3", "channel_id", range(MAX_RING_CHANNELS))


def extension(i: Decoded, b: Bundle) -> Violations:
    yield from _operand(i, b, "dst")
    yield from b.among("H3", "priority", range(MAX_PRIORITY + 1))
    for field in ("unique_tensors", "cross_sbuf_output"):
        yield from b.among("H3", field, range(3))
    is_legal = i.src1_bitmap == 0 or (i.src1_bitmap & 3 == 3 and i.src1_bitmap < 16)
    yield from b.require(
        "C3", "src1_bitmap", is_legal, "must mark rows 0 and 1, and at most 0 to 3"
    )


def send_recv(i: Decoded, b: Bundle) -> Violations:
    yield from b.among("H3", "is_send", [0, 1])
    yield from b.require("C2", "size", i.size > 0, "must be positive")


def rank(i: Decoded, b: Bundle) -> Violations:
    count = COMMON.num_registers
    if vars(i).get("target", RankTarget.register) == RankTarget.register:
        yield from b.among("R2", "register", range(count), f"a register below {count}")
