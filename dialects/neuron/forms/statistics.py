"""The forms of statistics and of reductions across partitions."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.chip.statistics import BATCH_NORM_STATS, CROSS_LANE_REDUCE_ARITH
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.attributes import AluOpAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import (
    SBUF_ONLY,
    Instruction,
    Ref,
    Shape,
    destination,
    source,
)
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.statistics import AGGREGATES, MOMENTS, STATISTICS
from neuron_mlir.wire.enums import LaneFold

_LANE_FOLDS = tuple(dict.fromkeys(fold.meaning for fold in LaneFold))


class _Summary(Instruction, ABC):
    ENGINES: ClassVar = BATCH_NORM_STATS.engines
    INDIVISIBLE: ClassVar[bool] = True
    RESULTS: ClassVar[int]
    dst = destination(Shape.OWN)
    data = source(Shape.OWN)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        wanted = refs["data"].pattern.partitions, self.RESULTS
        self.require_shape("dst", refs["dst"], wanted, "for the statistics of data")


class BnStats(_Summary, ABC):
    """dst = the count, mean and count * variance of data's even elements, then of its odd ones."""

    RESULTS: ClassVar[int] = STATISTICS


class BnAggr(_Summary, ABC):
    """dst = the mean and variance of everything that the bn_stats results in data describe."""

    RESULTS: ClassVar[int] = AGGREGATES

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        super().verify_operands(refs)
        if (elements := refs["data"].pattern.elements) % MOMENTS:
            message = f"{self.name} reads the triples that bn_stats writes"
            raise InvalidIR(f"{message}, but data has {elements} elements", "shape-mismatch")


class PartitionReduce(Instruction, ABC):
    """Fold the partitions of data into one with op. `average` turns a sum into a mean."""

    ENGINES: ClassVar = CROSS_LANE_REDUCE_ARITH.engines
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN, SBUF_ONLY)
    data = source(Shape.OWN, SBUF_ONLY)
    op = prop_def(AluOpAttr)
    average = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if self.op.data not in (allowed := (AluOp.add,) if self.average else _LANE_FOLDS):
            message = f"{self.name} folds with {one_of(allowed)}, not {self.op.data}"
            raise InvalidIR(message, "bad-operator")
        self.require_shape(
            "dst", refs["dst"], (1, refs["data"].pattern.elements), "to go with data"
        )
