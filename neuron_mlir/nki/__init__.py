"""The `nki` package, as kernels import it. Calling a kernel traces, compiles and runs it."""

from neuron_mlir.nki import collectives, isa, language, typing
from neuron_mlir.nki.kernel import jit, simulate
from neuron_mlir.numerics.dtypes import DType as dtype

__all__ = ["collectives", "dtype", "isa", "jit", "language", "simulate", "typing"]
