"""The bundles of a form, packed once.

An operand's offset only ever adds to address fields, so a bundle, read as one number, is linear in
the offsets. One more encoding finds what a step of an operand's offset adds.
"""

from collections.abc import Callable

from neuron_mlir.dialects.instructions.encode import Bundles
from neuron_mlir.dialects.neuron import Instruction
from neuron_mlir.dialects.neuron.refs import Ref, Refs
from neuron_mlir.wire.codec import PACKED, pack

Encoder = Callable[[Refs], Bundles]


class Encoding:
    def __init__(self, op: Instruction, make: Encoder) -> None:
        bundles = make(dict(op.refs()))
        self._opcodes = [opcode for opcode, _ in bundles]
        self._words = [pack(*bundle) for bundle in bundles]
        self._patterns = [touch.pattern for touch in op.touches]
        self._steps: dict[int, list[int]] = {}
        """For the operands that have moved so far, what one element more adds to each bundle."""

    def bundles(self, op: Instruction, make: Encoder) -> Bundles:
        words = self._words
        for number, touch in enumerate(op.touches):
            if distance := touch.pattern.data.free.offset - self._patterns[number].data.free.offset:
                steps = self._steps.get(number) or self._learn(number, distance, op, make)
                words = [word + distance * step for word, step in zip(words, steps, strict=True)]
        return [(opcode, {PACKED: word}) for opcode, word in zip(self._opcodes, words, strict=True)]

    def _learn(self, number: int, distance: int, op: Instruction, make: Encoder) -> list[int]:
        """From the first op, with only this operand where `op` has it."""
        pairs = zip(op.touches, self._patterns, strict=True)
        refs = {touch.role: Ref(touch.buffer, pattern) for touch, pattern in pairs}
        moved = make(refs | {op.touches[number].role: op.touches[number].ref})
        changes = (pack(*bundle) - word for bundle, word in zip(moved, self._words, strict=True))
        self._steps[number] = [change // distance for change in changes]
        return self._steps[number]
