"""Wire values as attributes. Their text is that of `neuron-objdump`."""

from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.attributes import InlineAttr, parse_integers
from neuron_mlir.wire.addresses import SBUF_VARIABLE, Place, place_of
from neuron_mlir.wire.descriptors import Tensor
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
    if place_of(place.address) != place:
        parser.raise_error(f"{place} is not an address", start)
    return place.address


def parse_optional_variable(parser: AttrParser) -> tuple[int, int] | None:
    """`var<id, byte>` or a place in SBUF, as a variable id and an offset."""
    if parser.parse_optional_keyword("var"):
        return _parse_pair(parser)
    address = parse_optional_place(parser)
    return None if address is None else (SBUF_VARIABLE, address)


def parse_addr4(parser: AttrParser) -> int:
    address = parse_optional_place(parser)
    return parser.parse_integer(allow_negative=False) if address is None else address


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
class DescriptorAttr(InlineAttr[Tensor]):
    """`sbuf<0, 0x4000> step [1, 128] num [64, 2]`, innermost dimension first."""

    name = "isa.descriptor"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> Tensor:
        return Tensor(parse_addr4(parser), *_parse_dimensions(parser))

    def inline(self) -> str:
        return str(self.data)


@irdl_attr_definition
class SideAttr(InlineAttr[Side]):
    """`bf16 var<1, 0x0> run 1024 step [8192] num [128]`: one side of a queued transfer."""

    name = "isa.side"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> Side:
        dtype = parse_choice(parser, DTYPE)
        start = parser.expect(lambda: parse_optional_variable(parser), "expected var<...> or sbuf")
        parser.parse_keyword("run")
        run = parser.parse_integer(allow_negative=False)
        steps, counts = _parse_dimensions(parser)
        if len(steps) > QUEUED_RANK:
            parser.raise_error(f"a queued transfer repeats in at most {QUEUED_RANK} dimensions")
        return Side(*start, dtype, run, steps, counts)

    def inline(self) -> str:
        return str(self.data)
