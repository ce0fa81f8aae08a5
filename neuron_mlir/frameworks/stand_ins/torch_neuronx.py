"""`torch_neuronx` and `torch_neuronx.xla_impl.ops`. Most scripts only import them."""

import sys

from neuron_mlir.frameworks.stand_ins import only
from neuron_mlir.legacy import jit as nki_jit

__all__ = ["nki_jit"]
__path__: list[str] = []

xla_impl = ops = sys.modules[__name__]

__getattr__ = only("torch_neuronx", __all__)
