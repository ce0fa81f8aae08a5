"""The `nki` package, as kernels import it. Calling a kernel traces, compiles and runs it."""

import ml_dtypes  # noqa: F401 (lets NumPy take nl.bfloat16 and the like as dtypes)

from neuron_mlir.nki import collectives, isa, language, typing
from neuron_mlir.nki.kernel import baremetal, benchmark, jit, profile, simulate
from neuron_mlir.nki.unknown_names import fallback
from neuron_mlir.numerics.dtypes import DType as dtype

__all__ = ["collectives", "dtype", "isa", "jit", "language", "simulate", "typing"]
__all__ += ["baremetal", "benchmark", "profile"]

__getattr__ = fallback("nki", known=__all__)
