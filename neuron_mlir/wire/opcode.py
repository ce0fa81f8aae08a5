"""What an opcode is, a bundle that has been decoded by it, and the rules that judge one."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

from neuron_mlir.arch import EngineType
from neuron_mlir.diagnostics import one_of
from neuron_mlir.wire.fields import Format
from neuron_mlir.wire.formats import EVENTS
from neuron_mlir.wire.templates import Slot

_LISTED = 8
Allowed = int | Collection[int] | str
"""One value, several, or the name of a field that it must equal. Of a descriptor, its size."""


@dataclass(frozen=True, eq=False, repr=False)
class Opcode:
    code: int
    name: str
    format: Format
    engines: tuple[EngineType, ...]
    summary: str
    _: KW_ONLY
    rules: tuple["Rule", ...]
    """Its own, beyond those of every bundle."""
    generation: int = 2
    """The first generation that has it."""
    resizes: bool = False
    """Whether its operands may differ in their numbers of elements."""
    extends: "Opcode | None" = None
    """If it shares its byte with another opcode, the one that it directly follows."""

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def has_header(self) -> bool:
        """Whether it has a length byte and events, as all but the extensions do."""
        return EVENTS[0].name in self.format.fields

    @property
    def is_pseudo(self) -> bool:
        """Whether the vendor's loader rewrites it, so that it may name variables."""
        return 0xC1 <= self.code <= 0xDF

    @cached_property
    def slots(self) -> dict[str, Slot]:
        """The operands, in the order of their bytes."""
        fields = sorted(self.format.fields.values(), key=lambda field: field.offset)
        return {field.name: field.kind for field in fields if isinstance(field.kind, Slot)}

    @cached_property
    def limits(self) -> dict[str, Allowed]:
        """What its `Limits` allow of each field."""
        tables = (rule.allowed for rule in self.rules if isinstance(rule, Limits))
        return {field: allowed for table in tables for field, allowed in table.items()}


class Decoded(SimpleNamespace):
    """A decoded bundle: `opcode`, and an attribute for each field of its format.

    Instances are shared, so treat them as read-only.
    """

    opcode: Opcode

    def __getitem__(self, field: str) -> Any:
        return self.__dict__[field]

    def show(self, field: str) -> str:
        return self.opcode.format.fields[field].kind.show(self[field])

    def __str__(self) -> str:
        fields = self.opcode.format.fields.values()
        shown = (f"{f.name} = {self.show(f.name)}" for f in fields if self[f.name] != f.zero)
        return f"{self.opcode.name} {', '.join(shown)}".rstrip()


class Violation(NamedTuple):
    rule: str
    field: str
    value: str
    reason: str

    def __str__(self) -> str:
        return f"{self.field} = {self.value} {self.reason} (rule {self.rule})"


Violations = Iterator[Violation]


class Described(frozenset[int]):
    """Values that are too many for a message to list."""

    description: str

    def __new__(cls, values: Collection[int], description: str) -> Self:
        described = super().__new__(cls, values)
        described.description = description
        return described


class Bundle(NamedTuple):
    """An instruction under validation, and where it is meant to run."""

    instruction: Decoded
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
            if isinstance(allowed, Described):
                name = allowed.description
            elif isinstance(allowed, range) and allowed.step == 1 and len(allowed) > _LISTED:
                name = name or f"{allowed[0]} to {allowed[-1]}"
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


Rule = Callable[[Decoded, Bundle], Violations]


class Limits:
    """A rule that is only data. `verify-target` reads it too, to judge the author's operands."""

    def __init__(self, rule: str, /, **allowed: Allowed) -> None:
        self.rule, self.allowed = rule, allowed

    def __call__(self, i: Decoded, b: Bundle) -> Violations:
        for field, allowed in self.allowed.items():
            if isinstance(allowed, str):
                yield from b.equal(self.rule, field, allowed)
            elif field in i.opcode.slots:
                assert isinstance(allowed, int | range)
                yield from b.holds(self.rule, field, allowed)
            else:
                yield from b.among(
                    self.rule, field, [allowed] if isinstance(allowed, int) else allowed
                )
