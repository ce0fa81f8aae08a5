"""The model of each chip generation: the only source of hardware constants."""

from neuron_mlir.arch.chips import (
    ARCHS,
    COMMON,
    GEN1,
    GEN2,
    GEN3,
    GEN4,
    default_target,
    exporting_target,
    get_arch,
    get_target,
    overriding_target,
)
from neuron_mlir.arch.engines import (
    DATAPATH_ENGINES,
    DATAPATH_MASK,
    HBM,
    PSUM,
    SBUF,
    EngineType,
    Memory,
)
from neuron_mlir.arch.model import Arch, Board, Core, Device, Feature

__all__ = [
    "ARCHS",
    "COMMON",
    "DATAPATH_ENGINES",
    "DATAPATH_MASK",
    "GEN1",
    "GEN2",
    "GEN3",
    "GEN4",
    "HBM",
    "PSUM",
    "SBUF",
    "Arch",
    "Board",
    "Core",
    "Device",
    "EngineType",
    "Feature",
    "Memory",
    "default_target",
    "exporting_target",
    "get_arch",
    "get_target",
    "overriding_target",
]
