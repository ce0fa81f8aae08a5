"""The two types that the vendor's own kernels import from `compiler.backends.neuron`."""

from neuron_mlir.legacy.indices import Index as TileIndex
from neuron_mlir.legacy.tensors import Tensor as local_tile
from neuron_mlir.nki.unknown_names import fallback

__all__ = ["TileIndex", "local_tile"]
__path__: list[str] = []

__getattr__ = fallback("neuronxcc.nki.compiler.backends", known=__all__)
