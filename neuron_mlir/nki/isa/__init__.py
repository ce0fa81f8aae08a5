"""`nki.isa`: one function for each instruction. Each writes its first argument."""

from neuron_mlir.diagnostics import Error as NkiValidationError
from neuron_mlir.nki import tracing
from neuron_mlir.nki.isa.compute import (
    activate2,
    activation,
    activation_reduce,
    reciprocal,
    scalar_tensor_tensor,
    tensor_reduce,
    tensor_scalar,
    tensor_tensor,
    tensor_tensor_scan,
)
from neuron_mlir.nki.isa.constants import (
    dge_mode,
    dma_engine,
    engine,
    matmul_perf_mode,
    nc_version,
    oob_mode,
    reduce_cmd,
)
from neuron_mlir.nki.isa.cores import core_barrier, sendrecv
from neuron_mlir.nki.isa.folds import exponential, tensor_scalar_cumulative, tensor_scalar_reduce
from neuron_mlir.nki.isa.gathers import local_gather, nc_n_gather
from neuron_mlir.nki.isa.matmul import (
    nc_matmul,
    nc_matmul_mx,
    nc_matmul_sparse,
    nc_transpose,
    quantize_mx,
)
from neuron_mlir.nki.isa.movement import (
    dma_compute,
    dma_copy,
    dma_transpose,
    memset,
    nc_stream_shuffle,
    tensor_copy,
)
from neuron_mlir.nki.isa.older import accepting_older_calls, as_removed
from neuron_mlir.nki.isa.random import (
    dropout,
    rand2,
    rand_get_state,
    rand_set_state,
    rng,
    set_rng_seed,
)
from neuron_mlir.nki.isa.registers import (
    register_alloc,
    register_load,
    register_move,
    register_store,
)
from neuron_mlir.nki.isa.search import (
    max8,
    nc_find_index8,
    nc_match_replace8,
    nonzero_with_count,
    sequence_bounds,
    topk,
)
from neuron_mlir.nki.isa.selection import (
    affine_select,
    iota,
    range_select,
    select_reduce,
    tensor_copy_predicated,
)
from neuron_mlir.nki.isa.statistics import bn_aggr, bn_stats, tensor_partition_reduce
from neuron_mlir.nki.tracing import NkiInstruction
from neuron_mlir.nki.unknown_names import fallback
from neuron_mlir.nki.values import VirtualRegister
from neuron_mlir.numerics.sparse import compress as compress_sparse

__all__ = [
    "NkiInstruction",
    "NkiValidationError",
    "VirtualRegister",
    "activate2",
    "activation",
    "activation_reduce",
    "affine_select",
    "bn_aggr",
    "bn_stats",
    "compress_sparse",
    "core_barrier",
    "dge_mode",
    "dma_compute",
    "dma_copy",
    "dma_engine",
    "dma_transpose",
    "dropout",
    "engine",
    "exponential",
    "get_nc_sub_version",
    "get_nc_version",
    "gpsimd_engine",
    "iota",
    "local_gather",
    "matmul_perf_mode",
    "max8",
    "memset",
    "nc_find_index8",
    "nc_match_replace8",
    "nc_matmul",
    "nc_matmul_mx",
    "nc_matmul_sparse",
    "nc_n_gather",
    "nc_stream_shuffle",
    "nc_transpose",
    "nc_version",
    "nonzero_with_count",
    "oob_mode",
    "quantize_mx",
    "rand2",
    "rand_get_state",
    "rand_set_state",
    "range_select",
    "reciprocal",
    "reduce_cmd",
    "register_alloc",
    "register_load",
    "register_move",
    "register_store",
    "rng",
    "scalar_engine",
    "scalar_tensor_tensor",
    "select_reduce",
    "sendrecv",
    "sequence_bounds",
    "set_rng_seed",
    "tensor_copy",
    "tensor_copy_predicated",
    "tensor_engine",
    "tensor_partition_reduce",
    "tensor_reduce",
    "tensor_scalar",
    "tensor_scalar_cumulative",
    "tensor_scalar_reduce",
    "tensor_tensor",
    "tensor_tensor_scan",
    "topk",
    "unknown_engine",
    "vector_engine",
]

globals().update(accepting_older_calls(globals()))
tensor_copy_dynamic_src = as_removed("tensor_copy_dynamic_src", tensor_copy)
tensor_copy_dynamic_dst = as_removed("tensor_copy_dynamic_dst", tensor_copy)

tensor_engine = engine.tensor
vector_engine = engine.vector
scalar_engine = engine.scalar
gpsimd_engine = engine.gpsimd
unknown_engine = engine.unknown


def get_nc_version() -> nc_version:
    return nc_version(tracing.target().generation)


def get_nc_sub_version() -> int:
    """The silicon revision. Only the first of each generation is modelled."""
    return 0


__getattr__ = fallback(
    "nki.isa",
    known=__all__,
)
