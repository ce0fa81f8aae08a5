"""convert-nki-to-penguin: from API calls to operations that each do one thing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.chip.search import DVE_READ_INDICES
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki, penguin
from neuron_mlir.dialects.neuron import (
    CollectiveTypeAttr,
    EngineAttr,
    Ref,
    ViewAttr,
    forms,
    placement,
)
from neuron_mlir.dialects.neuron.attributes import flag
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import Parts
from neuron_mlir.passes.base import KernelPass, consumed, replace
from neuron_mlir.passes.nki.check_double_row import CheckDoubleRowPass, check_double_row
from neuron_mlir.passes.nki.check_mx_scales import CheckMxScalesPass, check_mx_scales
from neuron_mlir.passes.nki.integer_comparisons import compare_in_halves

Lowered = list[penguin.PenguinOp]
Check = Callable[[Any, Arch], None]
Rewrite = Callable[[Any, Parts, Arch], Lowered]


@dataclass(frozen=True)
class ConvertNkiToPenguinPass(KernelPass):
    """Lower `nki` ops, making explicit what their arguments and dtypes imply."""

    name = "convert-nki-to-penguin"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in consumed(self.ops_of(kernel, "nki", nki.NkiOp)):
            parts = op.parts()
            if ViewAttr in map(type, op.properties.values()):
                raise self.not_ready(op, "has an operand that is still a view", "shape-split")
            if check := _UNCHECKED.get(type(op)):
                self._require_checked(op, *check, arch)
            if direct := _DIRECT.get(type(op)):
                replace(op, [direct.of(op.location, **parts)])
            else:
                lowered = _REWRITES[type(op)](op, parts, arch)
                for each in lowered:
                    each.properties.update(op.orderings)
                replace(op, lowered)

    def _require_checked(self, op: nki.NkiOp, check: Check, name: str, arch: Arch) -> None:
        try:
            check(op, arch)
        except (Error, InvalidIR):
            raise self.not_ready(op, "has operands that do not fit each other", name) from None


def _as_dst_dtype(parts: Parts) -> Parts:
    """Bit and integer operators take one dtype. Reading int32 as uint32 changes no bit."""
    dst = parts["dst"]
    assert isinstance(dst, Ref)
    return {
        name: part.with_tile(part.tile.as_dtype(dst.dtype)) if isinstance(part, Ref) else part
        for name, part in parts.items()
    }


def _tensor_tensor(op: nki.TensorTensorOp, parts: Parts, arch: Arch) -> Lowered:
    if placement.is_compared_in_halves(op, arch):
        return compare_in_halves(op)
    exact = placement.is_exact_integer(op, arch)
    if exact or op.op.data.is_bitvec:
        parts = _as_dst_dtype(parts)
    return [penguin.BinaryOp.of(op.location, **parts, exact=flag(exact))]


def _maybe_on_bits(kind: type[penguin.PenguinOp], operator: str) -> Rewrite:
    """`operator` names the property that tells."""

    def rewrite(op: nki.NkiOp, parts: Parts, arch: Arch) -> Lowered:
        is_bitvec = getattr(op, operator).data.is_bitvec
        return [kind.of(op.location, **(_as_dst_dtype(parts) if is_bitvec else parts))]

    return rewrite


def _accumulating(kind: type[penguin.PenguinOp]) -> Rewrite:
    """The op, and then the read of its engine's accumulator that `reduce_res` stands for."""

    def rewrite(op: nki.NkiOp, parts: Parts, arch: Arch) -> Lowered:
        result, negate = parts.pop("reduce_res", None), parts.pop("negate", None)
        lowered = kind.of(op.location, **parts)
        if result is None:
            return [lowered]
        engine = EngineAttr.of(op.ENGINES[0])
        read = penguin.ReadAccumulatorOp.of(op.location, dst=result, negate=negate, engine=engine)
        return [lowered, read]

    return rewrite


def _match_replace(op: nki.MatchReplace8Op, parts: Parts, arch: Arch) -> Lowered:
    """The match, and the read of its indices. Chips without that read search once more, first."""
    found = parts.pop("dst_idx", None)
    match = penguin.MatchReplace8Op.of(op.location, **parts)
    if not isinstance(found, Ref):
        return [match]
    if arch.generation >= DVE_READ_INDICES.generation:
        return [match, penguin.ReadIndicesOp.of(op.location, dst=found)]
    dst, vals = (
        r.with_tile(r.tile.with_free(r.tile.free.reversed())) for r in (found, op.ref("vals"))
    )
    return [penguin.FindIndex8Op.of(op.location, dst=dst, data=parts["data"], vals=vals), match]


def _aligned(kind: type[penguin.PenguinOp]) -> Rewrite:
    """The op with the pair of a double-row operand first, and scales cut to their rows."""

    def rewrite(op: nki.NkiOp, parts: Parts, arch: Arch) -> Lowered:
        kept = {name: part for name, part in parts.items() if not name.endswith("_shape")}
        if "perf_mode" in parts:
            kept |= {role: placement.pair_first(ref, arch) for role, ref in op.refs()[1:]}
        for data, scale in op.SCALES.items():
            kept[scale] = placement.scale_rows(op.ref(scale), op.ref(data))
        return [kind.of(op.location, **kept)]

    return rewrite


def _dma_transpose(op: nki.DmaTransposeOp, parts: Parts, arch: Arch) -> Lowered:
    """It drops the author's mode, since a queue takes any shape."""
    parts.pop("dge_mode", None)
    parts.pop("engine", None)
    return [penguin.DmaTransposeOp.of(op.location, **parts)]


def _collective(op: forms.Collective, parts: Parts, arch: Arch) -> Lowered:
    parts.pop("fenced", None)
    return [penguin.CollectiveOp.of(op.location, **parts, kind=CollectiveTypeAttr.of(op.ctype))]


_DIRECT: dict[type[nki.NkiOp], type[penguin.PenguinOp]] = {
    nki.DmaCopyOp: penguin.DmaOp,
    nki.TensorCopyOp: penguin.CopyOp,
    nki.MemsetOp: penguin.FillOp,
    nki.StreamShuffleOp: penguin.ShuffleOp,
    nki.TransposeOp: penguin.TransposeOp,
    nki.ReciprocalOp: penguin.ReciprocalOp,
    nki.TensorTensorScanOp: penguin.ScanOp,
    nki.TensorScalarCumulativeOp: penguin.ScalarScanOp,
    nki.CoreBarrierOp: penguin.CoreBarrierOp,
    nki.SendRecvOp: penguin.ExchangeOp,
    nki.IotaOp: penguin.IotaOp,
    nki.AffineSelectOp: penguin.AffineSelectOp,
    nki.TensorCopyPredicatedOp: penguin.CopyPredicatedOp,
    nki.MemsetPredicatedOp: penguin.FillPredicatedOp,
    nki.Max8Op: penguin.Max8Op,
    nki.FindIndex8Op: penguin.FindIndex8Op,
    nki.NonzeroWithCountOp: penguin.NonzeroWithCountOp,
    nki.BnStatsOp: penguin.BnStatsOp,
    nki.BnAggrOp: penguin.BnAggrOp,
    nki.GatherOp: penguin.GatherOp,
    nki.LocalGatherOp: penguin.LocalGatherOp,
    nki.SequenceBoundsOp: penguin.SequenceBoundsOp,
    nki.TopkOp: penguin.TopkOp,
    nki.RngOp: penguin.RngOp,
    nki.Rand2Op: penguin.Rand2Op,
    nki.DropoutOp: penguin.DropoutOp,
    nki.RandGetStateOp: penguin.RandGetStateOp,
    nki.RandSetStateOp: penguin.RandSetStateOp,
    nki.SetRngSeedOp: penguin.SetRngSeedOp,
    nki.RankIdOp: penguin.RankIdOp,
    nki.RingRankOp: penguin.RingRankOp,
    nki.RegisterMoveOp: penguin.RegisterMoveOp,
    nki.RegisterLoadOp: penguin.RegisterLoadOp,
    nki.RegisterStoreOp: penguin.RegisterStoreOp,
}

_REWRITES: dict[type[nki.NkiOp], Rewrite] = {
    **dict.fromkeys(nki.COLLECTIVES, _collective),
    nki.DmaTransposeOp: _dma_transpose,
    nki.TensorTensorOp: _tensor_tensor,
    nki.TensorScalarOp: _maybe_on_bits(penguin.ScalarOp, "op0"),
    nki.TensorReduceOp: _maybe_on_bits(penguin.ReduceOp, "op"),
    nki.TensorPartitionReduceOp: _maybe_on_bits(penguin.PartitionReduceOp, "op"),
    nki.ActivationOp: _accumulating(penguin.ActivateOp),
    nki.TensorScalarReduceOp: _accumulating(penguin.ScalarReduceOp),
    nki.ExponentialOp: _accumulating(penguin.ExponentialOp),
    nki.ScalarTensorTensorOp: _maybe_on_bits(penguin.ScalarBinaryOp, "op0"),
    nki.RangeSelectOp: _accumulating(penguin.RangeSelectOp),
    nki.SelectReduceOp: _accumulating(penguin.SelectReduceOp),
    nki.MatchReplace8Op: _match_replace,
    nki.Activate2Op: _accumulating(penguin.Activate2Op),
    nki.MatmulOp: _aligned(penguin.MatmulOp),
    nki.MatmulMxOp: _aligned(penguin.MatmulMxOp),
    nki.MatmulSparseOp: _aligned(penguin.MatmulSparseOp),
    nki.QuantizeMxOp: _aligned(penguin.QuantizeMxOp),
}

_UNCHECKED: dict[type[nki.NkiOp], tuple[Check, str]] = {
    nki.MatmulOp: (check_double_row, CheckDoubleRowPass.name),
    nki.MatmulMxOp: (check_mx_scales, CheckMxScalesPass.name),
    nki.QuantizeMxOp: (check_mx_scales, CheckMxScalesPass.name),
}
"""The geometry that these ops' verifiers leave to a pass, and that their lowering relies on."""
