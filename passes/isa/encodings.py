"""The bundles of a form, packed once.

An operand's offset only ever adds to address fields, so a bundle, read as one number, is linear in
the offsets. One more encoding for each operand finds what a step of its offset adds.
"""

from collections.abc import Callable
from operator import sub

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.instructions.encode import Bundles
from neuron_mlir.dialects.neuron.instruction import Ref, Refs
from neuron_mlir.wire.codec import PACKED, pack

Encoder = Callable[[Refs], Bundles]


class Encoding:
    def __init__(self, make: Encoder, refs: Refs) -> None:
        bundles = make(refs)
        self._opcodes = [opcode for opcode, _ in bundles]
        self._words = [pack(*bundle) for bundle in bundles]
        self._steps: list[tuple[str, int, list[int]]] = []
        """For each role, its offset in `refs`, and what one element more adds to each bundle."""
        for role, ref in refs.items():
            if ref.memory is not Memory.PSUM:
                moved = (pack(*bundle) for bundle in make(refs | {role: _advanced(ref)}))
                self._steps.append((role, ref.tile.free.offset, list(map(sub, moved, self._words))))

    def bundles(self, refs: Refs) -> Bundles:
        words = self._words
        for role, origin, steps in self._steps:
            if distance := refs[role].tile.free.offset - origin:
                words = [word + distance * step for word, step in zip(words, steps, strict=True)]
        return [(opcode, {PACKED: word}) for opcode, word in zip(self._opcodes, words, strict=True)]


def _advanced(ref: Ref) -> Ref:
    free = ref.tile.free
    return Ref(ref.buffer, type(ref.pattern).of(ref.tile.with_free(free.with_dims(free.dims, 1))))
