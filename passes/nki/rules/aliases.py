"""Rules of operands that have a dynamic offset or an index."""

from neuron_mlir.arch import Arch, EngineType, Feature
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import OffsetOp, Ref, forms, placement
from neuron_mlir.dialects.neuron.aliases import alias_of
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.passes.nki.rules.base import require
from neuron_mlir.wire.descriptors import MAX_COUNT


def check_alias(op: nki.NkiOp, role: str, ref: Ref, arch: Arch) -> None:
    alias = ref.alias
    while isinstance(alias, OffsetOp):
        if (stride := alias.stride.value.data) % ref.dtype.size:
            message = f"the dynamic offset of {ref.describe(role)} moves it by {stride} bytes"
            raise Error(f"{message}, which is not a whole number of {ref.dtype}", "bad-view")
        alias = alias_of(alias.source)
    if index := ref.offsets:
        require(arch, Feature.INDIRECT_OPERANDS)
        _check_role(op, role, ref)
        _check_index(op, role, ref, index, arch)


def _check_role(op: nki.NkiOp, role: str, ref: Ref) -> None:
    problem = ""
    if role not in op.INDEXABLE:
        problem = f"only {one_of(op.INDEXABLE)} can" if op.INDEXABLE else "none of its operands can"
    elif isinstance(op, forms.Copy) and op.engine and op.engine.data is EngineType.POOL:
        problem = "the GpSimd engine copies only strided operands"
    elif isinstance(op, forms.Multiply) and op.tile_position and any(integers_of(op.tile_position)):
        problem = "that needs tile_position (0, 0)"
    elif isinstance(op, forms.Matmul) and op.perf_mode and role != "dst":
        problem = "a double-row operand is strided"
    elif isinstance(op, forms.Matmul) and op.is_transpose and role == "moving":
        problem = "a transpose takes a strided one"
    if problem:
        raise Error(f"{ref.describe(role)} of {op.name} cannot be indirect: {problem}", "bad-view")


def _check_index(op: nki.NkiOp, role: str, ref: Ref, index: Ref, arch: Arch) -> None:
    name, (partitions, count) = ref.describe(role), (ref.pattern.partitions, ref.pattern.elements)
    if ref.tile.free.folded().strides not in ((), (0,)):
        raise Error(f"{name} is indirect, so its pattern has a stride of 0", "bad-view")
    if role in op.SCALES.values():
        return  # it goes by the index of its data
    group = placement.index_group(op, arch)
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
