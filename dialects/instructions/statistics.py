"""Batch-norm statistics, and reductions across partitions."""

from typing import ClassVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.arch import Arch
from neuron_mlir.chip.statistics import (
    BATCH_NORM_AGGREGATE,
    BATCH_NORM_STATS,
    CROSS_LANE_REDUCE_ARITH,
    CROSS_LANE_REDUCE_BITVEC,
)
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.instructions.base import ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.encode import Fields, slots
from neuron_mlir.dialects.instructions.rules import check_operator, require_common_starts
from neuron_mlir.dialects.neuron.attributes import AluOpAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import SBUF_ONLY, Shape, destination, source
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.statistics import AGGREGATES, MOMENTS, STATISTICS, half_counts
from neuron_mlir.portability import API_REFERENCE, Restriction
from neuron_mlir.wire.enums import LaneAxis, LaneFold
from neuron_mlir.wire.opcode import Opcode

_LANE_FOLDS = tuple(dict.fromkeys(fold.meaning for fold in LaneFold))


class _Summary(ChipInstruction):
    INDIVISIBLE: ClassVar[bool] = True
    RESULTS: ClassVar[int]
    dst = destination(Shape.OWN)
    data = source(Shape.OWN)

    def verify_operands(self, refs: Refs) -> None:
        wanted = refs["data"].pattern.partitions, self.RESULTS
        self.require_shape("dst", refs["dst"], wanted, "for the statistics of data")


class BnStats(_Summary):
    """dst = the count, mean and count * variance of data's even elements, then of its odd ones."""

    NAMES: ClassVar = named("bn_stats")
    SLOTS: ClassVar = slots(BATCH_NORM_STATS, dst="dst", data="src")
    RESULTS: ClassVar[int] = STATISTICS

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        counts = half_counts(refs["data"].pattern.elements)
        even, odd = (scalar_bits(count, DType.float32) for count in counts)
        return {"even_count": even, "odd_count": odd}


class BnAggr(_Summary):
    """dst = the mean and variance of everything that the bn_stats results in data describe."""

    NAMES: ClassVar = named("bn_aggr")
    SLOTS: ClassVar = slots(BATCH_NORM_AGGREGATE, dst="dst", data="src")
    RESULTS: ClassVar[int] = AGGREGATES

    def verify_operands(self, refs: Refs) -> None:
        super().verify_operands(refs)
        if (elements := refs["data"].pattern.elements) % MOMENTS:
            message = f"{self.name} reads the triples that bn_stats writes"
            raise InvalidIR(f"{message}, but data has {elements} elements", "shape-mismatch")


class PartitionReduce(ChipInstruction):
    """Fold the partitions of data into one with op. `average` turns a sum into a mean."""

    NAMES: ClassVar = named(
        "tensor_partition_reduce", penguin="partition_reduce", bir="cross_lane_reduce"
    )
    SLOTS: ClassVar = slots(CROSS_LANE_REDUCE_ARITH, dst="dst", data="src")
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN, SBUF_ONLY)
    data = source(Shape.OWN, SBUF_ONLY)
    op = prop_def(AluOpAttr)
    average = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: Refs) -> None:
        if self.op.data not in (allowed := (AluOp.add,) if self.average else _LANE_FOLDS):
            message = f"{self.name} folds with {one_of(allowed)}, not {self.op.data}"
            raise InvalidIR(message, "bad-operator")
        self.require_shape(
            "dst", refs["dst"], (1, refs["data"].pattern.elements), "to go with data"
        )

    def check_target(self, refs: Refs, arch: Arch) -> None:
        check_operator(self, self.op.data, refs, arch)
        require_common_starts(refs, arch, "a reduction")

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        if self.op.data is AluOp.bitwise_xor:
            problem = f"the vendor's {self.name} does not take {self.op.data}"
            yield Restriction(problem, API_REFERENCE, "transpose, then use nisa.tensor_reduce")

    def opcode(self, refs: Refs) -> Opcode:
        return CROSS_LANE_REDUCE_BITVEC if self.op.data.is_bitvec else CROSS_LANE_REDUCE_ARITH

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        lanes = refs["data"].pattern.partitions
        return {
            "num_active_channels": lanes,
            "reduce_op": LaneFold.average if self.average else LaneFold[self.op.data],
            "reduce_axis": LaneAxis.partitions,
            "scale": scalar_bits(1 / lanes, DType.float32) if self.average else 0,
        }
