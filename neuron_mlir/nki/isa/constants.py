"""`nki.isa.constants`: the enumerations that instructions take."""

from enum import Enum, IntEnum, StrEnum
from functools import cache
from typing import Any, TypeVar

from neuron_mlir.arch import DATAPATH_ENGINES
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.neuron import CommandAttr, EngineAttr
from neuron_mlir.dialects.neuron.attributes import engine_name
from neuron_mlir.numerics.accumulator import AccumulatorCommand as reduce_cmd
from neuron_mlir.portability import API_REFERENCE, MIGRATION_GUIDE, Restriction
from neuron_mlir.tracing.trace import active_trace

__all__ = [
    "dge_mode",
    "dma_engine",
    "engine",
    "matmul_perf_mode",
    "nc_version",
    "oob_mode",
    "reduce_cmd",
]

_Member = TypeVar("_Member", bound=Enum)


class engine(IntEnum):
    unknown = 0
    tensor = 1
    scalar = 2
    gpsimd = 3
    dma = 4
    vector = 5
    sync = 6


class dge_mode(IntEnum):
    unknown = 0
    swdge = 1
    hwdge = 2
    none = 3


class oob_mode(IntEnum):
    error = 0
    skip = 1


class dma_engine(IntEnum):
    dma = 1
    gpsimd_dma = 2


class nc_version(IntEnum):
    gen2 = 2
    gen3 = 3
    gen4 = 4


class matmul_perf_mode(StrEnum):
    none = "none"
    double_row = "double_row"
    double_row_gen3 = "double_row_gen3"


_LIBRARY_NUMBERS = (dge_mode.unknown, dge_mode.none)
"""The members that nki-library passes as numbers."""
_PUBLIC_NAMES: dict[type, str] = {reduce_cmd: "reduce_cmd"}
_ENGINE_ATTRS = {engine[engine_name(type)]: EngineAttr.of(type) for type in DATAPATH_ENGINES}


def member(kind: type[_Member], value: Any, role: str) -> _Member:
    """The member that `value` is, or is the number of. None stands for the first, the default."""
    if isinstance(value, kind):
        return value
    if value is None:
        default: _Member = _first(kind)
        return default
    if not isinstance(value, Enum) and value in [option.value for option in kind]:
        found = kind(value)
        if not isinstance(value, str) and not any(found is each for each in _LIBRARY_NUMBERS):
            problem = f"since NKI 0.3, {role} takes no plain number"
            instead = f"write nisa.{_PUBLIC_NAMES.get(kind, kind.__name__)}.{found.name}"
            active_trace().warn_of(Restriction(problem, MIGRATION_GUIDE, instead))
        return found
    raise Error(f"{role} is {one_of(kind.__members__)}, not {value!r}", "bad-argument")


@cache
def _first(kind: type[Enum]) -> Any:
    return next(iter(kind))


def engine_attr(value: Any) -> EngineAttr | None:
    """The engine that an instruction asks for, if it does."""
    if (asked := member(engine, value, "engine")) is engine.dma:
        problem = "no instruction can name nisa.engine.dma, so it has no effect"
        active_trace().warn_of(Restriction(problem, API_REFERENCE, "leave the engine out"))
    return _ENGINE_ATTRS.get(asked)


def command_attr(value: Any) -> CommandAttr | None:
    """What an instruction asks of its accumulator, unless that is nothing."""
    command = member(reduce_cmd, value, "reduce_cmd")
    return CommandAttr.of(command) if command else None
