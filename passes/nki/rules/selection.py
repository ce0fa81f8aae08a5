"""Rules of ramps, selects and predicated copies."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.selection import RAMP_RANK, RANGE_SELECT
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.numerics.selection import RANGE_LIMIT
from neuron_mlir.passes.nki.rules.base import FLOATS, Refs, require_dtype, require_opcode, rule
from neuron_mlir.passes.nki.rules.compute import CACHED_DTYPES, CONVERT
from neuron_mlir.wire.descriptors import MAX_COUNT, MAX_STEP
from neuron_mlir.wire.fields import I32


@rule(nki.IotaOp, nki.AffineSelectOp)
def _ramp(op: forms.Ramped, refs: Refs, arch: Arch) -> None:
    offset, multiplier, dims = op.ramp
    if len(dims) > RAMP_RANK:
        message = f"the pattern of {op.name} has {len(dims)} dimensions"
        raise Error(f"{message}, but the engine walks {RAMP_RANK}", "too-many-dimensions")
    for what, value, limit in (
        ("offset", offset, I32.high),
        ("channel_multiplier", multiplier, I32.high),
        *(("count", count, MAX_COUNT) for count, _ in dims),
        *(("step", step, MAX_STEP) for _, step in dims),
    ):
        if abs(value) > limit:
            message = f"the {what} {value} of {op.name} is too large"
            raise Error(f"{message}; its field holds magnitudes up to {limit}", "bad-argument")


@rule(nki.RangeSelectOp)
def _range_select(op: nki.RangeSelectOp, refs: Refs, arch: Arch) -> None:
    require_opcode(op, arch, RANGE_SELECT, "use nisa.affine_select or nisa.select_reduce")
    require_dtype(refs, "on_true_tile", FLOATS, CONVERT)
    start = 0 if op.range_start is None else op.range_start.value.data
    if (end := start + refs["dst"].pattern.elements) > RANGE_LIMIT:
        message = f"{op.name} counts in float32, which is exact up to {RANGE_LIMIT}"
        raise Error(f"{message}, but its indices reach {end - 1}", "bad-argument")


@rule(nki.SelectReduceOp)
def _select_reduce(op: nki.SelectReduceOp, refs: Refs, arch: Arch) -> None:
    require_dtype(refs, "on_true", CACHED_DTYPES, "; use nisa.tensor_copy_predicated")
