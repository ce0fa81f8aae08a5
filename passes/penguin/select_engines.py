"""select-engines: an engine for every op that names none."""

from collections import Counter
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.instructions.compute import TensorScalar
from neuron_mlir.dialects.instructions.dma import DmaTranspose, Transfer
from neuron_mlir.dialects.instructions.movement import Copy, Transpose
from neuron_mlir.dialects.neuron import DgeMode, DgeModeAttr, EngineAttr, Ref
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.shapes import fits_a_bundle
from neuron_mlir.wire.enums import GPSIMD_ONLY_OPS, Alu


@dataclass(frozen=True)
class SelectEnginesPass(KernelPass):
    """Give each op an engine, and each DMA a way to make its descriptors."""

    name = "select-engines"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        load: Counter[EngineType] = Counter()  # elements per partition given to each so far
        for op in self.ops_of(kernel, "penguin", penguin.PenguinOp):
            if isinstance(op, Transfer):
                place_transfer(op, arch)
            elif not op.takes_registers:  # those run wherever their results are needed
                op.engine = engine = op.engine or EngineAttr.of(_engine(op, arch, load))
                load[engine.data] += sum(ref.pattern.elements for _, ref in op.refs()[:1])


def place_transfer(op: Transfer, arch: Arch) -> None:
    op.dge_mode = mode = op.dge_mode or DgeModeAttr.of(_dge_mode(op, arch))
    op.engine = op.engine or EngineAttr.of(mode.data.engines[0])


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


def _engine(op: penguin.PenguinOp, arch: Arch, load: Counter[EngineType]) -> EngineType:
    match op:
        case Transpose():
            return op.runs_on
        case penguin.BinaryOp() if op.exact or Alu[op.op.data] in GPSIMD_ONLY_OPS:
            return EngineType.POOL
        case TensorScalar() if Alu[op.op0.data] in GPSIMD_ONLY_OPS:
            return EngineType.POOL
        case Copy() if (dst := op.ref("dst")).offsets and dst.memory is Memory.PSUM:
            return EngineType.DVE  # the Scalar engine cannot scatter there
        case Copy() if arch.has(Feature.SCALAR_ENGINE_COPY):
            return min((EngineType.DVE, EngineType.ACTIVATION), key=load.__getitem__)
    return op.ENGINES[0]
