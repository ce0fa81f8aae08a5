"""select-engines: an engine for every op that names none.

Going through the kernel, it keeps a tally of how long each engine and DMA have been at work. A copy
or a fill goes to the engine that would then have the least. So does a product or a sum with a
scalar, in a kernel that may be optimised. Idle time is lost after a while, so only the work nearby
counts.

Hardware descriptors give the quickest transfer, but take the Sync engine seven times as long as
a trigger does. So whenever they would hold up all the rest, a transfer goes through the queue or,
if its offset is dynamic, has GpSimd make its descriptors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import DATAPATH_ENGINES, Arch, EngineType, Feature, Memory
from neuron_mlir.chip.tensor_scalar import SCALAR_ENGINE_OPS
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.instructions.compute import TensorScalar
from neuron_mlir.dialects.instructions.dma import DmaTranspose, Transfer
from neuron_mlir.dialects.instructions.movement import Copy, Fill, Transpose
from neuron_mlir.dialects.neuron import DgeMode, DgeModeAttr, EngineAttr, Ref
from neuron_mlir.dialects.neuron.forms import per_form
from neuron_mlir.dialects.neuron.kernels import may_optimize
from neuron_mlir.passes.analysis.costs import cost_on
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.shapes import fits_a_bundle
from neuron_mlir.timing.cost import Cost
from neuron_mlir.wire.enums import GPSIMD_ONLY_OPS, Alu

_MEMORY_NS, _BACKLOG_NS = 10_000.0, 1_500.0
_SYNC = EngineType.SP
_EITHER = EngineType.DVE, EngineType.ACTIVATION


@dataclass(frozen=True)
class SelectEnginesPass(KernelPass):
    """Give each op an engine, and each DMA a way to make its descriptors."""

    name = "select-engines"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        tally, is_ours = _Tally(), may_optimize(kernel)
        for op in self.ops_of(kernel, "penguin", penguin.PenguinOp):
            if op.takes_registers:  # those run wherever their results are needed
                continue
            if isinstance(op, Transfer):
                if tally.is_behind(_SYNC):
                    _spare_sync(op, tally, arch)
                place_transfer(op, arch)
            engine, cost = tally.least_busy(_options(op, is_ours, arch))
            op.engine = engine
            tally.add(engine.data, cost)


_Option = tuple[EngineAttr, Cost]


@per_form
def _options(op: penguin.PenguinOp, is_ours: bool, arch: Arch) -> list[_Option]:
    engines: Sequence[EngineType] = [op.runs_on]
    if op.engine is None:
        engines = _EITHER if is_ours and _scales_or_shifts(op) else _engines(op, arch)
    return [(EngineAttr.of(engine), cost_on(op, engine, arch)) for engine in engines]


class _Tally:
    def __init__(self) -> None:
        self._work = dict.fromkeys((*DATAPATH_ENGINES, None), 0.0)
        """None stands for DMA."""
        self._floor = -_MEMORY_NS
        """No unit counts as having done less."""

    def of(self, unit: EngineType | None) -> float:
        return work if (work := self._work[unit]) > self._floor else self._floor

    def least_busy(self, options: Sequence[_Option]) -> _Option:
        if len(options) == 1:
            return options[0]
        return min(options, key=lambda option: self.of(option[0].data) + option[1].busy)

    def add(self, engine: EngineType, cost: Cost) -> None:
        if cost.unit.is_dma:
            self._charge(None, max(cost.busy, cost.pitch))
        self._charge(engine, cost.issue or cost.busy)

    def _charge(self, unit: EngineType | None, time: float) -> None:
        self._work[unit] = work = self.of(unit) + time
        if work - _MEMORY_NS > self._floor:
            self._floor = work - _MEMORY_NS

    def is_behind(self, engine: EngineType) -> bool:
        others = [work for unit, work in self._work.items() if unit is not engine]
        return self.of(engine) > max(others) + _BACKLOG_NS


def _spare_sync(op: Transfer, tally: _Tally, arch: Arch) -> None:
    if op.dge_mode or op.engine or _dge_mode(op, arch) is not DgeMode.hwdge:
        return
    if not op.has_alias:
        op.dge_mode = DgeModeAttr.of(DgeMode.none)
    elif tally.of(EngineType.POOL) < tally.of(EngineType.SP):
        op.dge_mode = DgeModeAttr.of(DgeMode.swdge)


def place_transfer(op: Transfer, arch: Arch) -> None:
    op.dge_mode = mode = op.dge_mode or DgeModeAttr.of(_dge_mode(op, arch))
    op.engine = op.engine or EngineAttr.of(mode.data.engines[0])


@per_form
def _dge_mode(op: Transfer, arch: Arch) -> DgeMode:
    (_, dst), (_, src) = op.refs()
    if dst.rows or src.rows:
        return DgeMode.swdge
    if isinstance(op, DmaTranspose) or "adds" in op.properties:
        return DgeMode.none
    if op.engine and op.engine.data is not EngineType.SP:
        return next(mode for mode in DgeMode if op.engine.data in mode.engines)
    return default_dge_mode(dst, src, arch)


def default_dge_mode(dst: Ref, src: Ref, arch: Arch) -> DgeMode:
    """Hardware descriptors where one bundle holds the copy; the runtime's queue otherwise.

    A queue is written before the kernel runs, so a dynamic offset falls back to GpSimd instead.
    """
    suits_hardware = dst.dtype is src.dtype and arch.has(Feature.HARDWARE_DGE)
    if dst.alias or src.alias:
        return DgeMode.hwdge if suits_hardware else DgeMode.swdge
    is_direct = suits_hardware and fits_a_bundle(dst.tile) and fits_a_bundle(src.tile)
    return DgeMode.hwdge if is_direct else DgeMode.none


def _scales_or_shifts(op: penguin.PenguinOp) -> bool:
    if not isinstance(op, TensorScalar) or any(
        r.alias or not r.dtype.is_float for _, r in op.refs()
    ):
        return False
    return (Alu[op.op0.data], Alu[op.op1.data] if op.op1 else Alu.bypass) in SCALAR_ENGINE_OPS


def _engines(op: penguin.PenguinOp, arch: Arch) -> Sequence[EngineType]:
    match op:
        case Transpose():
            return [op.runs_on]
        case penguin.BinaryOp() if op.exact or Alu[op.op.data] in GPSIMD_ONLY_OPS:
            return [EngineType.POOL]
        case TensorScalar() if Alu[op.op0.data] in GPSIMD_ONLY_OPS:
            return [EngineType.POOL]
        case Copy() if (dst := op.ref("dst")).offsets and dst.memory is Memory.PSUM:
            return [EngineType.DVE]  # the Scalar engine cannot scatter there
        case Copy() if arch.has(Feature.SCALAR_ENGINE_COPY):
            return _EITHER
        case Fill() if (dst := op.ref("dst")).memory is Memory.SBUF and not dst.alias:
            if not arch.core.rival(EngineType.POOL, Memory.SBUF):
                return EngineType.DVE, EngineType.POOL
    return op.ENGINES[:1]
