"""Aliases: buffers whose elements are found at run time.

An alias has the type of its source, so any instruction takes one, and static code pays nothing.
"""

from abc import ABC
from collections.abc import Iterator
from typing import Self

from xdsl.dialects.builtin import IntegerAttr, LocationAttr, MemRefType, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import syntax
from neuron_mlir.dialects.neuron.attributes import GuardsAttr
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.effects import ReadsRegister
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.patterns import TileAttr
from neuron_mlir.dialects.neuron.registers import RegisterType, register_of
from neuron_mlir.dialects.neuron.settings import SettingsOp


class AliasOp(SettingsOp, ABC):
    """xDSL puts a subclass's operands before its base's, so each alias declares both of its own."""

    result = result_def(MemRefType)

    @property
    def source(self) -> SSAValue:
        return self.operands[0]

    @property
    def address_register(self) -> SSAValue | None:
        """The register that holds the whole address of an operand on it, if one does."""
        return None

    @classmethod
    def of(
        cls, location: LocationAttr | None, source: SSAValue, by: SSAValue, **properties: Attribute
    ) -> Self:
        return cls.create(
            operands=[source, by],
            result_types=[source.type],
            properties=properties,
            location=location,
        )

    def verify_(self) -> None:
        if self.result.type != self.source.type:
            raise InvalidIR(f"{self.name} has the type of its source")
        if (inner := alias_of(self.source)) and not type(self) is type(inner) is OffsetOp:
            raise InvalidIR(f"{self.name} cannot apply to the result of {inner.name}", "bad-view")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = syntax.resolve_buffer(parser, parser.parse_unresolved_operand())
        parser.parse_punctuation(",")
        by = syntax.resolve_buffer(parser, parser.parse_unresolved_operand())
        op = cls.of(None, source, by, **cls.parse_rest(parser, by))
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    @classmethod
    def parse_rest(cls, parser: Parser, by: SSAValue) -> dict[str, Attribute]:
        names = cls.parse_setting_names(parser, cls._settings(), after_operand=True)
        return {name: cls.parse_setting(parser, name) for name in names}

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.source)
        printer.print_string(", ")
        self.print_by(printer)
        for name in filter(self.properties.__contains__, self._settings()):
            printer.print_string(", ")
            self.print_setting(printer, name)
        printer.print_op_attributes(self.attributes)

    def print_by(self, printer: Printer) -> None:
        printer.print_operand(self.operands[1])

    @classmethod
    def _settings(cls) -> list[str]:
        return [name for name in cls.property_names() if name != "pattern"]


class CountedOp(AliasOp, ABC):
    """A count above `most` leaves the author's view. That is an error, unless it is `lenient`."""

    most = opt_prop_def(IntegerAttr)
    lenient = opt_prop_def(UnitAttr)


@irdl_op_definition
class OffsetOp(CountedOp):
    """`%row = neuron.offset %a, %r, stride = 512`

    The buffer, `stride` bytes further on for each count that the register holds at this point.
    The count is unsigned. On chip it moves within the partitions.
    """

    name = "neuron.offset"
    buffer = operand_def(MemRefType)
    register = operand_def(RegisterType)
    stride = prop_def(IntegerAttr)
    traits = traits_def(ReadsRegister())

    def verify_(self) -> None:
        super().verify_()
        register_of(self.register)


class IndexedOp(CountedOp, ABC):
    """An alias by a tile of integers in SBUF, which is read when the instruction runs."""

    buffer = operand_def(MemRefType)
    index = operand_def(MemRefType)
    pattern = prop_def(TileAttr)
    guards = opt_prop_def(GuardsAttr)
    """What `lower-address-kinds` makes of `most`."""
    traits = traits_def(Pure())

    def verify_(self) -> None:
        super().verify_()
        index = buffer_of(self.index)
        self.pattern.tile_in(index)
        if index.memory is not Memory.SBUF:
            raise InvalidIR(f"an index is in SBUF, not in {index.memory.name}", "wrong-memory")
        if alias_of(self.index):
            raise InvalidIR("an index cannot itself be dynamic or indirect", "bad-view")
        if not self.pattern.dtype.is_integer:
            raise InvalidIR(f"an index holds integers, not {self.pattern.dtype}", "bad-dtype")

    @classmethod
    def parse_rest(cls, parser: Parser, by: SSAValue) -> dict[str, Attribute]:
        return {"pattern": syntax.parse_pattern(parser, by, [TileAttr])} | super().parse_rest(
            parser, by
        )

    def print_by(self, printer: Printer) -> None:
        syntax.print_pattern(printer, self.index, self.pattern, [TileAttr])


@irdl_op_definition
class IndirectOp(IndexedOp):
    """`%picked = neuron.indirect %t, %index[0:16, 0:4]`

    A pattern on it has one free dimension of stride 0, and its element i lies `list[i]` elements
    further on. Each group of G partitions (32 for the Tensor engine, else 16) has its own list,
    `list[i] = index[i % G, i // G]`.
    """

    name = "neuron.indirect"

    def verify_(self) -> None:
        super().verify_()
        if buffer_of(self.source).memory is Memory.HBM:
            raise InvalidIR("an indirect view is of a tile in SBUF or PSUM", "wrong-memory")


@irdl_op_definition
class RowsOp(IndexedOp):
    """`%rows = neuron.rows %table, %index[0:128, 0:1], stride = 512`, for DMA from or to HBM.

    A pattern on it has a first dimension of stride 0, and its entry i lies `list[i] * stride`
    bytes further on. The list is the index, column by column, read as unsigned.
    """

    name = "neuron.rows"
    stride = prop_def(IntegerAttr)

    def verify_(self) -> None:
        super().verify_()
        if buffer_of(self.source).memory is not Memory.HBM:
            raise InvalidIR("a vector_offset picks rows of a tensor in HBM", "wrong-memory")


def alias_of(buffer: SSAValue) -> AliasOp | None:
    owner = buffer.owner
    return owner if isinstance(owner, AliasOp) else None


def storage_of(buffer: SSAValue) -> SSAValue:
    """The buffer behind any aliases."""
    while (alias := alias_of(buffer)) is not None:
        buffer = alias.source
    return buffer


def names_of(buffer: SSAValue) -> Iterator[SSAValue]:
    """Itself, and each buffer that it was made from by an alias or by a view of upstream's."""
    yield buffer
    if isinstance(owner := buffer.owner, Operation) and owner.dialect_name() in (
        "neuron",
        "bir",
        "memref",
    ):
        for source in owner.operands[:1]:
            if isinstance(source.type, MemRefType):
                yield from names_of(source)
