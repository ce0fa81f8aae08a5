"""What buffers are called, in IR and in messages."""

import re

from xdsl.ir import SSAValue

from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.ops import allocation_of
from neuron_mlir.sources import assigned_name


def name_hint(name: str) -> str | None:
    """What xDSL takes as a value's name. It drops a trailing number, and needs something left."""
    return re.sub(r"^(?=_?\d)", "t", re.sub(r"\W", "_", name, flags=re.ASCII)) or None


def label_of(buffer: SSAValue) -> str:
    """The name that the author gave a buffer, or ''."""
    alloc = allocation_of(buffer)
    return alloc.label.data if alloc and alloc.label else storage_of(buffer).name_hint or ""


def display_name(buffer: SSAValue) -> str:
    """For messages: its name or, failing that, the Python variable that it was assigned to."""
    if label := label_of(buffer):
        return label
    alloc = allocation_of(buffer)
    return assigned_name(stack_of(alloc)) if alloc else ""
