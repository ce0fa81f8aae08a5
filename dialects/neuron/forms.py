"""An instruction's form: all of it but its buffers, its offsets and its semaphores.

Unrolled loops make tens of thousands of instructions of a few forms. What depends on the form
alone, such as the target rules and the fixed bits of the bundles, is worked out once for each.

A form keeps each operand's first partition, the type of its buffer, and the alignment of a manual
address. In PSUM it keeps the offset too, since banks have rules.
"""

from dataclasses import dataclass

from xdsl.ir import Attribute

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.instruction import Instruction, Ref, Refs
from neuron_mlir.dialects.neuron.ops import manual_address

_NOT_OF_THE_FORM = frozenset(("wait", "signal", "event", "after"))


@dataclass(frozen=True, eq=False)
class Form:
    """It is interned, so it serves as a key by its identity."""

    kind: type[Instruction]
    settings: list[Attribute]


class Forms:
    """The forms of one compilation."""

    def __init__(self) -> None:
        self._interned: dict[tuple[object, ...], Form] = {}

    def of(self, op: Instruction, refs: Refs) -> Form | None:
        """None if registers or indices take part, which makes each op a case of its own."""
        if op.takes_registers:
            return None
        parts: list[object] = [type(op)]
        settings = []
        for name, value in op.properties.items():
            if (ref := refs.get(name)) is None:
                if name not in _NOT_OF_THE_FORM:
                    parts += name, id(value)  # attributes are slow to hash, and ours are interned
                    settings.append(value)
            elif ref.alias:
                return None
            else:
                parts += name, *_operand(ref)
        if (form := self._interned.get(key := tuple(parts))) is None:
            form = self._interned[key] = Form(type(op), settings)  # which keeps their ids taken
        return form


def _operand(ref: Ref) -> tuple[object, ...]:
    buffer, address = buffer_of(ref.buffer), manual_address(ref.buffer)
    start, partitions, (dtype, offset, shape, strides), step = ref.tile
    place = address and (address[0], address[1] % dtype.size)
    kept = offset if buffer.memory is Memory.PSUM else 0
    return buffer, place, start, partitions, step, dtype, shape, strides, kept
