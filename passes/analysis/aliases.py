"""Whether two buffers or operands may share a byte."""

from xdsl.ir import SSAValue

from neuron_mlir.dialects.neuron import buffer_of
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.ops import manual_address


def may_alias(one: SSAValue, other: SSAValue) -> bool:
    """Distinct buffers share bytes only where the author has placed both."""
    if storage_of(one) is storage_of(other):
        return True
    places, buffers = (manual_address(one), manual_address(other)), map(buffer_of, (one, other))
    (first, second), (left, right) = places, buffers
    return (
        first is not None
        and second is not None
        and left.memory is right.memory
        and -left.partitions < first[0] - second[0] < right.partitions
        and -left.partition_bytes < first[1] - second[1] < right.partition_bytes
    )
