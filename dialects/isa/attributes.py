"""Wire values as attributes. Their text is that of `neuron-objdump`."""

from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.attributes import InlineAttr, parse_integers
from neuron_mlir.wire import addresses
from neuron_mlir.wire.addresses import AddressMode, Place
from neuron_mlir.wire.descriptors import Descriptor, Indirect, MxIndirect, MxTensor, Tensor
from neuron_mlir.wire.fields import Choice
from neuron_mlir.wire.formats import DTYPE
from neuron_mlir.wire.transfers import QUEUED_RANK, Side


def _parse_pair(parser: AttrParser) -> tuple[int, int]:
    with parser.in_angle_brackets():
        first = parser.parse_integer(allow_negative=False)
        parser.parse_punctuation(",")
        return first, parser.parse_integer(allow_negative=False)


def parse_optional_place(parser: AttrParser) -> int | None:
    """`sbuf<partition, byte>` or `psum<partition, byte>`, as an address."""
    start, memory = parser.pos, parser.parse_optional_keyword_in((Memory.SBUF, Memory.PSUM))
    if memory is None:
        return None
    place = Place(Memory(memory), *_parse_pair(parser))
    if addresses.place_of(place.address) != place:
        parser.raise_error(f"{place} is not an address", start)
    return place.address


def _parse_optional_register(parser: AttrParser) -> int | None:
    """`reg<number>`"""
    if not parser.parse_optional_keyword("reg"):
        return None
    with parser.in_angle_brackets():
        start, number = parser.pos, parser.parse_integer(allow_negative=False)
        if number >= COMMON.num_registers:
            parser.raise_error(f"an engine has {COMMON.num_registers} registers", start)
        return number


def _parse_optional_variable(parser: AttrParser) -> tuple[int, int] | None:
    """`var<id, byte>` or a place in SBUF, as a variable id and an offset."""
    if parser.parse_optional_keyword("var"):
        return _parse_pair(parser)
    address = parse_optional_place(parser)
    return None if address is None else (addresses.SBUF_VARIABLE, address)


def parse_addr4(parser: AttrParser) -> int:
    """A place, `reg<number>`, or any number."""
    if (register := _parse_optional_register(parser)) is not None:
        return addresses.with_mode(AddressMode.REGISTER, register)
    address = parse_optional_place(parser)
    return parser.parse_integer(allow_negative=False) if address is None else address


def parse_addr8(parser: AttrParser) -> int:
    """`var<id, byte>`, `table<entry, byte>`, `table<entry, reg<number>>`, SBUF, or a number."""
    if not (word := parser.parse_optional_keyword_in(("var", "table"))):
        address = parse_optional_place(parser)
        return (
            parser.parse_integer()
            if address is None
            else addresses.variable_address(addresses.SBUF_VARIABLE, address)
        )
    with parser.in_angle_brackets():
        variable = parser.parse_integer(allow_negative=False)
        parser.parse_punctuation(",")
        if (register := _parse_optional_register(parser)) is not None:
            return addresses.table_address(
                variable, register, addresses.Marker.TABLE_REGISTER_OFFSET
            )
        address_of = addresses.variable_address if word == "var" else addresses.table_address
        return address_of(variable, parser.parse_integer(allow_negative=False))


def parse_choice(parser: AttrParser, kind: Choice) -> int:
    """A member's name, or any number."""
    if (name := parser.parse_optional_keyword_in(kind.values)) is not None:
        return int(kind.values[name])
    if (number := parser.parse_optional_integer()) is None:
        parser.raise_error(f"expected {one_of(kind.values)}")
    return number


def _parse_dimensions(parser: AttrParser) -> tuple[tuple[int, ...], tuple[int, ...]]:
    parser.parse_keyword("step")
    steps = parse_integers(parser)
    parser.parse_keyword("num")
    counts = parse_integers(parser)
    if len(steps) != len(counts):
        parser.raise_error("expected as many counts as steps")
    return steps, counts


@irdl_attr_definition
class DescriptorAttr(InlineAttr[Descriptor]):
    """Where an operand lies. Dimensions are listed innermost first.

    sbuf<0, 0x4000> step [1, 128] num [64, 2]
    sbuf<0, 0x4000> index sbuf<0, 0x5000> num 16
    sbuf<0, 0x4000> scale sbuf<0, 0x6000> + 4 step 1 num 512
    sbuf<0, 0x4000> scale sbuf<0, 0x6000> + 4 index sbuf<0, 0x5000> num 512
    """

    name = "isa.descriptor"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> Descriptor:
        def parse_size() -> int:
            parser.parse_keyword("num")
            return parser.parse_integer(allow_negative=False)

        address = parse_addr4(parser)
        if parser.parse_optional_keyword("index"):
            return Indirect(address, parse_addr4(parser), parse_size())
        if not parser.parse_optional_keyword("scale"):
            return Tensor(address, *_parse_dimensions(parser))
        scale = parse_addr4(parser)
        parser.parse_punctuation("+")
        partition = parser.parse_integer(allow_negative=False)
        if parser.parse_optional_keyword("index"):
            return MxIndirect(address, scale, partition, parse_addr4(parser), parse_size())
        parser.parse_keyword("step")
        return MxTensor(address, scale, partition, parser.parse_integer(), parse_size())

    def inline(self) -> str:
        return str(self.data)


@irdl_attr_definition
class SideAttr(InlineAttr[Side]):
    """`bf16 var<1, 0x0> run 1024 step [8192] num [128]`: one side of a queued transfer."""

    name = "isa.side"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> Side:
        dtype = parse_choice(parser, DTYPE)
        start = parser.expect(lambda: _parse_optional_variable(parser), "expected var<...> or sbuf")
        parser.parse_keyword("run")
        run = parser.parse_integer(allow_negative=False)
        steps, counts = _parse_dimensions(parser)
        if len(steps) > QUEUED_RANK:
            parser.raise_error(f"a queued transfer repeats in at most {QUEUED_RANK} dimensions")
        return Side(*start, dtype, run, steps, counts)

    def inline(self) -> str:
        return str(self.data)


@irdl_attr_definition
class UsesAttr(InlineAttr[tuple[int, ...]]):
    """`[8, 17]`: bundles, each as 8 times its place in its stream, plus its engine's ordinal."""

    name = "isa.uses"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> tuple[int, ...]:
        return parse_integers(parser)

    def inline(self) -> str:
        return str(list(self.data))
