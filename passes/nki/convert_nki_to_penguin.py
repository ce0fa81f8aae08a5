"""convert-nki-to-penguin: from API calls to operations that each do one thing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import nki, penguin
from neuron_mlir.dialects.neuron import Ref, TileAttr, placement
from neuron_mlir.dialects.neuron.attributes import flag
from neuron_mlir.dialects.neuron.instruction import Parts
from neuron_mlir.passes.base import KernelPass, replace

Lowered = list[penguin.PenguinOp]


@dataclass(frozen=True)
class ConvertNkiToPenguinPass(KernelPass):
    """Lower `nki` ops, making explicit what their arguments and dtypes imply."""

    name = "convert-nki-to-penguin"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in self.ops_of(kernel, "nki", nki.NkiOp):
            parts = op.parts()
            if any(isinstance(p, Ref) and type(p.pattern) is not TileAttr for p in parts.values()):
                raise self.not_ready(op, "has an operand that is still a view", "shape-split")
            if direct := _DIRECT.get(type(op)):
                replace(op, [direct.of(op.location, **parts)])
            else:
                replace(op, _REWRITES[type(op)](op, parts, arch))


def _as_dst_dtype(parts: Parts) -> Parts:
    """Bit and integer operators take one dtype. Reading int32 as uint32 changes no bit."""
    dst = parts["dst"]
    assert isinstance(dst, Ref)
    return {
        name: part.with_tile(part.tile.as_dtype(dst.dtype)) if isinstance(part, Ref) else part
        for name, part in parts.items()
    }


def _tensor_tensor(op: nki.TensorTensorOp, parts: Parts, arch: Arch) -> Lowered:
    exact = placement.is_exact_integer(op, arch)
    if exact or op.op.data.is_bitvec:
        parts = _as_dst_dtype(parts)
    return [penguin.BinaryOp.of(op.location, **parts, exact=flag(exact))]


def _tensor_scalar(op: nki.TensorScalarOp, parts: Parts, arch: Arch) -> Lowered:
    if op.op0.data.is_bitvec:
        parts = _as_dst_dtype(parts)
    return [penguin.ScalarOp.of(op.location, **parts)]


def _tensor_reduce(op: nki.TensorReduceOp, parts: Parts, arch: Arch) -> Lowered:
    parts = _as_dst_dtype(parts) if op.op.data.is_bitvec else parts
    return [penguin.ReduceOp.of(op.location, **parts)]


def _activation(op: nki.ActivationOp, parts: Parts, arch: Arch) -> Lowered:
    result = parts.pop("reduce_res", None)
    activate = penguin.ActivateOp.of(op.location, **parts)
    if result is None:
        return [activate]
    return [activate, penguin.ReadAccumulatorOp.of(op.location, dst=result)]


def _matmul(op: nki.MatmulOp, parts: Parts, arch: Arch) -> Lowered:
    kept = {name: part for name, part in parts.items() if not name.endswith("_shape")}
    return [penguin.MatmulOp.of(op.location, **kept)]


_DIRECT: dict[type[nki.NkiOp], type[penguin.PenguinOp]] = {
    nki.DmaCopyOp: penguin.DmaOp,
    nki.TensorCopyOp: penguin.CopyOp,
    nki.MemsetOp: penguin.FillOp,
    nki.StreamShuffleOp: penguin.ShuffleOp,
    nki.TransposeOp: penguin.TransposeOp,
    nki.ReciprocalOp: penguin.ReciprocalOp,
    nki.TensorTensorScanOp: penguin.ScanOp,
}

_REWRITES: dict[type[nki.NkiOp], Callable[[Any, Parts, Arch], Lowered]] = {
    nki.TensorTensorOp: _tensor_tensor,
    nki.TensorScalarOp: _tensor_scalar,
    nki.TensorReduceOp: _tensor_reduce,
    nki.ActivationOp: _activation,
    nki.MatmulOp: _matmul,
}
