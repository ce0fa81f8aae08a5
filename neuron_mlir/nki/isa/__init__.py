"""`nki.isa`: one function for each instruction. Each writes its first argument."""

from neuron_mlir.diagnostics import Error
from neuron_mlir.families import names_exported_within
from neuron_mlir.nki.isa.compute import *
from neuron_mlir.nki.isa.constants import (
    dge_mode,
    dma_engine,
    engine,
    matmul_perf_mode,
    nc_version,
    oob_mode,
    reduce_cmd,
)
from neuron_mlir.nki.isa.cores import *
from neuron_mlir.nki.isa.folds import *
from neuron_mlir.nki.isa.gathers import *
from neuron_mlir.nki.isa.matmul import *
from neuron_mlir.nki.isa.movement import *
from neuron_mlir.nki.isa.older import accepting_older_calls, as_removed
from neuron_mlir.nki.isa.random import *
from neuron_mlir.nki.isa.registers import *
from neuron_mlir.nki.isa.search import *
from neuron_mlir.nki.isa.selection import *
from neuron_mlir.nki.isa.statistics import *
from neuron_mlir.nki.unknown_names import fallback
from neuron_mlir.numerics import sparse
from neuron_mlir.tracing.trace import NkiInstruction, current_target
from neuron_mlir.tracing.values import VirtualRegister

__all__ = [
    "NkiInstruction",
    "NkiValidationError",
    "VirtualRegister",
    "compress_sparse",
    "dge_mode",
    "dma_engine",
    "engine",
    "get_nc_sub_version",
    "get_nc_version",
    "gpsimd_engine",
    "matmul_perf_mode",
    "nc_version",
    "oob_mode",
    "reduce_cmd",
    "scalar_engine",
    "tensor_engine",
    "unknown_engine",
    "vector_engine",
]
__all__ += names_exported_within(__name__)

globals().update(accepting_older_calls(globals()))
tensor_copy_dynamic_src = as_removed("tensor_copy_dynamic_src", tensor_copy)
tensor_copy_dynamic_dst = as_removed("tensor_copy_dynamic_dst", tensor_copy)

NkiValidationError = Error
compress_sparse = sparse.compress
tensor_engine = engine.tensor
vector_engine = engine.vector
scalar_engine = engine.scalar
gpsimd_engine = engine.gpsimd
unknown_engine = engine.unknown


def get_nc_version() -> nc_version:
    return nc_version(current_target().generation)


def get_nc_sub_version() -> int:
    """The silicon revision. Only the first of each generation is modelled."""
    return 0


__getattr__ = fallback("nki.isa", known=__all__)
