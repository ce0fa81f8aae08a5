"""Rules of the instructions on random numbers."""

from neuron_mlir.arch import Arch, EngineType, Feature
from neuron_mlir.chip.random import RAND2, RAND_GET_STATE
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.nki.rules.base import (
    FLOAT32S,
    FLOATS,
    Refs,
    require,
    require_dtype,
    require_opcode,
    require_tag,
    rule,
)
from neuron_mlir.passes.nki.rules.compute import CONVERT
from neuron_mlir.wire.enums import INTEGER_TAGS


@rule(nki.RngOp)
def _rng(op: nki.RngOp, refs: Refs, arch: Arch) -> None:
    require_tag(refs, "dst", sorted(INTEGER_TAGS))
    if op.drawn_from is EngineType.POOL:
        require(arch, Feature.GPSIMD_RNG, "use the Vector engine")


@rule(nki.Rand2Op)
def _rand2(op: nki.Rand2Op, refs: Refs, arch: Arch) -> None:
    require_opcode(op, arch, RAND2, "scale the bits of nisa.rng")
    for role in ("min", "max"):
        require_dtype(refs, role, FLOAT32S, CONVERT)


@rule(nki.DropoutOp)
def _dropout(op: nki.DropoutOp, refs: Refs, arch: Arch) -> None:
    require_dtype(refs, "prob", FLOATS if refs["data"].dtype.is_float else FLOAT32S, CONVERT)


@rule(nki.RandGetStateOp, nki.RandSetStateOp)
def _state(op: forms.RandomState, refs: Refs, arch: Arch) -> None:
    require_opcode(op, arch, RAND_GET_STATE)
    if op.drawn_from is EngineType.DVE:
        require(arch, Feature.VECTOR_RANDOM_STATE, "use the GpSimd engine")
    require_dtype(refs, next(iter(refs)), (DType.uint32,))


@rule(nki.SetRngSeedOp)
def _seed(op: nki.SetRngSeedOp, refs: Refs, arch: Arch) -> None:
    require_dtype(refs, "src_seeds", (DType.uint32, DType.int32, *FLOAT32S))
