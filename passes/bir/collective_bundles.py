"""The bundles of collectives, and of the instructions that ask for a rank."""

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.instructions.collectives import RingRank, TypedCollective
from neuron_mlir.dialects.instructions.encode import Bundles, Fields, register_id
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.passes.bir.transfer_bundles import Variables
from neuron_mlir.passes.shapes import fits_a_trigger
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.collectives import Region
from neuron_mlir.wire.enums import Alu, MetadataRows, output_tag

_FIELDS = {"src": "src0", "src1": "src1", "metadata": "src1"}


def collective_bundles(
    op: TypedCollective, refs: Refs, variable: Variables, group_id: int
) -> Bundles:
    def operand(role: str, name: str) -> Fields:
        if not fits_a_trigger(ref := refs[role]):
            message = f"{role} of {op.name} overflows its descriptor"
            raise Error(f"{message}; run legalize-shapes on penguin IR", "pass-order")
        try:
            return _region(ref, variable(ref.buffer)).fields(name)
        except ValueError as reason:
            raise Error(str(reason), "field-overflow") from None

    trigger: Fields = {"ctype": op.ctype, "dtype": output_tag(refs["src"].dtype)}
    trigger |= {"op": Alu[op.op.data] if op.op else Alu.bypass, "cc_dim": op.number("dim")}
    for role in refs.keys() & _FIELDS:
        trigger |= operand(role, _FIELDS[role])
    extension = operand("dst", "dst") | {"group_id": group_id, "channel_id": op.number("channel")}
    extension |= {"chaining": op.chain and op.chain.data, "priority": op.number("priority")}
    if op.ctype.has_metadata:
        rows = MetadataRows.send_counts | MetadataRows.send_offsets
        rows |= MetadataRows.receive_counts * bool(op.counts_known)
        extension["src1_bitmap"] = int(rows | MetadataRows.receive_offsets * bool(op.has_rdispls))
    return [(opcodes.TRIGGER_COLLECTIVE2, trigger), (opcodes.COLLECTIVE_EXTENSION, extension)]


def _region(ref: Ref, variable: int) -> Region:
    free = ref.tile.free.folded()
    if ref.memory is Memory.HBM:
        return Region(variable, free)
    row = ref.tile.with_free(free.with_dims(free.dims or [(1, 1)]))
    return Region(variable, row.flatten(COMMON.statebuf.partition_step // ref.dtype.size))


def ring_rank_bundles(op: RingRank, group_id: int) -> Bundles:
    fields: Fields = {"group_id": group_id, "channel_id": op.channel and op.channel.value.data}
    fields |= {"iteration_id": op.iteration.value.data}
    return [(opcodes.RING_RANK, fields | {"register": register_id(op, op.registers[0])})]
