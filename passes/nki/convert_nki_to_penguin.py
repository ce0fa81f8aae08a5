"""convert-nki-to-penguin: from API calls to operations that each do one thing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.chip.search import DVE_READ_INDICES
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki, penguin
from neuron_mlir.dialects.instructions.activation import Activating
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.collectives import Collective
from neuron_mlir.dialects.instructions.compute import (
    Reduce,
    ScalarTensorTensor,
    TensorScalar,
    TensorTensor,
    is_compared_in_halves,
    is_exact_integer,
)
from neuron_mlir.dialects.instructions.dma import DmaTranspose
from neuron_mlir.dialects.instructions.folds import Accumulating
from neuron_mlir.dialects.instructions.matmul import Multiply, QuantizeMx, pair_first, scale_rows
from neuron_mlir.dialects.instructions.search import MatchReplace8
from neuron_mlir.dialects.instructions.statistics import PartitionReduce
from neuron_mlir.dialects.neuron import CollectiveTypeAttr, EngineAttr, Ref, ViewAttr
from neuron_mlir.dialects.neuron.attributes import AluOpAttr, flag
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import Parts
from neuron_mlir.passes.base import KernelPass, consumed, replace
from neuron_mlir.passes.nki.check_double_row import CheckDoubleRowPass, check_double_row
from neuron_mlir.passes.nki.check_mx_scales import CheckMxScalesPass, check_mx_scales
from neuron_mlir.passes.nki.integer_comparisons import compare_in_halves
from neuron_mlir.passes.rewriting import rewrite_by_form

Lowered = list[penguin.PenguinOp]
Check = Callable[[Any, Arch], None]
Rewrite = Callable[[Any, Parts, Arch], Lowered]


@dataclass(frozen=True)
class ConvertNkiToPenguinPass(KernelPass):
    """Lower `nki` ops, making explicit what their arguments and dtypes imply."""

    name = "convert-nki-to-penguin"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops = consumed(self.ops_of(kernel, "nki", nki.NkiOp))
        rewrite_by_form(ops, partial(self._lower, arch=arch))

    def _lower(self, op: nki.NkiOp, arch: Arch) -> None:
        if ViewAttr in map(type, op.properties.values()):
            raise self.not_ready(op, "has an operand that is still a view", "shape-split")
        if check := _UNCHECKED.get(type(op)):
            self._require_checked(op, *check, arch)
        lowered = _rewrite_of(type(op))(op, op.parts(), arch)
        for each in lowered:
            each.properties.update(op.orderings)
        replace(op, lowered)

    def _require_checked(self, op: nki.NkiOp, check: Check, name: str, arch: Arch) -> None:
        try:
            check(op, arch)
        except (Error, InvalidIR):
            raise self.not_ready(op, "has operands that do not fit each other", name) from None


def _unchanged(op: ChipInstruction, parts: Parts, arch: Arch) -> Lowered:
    return [penguin.OPS.op_for(op).of(op.location, **parts)]


def _as_dst_dtype(parts: Parts) -> Parts:
    """Bit and integer operators take one dtype. Reading int32 as uint32 changes no bit."""
    dst = parts["dst"]
    assert isinstance(dst, Ref)
    return {
        name: part.with_tile(part.tile.as_dtype(dst.dtype)) if isinstance(part, Ref) else part
        for name, part in parts.items()
    }


def _tensor_tensor(op: TensorTensor, parts: Parts, arch: Arch) -> Lowered:
    if is_compared_in_halves(op, arch):
        return compare_in_halves(op)
    exact = is_exact_integer(op, arch)
    if exact or op.op.data.is_bitvec:
        parts = _as_dst_dtype(parts)
    return [penguin.BinaryOp.of(op.location, **parts, exact=flag(exact))]


def _maybe_on_bits(op: ChipInstruction, parts: Parts, arch: Arch) -> Lowered:
    operator = parts.get("op0") or parts["op"]
    assert isinstance(operator, AluOpAttr)
    return _unchanged(op, _as_dst_dtype(parts) if operator.data.is_bitvec else parts, arch)


def _accumulating(op: ChipInstruction, parts: Parts, arch: Arch) -> Lowered:
    """The op, and then the read of its engine's accumulator that `reduce_res` stands for."""
    result, negate = parts.pop("reduce_res", None), parts.pop("negate", None)
    lowered = _unchanged(op, parts, arch)
    if result is not None:
        engine = EngineAttr.of(op.ENGINES[0])
        lowered.append(
            penguin.ReadAccumulatorOp.of(op.location, dst=result, negate=negate, engine=engine)
        )
    return lowered


def _aligned(op: ChipInstruction, parts: Parts, arch: Arch) -> Lowered:
    """The op with the pair of a double-row operand first, and scales cut to their rows."""
    kept = {name: part for name, part in parts.items() if not name.endswith("_shape")}
    if "perf_mode" in parts:
        kept |= {role: pair_first(ref, arch) for role, ref in op.refs()[1:]}
    for data, scale in op.SCALES.items():
        kept[scale] = scale_rows(op.ref(scale), op.ref(data))
    return _unchanged(op, kept, arch)


def _dma_transpose(op: DmaTranspose, parts: Parts, arch: Arch) -> Lowered:
    """It drops the author's mode, since a queue takes any shape."""
    parts.pop("dge_mode", None)
    parts.pop("engine", None)
    return _unchanged(op, parts, arch)


def _match_replace(op: MatchReplace8, parts: Parts, arch: Arch) -> Lowered:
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


def _collective(op: Collective, parts: Parts, arch: Arch) -> Lowered:
    parts.pop("fenced", None)
    return [penguin.CollectiveOp.of(op.location, **parts, kind=CollectiveTypeAttr.of(op.ctype))]


_REWRITES: dict[type[ChipInstruction], Rewrite] = {
    Collective: _collective,
    DmaTranspose: _dma_transpose,
    TensorTensor: _tensor_tensor,
    MatchReplace8: _match_replace,
    **dict.fromkeys((TensorScalar, ScalarTensorTensor, Reduce, PartitionReduce), _maybe_on_bits),
    **dict.fromkeys((Activating, Accumulating), _accumulating),
    **dict.fromkeys((Multiply, QuantizeMx), _aligned),
}


@cache
def _rewrite_of(kind: type[ChipInstruction]) -> Rewrite:
    return next((_REWRITES[base] for base in kind.__mro__ if base in _REWRITES), _unchanged)


_UNCHECKED: dict[type[nki.NkiOp], tuple[Check, str]] = {
    nki.MatmulOp: (check_double_row, CheckDoubleRowPass.name),
    nki.MatmulMxOp: (check_mx_scales, CheckMxScalesPass.name),
    nki.QuantizeMxOp: (check_mx_scales, CheckMxScalesPass.name),
}
"""The geometry that these ops' verifiers leave to a pass, and that their lowering relies on."""
