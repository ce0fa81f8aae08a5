"""The bundles of DMA that needs no queue, and of the meetings of two cores."""

from collections.abc import Callable, Container, Iterator
from functools import lru_cache

from xdsl.ir import SSAValue

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.instructions import encode
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.dma import DmaTranspose
from neuron_mlir.dialects.instructions.encode import Bundles, Fields
from neuron_mlir.dialects.instructions.registers import RegisterLoad
from neuron_mlir.dialects.neuron import Ref, RowsOp, Tile, buffer_of
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics.transfers import tile_of
from neuron_mlir.numerics.views import View
from neuron_mlir.passes import shapes
from neuron_mlir.wire import opcodes, transfers
from neuron_mlir.wire.addresses import PEER_SBUF_VARIABLE, Place
from neuron_mlir.wire.enums import ComputeOp, DgeOp, UpdateMode, WaitMode, input_tag, output_tag
from neuron_mlir.wire.fields import U32
from neuron_mlir.wire.opcode import Opcode
from neuron_mlir.wire.transfers import Bound, Indexing, Side, Transfer

Variables = Callable[[SSAValue], int]
"""The id of a buffer's variable."""

MEETING_SEMAPHORE, EXCHANGE_SEMAPHORE = range(COMMON.num_semaphores)[-2:]
"""A fence leaves these alone, since the other core may be ahead."""

_BOUND_REGISTERS = dict(zip(("src", "dst"), range(COMMON.num_registers)[-2:], strict=True))
"""Beyond those that `allocate-registers` hands out. The bound itself is in the extension."""


def transfer_of(op: ChipInstruction, refs: Refs, variable: Variables) -> Transfer:
    dst, src = refs.values()
    tags = input_tag(src.dtype), (input_tag if src.dtype is dst.dtype else output_tag)(dst.dtype)
    sides = []
    for ref, tag in zip((src, dst), tags, strict=True):
        if ref.offsets:
            raise Error(f"{op.name} takes no indirect operand", "field-overflow")
        side = _side(ref.tile, variable(ref.buffer), tag)
        sides.append(
            side._replace(register=encode.address_register(op, ref)) if ref.alias else side
        )
    transpose = tile_of(src.shape) if isinstance(op, DmaTranspose) else ()
    return Transfer(sides[0], sides[1], transpose, "adds" in op.properties)


@lru_cache(65536)
def _side(tile: Tile, variable: int, tag: int) -> Side:
    return _walking(shapes.dma_runs(tile), variable, tag)


def _walking(view: View, variable: int, tag: int) -> Side:
    size = view.dtype.size

    def in_bytes(elements: int) -> int:
        partitions = (elements + shapes.PITCH // 2) // shapes.PITCH
        return (
            partitions * COMMON.statebuf.partition_step
            + (elements - partitions * shapes.PITCH) * size
        )

    steps, counts = tuple(map(in_bytes, view.strides[-2::-1])), view.shape[-2::-1]
    return Side(variable, in_bytes(view.offset), tag, view.shape[-1] * size, steps, counts)


def _direct(transfer: Transfer) -> Fields:
    try:
        return transfers.direct_fields(transfer) | {"sem_increment": transfers.COMPLETION}
    except ValueError as reason:
        raise Error(f"{reason}; use dge_mode none", "field-overflow") from None


def direct_bundles(
    op: bir.TransferOp, refs: Refs, variable: Variables, listed: Container[int]
) -> Bundles:
    """All but their semaphore. The `listed` variables go by the table."""
    transfer = transfer_of(op, refs, variable)
    extension: Fields = {}
    extras: Fields = {"dma_configs": op.priority.value.data if op.priority else 0}
    if refs["dst"].rows or refs["src"].rows:
        transfer, extras["dge_op"] = _by_rows(op, transfer), DgeOp.indirect
        extension = _extension(op, refs)
    elif transfer.transpose or transfer.adds:
        raise Error(f"without an index, this {op.name} needs dge_mode none", "invalid-ir")
    for role, ref in refs.items() if op.skips else ():
        if ref.memory is Memory.HBM and encode.address_register(op, ref) is not None:
            extension.setdefault(
                f"{role}_bound", min(buffer_of(ref.buffer).partition_bytes, U32.high)
            )
            extras[f"{role}_bound_reg"] = int(Bound.enabled | Bound.quiet) | _BOUND_REGISTERS[role]
    src, dst = (side._replace(is_listed=side.variable in listed) for side in transfer[:2])
    after = [(opcodes.DMA_EXTENSION, extension)] if extension else []
    return [(opcodes.DMA_DIRECT2D, _direct(Transfer(src, dst)) | extras), *after]


def _by_rows(op: bir.TransferOp, transfer: Transfer) -> Transfer:
    """The index goes with the innermost dimension of both sides, around runs of equal length."""
    dst, src = op.ref("dst"), op.ref("src")
    if transfer.transpose:  # element by element, with the partitions as the outer dimension
        flat, columns = dst.tile.flatten(shapes.PITCH), src.tile.free.dims[-1]
        walks = {"dst": (flat.dims[0], flat.dims[-1], 1), "src": (columns, _rows(src), 1)}
    elif (runs := shapes.row_runs(dst, src)) and dst.shape[0] == src.shape[0]:
        walks = {
            role: (row.dims[0], _rows(op.ref(role)), row.shape[1])
            for role, row in zip(("dst", "src"), runs, strict=True)
        }
    else:
        message = f"the rows of this {op.name} overflow its bundle"
        raise Error(f"{message}; run legalize-shapes on penguin IR", "pass-order")
    sides = []
    for role, side in (("src", transfer.src), ("dst", transfer.dst)):
        outer, rows, run = walks[role]
        view = op.ref(role).tile.flatten(shapes.PITCH).with_dims([outer, rows, (run, 1)])
        sides.append(_walking(view, side.variable, side.dtype)._replace(register=side.register))
    return Transfer(sides[0], sides[1])


def _rows(ref: Ref) -> tuple[int, int]:
    """The count and the stride of an operand's first dimension, or of what its index counts."""
    count, stride = ref.tile.flatten(shapes.PITCH).dims[ref.memory is Memory.HBM]
    alias = ref.alias
    return count, alias.stride.value.data // ref.dtype.size if type(alias) is RowsOp else stride


def _extension(op: bir.TransferOp, refs: dict[str, Ref]) -> Fields:
    indices = {role: index for role in ("src", "dst") if (index := refs[role].rows)}
    fields: Fields = {
        "flags": Indexing(tuple(indices), faults=not op.skips).flags,
        "idx_num_active_channels": transfers.INDEX_CHANNELS,
        "compute_op": ComputeOp.add if "adds" in op.properties else ComputeOp.copy,
    }
    for role, index in indices.items():
        high, low = divmod(buffer_of(refs[role].buffer).partition_bytes, U32.high + 1)
        fields[f"{role}_idx_start_addr"] = encode.index_address(index)
        fields[f"{role}_bound"], fields[f"{role}_bound_hi"] = low, high
    return fields


def meeting_bundles(op: bir.BirOp, variable: Variables, numbers: Iterator[int]) -> Bundles:
    """An exchange writes the other core's SBUF between two barriers."""

    def barrier() -> tuple[Opcode, Fields]:
        return opcodes.CORE_BARRIER, {"barrier_id": next(numbers), "semaphore": MEETING_SEMAPHORE}

    if not isinstance(op, bir.SendRecvOp):
        return [barrier()]
    assert op.remote is not None
    src, dst, *_ = transfer_of(op, dict(op.refs()), variable)
    remote = Place(Memory.SBUF, *integers_of(op.remote)).address
    send = Transfer(src, dst._replace(variable=PEER_SBUF_VARIABLE, offset=remote))
    landing: Fields = {"wait_mode": WaitMode.ge, "update_mode": UpdateMode.subtract}
    landing |= dict.fromkeys(("wait_idx", "update_idx"), EXCHANGE_SEMAPHORE)
    return [
        barrier(),
        (opcodes.DMA_DIRECT2D, _direct(send) | {"semaphore": EXCHANGE_SEMAPHORE}),
        (opcodes.NOP, landing | {"semaphore_value": transfers.COMPLETION}),
        barrier(),
    ]


def memory_access(op: bir.BirOp, refs: Refs, variable: int) -> tuple[Opcode, Fields]:
    """A load or store. SBUF has addresses, whereas the loader places the `variable` in HBM."""
    ((role, ref),), loads = refs.items(), isinstance(op, RegisterLoad)
    if ref.alias:
        raise Error(f"{op.name} takes a static address", "field-overflow")
    fields = encode.one_element(encode.register_id(op, op.registers[0]), ref.dtype)
    address = encode.start_address(op, role, ref)
    if ref.memory is Memory.SBUF:
        return opcodes.TENSOR_LOAD if loads else opcodes.TENSOR_STORE, fields | {
            "start_addr": address
        }
    opcode = opcodes.PSEUDO_TENSOR_LOAD if loads else opcodes.PSEUDO_TENSOR_STORE
    return opcode, fields | {"var_id": variable, "var_offset": address}
