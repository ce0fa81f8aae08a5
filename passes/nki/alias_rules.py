"""Rules of operands that have a dynamic offset or an index."""

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.base import Restrictions
from neuron_mlir.dialects.instructions.compute import TensorScalar
from neuron_mlir.dialects.instructions.dma import Transfer
from neuron_mlir.dialects.instructions.matmul import Matmul, Multiply
from neuron_mlir.dialects.instructions.movement import Copy
from neuron_mlir.dialects.instructions.restrictions import is_pinned
from neuron_mlir.dialects.instructions.rules import require
from neuron_mlir.dialects.neuron import OffsetOp, Ref, RowsOp
from neuron_mlir.dialects.neuron.aliases import alias_of
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.portability import API_REFERENCE, REPORTS, Restriction
from neuron_mlir.wire.descriptors import MAX_COUNT
from neuron_mlir.wire.fields import I32
from neuron_mlir.wire.transfers import INDEX_CHANNELS, MAX_INDICES


def check_alias(op: nki.NkiOp, role: str, ref: Ref, arch: Arch) -> None:
    alias = ref.alias
    while isinstance(alias, OffsetOp | RowsOp):
        if (stride := alias.stride.value.data) % ref.dtype.size or abs(stride) > I32.high:
            message = f"each step of the dynamic offset of {ref.describe(role)} is {stride} bytes"
            raise Error(f"{message}, but must be whole {ref.dtype} within 2 GiB", "bad-view")
        alias = alias_of(alias.source)
    if index := ref.rows:
        _check_rows(op, role, ref, index)
    if index := ref.offsets:
        require(arch, Feature.INDIRECT_OPERANDS)
        _check_role(op, role, ref)
        _check_index(op, role, ref, index, arch)


def _check_rows(op: nki.NkiOp, role: str, ref: Ref, index: Ref) -> None:
    name, (rows, *_), (partitions, *_) = ref.describe(role), ref.shape or (1,), index.shape
    if not isinstance(op, Transfer) or not ref.shape or (rows > 1 and ref.tile.free.strides[0]):
        message = f"{name} picks rows, which only DMA can, with a first stride of 0"
        raise Error(message, "bad-view")
    columns = index.pattern.elements if partitions == INDEX_CHANNELS else 1
    if rows > min(partitions * columns, MAX_INDICES) or columns != index.pattern.elements:
        raise Error(
            f"{name} has {rows} rows and its index the shape {index.shape}, but an index has an "
            f"entry for each of at most {MAX_INDICES} rows, in one column or in columns of "
            f"{INDEX_CHANNELS}",
            "shape-mismatch",
        )


def _check_role(op: nki.NkiOp, role: str, ref: Ref) -> None:
    problem = ""
    if role not in op.INDEXABLE:
        problem = f"only {one_of(op.INDEXABLE)} can" if op.INDEXABLE else "none of its operands can"
    elif isinstance(op, Copy) and op.engine and op.engine.data is EngineType.POOL:
        problem = "the GpSimd engine copies only strided operands"
    elif isinstance(op, Multiply) and op.tile_position and any(integers_of(op.tile_position)):
        problem = "that needs tile_position (0, 0)"
    elif isinstance(op, Matmul) and op.perf_mode and role != "dst":
        problem = "a double-row operand is strided"
    elif isinstance(op, Matmul) and op.is_transpose and role == "moving":
        problem = "a transpose takes a strided one"
    if problem:
        raise Error(f"{ref.describe(role)} of {op.name} cannot be indirect: {problem}", "bad-view")


def _check_index(op: nki.NkiOp, role: str, ref: Ref, index: Ref, arch: Arch) -> None:
    name, (partitions, count) = ref.describe(role), (ref.pattern.partitions, ref.pattern.elements)
    if ref.tile.free.folded().strides not in ((), (0,)):
        raise Error(f"{name} is indirect, so its pattern has a stride of 0", "bad-view")
    if role in op.SCALES.values():
        return  # it goes by the index of its data
    group = op.index_group(arch)
    if partitions % group or index.pattern.partitions != partitions:
        raise Error(
            f"{name} has {partitions} partitions and its index {index.pattern.partitions}, but "
            f"{op.name} needs the same multiple of {group} for both",
            "shape-mismatch",
        )
    if index.tile.step != 1 or index.first_partition not in arch.core.start_partitions(partitions):
        message = f"the index of {name} must lie on consecutive partitions, from the start"
        raise Error(f"{message} of a quadrant, not from {index.first_partition}", "start-partition")
    if count > (listed := min(group * index.pattern.elements, MAX_COUNT)):
        raise Error(
            f"{name} takes {count} elements, but each {group} partitions of its index list "
            f"{listed}; pass num_elem",
            "shape-mismatch",
        )


def offsets_on_trn1(op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
    is_reported = isinstance(op, TensorScalar) or op.runs_on is EngineType.PE
    for role, ref in refs.items() if is_reported and arch.generation == 2 else ():
        if role in ("data", "stationary") and isinstance(ref.alias, OffsetOp):
            problem = f"{ref.describe(role)} of {op.name} has a dynamic offset"
            yield Restriction(
                f"{problem}, on which the vendor's compiler fails for {arch}",
                REPORTS,
                "copy it to a tile of its own with nisa.tensor_copy first",
            )


def scatter_into_psum(op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
    engine, dst = op.engine.data if op.engine else op.ENGINES[0], refs.get("dst")
    if engine is EngineType.ACTIVATION and dst and dst.offsets and dst.memory is Memory.PSUM:
        problem = f"{dst.describe('dst')} is in PSUM, where the Scalar engine cannot scatter"
        instead = "scatter into SBUF, or with nisa.tensor_copy on the Vector engine"
        yield Restriction(problem, API_REFERENCE, instead)


def index_partitions(op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
    for role, ref in refs.items():
        if (index := ref.offsets) is None or role in op.SCALES.values():
            continue
        name, anchor = _beside_result(op, refs) if role == "dst" else (role, ref)
        if anchor is None or index.first_partition == anchor.first_partition:
            continue
        if is_pinned(index, arch) and is_pinned(anchor, arch):
            yield Restriction(
                f"the index of {ref.describe(role)} starts on partition {index.first_partition}, "
                f"but must start where {name} does, on {anchor.first_partition}",
                API_REFERENCE,
                f"put the index of {role} on those partitions",
            )


def _beside_result(op: nki.NkiOp, refs: Refs) -> tuple[str, Ref | None]:
    """What the index of dst lies beside: the first source that could be indirect, or its index."""
    role = op.INDEXABLE[1]
    if refs[role].memory is Memory.SBUF:
        return role, refs[role]
    return f"the index of {role}", refs[role].offsets


ALIAS_RESTRICTIONS = (offsets_on_trn1, scatter_into_psum, index_partitions)
