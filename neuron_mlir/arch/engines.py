"""The engines of a core and the memories they reach."""

from enum import IntEnum, StrEnum


class Memory(StrEnum):
    SBUF = "sbuf"
    PSUM = "psum"
    HBM = "hbm"


SBUF, PSUM, HBM = Memory
"""For hot loops. Python 3.11 takes as long as three calls to find a member in its class."""


class EngineType(IntEnum):
    """An engine, by the compiler's ordinal. `nki.isa.engine` numbers them differently."""

    UNASSIGNED = 0
    POOL = 1
    ACTIVATION = 2
    PE = 3
    DMA = 4
    DVE = 5
    SP = 6
    ALL = 7

    @property
    def internal_name(self) -> str:
        """The name that compiled programs use."""
        return _NAMES[self][0]

    @property
    def external_name(self) -> str:
        """The name that kernel authors see."""
        return _NAMES[self][1]

    @property
    def is_datapath(self) -> bool:
        """Whether the engine runs a stream of its own and joins all-engine barriers."""
        return bool(DATAPATH_MASK >> self & 1)


_NAMES = {
    EngineType.UNASSIGNED: ("Unassigned", "Unassigned"),
    EngineType.POOL: ("Pool", "GPSIMD"),
    EngineType.ACTIVATION: ("Activation", "Scalar"),
    EngineType.PE: ("PE", "Tensor"),
    EngineType.DMA: ("DMA", "SyncDMA"),
    EngineType.DVE: ("DVE", "Vector"),
    EngineType.SP: ("SP", "Sync"),
    EngineType.ALL: ("ALL", "All"),
}

DATAPATH_MASK = 0x6E
DATAPATH_ENGINES = tuple(engine for engine in EngineType if engine.is_datapath)


WINDOWED_ENGINES = (EngineType.ACTIVATION, EngineType.DVE)
"""There, an instruction has finished once its engine is a whole reorder window further on."""
