"""A base for ops whose properties are written as `name = value` pairs."""

from abc import ABC
from collections.abc import Iterable
from functools import cache
from typing import Self

from xdsl.ir import Attribute
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer

from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron import syntax
from neuron_mlir.dialects.neuron.caching import NominalMeta

_PRINTED_LAST = (
    "most",
    "lenient",
    "guards",
    "engine",
    "event",
    "after",
    "templates",
    "wait",
    "signal",
    "bytes",
)


class SettingsOp(IRDLOperation, ABC, metaclass=NominalMeta):
    __hash__ = object.__hash__  # by identity as xDSL's is, but without a call into Python

    def __post_init__(self) -> None:
        if self._has_defaults():  # few ops have, and xDSL would search on every creation
            super().__post_init__()  # type: ignore[no-untyped-call]

    @classmethod
    @cache
    def _has_defaults(cls) -> bool:
        definition = cls.get_irdl_definition()
        parts = (*definition.properties.values(), *definition.attributes.values())
        return any(part.default_value is not None for part in parts)

    @classmethod
    @cache
    def property_names(cls) -> tuple[str, ...]:
        """In the order of definition, base classes first, with placement details at the end."""
        accessors = cls.get_irdl_definition().accessor_names
        defined = (name for base in reversed(cls.__mro__) for name in vars(base))
        names = dict.fromkeys(accessors[name][0] for name in defined if name in accessors)
        late = {name: position for position, name in enumerate(_PRINTED_LAST, 1)}
        return tuple(sorted(names, key=lambda name: late.get(name, 0)))

    @classmethod
    def parse_setting(cls, parser: Parser, name: str) -> Attribute:
        bases = cls.get_irdl_definition().properties[name].constr.get_bases()
        assert bases, f"{cls.name}.{name} needs a constraint that names an attribute class"
        return syntax.parse_setting(parser, next(iter(bases)))

    def print_setting(self, printer: Printer, name: str) -> None:
        syntax.print_setting(printer, name, self.properties[name])

    @classmethod
    def parse_setting_names(
        cls, parser: Parser, allowed: Iterable[str], *, after_operand: bool
    ) -> Iterable[str]:
        """Yield each name of a comma-separated list; the caller parses what follows it."""
        remaining = list(allowed)
        if not after_operand and (first := parser.parse_optional_keyword_in(remaining)):
            remaining.remove(first)
            yield first
        elif not after_operand:
            return
        while parser.parse_optional_punctuation(","):
            name = parser.parse_optional_keyword_in(remaining)
            if name is None:
                parser.raise_error(f"expected {one_of(remaining or ['the end of the op'])}")
            remaining.remove(name)
            yield name

    @classmethod
    def parse_settings(cls, parser: Parser) -> dict[str, Attribute]:
        names = cls.parse_setting_names(parser, cls.property_names(), after_operand=False)
        return {name: cls.parse_setting(parser, name) for name in names}

    def print_settings(self, printer: Printer) -> None:
        present = (name for name in self.property_names() if name in self.properties)
        for position, name in enumerate(present):
            printer.print_string(", " if position else " ")
            self.print_setting(printer, name)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = cls.parse_settings(parser)
        return cls.create(properties=properties, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        self.print_settings(printer)
        printer.print_op_attributes(self.attributes)
