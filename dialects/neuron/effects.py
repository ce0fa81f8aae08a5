"""The effects of the ops that make places, as xDSL's `dce` and `cse` ask for them."""

from xdsl.ir import Operation
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind


class Allocates(MemoryEffect):
    """Its result is a new place. Unlike xDSL's trait it names that, so an unused one can go."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        is_printed = "prefix" in op.properties
        return {EffectInstance(MemoryEffectKind.ALLOC, None if is_printed else op.results[0])}


class ReadsRegister(MemoryEffect):
    """It takes the value that its last operand has at that point."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        return {EffectInstance(MemoryEffectKind.READ, op.operands[-1])}
