"""Enumerations and numbers as attributes. Equal values share one attribute, which is faster."""

import math
import struct
from abc import abstractmethod
from collections.abc import Mapping
from enum import StrEnum, auto
from functools import cache, lru_cache
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from xdsl.dialects.builtin import (
    BoolAttr,
    DenseArrayBase,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    f32,
    i64,
)
from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from neuron_mlir.arch import DATAPATH_ENGINES, EngineType
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.caching import NominalMeta, identity_cache
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.wire.collectives import RankLists
from neuron_mlir.wire.enums import Chaining, CollectiveType
from neuron_mlir.wire.guards import Guard

_T = TypeVar("_T")


class InlineAttr(Data[_T], metaclass=NominalMeta):
    """An attribute whose text between the angle brackets also serves, bare, in custom syntax."""

    @classmethod
    def of(cls, data: _T) -> Self:
        interned: Self = _interned(cls, data)
        return interned

    def __post_init__(self) -> None:
        """None of them has anything to verify by itself, and xDSL is slow to find that out."""

    @classmethod
    @abstractmethod
    def parse_inline(cls, parser: AttrParser) -> _T: ...

    @abstractmethod
    def inline(self) -> str: ...

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> _T:
        with parser.in_angle_brackets():
            return cls.parse_inline(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.inline()}>")


@lru_cache(65536, typed=True)
def _interned(kind: Any, data: Any) -> Any:
    return kind(data)


class KeywordAttr(InlineAttr[_T]):
    """One of a fixed set of values, each written as a word."""

    KEYWORDS: ClassVar[Mapping[str, Any]]

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> _T:
        word = parser.parse_optional_keyword_in(cls.KEYWORDS)
        if word is None:
            parser.raise_error(f"expected {one_of(cls.KEYWORDS)}")
        value: _T = cls.KEYWORDS[word]
        return value

    def inline(self) -> str:
        return next(word for word, value in self.KEYWORDS.items() if value == self.data)


@irdl_attr_definition
class AluOpAttr(KeywordAttr[AluOp]):
    """An operator of the ALU, as `nki.language` names it."""

    name = "neuron.alu"
    KEYWORDS = AluOp.__members__


@irdl_attr_definition
class ActivationAttr(KeywordAttr[Activation]):
    """A function of the Scalar engine, as `nki.language` names it."""

    name = "neuron.activation"
    KEYWORDS = Activation.__members__


@irdl_attr_definition
class CommandAttr(KeywordAttr[AccumulatorCommand]):
    """What an instruction does with its engine's accumulator."""

    name = "neuron.reduce_cmd"
    KEYWORDS = AccumulatorCommand.__members__


def engine_name(engine: EngineType) -> str:
    """An engine as `nki.isa.engine` and the IR spell it."""
    return engine.external_name.lower()


@irdl_attr_definition
class EngineAttr(KeywordAttr[EngineType]):
    """The engine that runs an instruction."""

    name = "neuron.engine"
    KEYWORDS: ClassVar = {engine_name(engine): engine for engine in DATAPATH_ENGINES}


class DgeMode(StrEnum):
    """Who builds a transfer's descriptors."""

    none = auto()
    """The runtime, ahead of time: the transfer waits in a queue."""
    swdge = auto()
    """GpSimd, from the bundle."""
    hwdge = auto()
    """A hardware block that the Sync or Scalar engine drives, from the bundle."""

    @property
    def engines(self) -> tuple[EngineType, ...]:
        """The engines that can start such a transfer, the usual one first."""
        if self is DgeMode.hwdge:
            return EngineType.SP, EngineType.ACTIVATION
        return (EngineType.POOL if self is DgeMode.swdge else EngineType.SP,)


@irdl_attr_definition
class DgeModeAttr(KeywordAttr[DgeMode]):
    """Who builds a transfer's descriptors: the runtime, GpSimd or a hardware block."""

    name = "neuron.dge_mode"
    KEYWORDS = DgeMode.__members__


class PerfMode(StrEnum):
    """Two names for multiplying two rows at once. Chips before gen3 know only the first."""

    double_row = auto()
    double_row_gen3 = auto()


@irdl_attr_definition
class PerfModeAttr(KeywordAttr[PerfMode]):
    """A matmul mode in which each partition holds two rows of the contraction."""

    name = "neuron.perf_mode"
    KEYWORDS = PerfMode.__members__


@irdl_attr_definition
class CollectiveTypeAttr(KeywordAttr[CollectiveType]):
    """Which collective an op is."""

    name = "neuron.collective"
    KEYWORDS: ClassVar = {
        kind.name: kind
        for kind in CollectiveType
        if kind not in (CollectiveType.invalid, CollectiveType.permute_reduce)
    }


@irdl_attr_definition
class ChainingAttr(KeywordAttr[Chaining]):
    """A collective's place among those that one call makes."""

    name = "neuron.chaining"
    KEYWORDS = Chaining.__members__


@irdl_attr_definition
class RankListsAttr(InlineAttr[RankLists]):
    """`[[0, 1], [2, 3]]`: replica groups, or the (source, target) pairs of a permute."""

    name = "neuron.ranks"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> RankLists:
        square = parser.Delimiter.SQUARE
        return tuple(parser.parse_comma_separated_list(square, lambda: parse_integers(parser)))

    def inline(self) -> str:
        return str(list(map(list, self.data)))


_UNIT = UnitAttr()


def flag(is_set: object) -> UnitAttr | None:
    return _UNIT if is_set else None


@cache
def boolean(value: bool) -> BoolAttr:
    return BoolAttr.from_bool(value)


@lru_cache(65536)
def integer(value: int) -> IntegerAttr:
    return IntegerAttr(int(value), i64)


@lru_cache(16384)
def integers(values: tuple[int, ...]) -> DenseArrayBase:
    return DenseArrayBase.from_list(i64, values)


@identity_cache
def integers_of(attribute: DenseArrayBase[Any]) -> tuple[int, ...]:
    return tuple(map(int, attribute.get_values()))


def immediate(value: float) -> IntegerAttr | FloatAttr:
    """A constant operand: an int exactly, anything else as the float32 that hardware takes."""
    if isinstance(value, int) and value.bit_length() < 64:
        return integer(value)
    with np.errstate(over="ignore"):
        return _float(np.float32(value).tobytes())  # keyed by bits, which tell -0.0 from 0.0


@lru_cache(4096)
def _float(bits: bytes) -> FloatAttr:
    return FloatAttr(struct.unpack("=f", bits)[0], f32)


def immediate_value(attribute: Attribute) -> float:
    assert isinstance(attribute, IntegerAttr | FloatAttr)
    value: float = attribute.value.data
    return value


def show_number(value: float) -> str:
    """The shortest text that reads back as the same int or float32."""
    if isinstance(value, int) or not math.isfinite(value):
        return str(value)
    text = str(np.float32(value))
    return text if "." in text else text.replace("e", ".0e")


def parse_number(parser: AttrParser) -> float:
    sign = -1 if parser.parse_optional_punctuation("-") else 1
    if word := parser.parse_optional_keyword_in(("inf", "nan")):
        return sign * float(word)
    return sign * parser.parse_number()


def parse_integers(parser: AttrParser) -> tuple[int, ...]:
    """`[1, 2, 3]`"""
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer))


@irdl_attr_definition
class GuardsAttr(InlineAttr[tuple[Guard, ...]]):
    """`[fault above 3 to 99 of "x"]`: the counts that are wrong, or only `suspect`.

    With `at ADDRESS`, a guard watches the index that lies there.
    """

    name = "neuron.guards"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> tuple[Guard, ...]:
        def after(keyword: str) -> int:
            parser.parse_keyword(keyword)
            return parser.parse_integer()

        def parse_guard() -> Guard:
            is_fault = parser.parse_keyword_in(("fault", "suspect")) == "fault"
            most, last, _ = after("above"), after("to"), parser.parse_keyword("of")
            guard = Guard(most, last, is_fault, parser.parse_str_literal())
            has_index = parser.parse_optional_keyword("at")
            return guard._replace(address=parser.parse_integer()) if has_index else guard

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_guard))

    def inline(self) -> str:
        shown = (
            f"{'fault' if is_fault else 'suspect'} above {most} to {last} of {StringAttr(tensor)}"
            + ("" if index is None else f" at {index:#x}")
            for most, last, is_fault, tensor, index in self.data
        )
        return f"[{', '.join(shown)}]"
