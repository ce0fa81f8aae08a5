"""The enumerations that instructions take, which are those of the current API."""

from neuron_mlir.legacy.language.constants import fp32
from neuron_mlir.nki.isa import (
    dge_mode,
    engine,
    get_nc_version,
    gpsimd_engine,
    nc_version,
    oob_mode,
    reduce_cmd,
    scalar_engine,
    tensor_engine,
    unknown_engine,
    vector_engine,
)

dma_engine = engine.dma

__all__ = ["dge_mode", "engine", "fp32", "get_nc_version", "nc_version", "oob_mode", "reduce_cmd"]
__all__ += ["dma_engine", "gpsimd_engine", "scalar_engine", "tensor_engine", "unknown_engine"]
__all__ += ["vector_engine"]
