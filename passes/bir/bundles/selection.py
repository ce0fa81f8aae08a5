"""The bundles of ramps, selects and predicated copies."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.selection import (
    AFFINE_SELECT,
    COPY_PREDICATED,
    COPY_PREDICATED_SCALAR,
    IOTA,
    RAMP_RANK,
    RANGE_SELECT,
    SELECT_REDUCE,
)
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.selection import RANGE_FILL, Ramp
from neuron_mlir.passes.bir.bundles.compute import binary, result, unary
from neuron_mlir.passes.bir.bundles.operands import (
    Bundles,
    Fields,
    Refs,
    descriptor,
    encodes,
    immediate_field,
    immediates,
    typed_immediate,
)
from neuron_mlir.passes.bir.bundles.registers import SCRATCH_REGISTER, move_constant
from neuron_mlir.wire.enums import AffineTest, Alu, Reverse, input_tag

_MIRRORED = {AluOp.less: AluOp.greater, AluOp.less_equal: AluOp.greater_equal}
"""The tests that the engine lacks, and what each becomes on the negated ramp."""


def _ramp(ramp: Ramp) -> Fields:
    spare = [(1, 1)] * (RAMP_RANK - len(ramp.dims))
    counts, steps = zip(*reversed(ramp.dims), *spare, strict=True)
    return {
        "ramp_base": ramp.offset,
        "ramp_steps": steps,
        "ramp_counts": counts,
        "channel_multiplier": ramp.channel_multiplier,
    }


@encodes(bir.IotaOp)
def _iota(op: bir.IotaOp, refs: Refs, arch: Arch) -> Bundles:
    return [(IOTA, result(op, refs, "out_dtype") | _ramp(op.ramp))]


@encodes(bir.AffineSelectOp)
def _affine_select(op: bir.AffineSelectOp, refs: Refs, arch: Arch) -> Bundles:
    test, ramp = op.cmp_op.data, op.ramp
    if test in _MIRRORED:
        test, ramp = _MIRRORED[test], ramp.negated()
    fields = unary(op, refs, "on_true_tile") | _ramp(ramp)
    fields |= {"cmp_op": AffineTest[test], "fill_reg": SCRATCH_REGISTER}
    _, fill = immediate_field(op, refs, "on_false_value")
    return [move_constant(SCRATCH_REGISTER, fill), (AFFINE_SELECT, fields)]


@encodes(bir.RangeSelectOp)
def _range_select(op: bir.RangeSelectOp, refs: Refs, arch: Arch) -> Bundles:
    fields = unary(op, refs, "on_true_tile") | {
        "comp_op0": Alu[op.comp_op0.data],
        "comp_op1": Alu[op.comp_op1.data],
        "fill": scalar_bits(RANGE_FILL, DType.float32),
        "accumulator_cmd": op.command,
        "reduce_op": Alu.maximum,
    }
    fields |= immediates(op, refs, base="range_start", bound0="bound0", bound1="bound1")
    return [(RANGE_SELECT, fields)]


@encodes(bir.SelectReduceOp)
def _select_reduce(op: bir.SelectReduceOp, refs: Refs, arch: Arch) -> Bundles:
    fields = binary(op, refs, "predicate", "on_true") | {
        "op1": Alu.maximum,
        "accumulator_cmd": op.command,
        "reverse_operands": Reverse.first if op.reverse_pred else Reverse.none,
    }
    return [(SELECT_REDUCE, fields | typed_immediate(op, refs, "on_false", "imm0"))]


@encodes(bir.CopyPredicatedOp)
def _copy_predicated(op: bir.CopyPredicatedOp, refs: Refs, arch: Arch) -> Bundles:
    if op.reverse_pred:
        message = f"the bundle of {op.name} cannot reverse its predicate"
        raise Error(f"{message}; run legalize-shapes on penguin IR", "pass-order")
    fields = binary(op, refs, "predicate", "src") | {"out_dtype": input_tag(refs["dst"].dtype)}
    return [(COPY_PREDICATED, fields)]


@encodes(bir.MemsetPredicatedOp)
def _memset_predicated(op: bir.MemsetPredicatedOp, refs: Refs, arch: Arch) -> Bundles:
    dst = refs["dst"]
    fields = immediates(op, refs, dst.dtype, imm="value") | {
        "pred": descriptor(op, refs, "predicate"),
        "pred_dtype": input_tag(refs["predicate"].dtype),
        "reversed_pred": not op.reverse_pred,  # the hardware's plain sense is "where it is zero"
        "dst": descriptor(op, refs, "dst"),
        "in_dtype": input_tag(dst.dtype),
        "out_dtype": input_tag(dst.dtype),
        "num_active_channels": dst.pattern.partitions,
    }
    return [(COPY_PREDICATED_SCALAR, fields)]
