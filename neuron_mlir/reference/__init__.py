"""The reference executor: `nki` ops in order, on separate buffers, with no addresses.

It is the oracle for the compiler. It shares only `numerics` with the machine.
"""

from neuron_mlir.reference.executor import Reference

__all__ = ["Reference"]
