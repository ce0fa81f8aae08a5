"""What an op costs, by the model that times bundles. It is that of the bundles that it becomes."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects import bir, isa, penguin
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.dma import Transfer
from neuron_mlir.dialects.instructions.movement import Transpose
from neuron_mlir.dialects.neuron import AllocOp, AluOp, AluOpAttr, Buffer, DgeMode, Ref, TileAttr
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.forms import per_form
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.passes.bir.transfer_bundles import transfer_of
from neuron_mlir.timing.compute_costs import Datapath, compute_cost
from neuron_mlir.timing.cost import Cost, Unit
from neuron_mlir.timing.speeds import SPEEDS
from neuron_mlir.timing.streams import control_cost
from neuron_mlir.timing.transfer_costs import transfer_cost
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import SBUF_VARIABLE
from neuron_mlir.wire.codec import decode
from neuron_mlir.wire.descriptors import MAX_STEP
from neuron_mlir.wire.enums import AccumulateFlag
from neuron_mlir.wire.opcode import Decoded
from neuron_mlir.wire.transfers import Side, direct_transfer
from neuron_mlir.wire.transfers import Transfer as Described


class OpCost(NamedTuple):
    engine: EngineType
    """The one that runs or starts it; its usual one, if it names none."""
    nanoseconds: float
    """How long it holds that engine or, for a transfer, the DMA engines. Waits do not count."""


def cost_of(op: Operation, arch: Arch) -> OpCost:
    """An op that only steers or starts a collective costs one step of a sequencer."""
    engine = op.runs_on if isinstance(op, ChipInstruction) else EngineType.SP
    if isinstance(op, isa.BundleOp) and isinstance(stream := op.parent_op(), isa.StreamOp):
        engine, i = stream.engine.data, decode(op.encode(), op.OPCODE)
        cost = _bundle_cost(i, engine, arch, stream.program.entries)
    elif isinstance(op, ChipInstruction):
        cost = cost_on(op, engine, arch)
    else:
        return OpCost(engine, 0)
    return OpCost(engine, cost.busy or cost.issue)


@per_form
def cost_on(op: ChipInstruction, engine: EngineType, arch: Arch) -> Cost:
    """All that the model says of an instruction, as it would be on that engine."""
    if isinstance(op, Transfer):
        return _dma_cost(op, op.dge_mode.data if op.dge_mode else DgeMode.hwdge, engine, arch)
    if not op.SLOTS:
        return control_cost(opcodes.NOP, engine, arch)
    costs = [_bundle_cost(i, engine, arch) for i in _bundles(op, arch)]
    busy, lead = sum(cost.busy or cost.issue for cost in costs), max(cost.lead for cost in costs)
    return max(costs, key=lambda cost: cost.busy)._replace(busy=busy, lead=lead)


@lru_cache(4096)
def matmul_nanoseconds(dtype: DType, columns: int, arch: Arch) -> float:
    """Of the whole array, for so many columns of the moving operand."""
    rows, width = arch.core.pe.dimensions.num_rows, arch.core.psumbuf.buf_len32
    if columns > width:
        return matmul_nanoseconds(dtype, width, arch) * columns / width
    op = penguin.MatmulOp.of(
        dst=_fresh(Memory.PSUM, DType.float32, rows, columns),
        stationary=_fresh(Memory.SBUF, dtype, rows, rows),
        moving=_fresh(Memory.SBUF, dtype, rows, columns),
    )
    return cost_on(op, EngineType.PE, arch).busy


@lru_cache(4096)
def transfer_nanoseconds(dtype: DType, shape: Shape, is_store: bool, arch: Arch) -> float:
    """Of a queued transfer. Its shape is its partitions, the runs in each, and their length."""
    partitions, runs, run = shape
    size = run * dtype.size
    far = Side(1, 0, 0, size, (2 * size, 2 * runs * size), (runs, partitions))
    near = Side(
        SBUF_VARIABLE, 0, 0, runs * size, (arch.core.statebuf.partition_step,), (partitions,)
    )
    sides = (far, near) if is_store else (near, far)
    cost = transfer_cost(
        Described(dst=sides[0], src=sides[1]), "", Unit.QUEUED_DMA, EngineType.SP, arch
    )
    return max(cost.busy, cost.pitch)


@lru_cache(4096)
def arithmetic_nanoseconds(elements: int, takes_two: bool, arch: Arch) -> float:
    """Of an operator on one tile or on two, with so many elements in each partition."""
    if elements > MAX_STEP:
        return arithmetic_nanoseconds(MAX_STEP, takes_two, arch) * elements / MAX_STEP
    tile, add = _fresh(Memory.SBUF, DType.float32, 1, elements), AluOpAttr.of(AluOp.add)
    op = (
        penguin.BinaryOp.of(dst=tile, data1=tile, data2=tile, op=add)
        if takes_two
        else penguin.CopyOp.of(dst=tile, src=tile)
    )
    return cost_on(op, EngineType.DVE, arch).busy


def _fresh(memory: Memory, dtype: DType, *shape: int) -> Ref:
    buffer = Buffer(memory, dtype, shape)
    return Ref(AllocOp.of(buffer).result, TileAttr.from_view(buffer.whole, buffer))


def _dma_cost(op: Transfer, mode: DgeMode, engine: EngineType, arch: Arch) -> Cost:
    sides = transfer_of(op, dict(op.refs()), lambda each: int(buffer_of(each).memory is Memory.HBM))
    unit = Unit.QUEUED_DMA if mode is DgeMode.none else Unit.DIRECT_DMA
    return transfer_cost(sides, "", unit, engine, arch)


def _bundle_cost(i: Decoded, engine: EngineType, arch: Arch, table: tuple[int, ...] = ()) -> Cost:
    if isinstance(i.opcode, Datapath):
        return compute_cost(i, engine, SPEEDS[arch])
    if i.opcode is opcodes.DMA_DIRECT2D:
        return transfer_cost(direct_transfer(i, table or None), "", Unit.DIRECT_DMA, engine, arch)
    return control_cost(i.opcode, engine, arch)


def _bundles(op: ChipInstruction, arch: Arch) -> Iterator[Decoded]:
    """Those of a stand-in at the level of `bir`, whose operands have fixed places."""
    kind, refs = bir.OPS.op_for(op), {role: _stand_in(op, role, ref) for role, ref in op.refs()}
    if isinstance(op, Transpose) and op.runs_on is EngineType.PE:
        kind, refs = (
            bir.MatmultOp,
            {"dst": refs["dst"], "stationary": refs["data"], "moving": refs["data"]},
        )
    wanted = set(kind.property_names()) - refs.keys() - {"reverse_pred"}
    settings = {name: value for name, value in op.properties.items() if name in wanted}
    if issubclass(kind, bir.MultiplyOp):
        settings.setdefault("group", bir.GroupAttr.of(AccumulateFlag.start))
        settings |= {"is_transpose": UnitAttr()} if isinstance(op, Transpose) else {}
    for opcode, fields in kind.create(properties=settings).bundles(refs, arch):
        yield Decoded(opcode=opcode, **opcode.format.blank | fields)


def _stand_in(op: ChipInstruction, role: str, ref: Ref) -> Ref:
    free = ref.tile.free
    is_dense = role in op.DENSE or ref.offsets is not None
    view = View.dense(free.dtype, [free.size]) if is_dense else free
    return Ref(storage_of(ref.buffer), TileAttr.of(ref.tile.with_free(view)))
