"""What a validator rule is, and the checks that many rules are made of."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from neuron_mlir.arch import EngineType
from neuron_mlir.diagnostics import one_of
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.opcodes import Opcode


class Violation(NamedTuple):
    rule: str
    field: str
    value: str
    reason: str

    def __str__(self) -> str:
        return f"{self.field} = {self.value} {self.reason} (rule {self.rule})"


Violations = Iterator[Violation]


class Bundle(NamedTuple):
    """An instruction under validation, and where it is meant to run."""

    instruction: Instruction
    engine: EngineType
    generation: int

    def violation(self, rule: str, field: str, reason: str) -> Violation:
        return Violation(rule, field, self.instruction.show(field), reason)

    def require(self, rule: str, field: str, holds: bool, reason: str) -> Violations:
        if not holds:
            yield self.violation(rule, field, reason)

    def among(self, rule: str, field: str, allowed: Collection[int], name: str = "") -> Violations:
        """`field` is one of `allowed`; `name` stands in for a long list."""
        if self.instruction[field] not in allowed:
            show = self.instruction.opcode.format.fields[field].kind.show
            wanted = name or one_of(map(show, sorted(allowed)))
            yield self.violation(rule, field, f"must be {wanted}")

    def zero(self, rule: str, *fields: str) -> Violations:
        for field in fields:
            yield from self.among(rule, field, [0])

    def holds(self, rule: str, field: str, sizes: int | range) -> Violations:
        """The descriptor `field` has so many elements."""
        low, high = (sizes, sizes) if isinstance(sizes, int) else (sizes[0], sizes[-1])
        if not low <= self.instruction[field].size <= high:
            wanted = low if low == high else f"{low} to {high}"
            yield self.violation(rule, field, f"must hold {wanted} elements")

    def equal(self, rule: str, field: str, other: str) -> Violations:
        if self.instruction[field] != self.instruction[other]:
            yield self.violation(rule, field, f"must equal {other}, {self.instruction.show(other)}")


Rule = Callable[[Instruction, Bundle], Violations]

RULES: defaultdict[Opcode, list[Rule]] = defaultdict(list)


def rule_for(*opcodes: Opcode) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for opcode in opcodes:
            RULES[opcode].append(rule)
        return rule

    return register
