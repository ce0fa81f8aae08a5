"""The custom syntax that the ops of `nki`, `penguin` and `bir` share.

    nki.tensor_scalar %dst, %data[0:128, 0:64], op0 = multiply, operand0 = 0.5, reverse0

Tensors come first, in order. Then follow `name = value` pairs, and flags by name. A tensor is
`%buffer` for the whole of it, `%buffer[a:b, ...]` for a box, or `%buffer<pattern>`.
Registers go in parentheses after the name: `nki.register_load(%r), %t[0:1, 0:1]`.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr, StringAttr, UnitAttr, i1
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.dialects.neuron import attributes
from neuron_mlir.dialects.neuron.attributes import InlineAttr
from neuron_mlir.dialects.neuron.buffers import Buffer, buffer_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.patterns import Pattern, SplitPatternAttr, ViewAttr, join_tile
from neuron_mlir.numerics.views import View


def parse_value(parser: Parser, kind: type[Attribute]) -> Attribute:
    """Parse the bare form of an attribute of this class."""
    if issubclass(kind, InlineAttr):
        return kind.of(kind.parse_inline(parser))
    if kind is DenseArrayBase:
        return attributes.integers(attributes.parse_integers(parser))
    if kind is StringAttr:
        return StringAttr(parser.parse_str_literal())
    if (truth := parser.parse_optional_boolean()) is not None:
        return attributes.boolean(truth)
    return attributes.immediate(attributes.parse_number(parser))


def print_value(printer: Printer, value: Attribute) -> None:
    if isinstance(value, InlineAttr):
        printer.print_string(value.inline())
    elif isinstance(value, DenseArrayBase):
        printer.print_string(str(list(value.get_values())))
    elif isinstance(value, IntegerAttr) and value.type == i1:
        printer.print_string("true" if value.value.data else "false")
    elif isinstance(value, IntegerAttr | FloatAttr):
        printer.print_string(attributes.show_number(value.value.data))
    else:
        printer.print_attribute(value)


def parse_setting(parser: Parser, kind: type[Attribute]) -> Attribute:
    """Parse what follows a property's name: nothing for a flag, else `= value`."""
    if kind is UnitAttr:
        return UnitAttr()
    parser.parse_punctuation("=")
    return parse_value(parser, kind)


def print_setting(printer: Printer, name: str, value: Attribute) -> None:
    printer.print_string(name)
    if not isinstance(value, UnitAttr):
        printer.print_string(" = ")
        print_value(printer, value)


def resolve_buffer(parser: Parser, operand: UnresolvedOperand) -> SSAValue:
    """A buffer is defined before it is used, so its uses need not repeat its type."""
    defined = parser.ssa_values.get(operand.operand_name)
    if not defined:
        parser.raise_error(f"%{operand.operand_name} is not defined above this", operand.span)
    return parser.resolve_operand(operand, defined[0].type)


def parse_values(parser: Parser) -> list[SSAValue]:
    """`(%a, %b)`"""
    return parser.parse_comma_separated_list(
        parser.Delimiter.PAREN, lambda: resolve_buffer(parser, parser.parse_unresolved_operand())
    )


def parse_pattern(parser: Parser, value: SSAValue, kinds: Sequence[type[Pattern]]) -> Pattern:
    """Parse what follows `%buffer`. The first of `kinds` is the level's usual one."""
    start = parser.pos
    try:
        for kind in kinds[1:]:
            if parser.parse_optional_keyword(_keyword(kind)):
                return kind.of(kind.parse_parameter(parser))
        if parser.parse_optional_punctuation("<"):
            pattern = kinds[0].of(kinds[0].parse_inline(parser))
            parser.parse_punctuation(">")
            return pattern
        buffer = buffer_of(value)
        return kinds[0].from_view(_parse_box(parser, buffer), buffer)
    except InvalidIR as reason:
        parser.raise_error(str(reason), start)


def print_pattern(
    printer: Printer, value: SSAValue, pattern: Pattern, kinds: Sequence[type[Pattern]]
) -> None:
    printer.print_operand(value)
    if type(pattern) is not kinds[0]:
        printer.print_string(f" {_keyword(type(pattern))}<{pattern.inline()}>")
    elif (box := _show_box(pattern, buffer_of(value))) is not None:
        printer.print_string(box)
    else:
        printer.print_string(f"<{pattern.inline()}>")


def _keyword(kind: type[Pattern]) -> str:
    """Marks a pattern that is not of the level's usual kind, as in `%a tile<...>`."""
    return kind.name.partition(".")[2]


def _parse_box(parser: Parser, buffer: Buffer) -> View:
    def parse_slice() -> slice:
        start = parser.parse_integer(allow_negative=False)
        parser.parse_punctuation(":")
        return slice(start, parser.parse_integer(allow_negative=False))

    start = parser.pos
    slices = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, parse_slice)
    if slices is None:
        return buffer.whole
    if len(slices) != len(buffer.shape) or not _fits(slices, buffer):
        shape = ", ".join(f"0:{size}" for size in buffer.shape)
        parser.raise_error(f"expected non-empty ranges within [{shape}]", start)
    return _box(slices, buffer)


def box_of(buffer: Buffer, slices: Sequence[slice]) -> View:
    """What `%buffer[a:b, ...]` names. As in Python, ends and trailing slices may be left out."""
    given = [*slices, *[slice(None)] * (len(buffer.shape) - len(slices))]
    if len(given) == len(buffer.shape) and all(type(s) is slice and not s.step for s in given):
        pairs = zip(given, buffer.shape, strict=True)
        closed = [slice(s.start or 0, size if s.stop is None else s.stop) for s, size in pairs]
        if _fits(closed, buffer):
            return _box(closed, buffer)
    message = f"expected non-empty slices with no step within {list(buffer.shape)}"
    raise Error(f"{message}, not {list(slices)}", "bad-view", caller())


def _fits(slices: Sequence[slice], buffer: Buffer) -> bool:
    return all(0 <= s.start < s.stop <= n for s, n in zip(slices, buffer.shape, strict=True))


def _box(slices: Sequence[slice], buffer: Buffer) -> View:
    strides = buffer.whole.strides
    offset = sum(s.start * stride for s, stride in zip(slices, strides, strict=True))
    return View(buffer.dtype, offset, tuple(s.stop - s.start for s in slices), strides)


def _show_box(pattern: Pattern, buffer: Buffer) -> str | None:
    """The short form of `pattern`, if one reads back as exactly that."""
    if isinstance(pattern, SplitPatternAttr):
        view = join_tile(pattern.data, buffer)
    else:
        assert isinstance(pattern, ViewAttr)
        view = pattern.data
    if len(view.shape) != len(buffer.shape):
        return None
    starts = [view.offset // stride % n for n, stride in buffer.whole.dims]
    slices = [slice(start, start + n) for start, n in zip(starts, view.shape, strict=True)]
    if not _fits(slices, buffer) or pattern.from_view(_box(slices, buffer), buffer) != pattern:
        return None
    ranges = ", ".join(f"{s.start}:{s.stop}" for s in slices)
    return "" if view.shape == buffer.shape else f"[{ranges}]"
