"""The forms of searches."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import FloatAttr, IntegerAttr, UnitAttr
from xdsl.irdl import base, opt_prop_def, prop_def

from neuron_mlir.chip.search import (
    GET_SEQUENCE_BOUNDS,
    MATCH_VALUE_LOAD,
    MAX8,
    NONZERO_WITH_COUNT,
    TOPK,
)
from neuron_mlir.dialects.neuron.instruction import (
    SBUF_ONLY,
    EngineState,
    Instruction,
    Ref,
    Shape,
    destination,
    source,
)
from neuron_mlir.numerics.search import KEYS

MATCH_SLOTS = EngineState("the Vector engine's match keys and their indices")

_EACH_KEY = "for the values that it handles at once"


class Max8(Instruction, ABC):
    """dst = the eight largest elements of src, largest first."""

    ENGINES: ClassVar = MAX8.engines
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN)
    src = source(Shape.OWN)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        self.require_elements(refs, "dst", KEYS, _EACH_KEY)
        self.require_elements(refs, "src", None, "to go with dst")


class _Matching(Instruction, ABC):
    ENGINES: ClassVar = MATCH_VALUE_LOAD.engines
    STATE: ClassVar = (MATCH_SLOTS,)
    INDIVISIBLE: ClassVar[bool] = True


class FindIndex8(_Matching, ABC):
    """dst[k] = the first index at which data equals vals[k], or all ones.

    Equal values take successive indices.
    """

    dst = destination(Shape.OWN)
    data = source(Shape.OWN)
    vals = source(Shape.OWN)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        for role in ("dst", "vals"):
            self.require_elements(refs, role, KEYS, _EACH_KEY)
        self.require_elements(refs, "data", None, "to go with dst")


class MatchReplace8(_Matching, ABC):
    """dst = data, with imm for the first element that equals each of the eight vals.

    Equal values take successive elements, from the last of vals back.
    """

    dst = destination()
    data = source()
    vals = source(Shape.OWN)
    imm = prop_def(base(IntegerAttr) | base(FloatAttr))

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        for role in filter(refs.__contains__, ("vals", "dst_idx")):
            self.require_elements(refs, role, KEYS, _EACH_KEY)


class ReadIndices(_Matching, ABC):
    """dst[k] = the index that vals[k] replaced in the last match_replace8, or all ones."""

    dst = destination(Shape.OWN)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        self.require_elements(refs, "dst", KEYS, _EACH_KEY)


class NonzeroWithCount(Instruction, ABC):
    """dst = index_offset + the index of each nonzero of src, then padding_val, then their count.

    Only every 16th partition takes part.
    """

    ENGINES: ClassVar = NONZERO_WITH_COUNT.engines
    PARTIAL: ClassVar = ("dst",)
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN, SBUF_ONLY)
    src = source(Shape.OWN, SBUF_ONLY)
    index_offset = prop_def(IntegerAttr)
    padding_val = prop_def(IntegerAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        src = refs["src"].pattern
        self.require_shape(
            "dst", refs["dst"], (src.partitions, src.elements + 1), "for src and a count"
        )


class SequenceBounds(Instruction, ABC):
    """dst = where each element's run of equal ids starts, then where each one's ends.

    Id 0 is padding, which starts at the number of elements and ends at -1.
    """

    ENGINES: ClassVar = GET_SEQUENCE_BOUNDS.engines
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN, SBUF_ONLY)
    segment_ids = source(Shape.OWN, SBUF_ONLY)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        count = refs["segment_ids"].pattern.elements
        self.require_shape("segment_ids", refs["segment_ids"], (1, count), "as one sequence")
        self.require_shape("dst", refs["dst"], (1, 2 * count), "for the starts and the ends")


class Topk(Instruction, ABC):
    """The k largest of the first n elements of each snake of src, smallest first; their indices.

    A snake runs down 16 partitions, column by column. Each result is a snake too, at the start
    of a tile of k columns. With `descending`, the largest comes first.
    """

    ENGINES: ClassVar = TOPK.engines
    PARTIAL: ClassVar = ("val_dst", "idx_dst")
    INDIVISIBLE: ClassVar[bool] = True
    val_dst = destination(Shape.OWN, SBUF_ONLY)
    idx_dst = destination(Shape.OWN, SBUF_ONLY)
    src = source(Shape.OWN, SBUF_ONLY)
    n = prop_def(IntegerAttr)
    descending = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        self.require_whole_cores(values := refs["val_dst"])
        self.require_elements(refs, "idx_dst", values.pattern.elements, "to go with val_dst")
        self.require_elements(refs, "src", None, "to go with val_dst")
