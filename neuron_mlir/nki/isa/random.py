"""Random numbers. The Vector and the GpSimd engine each keep a state for every partition."""

from typing import Any

from neuron_mlir.dialects import nki
from neuron_mlir.nki.isa import constants
from neuron_mlir.nki.isa.compute import Scalar
from neuron_mlir.nki.isa.constants import engine_attr
from neuron_mlir.tracing.operands import ref, refs, required_scalar
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, emit

__all__ = ["dropout", "rand2", "rand_get_state", "rand_set_state", "rng", "set_rng_seed"]

_GPSIMD = constants.engine.gpsimd


def rng(
    dst: NkiTensor, engine: Any = constants.engine.vector, name: str | None = None
) -> NkiInstruction:
    """Fill an integer tile with random bits."""
    return emit(nki.RngOp, dst=ref(dst, "dst"), engine=engine_attr(engine))


def rand2(dst: NkiTensor, min: Scalar, max: Scalar, name: str | None = None) -> NkiInstruction:
    """Fill a tile with uniform random numbers from min up to max."""
    low, high = required_scalar(min, "min"), required_scalar(max, "max")
    return emit(nki.Rand2Op, dst=ref(dst, "dst"), min=low, max=high)


def dropout(
    dst: NkiTensor, data: NkiTensor, prob: Scalar, name: str | None = None
) -> NkiInstruction:
    """dst = data, with each element zeroed with the probability prob. Nothing is rescaled."""
    return emit(nki.DropoutOp, **refs(dst=dst, data=data), prob=required_scalar(prob, "prob"))


def rand_get_state(
    dst: NkiTensor, engine: Any = _GPSIMD, name: str | None = None
) -> NkiInstruction:
    """dst = the engine's random state: 6 words a partition on GpSimd, and 24 on Vector."""
    return emit(nki.RandGetStateOp, dst=ref(dst, "dst"), engine=engine_attr(engine or _GPSIMD))


def rand_set_state(
    src_seeds: NkiTensor, engine: Any = _GPSIMD, name: str | None = None
) -> NkiInstruction:
    """The inverse of `rand_get_state`."""
    return emit(
        nki.RandSetStateOp, **refs(src_seeds=src_seeds), engine=engine_attr(engine or _GPSIMD)
    )


def set_rng_seed(src_seeds: NkiTensor, name: str | None = None) -> NkiInstruction:
    """Seed the Vector engine from a tile of one 32-bit element."""
    return emit(nki.SetRngSeedOp, **refs(src_seeds=src_seeds))
