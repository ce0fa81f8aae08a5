"""The machine: it decodes bundles and runs them on flat memories. It sees only an `Image`."""

from neuron_mlir.machine.hbm import Hbm
from neuron_mlir.machine.run import Machine

__all__ = ["Hbm", "Machine"]
