"""The base of every instruction of `nki`, `penguin` and `bir`."""

from abc import ABC
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr, LocationAttr, MemRefType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import base, opt_prop_def, traits_def, var_operand_def
from xdsl.irdl.operations import OptionalDef
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind, Resource

from neuron_mlir.arch import COMMON, EngineType, Memory
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects import LEVELS
from neuron_mlir.dialects.neuron import syntax
from neuron_mlir.dialects.neuron.aliases import names_of
from neuron_mlir.dialects.neuron.attributes import EngineAttr, engine_name
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.forms import Form, Operands
from neuron_mlir.dialects.neuron.ops import is_seen_elsewhere
from neuron_mlir.dialects.neuron.patterns import Pattern, PatternAttr
from neuron_mlir.dialects.neuron.refs import Ref, Refs, Touch
from neuron_mlir.dialects.neuron.registers import RegisterType, register_of
from neuron_mlir.dialects.neuron.roles import Role, Shape
from neuron_mlir.dialects.neuron.settings import SettingsOp
from neuron_mlir.numerics.mx import scale_span

_make_ref = partial(tuple.__new__, Ref)  # twice as fast as its constructor, in the hottest loop


class Registers(tuple[SSAValue, ...]):
    """The part named `registers`."""


Part = Ref | Attribute | Registers
Parts = dict[str, Part]


@dataclass(frozen=True)
class EngineState(Resource):
    """State inside an engine that outlives an instruction."""

    description: str

    def name(self) -> str:
        return self.description


ORDERINGS = EngineState("the order that the author asked for")
READ, WRITE = MemoryEffectKind.READ, MemoryEffectKind.WRITE


class RoleEffects(MemoryEffect):
    """An instruction's effects, as xDSL's own analyses ask for them."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        assert isinstance(op, Instruction)
        return set(op.effects())


class Instruction(SettingsOp, ABC):
    PATTERNS: ClassVar[tuple[type[Pattern], ...]]
    """The kinds of pattern that this level takes, the usual one first."""
    ENGINES: ClassVar[tuple[EngineType, ...]]
    """The engines that can run it, the usual one first."""
    STATE: ClassVar[tuple[EngineState, ...]] = ()
    """The engine state that it may read and change."""
    REGISTERS: ClassVar[tuple[int, ...]] = (0,)
    """How many registers it may name."""
    INDEXABLE: ClassVar[tuple[str, ...]] = ()
    """The roles that may be indirect."""
    PARTIAL: ClassVar[tuple[str, ...]] = ()
    """The destinations of which it may leave some elements as they were."""
    INDIVISIBLE: ClassVar[bool] = False
    """Whether an element's result depends on others or on its position, so that it can't be cut."""
    SCALES: ClassVar[dict[str, str]] = {}
    """For each role that holds MX containers, the role that holds their scales."""

    places = var_operand_def(base(MemRefType) | base(RegisterType))
    engine = opt_prop_def(EngineAttr)
    event = opt_prop_def(IntegerAttr)
    """A number by which other instructions wait for this one. Its pieces all keep that."""
    after = opt_prop_def(DenseArrayBase)
    """It starts only once the instructions with these events have completed."""
    traits = traits_def(RoleEffects())

    @classmethod
    @cache
    def roles(cls) -> dict[str, Role]:
        definitions = cls.get_irdl_definition().properties
        constraints = ((name, definitions[name].constr) for name in cls.property_names())
        return {name: role for name, role in constraints if isinstance(role, Role)}

    @classmethod
    def of(cls, location: LocationAttr | None = None, /, **parts: Part | None) -> Self:
        """Build the op from a `Ref` or an attribute for each property; None leaves one out."""
        registers = parts.pop("registers", None)
        properties: dict[str, Any] = {n: part for n, part in parts.items() if part is not None}
        operands = []
        for name in cls.roles():
            if type(ref := properties.get(name)) is Ref:
                operands.append(ref.buffer)
                properties[name] = ref.pattern
        if isinstance(registers, Registers):
            operands += registers
        return cls.create(operands=operands, properties=properties, location=location)

    @property
    def registers(self) -> Registers:
        return Registers(value for value in self.operands if type(value.type) is RegisterType)

    @property
    def orderings(self) -> dict[str, Attribute]:
        """Its `event` and `after`, for whatever takes its place."""
        return {
            name: self.properties[name] for name in ("event", "after") if name in self.properties
        }

    @property
    def takes_registers(self) -> bool:
        return 0 not in self.REGISTERS

    def refs(self) -> list[tuple[str, Ref]]:
        """The name and the operand of each role that holds a tensor, in order."""
        properties, buffers = self.properties, iter(self._operands)
        refs: list[tuple[str, Ref]] = []
        for name in self.roles():
            if name in properties and type(pattern := properties[name]) in self.PATTERNS:
                refs.append((name, _make_ref((next(buffers), pattern))))
        return refs

    def __post_init__(self) -> None:
        super().__post_init__()
        self._known: Operands | None = None

    def _operands_now(self) -> Operands:
        """They are worked out again only after a buffer or a pattern has changed."""
        known, properties = self._known, self.properties
        if (
            known is None
            or known.buffers is not self._operands
            or known.patterns != known.layout.patterns_in(properties)
            or (known.aliases and known.has_changed_aliases())
        ):
            known = self._known = Operands(self.roles(), self.PATTERNS, properties, self._operands)
        return known

    @property
    def touches(self) -> tuple[Touch, ...]:
        """What its operands and their indices may reach."""
        return self._operands_now().touches

    @property
    def has_alias(self) -> bool:
        """Whether the place of some operand is known only at run time."""
        return bool(self._operands_now().aliases)

    @property
    def form(self) -> Form | None:
        """None if registers or indices take part, which makes each op a case of its own."""
        if 0 not in self.REGISTERS:
            return None
        return self._operands_now().form(type(self), self.properties)

    def updates(self, role: str) -> bool:
        """Whether what a destination held may live on in it: as a term of a sum, or untouched."""
        return role in self.PARTIAL

    def accesses(self) -> list[tuple[Ref, bool]]:
        """Its reads and writes. A destination is also read unless all of it is replaced."""
        kept = (
            ref.whole if ref.alias else ref
            for role, ref in self.refs()
            if self.roles()[role].writes and (ref.alias or self.updates(role))
        )
        return [
            *((each.ref, each.writes) for each in self.touches),
            *((ref, False) for ref in kept),
        ]

    def state_accesses(self) -> list[tuple[EngineState, bool]]:
        """The part of `STATE` that it does read, and whether it changes that."""
        return [(state, True) for state in self.STATE]

    def effects(self) -> Iterator[EffectInstance]:
        """Those on a buffer that others can see also go to no value, which stands for any."""
        for ref, writes in self.accesses():
            yield EffectInstance(WRITE if writes else READ, ref.buffer)
            if is_seen_elsewhere(ref.buffer):
                yield EffectInstance(WRITE if writes else READ)
                yield from (EffectInstance(READ, each) for each in names_of(ref.buffer))
        for state, changes in self.state_accesses():
            yield from (
                EffectInstance(kind, resource=state) for kind in (READ, WRITE)[: 1 + changes]
            )
        for kind in (READ, WRITE):
            yield from (EffectInstance(kind, register) for register in self.registers)
            if self.event is not None or self.after is not None:
                yield EffectInstance(kind, resource=ORDERINGS)

    @property
    def only_stores(self) -> bool:
        """Whether it does nothing but write its destinations, at places known beforehand."""
        is_bound = self.orderings or self.takes_registers or self.has_alias
        return not is_bound and not any(changes for _, changes in self.state_accesses())

    def parts(self) -> Parts:
        """What `of` takes to build this op again."""
        parts: Parts = dict(self.properties)
        parts.update(self.refs())
        if self.takes_registers:
            parts["registers"] = self.registers
        return parts

    def ref(self, role: str) -> Ref:
        return dict(self.refs())[role]

    def set_ref(self, role: str, ref: Ref) -> None:
        refs = dict(self.refs()) | {role: ref}
        self.properties[role] = ref.pattern
        buffers = (refs[name].buffer for name in self.roles() if name in refs)
        self.operands = [*buffers, *self.registers]

    def verify_(self) -> None:
        patterns = [p for p in self.properties.values() if isinstance(p, PatternAttr)]
        for pattern in patterns:
            if not isinstance(pattern, self.PATTERNS):
                kinds = one_of(f"#{kind.name}" for kind in self.PATTERNS)
                raise InvalidIR(f"{self.name} takes {kinds} patterns, not #{pattern.name}")
        registers = self.registers
        if len(patterns) != (count := len(self.operands) - len(registers)):
            raise InvalidIR(f"{self.name} has {len(patterns)} patterns but {count} buffers")
        if len(registers) not in self.REGISTERS or tuple(self.operands[count:]) != registers:
            raise InvalidIR(f"{self.name} takes {one_of(self.REGISTERS)} registers")
        for register in registers:
            register_of(register)
        if self.engine is not None and self.engine.data not in self.ENGINES:
            engines, asked = one_of(map(engine_name, self.ENGINES)), engine_name(self.engine.data)
            raise InvalidIR(f"{self.name} runs on the {engines} engine, not {asked}", "bad-engine")
        refs = dict(self.refs())
        for name, ref in refs.items():
            self._verify_place(name, ref)
        for name, ref in refs.items():
            self._verify_shape(name, ref, refs)
        self.verify_operands(refs)
        if self.SCALES and self.dialect_name() != LEVELS[0]:  # there, check-mx-scales says more
            self._verify_scales(refs)

    def _verify_scales(self, refs: Refs) -> None:
        for data, role in self.SCALES.items():
            scale, pattern = refs[role], refs[data].pattern
            wanted = scale_span(pattern.partitions), pattern.elements
            if scale.pattern.partitions < wanted[0] or scale.pattern.elements != wanted[1]:
                raise self.shape_error(role, scale, wanted, f"to scale {data}")

    def verify_operands(self, refs: Refs) -> None:
        """The op's own checks, beyond those that its roles declare."""

    def _verify_place(self, name: str, ref: Ref) -> None:
        buffer, allowed = buffer_of(ref.buffer), self.roles()[name].memories
        if buffer.memory not in allowed:
            mover = "dma_copy" if Memory.HBM is buffer.memory else "tensor_copy"
            fix = f"go through a tile in {allowed[0].name} with nisa.{mover}"
            raise InvalidIR(
                f"{ref.describe(name)} of {self.name} is in {buffer.memory.name}, but must be in "
                f"{one_of(memory.name for memory in allowed)}; {fix}",
                "wrong-memory",
            )
        ref.pattern.tile_in(buffer)

    def _verify_shape(self, name: str, ref: Ref, refs: Refs) -> None:
        shape, elements = self.roles()[name].shape, self.roles()[name].elements
        if shape is Shape.TALL:
            why = "for what it handles at once" if elements else f"to go with {next(iter(refs))}"
            self.require_elements(refs, name, elements, why)
        if shape in (Shape.OWN, Shape.TALL):
            return
        dst, found = refs["dst"], (ref.pattern.partitions, ref.pattern.elements)
        wanted = dst.pattern.partitions, 1 if shape is Shape.COLUMN else dst.pattern.elements
        if found != wanted:
            hint = (
                "; nothing broadcasts here, so use a stride-0 view, or tensor_scalar for a column"
                if shape is Shape.SAME and 1 in found
                else ""
            )
            raise self.shape_error(name, ref, wanted, f"to go with dst{hint}")

    def require_shape(self, name: str, ref: Ref, wanted: tuple[int, int], why: str) -> None:
        if (ref.pattern.partitions, ref.pattern.elements) != wanted:
            raise self.shape_error(name, ref, wanted, why)

    def require_elements(self, refs: Refs, name: str, elements: int | None, why: str) -> None:
        """An operand has the partitions of the first, and so many elements in each, or any."""
        partitions, ref = next(iter(refs.values())).pattern.partitions, refs[name]
        self.require_shape(name, ref, (partitions, elements or ref.pattern.elements), why)

    def require_whole_cores(self, ref: Ref) -> None:
        if (partitions := ref.pattern.partitions) % (group := COMMON.pool.partitions_per_core):
            message = f"{self.name} works on groups of {group} partitions"
            raise InvalidIR(f"{message}, but its tiles have {partitions}", "shape-mismatch")

    def require_same_dtype(self, refs: Refs, name: str) -> None:
        if (found := refs[name].dtype) is not (wanted := refs["dst"].dtype):
            message = f"{self.name} does not cast, but {refs[name].describe(name)} is {found}"
            raise InvalidIR(f"{message} and dst is {wanted}", "bad-dtype")

    def shape_error(self, name: str, ref: Ref, wanted: tuple[int, int], why: str) -> InvalidIR:
        return InvalidIR(
            f"{ref.describe(name)} of {self.name} has {ref.pattern.partitions} partitions of "
            f"{ref.pattern.elements} elements, but needs {wanted[0]} of {wanted[1]} {why}",
            "shape-mismatch",
        )

    @classmethod
    @cache
    def _positional(cls) -> tuple[str, ...]:
        definitions = cls.get_irdl_definition().properties
        return tuple(name for name in cls.roles() if not isinstance(definitions[name], OptionalDef))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parts: Parts = {}
        if 0 not in cls.REGISTERS:
            parts["registers"] = Registers(syntax.parse_values(parser))
        for name in cls._positional():
            if parts:
                parser.parse_punctuation(",", f" and the {name} operand")
            parts[name] = cls._parse_role(parser, name)
        named = [name for name in cls.property_names() if name not in parts]
        for name in cls.parse_setting_names(parser, named, after_operand=bool(parts)):
            if name in cls.roles():
                parser.parse_punctuation("=")
                parts[name] = cls._parse_role(parser, name)
            else:
                parts[name] = cls.parse_setting(parser, name)
        op = cls.of(**parts)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    @classmethod
    def _parse_role(cls, parser: Parser, name: str) -> Part:
        if (operand := parser.parse_optional_unresolved_operand()) is not None:
            buffer = syntax.resolve_buffer(parser, operand)
            return Ref(buffer, syntax.parse_pattern(parser, buffer, cls.PATTERNS))
        if not cls.roles()[name].may_be_constant:
            parser.raise_error(f"expected a buffer for {name}")
        return syntax.parse_value(parser, FloatAttr)

    def print(self, printer: Printer) -> None:
        refs, positional = dict(self.refs()), self._positional()
        named = [n for n in self.property_names() if n in self.properties and n not in positional]
        if self.takes_registers:
            printer.print_operands(self.registers)
        for position, name in enumerate((*positional, *named), self.takes_registers):
            printer.print_string(", " if position else " ")
            if name not in refs:
                self.print_setting(printer, name)
                continue
            if name not in positional:
                printer.print_string(f"{name} = ")
            syntax.print_pattern(printer, *refs[name], self.PATTERNS)
        printer.print_op_attributes(self.attributes)
