"""What an op costs, by the model that times bundles. It is that of the bundles that it becomes."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects import bir, isa
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.dma import Transfer
from neuron_mlir.dialects.instructions.movement import Transpose
from neuron_mlir.dialects.neuron import Instruction, Ref, TileAttr
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.bir.transfer_bundles import transfer_of
from neuron_mlir.timing.compute_costs import Datapath, compute_cost
from neuron_mlir.timing.cost import Cost, Unit
from neuron_mlir.timing.speeds import SPEEDS
from neuron_mlir.timing.streams import control_cost
from neuron_mlir.timing.transfer_costs import transfer_cost
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import decode
from neuron_mlir.wire.enums import AccumulateFlag
from neuron_mlir.wire.opcode import Decoded
from neuron_mlir.wire.transfers import direct_transfer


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
        costs = [_bundle_cost(i, engine, arch, stream.program.entries)]
    elif isinstance(op, Transfer):
        transfer = transfer_of(
            op, dict(op.refs()), lambda each: buffer_of(each).memory is Memory.HBM
        )
        costs = [transfer_cost(transfer, "", Unit.DIRECT_DMA, engine, arch)]
    elif isinstance(op, ChipInstruction) and op.SLOTS:
        costs = [_bundle_cost(i, engine, arch) for i in _bundles(op, arch)]
    else:
        costs = [control_cost(opcodes.NOP, engine, arch)] * isinstance(op, Instruction)
    return OpCost(engine, sum(cost.busy or cost.issue for cost in costs))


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
        blank = {name: field.zero for name, field in opcode.format.fields.items()}
        yield Decoded(opcode=opcode, **blank | fields)


def _stand_in(op: ChipInstruction, role: str, ref: Ref) -> Ref:
    free = ref.tile.free
    is_dense = role in op.DENSE or ref.offsets is not None
    view = View.dense(free.dtype, [free.size]) if is_dense else free
    return Ref(storage_of(ref.buffer), TileAttr.of(ref.tile.with_free(view)))
