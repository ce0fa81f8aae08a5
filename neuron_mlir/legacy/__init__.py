"""`neuronxcc.nki`, the API of NKI 0.1. It is built on the current one, and adds no op."""

from neuron_mlir.legacy import compiler, isa, language
from neuron_mlir.legacy.kernel import baremetal, benchmark, jit, profile, simulate_kernel, trace
from neuron_mlir.legacy.tensors import Tensor as tensor
from neuron_mlir.nki import typing
from neuron_mlir.nki.unknown_names import fallback

__all__ = [
    "baremetal",
    "benchmark",
    "compiler",
    "isa",
    "jit",
    "language",
    "profile",
    "simulate_kernel",
    "tensor",
    "trace",
    "typing",
]

__getattr__ = fallback("neuronxcc.nki", known=__all__)
