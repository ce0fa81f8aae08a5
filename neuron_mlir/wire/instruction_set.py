"""A set of opcodes, which gives bytes their meaning."""

from collections.abc import Sequence, Set
from pkgutil import resolve_name

from neuron_mlir.diagnostics import Error
from neuron_mlir.wire.codec import decode
from neuron_mlir.wire.fields import BUNDLE_BYTES
from neuron_mlir.wire.opcode import Decoded, Opcode


class InstructionSet:
    def __init__(self, home: str, found: Set[Opcode]) -> None:
        """`home` is its `module:name`, for pickle."""
        self._home = home
        self.opcodes = sorted(found, key=lambda opcode: (opcode.code, opcode.name))
        self.by_code = {opcode.code: opcode for opcode in self.opcodes if not opcode.extends}
        self._extensions = {(each.extends.code, each.code): each for each in found if each.extends}
        if len(self.by_code) + len(self._extensions) != len(found):
            raise ValueError("two opcodes have the same byte")

    def __reduce__(self) -> tuple[object, ...]:
        return resolve_name, (self._home,)

    def opcode_at(self, stream: Sequence[bytes], index: int) -> Opcode | None:
        """The two extensions share a byte, and the bundle before tells them apart."""
        code = stream[index][0]
        extension = self._extensions.get((stream[index - 1][0], code)) if index else None
        return extension or self.by_code.get(code)

    def decode(self, bundle: bytes) -> Decoded:
        """Unpack without judging; only an unknown opcode is refused."""
        if len(bundle) != BUNDLE_BYTES:
            raise Error(f"a bundle has {BUNDLE_BYTES} bytes, not {len(bundle)}", "invalid-bundle")
        if (opcode := self.by_code.get(bundle[0])) is None:
            raise Error(f"opcode {bundle[0]:#04x} is unknown", "invalid-bundle")
        return decode(bundle, opcode)
