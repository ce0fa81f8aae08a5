"""`neuronxcc.nki.isa`: one function for each instruction. Most return their result."""

from neuron_mlir.families import names_exported_within
from neuron_mlir.legacy.isa.compute import *
from neuron_mlir.legacy.isa.constants import *
from neuron_mlir.legacy.isa.movement import *
from neuron_mlir.legacy.isa.rows import *
from neuron_mlir.legacy.isa.selection import *
from neuron_mlir.nki.unknown_names import fallback

__all__ = names_exported_within(__name__)

__getattr__ = fallback("neuronxcc.nki.isa", known=__all__)
