"""What the declaration of an instruction holds, beyond its roles."""

from abc import ABC
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

from xdsl.irdl import opt_prop_def, traits_def

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects import LEVELS
from neuron_mlir.dialects.instructions.encode import Encodable
from neuron_mlir.dialects.instructions.rules import require_opcode, require_size, require_tag
from neuron_mlir.dialects.neuron.canonicalization import InstructionPatterns
from neuron_mlir.dialects.neuron.instruction import Instruction, RoleEffects
from neuron_mlir.dialects.neuron.ops import is_seen_elsewhere
from neuron_mlir.dialects.neuron.refs import Ref, Refs
from neuron_mlir.dialects.neuron.roles import Role, Shape
from neuron_mlir.portability import Restriction

Restrictions = Iterator[Restriction]
Check = Callable[[Instruction, Refs, Arch], Iterable[Restriction]]


READ_BACK = {"reduce_res": opt_prop_def(Role(writes=True, shape=Shape.COLUMN))}
"""It takes the accumulator as the instruction leaves it."""


def named(usual: str, **otherwise: str | None) -> dict[str, str]:
    """An instruction's mnemonic at each level. None leaves it out of one."""
    names = dict.fromkeys(LEVELS[:-1], usual) | otherwise
    return {level: name for level, name in names.items() if name}


class ChipInstruction(Encodable, ABC):
    """`check_target`, `restrictions` and `bundles` are pure functions of an op's form."""

    NAMES: ClassVar[dict[str, str]] = {}
    NKI_ONLY: ClassVar[dict[str, Any]] = {}
    """Roles and properties of the call that become an instruction of their own in `penguin`."""
    RESTRICTIONS: ClassVar[tuple[Check, ...]] = ()

    traits = traits_def(RoleEffects(), InstructionPatterns())

    def index_group(self, arch: Arch) -> int:
        """How many partitions share a list of indices. Its engines never differ in that."""
        return arch.core.index_group(self.ENGINES[0])

    def copied(self) -> Ref | None:
        """The operand whose very bits it puts in dst, if that is all that it computes."""
        return None

    def is_redundant(self) -> bool:
        """Whether it copies dst onto itself, or repeats the op before it to no new effect."""
        if not self.only_stores or any(each.memory is Memory.PSUM for each in self.touches):
            return False
        if (copied := self.copied()) is not None and copied == self.ref("dst"):
            return True
        before, accesses = self.prev_op, self.accesses()
        is_repeat = isinstance(before, type(self)) and before.parts() == self.parts()
        return is_repeat and not any(
            written.buffer is read.buffer
            or any(is_seen_elsewhere(ref.buffer) for ref in (written, read))
            for written, writes in accesses
            if writes
            for read, is_write in accesses
            if not is_write
        )

    def check_target(self, refs: Refs, arch: Arch) -> None:
        """Raise an `Error` if the chip cannot do it, for a reason beyond `check_limits`."""

    def check_limits(self, refs: Refs, arch: Arch) -> None:
        """Hold each operand against the generation, sizes and dtypes of its opcode."""
        for role, (opcode, field) in self.SLOTS.items():
            require_opcode(self, arch, opcode)
            if isinstance(sizes := opcode.limits.get(field), range):
                require_size(self, refs, role, sizes)
            slot = opcode.slots[field]
            if not isinstance(tags := opcode.limits.get(slot.dtype, ""), str):
                require_tag(refs, role, [tags] if isinstance(tags, int) else tags)

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        """What only the vendor's compiler refuses, of an op that has passed the checks above."""
        for check in self.RESTRICTIONS:
            yield from check(self, refs, arch)
