"""What xDSL's `canonicalize` does to our ops."""

from typing import Protocol, cast

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait, MemoryEffectKind, get_effects


class EraseUnreadBuffer(RewritePattern):
    """A buffer whose contents reach nothing else goes, with all the ops that write it."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        (buffer,) = op.results
        if buffer.first_use and all(_writes_only(use.operation, buffer) for use in buffer.uses):
            for user in dict.fromkeys([use.operation for use in buffer.uses]):
                rewriter.erase(user)


def _writes_only(op: Operation, buffer: SSAValue) -> bool:
    written = {e.value for e in get_effects(op) or () if e.kind is not MemoryEffectKind.READ}
    return written == {buffer} and not op.results


class MayBeRedundant(Protocol):
    def is_redundant(self) -> bool: ...


class EraseRedundant(RewritePattern):
    """An instruction goes if its destinations hold its results already."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if cast(MayBeRedundant, op).is_redundant():
            rewriter.erase(op)


class BufferPatterns(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return (EraseUnreadBuffer(),)


class InstructionPatterns(HasCanonicalizationPatternsTrait):
    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return (EraseRedundant(),)
