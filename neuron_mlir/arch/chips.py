"""The four generations, and finding one by name."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from neuron_mlir.ambient import Ambient
from neuron_mlir.arch.engines import EngineType, Memory
from neuron_mlir.arch.model import (
    KIB,
    Act,
    Arch,
    Board,
    Core,
    Device,
    Dve,
    Pe,
    PeDimensions,
    Pool,
    Psumbuf,
    Statebuf,
)
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.numerics.dtypes import DType

_HALVES = (DType.bfloat16, DType.float16)
_FLOATS = (*_HALVES, DType.float32, DType.tfloat32, DType.float8_e4m3, DType.float8_e5m2)

_INFERENTIA = Core(
    pe=Pe(PeDimensions(num_cols=64), _HALVES, max_result_banks=1),
    pool=Pool(num_channels=64),
    act=Act(num_channels=64, reorder_window=8),
    dve=Dve(reorder_window=8),
    psumbuf=Psumbuf(num_banks=4, num_partitions=64),
    statebuf=Statebuf(96 * KIB, partition_step=128 * KIB, reserved_size=16 * KIB),
    dram_size_gb=16,
)
_SUNDA = Core(
    pe=Pe(PeDimensions(num_cols=128), _FLOATS, max_result_banks=1),
    pool=Pool(num_channels=128),
    act=Act(num_channels=128, reorder_window=8),
    dve=Dve(reorder_window=8),
    psumbuf=Psumbuf(num_banks=8, num_partitions=128),
    statebuf=Statebuf(192 * KIB, partition_step=256 * KIB, reserved_size=16 * KIB),
    dram_size_gb=16,
    shared_ports=(
        (Memory.SBUF, EngineType.DVE, EngineType.POOL),
        (Memory.PSUM, EngineType.DVE, EngineType.ACTIVATION),
    ),
)
_CAYMAN = Core(
    pe=_SUNDA.pe,
    pool=_SUNDA.pool,
    act=_SUNDA.act,
    dve=_SUNDA.dve,
    psumbuf=_SUNDA.psumbuf,
    statebuf=Statebuf(224 * KIB, partition_step=256 * KIB, reserved_size=16 * KIB + 8),
    dram_size_gb=24,
)
_MARIANA = Core(
    pe=Pe(_SUNDA.pe.dimensions, (*_FLOATS, DType.float8_e4m3fn), max_result_banks=8),
    pool=_SUNDA.pool,
    act=Act(num_channels=128, reorder_window=16),
    dve=Dve(reorder_window=16),
    psumbuf=_SUNDA.psumbuf,
    statebuf=Statebuf(256 * KIB, partition_step=256 * KIB, reserved_size=16 * KIB + 8),
    dram_size_gb=36,
)

GEN1 = Arch(
    generation=1,
    name="inf1",
    canonical_name="inferentia",
    aliases=("inf1", "gen1", "inferentia", "tonga"),
    board=Board(Device(_INFERENTIA, num_cores=4, dram_size_gb=32)),
)
GEN2 = Arch(
    generation=2,
    name="trn1",
    canonical_name="sunda",
    aliases=("trn1", "inf2", "gen2", "sunda", "trainium"),
    board=Board(Device(_SUNDA, num_cores=2, dram_size_gb=32)),
)
GEN3 = Arch(
    generation=3,
    name="trn2",
    canonical_name="gen3",
    aliases=("trn2", "gen3", "cayman"),
    board=Board(Device(_CAYMAN, num_cores=2, dram_size_gb=24)),
)
GEN4 = Arch(
    generation=4,
    name="trn3",
    canonical_name="core_v4",
    aliases=("trn3", "gen4", "core_v4"),
    board=Board(Device(_MARIANA, num_cores=2, dram_size_gb=36)),
)

ARCHS = {arch.generation: arch for arch in (GEN1, GEN2, GEN3, GEN4)}

COMMON = GEN2.core
"""For what all compile targets share: partitions, quadrants, PSUM, the array, the address map."""

_BY_NAME = {name: arch for arch in ARCHS.values() for name in arch.aliases}
_TARGET_VARIABLE = "NEURON_PLATFORM_TARGET_OVERRIDE"
_OVERRIDE = Ambient[Arch | None](None)


def get_arch(name: str) -> Arch:
    """The model of the chip called `name`, in any letter case."""
    key = str(name).strip().lower()
    if key in _BY_NAME:
        return _BY_NAME[key]
    problem = "has no public model" if key == "core_v5" else "is unknown"
    valid = "; ".join(one_of(arch.aliases) for arch in ARCHS.values())
    raise Error(f"chip '{name}' {problem}; the valid names are {valid}", "unknown-arch")


def get_target(name: str) -> Arch:
    """Like `get_arch`, for a chip that we can compile for."""
    arch = get_arch(name)
    if arch is GEN1:
        targets = one_of(other for other in ARCHS.values() if other is not GEN1)
        raise Error(
            f"cannot compile for '{name}': gen1 has its own instruction encoding; use {targets}",
            "unsupported-arch",
        )
    return arch


def default_target() -> Arch:
    """The chip when a call names none: a command's `--arch`, else the environment's, else trn3."""
    return _OVERRIDE.get() or get_target(os.environ.get(_TARGET_VARIABLE) or GEN4.name)


def overriding_target(arch: Arch | None) -> AbstractContextManager[None]:
    """Make `arch`, if given, the default target for the duration."""
    return _OVERRIDE.holding(arch or _OVERRIDE.get())


@contextmanager
def exporting_target(arch: Arch) -> Iterator[None]:
    """Make `arch` the default target of the processes that start meanwhile."""
    previous, os.environ[_TARGET_VARIABLE] = os.environ.get(_TARGET_VARIABLE), arch.name
    try:
        yield
    finally:
        os.environ.pop(_TARGET_VARIABLE, None)
        os.environ.update({} if previous is None else {_TARGET_VARIABLE: previous})
