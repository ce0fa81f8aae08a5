"""Where a kernel leaves the subset of Python that the vendor's compiler takes.

That compiler reads source: the kernel's, and that of each function which it names, whether or not a
branch leads there. So does this, which needs no hook into the running Python.
"""

from neuron_mlir.tracing.subset.reach import findings

__all__ = ["findings"]
