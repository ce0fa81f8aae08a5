"""The forms of ramps, selects and predicated copies."""

from abc import ABC
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr, UnitAttr
from xdsl.irdl import base, opt_prop_def, prop_def

from neuron_mlir.chip.selection import COPY_PREDICATED, IOTA, RANGE_TESTS
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.attributes import AluOpAttr, integers_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.forms.compute import Accumulating
from neuron_mlir.dialects.neuron.instruction import (
    SBUF_ONLY,
    Instruction,
    Ref,
    Shape,
    destination,
    scalar,
    source,
)
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.selection import Ramp

_RANGE_TESTS = tuple(AluOp[code.name] for code in RANGE_TESTS)


class Ramped(Instruction, ABC):
    """Its ramp is offset + partition * channel_multiplier + the sum of index * step, in int32.

    `counts` and `steps` list the dimensions, outermost first.
    """

    ENGINES: ClassVar = IOTA.engines
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(memories=SBUF_ONLY)
    counts = prop_def(DenseArrayBase)
    steps = prop_def(DenseArrayBase)
    offset = opt_prop_def(IntegerAttr)
    channel_multiplier = opt_prop_def(IntegerAttr)

    @property
    def ramp(self) -> Ramp:
        """Without the dimensions of one element, whose steps do not matter."""
        offset, multiplier = (
            0 if term is None else term.value.data
            for term in (self.offset, self.channel_multiplier)
        )
        dims = zip(integers_of(self.counts), integers_of(self.steps), strict=True)
        return Ramp(offset, multiplier, [dim for dim in dims if dim[0] > 1])

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        counts, dst = integers_of(self.counts), refs["dst"]
        if len(counts) != len(self.steps) or min(counts, default=1) < 1:
            message = f"the pattern of {self.name} needs a step and a positive count"
            raise InvalidIR(f"{message} for each dimension", "bad-argument")
        self.require_shape("dst", dst, (dst.pattern.partitions, prod(counts)), "for the pattern")


class Iota(Ramped, ABC):
    """dst = the ramp."""


class AffineSelect(Ramped, ABC):
    """dst = on_true_tile where `ramp cmp_op 0` holds, else on_false_value."""

    on_true_tile = source(memories=SBUF_ONLY)
    cmp_op = prop_def(AluOpAttr)
    on_false_value = prop_def(base(IntegerAttr) | base(FloatAttr))

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        super().verify_operands(refs)
        _verify_test(self, self.cmp_op, (*_RANGE_TESTS, AluOp.not_equal))


class RangeSelect(Accumulating, ABC):
    """dst[i] = on_true_tile[i] if range_start + i passes both bounds, else the lowest float32.

    It folds by maximum.
    """

    INDIVISIBLE: ClassVar[bool] = True
    dst = destination()
    on_true_tile = source()
    bound0 = source(Shape.COLUMN)
    bound1 = source(Shape.COLUMN)
    comp_op0 = prop_def(AluOpAttr)
    comp_op1 = prop_def(AluOpAttr)
    range_start = opt_prop_def(IntegerAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        super().verify_operands(refs)
        for test in (self.comp_op0, self.comp_op1):
            _verify_test(self, test, _RANGE_TESTS)


class Predicated(Instruction, ABC):
    """Its predicate holds where it is not zero or, with `reverse_pred`, where it is."""

    dst = destination()
    predicate = source()
    reverse_pred = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        super().verify_operands(refs)
        if not (predicate := refs["predicate"]).dtype.is_integer:
            message = f"{predicate.describe('predicate')} of {self.name} is {predicate.dtype}"
            raise InvalidIR(f"{message}, but must be an integer type", "bad-dtype")


class SelectReduce(Predicated, Accumulating, ABC):
    """dst = on_true where the predicate holds, else on_false or 0. It folds by maximum."""

    on_true = source()
    on_false = scalar()


class _Update(Predicated, ABC):
    ENGINES: ClassVar = COPY_PREDICATED.engines
    INDEXABLE: ClassVar = ("dst", "predicate")
    PARTIAL: ClassVar = ("dst",)


class CopyPredicated(_Update, ABC):
    """dst = src, bit for bit, where the predicate holds."""

    src = source()

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        super().verify_operands(refs)
        self.require_same_dtype(refs, "src")


class FillPredicated(_Update, ABC):
    """dst = value where the predicate holds."""

    value = prop_def(base(IntegerAttr) | base(FloatAttr))


def _verify_test(op: Instruction, test: AluOpAttr, allowed: tuple[AluOp, ...]) -> None:
    if test.data not in allowed:
        raise InvalidIR(
            f"{op.name} compares with {one_of(allowed)}, not {test.data}", "bad-operator"
        )
