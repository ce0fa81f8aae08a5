"""Searches. The Vector engine latches the keys of a match, and the indices that it found."""

from neuron_mlir.machine.core import (
    Complete,
    Core,
    Issue,
    executes,
    latched,
    pipelined,
    pipelined_update,
)
from neuron_mlir.numerics import search
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import Tag


@executes(opcodes.MAX8)
def _max8(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: search.max8(src, dst.dtype))


@executes(opcodes.MATCH_VALUE_LOAD)
def _load_keys(core: Core, i: Instruction) -> Issue:
    src = core.slot(i, "src")

    def issue() -> None:
        core.match_keys = src.floats()[:, ::-1]

    return issue


def _match(core: Core, src: Operand) -> search.Positions:
    core.match_positions = search.match(src, latched(core.match_keys, src.partitions, "keys"))
    return core.match_positions


@executes(opcodes.FIND_INDEX8)
def _find_index(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: search.indices(_match(core, src), dst.dtype))


@executes(opcodes.MATCH_REPLACE8)
def _match_replace(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    value = Operand.constant(i.immediate, DType.float32)
    return pipelined(dst, lambda: search.replace(src, _match(core, src), value, dst.dtype))


@executes(opcodes.DVE_READ_INDICES)
def _read_indices(core: Core, i: Instruction) -> Issue:
    dst = core.slot(i, "dst")

    def compute() -> Bits:
        return search.indices(latched(core.match_positions, dst.partitions, "matches"), dst.dtype)

    return pipelined(dst, compute)


@executes(opcodes.NONZERO_WITH_COUNT)
def _nonzero(core: Core, i: Instruction) -> Issue:
    src, dst, group = core.slot(i, "src"), core.slot(i, "dst"), core.model.pool.partitions_per_core
    offset, padding = (core.sourced(i, name, Tag.int32) for name in ("index_offset", "padding_val"))
    return pipelined_update(dst, lambda: search.nonzero_with_count(src, offset, padding, group))


@executes(opcodes.GET_SEQUENCE_BOUNDS)
def _sequence_bounds(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: search.sequence_bounds(src, dst.dtype))


@executes(opcodes.TOPK)
def _topk(core: Core, i: Instruction) -> Issue:
    src, dst, index_dst = (core.slot(i, name) for name in ("src", "dst", "index_dst"))

    def issue() -> Complete:
        group, descending = core.model.pool.partitions_per_core, bool(i.descending)
        values, found = search.topk(src, i.count, i.dst.size, group, descending=descending)

        def complete() -> None:
            dst.update(values)
            index_dst.update(found)

        return complete

    return issue
