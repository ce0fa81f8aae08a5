"""Ramps, selects and predicated copies."""

from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr, UnitAttr
from xdsl.irdl import base, opt_prop_def, prop_def

from neuron_mlir.arch import Arch
from neuron_mlir.chip import selection as chip
from neuron_mlir.chip.selection import RAMP_RANK
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.instructions import encode, rules
from neuron_mlir.dialects.instructions.base import READ_BACK, ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.encode import Bundles, Fields, slots
from neuron_mlir.dialects.instructions.folds import CACHED_DTYPES, Accumulating
from neuron_mlir.dialects.instructions.restrictions import TFLOAT32, WORDS, Dtypes
from neuron_mlir.dialects.neuron.attributes import AluOpAttr, integers_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import SBUF_ONLY, Shape, destination, scalar, source
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.selection import RANGE_FILL, RANGE_LIMIT, Ramp
from neuron_mlir.portability import API_REFERENCE, Restriction
from neuron_mlir.wire.descriptors import MAX_COUNT, MAX_STEP
from neuron_mlir.wire.enums import AffineTest, Alu, Reverse, input_tag
from neuron_mlir.wire.fields import I32

_RANGE_TESTS = tuple(AluOp[code.name] for code in chip.RANGE_TESTS)

_MIRRORED = {AluOp.less: AluOp.greater, AluOp.less_equal: AluOp.greater_equal}
"""The tests that the engine lacks, and what each becomes on the negated ramp."""

SIGNED = {dtype: dtype.bits for dtype in (DType.int8, DType.int16, DType.int32)}


class Ramped(ChipInstruction):
    """Its ramp is offset + partition * channel_multiplier + the sum of index * step, in int32.

    `counts` and `steps` list the dimensions, outermost first.
    """

    ENGINES: ClassVar = chip.IOTA.engines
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

    def verify_operands(self, refs: Refs) -> None:
        counts, dst = integers_of(self.counts), refs["dst"]
        if len(counts) != len(self.steps) or min(counts, default=1) < 1:
            message = f"the pattern of {self.name} needs a step and a positive count"
            raise InvalidIR(f"{message} for each dimension", "bad-argument")
        self.require_shape("dst", dst, (dst.pattern.partitions, prod(counts)), "for the pattern")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        offset, multiplier, dims = self.ramp
        if len(dims) > RAMP_RANK:
            message = f"the pattern of {self.name} has {len(dims)} dimensions"
            raise Error(f"{message}, but the engine walks {RAMP_RANK}", "too-many-dimensions")
        for what, value, limit in (
            ("offset", offset, I32.high),
            ("channel_multiplier", multiplier, I32.high),
            *(("count", count, MAX_COUNT) for count, _ in dims),
            *(("step", step, MAX_STEP) for _, step in dims),
        ):
            if abs(value) > limit:
                message = f"the {what} {value} of {self.name} is too large"
                raise Error(f"{message}; its field holds magnitudes up to {limit}", "bad-argument")

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        if (count := len(self.counts)) > RAMP_RANK:
            problem = (
                f"the pattern of {self.name} has {count} pairs, but the vendor takes {RAMP_RANK}"
            )
            yield Restriction(problem, API_REFERENCE, "leave out those with a count of 1")


class Iota(Ramped):
    """dst = the ramp."""

    NAMES: ClassVar = named("iota")
    SLOTS: ClassVar = slots(chip.IOTA, dst="dst")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return _ramp_fields(self.ramp)


class AffineSelect(Ramped):
    """dst = on_true_tile where `ramp cmp_op 0` holds, else on_false_value."""

    NAMES: ClassVar = named("affine_select")
    SLOTS: ClassVar = slots(chip.AFFINE_SELECT, dst="dst", on_true_tile="src")
    on_true_tile = source(memories=SBUF_ONLY)
    cmp_op = prop_def(AluOpAttr)
    on_false_value = prop_def(base(IntegerAttr) | base(FloatAttr))

    def verify_operands(self, refs: Refs) -> None:
        super().verify_operands(refs)
        _verify_test(self, self.cmp_op, (*_RANGE_TESTS, AluOp.not_equal))

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        test, ramp = self.cmp_op.data, self.ramp
        if test in _MIRRORED:
            test, ramp = _MIRRORED[test], ramp.negated()
        fields = self.carried(refs) | _ramp_fields(ramp)
        fields |= {"cmp_op": AffineTest[test], "fill_reg": encode.SCRATCH_REGISTER}
        _, fill = encode.immediate_field(self, refs, "on_false_value")
        return [encode.move_constant(encode.SCRATCH_REGISTER, fill), (chip.AFFINE_SELECT, fields)]


class RangeSelect(Accumulating):
    """dst[i] = on_true_tile[i] if range_start + i passes both bounds, else the lowest float32.

    It folds by maximum.
    """

    NAMES: ClassVar = named("range_select")
    NKI_ONLY: ClassVar = READ_BACK
    SLOTS: ClassVar = slots(chip.RANGE_SELECT, dst="dst", on_true_tile="src")
    RESTRICTIONS: ClassVar = (Dtypes(("bound0", "bound1"), without=TFLOAT32),)
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination()
    on_true_tile = source()
    bound0 = source(Shape.COLUMN)
    bound1 = source(Shape.COLUMN)
    comp_op0 = prop_def(AluOpAttr)
    comp_op1 = prop_def(AluOpAttr)
    range_start = opt_prop_def(IntegerAttr)

    def verify_operands(self, refs: Refs) -> None:
        super().verify_operands(refs)
        for test in (self.comp_op0, self.comp_op1):
            _verify_test(self, test, _RANGE_TESTS)

    def check_target(self, refs: Refs, arch: Arch) -> None:
        super().check_target(refs, arch)
        rules.require_opcode(
            self, arch, chip.RANGE_SELECT, "use nisa.affine_select or nisa.select_reduce"
        )
        rules.require_dtype(refs, "on_true_tile", rules.FLOATS, rules.CONVERT)
        start = 0 if self.range_start is None else self.range_start.value.data
        if (end := start + refs["dst"].pattern.elements) > RANGE_LIMIT:
            message = f"{self.name} counts in float32, which is exact up to {RANGE_LIMIT}"
            raise Error(f"{message}, but its indices reach {end - 1}", "bad-argument")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return encode.immediates(
            self, refs, base="range_start", bound0="bound0", bound1="bound1"
        ) | {
            "comp_op0": Alu[self.comp_op0.data],
            "comp_op1": Alu[self.comp_op1.data],
            "fill": scalar_bits(RANGE_FILL, DType.float32),
            "accumulator_cmd": self.command,
            "reduce_op": Alu.maximum,
        }


class Predicated(ChipInstruction):
    """Its predicate holds where it is not zero or, with `reverse_pred`, where it is."""

    dst = destination()
    predicate = source()
    reverse_pred = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: Refs) -> None:
        super().verify_operands(refs)
        if not (predicate := refs["predicate"]).dtype.is_integer:
            message = f"{predicate.describe('predicate')} of {self.name} is {predicate.dtype}"
            raise InvalidIR(f"{message}, but must be an integer type", "bad-dtype")


class SelectReduce(Predicated, Accumulating):
    """dst = on_true where the predicate holds, else on_false or 0. It folds by maximum."""

    NAMES: ClassVar = named("select_reduce")
    NKI_ONLY: ClassVar = READ_BACK
    SLOTS: ClassVar = slots(chip.SELECT_REDUCE, dst="dst", predicate="src0", on_true="src1")
    RESTRICTIONS: ClassVar = (
        Dtypes(("predicate",), without=WORDS),
        Dtypes(("on_true",), without=TFLOAT32),
    )
    on_true = source()
    on_false = scalar()

    def check_target(self, refs: Refs, arch: Arch) -> None:
        super().check_target(refs, arch)
        rules.check_two_sources(self, refs, arch)
        rules.require_dtype(refs, "on_true", CACHED_DTYPES, "; use nisa.tensor_copy_predicated")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return encode.typed_immediate(self, refs, "on_false", "imm0") | {
            "op1": Alu.maximum,
            "accumulator_cmd": self.command,
            "reverse_operands": Reverse.first if self.reverse_pred else Reverse.none,
        }


class _Update(Predicated):
    ENGINES: ClassVar = chip.COPY_PREDICATED.engines
    INDEXABLE: ClassVar = ("dst", "predicate")
    PARTIAL: ClassVar = ("dst",)


class CopyPredicated(_Update):
    """dst = src, bit for bit, where the predicate holds."""

    NAMES: ClassVar = named(
        "tensor_copy_predicated", penguin="copy_predicated", bir="copy_predicated"
    )
    SLOTS: ClassVar = slots(chip.COPY_PREDICATED, dst="dst", predicate="src0", src="src1")
    MOVES_BITS: ClassVar[bool] = True
    RESTRICTIONS: ClassVar = (Dtypes(("predicate",), without=SIGNED),)
    src = source()

    def verify_operands(self, refs: Refs) -> None:
        super().verify_operands(refs)
        self.require_same_dtype(refs, "src")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.check_two_sources(self, refs, arch)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        if self.reverse_pred:
            message = f"the bundle of {self.name} cannot reverse its predicate"
            raise Error(f"{message}; run legalize-shapes on penguin IR", "pass-order")
        return {}


class FillPredicated(_Update):
    """dst = value where the predicate holds."""

    NAMES: ClassVar = named("memset_predicated", penguin="fill_predicated")
    SLOTS: ClassVar = slots(chip.COPY_PREDICATED_SCALAR, dst="dst", predicate="pred")
    MOVES_BITS: ClassVar[bool] = True
    RESTRICTIONS: ClassVar = (Dtypes(("predicate",), without=SIGNED),)
    value = prop_def(base(IntegerAttr) | base(FloatAttr))

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.check_fill_value(self, refs, arch)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return encode.immediates(self, refs, refs["dst"].dtype, imm="value") | {
            "reversed_pred": not self.reverse_pred,  # plainly, it writes where that is 0
            "in_dtype": input_tag(refs["dst"].dtype),
        }


def _verify_test(op: Instruction, test: AluOpAttr, allowed: tuple[AluOp, ...]) -> None:
    if test.data not in allowed:
        raise InvalidIR(
            f"{op.name} compares with {one_of(allowed)}, not {test.data}", "bad-operator"
        )


def _ramp_fields(ramp: Ramp) -> Fields:
    spare = [(1, 1)] * (RAMP_RANK - len(ramp.dims))
    counts, steps = zip(*reversed(ramp.dims), *spare, strict=True)
    return {
        "ramp_base": ramp.offset,
        "ramp_steps": steps,
        "ramp_counts": counts,
        "channel_multiplier": ramp.channel_multiplier,
    }
