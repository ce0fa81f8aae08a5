"""What buffers are called, in IR and in messages."""

import re
from functools import lru_cache

from xdsl.ir import SSAValue

from neuron_mlir.diagnostics import Stack, past_returns, source_text
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.ops import allocation_of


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


_ASSIGNMENT = re.compile(
    r"""\s*([\w.]+?)(?:\[[^=]*\])?
    (?: (?::\ [\w.]+)?\ =\ \[*  # also to a list, or to an entry of one
      | =(?!.*,$)\[*            # without spaces, unless it is a keyword argument
      | \.append\(
    ) (?:\w+\.)*(\w+)\((.*)""",
    re.VERBOSE,
)
_ALLOCATES = ("ndarray", "zeros", "ones", "full", "load")


@lru_cache(4096)
def assigned_name(stack: Stack) -> str:
    """With calls inside its arguments, a line may make several tiles; the name is for one."""
    stack = past_returns(stack)
    match = _ASSIGNMENT.match(source_text(stack[0])) if stack else None
    is_clear = match and (match[2].startswith(_ALLOCATES) or not re.search(r"\w\(", match[3]))
    return match[1] if match and is_clear else ""
