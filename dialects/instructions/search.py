"""Matches and other searches."""

from typing import ClassVar

from xdsl.dialects.builtin import FloatAttr, IntegerAttr, UnitAttr
from xdsl.irdl import base, opt_prop_def, prop_def

from neuron_mlir.arch import Arch
from neuron_mlir.chip import search as chip
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.instructions.base import ChipInstruction, named
from neuron_mlir.dialects.instructions.encode import (
    Fields,
    dense_address,
    immediate_field,
    immediates,
    slots,
)
from neuron_mlir.dialects.instructions.restrictions import Rank
from neuron_mlir.dialects.instructions.rules import require_size, require_tag
from neuron_mlir.dialects.neuron.instruction import EngineState
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import SBUF_ONLY, Role, Shape, destination, source
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.search import KEYS, SEARCH_SIZES
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.fields import I32

MATCH_SLOTS = EngineState("the Vector engine's match keys and their indices")


class Max8(ChipInstruction):
    """dst = the eight largest elements of src, largest first."""

    NAMES: ClassVar = named("max8")
    SLOTS: ClassVar = slots(chip.MAX8, dst="dst", src="src")
    BACKWARDS: ClassVar = ("dst",)
    RESTRICTIONS: ClassVar = (Rank("src", 3), Rank("dst", 2))
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(KEYS)
    src = source(Shape.TALL)


class _Matching(ChipInstruction):
    ENGINES: ClassVar = chip.MATCH_VALUE_LOAD.engines
    STATE: ClassVar = (MATCH_SLOTS,)
    INDIVISIBLE: ClassVar[bool] = True


class FindIndex8(_Matching):
    """dst[k] = the first index at which data equals vals[k], or all ones.

    Equal values take successive indices.
    """

    NAMES: ClassVar = named("find_index8")
    SLOTS: ClassVar = slots(chip.FIND_INDEX8, dst="dst", data="src") | slots(
        chip.MATCH_VALUE_LOAD, vals="src"
    )
    BACKWARDS: ClassVar = ("vals",)
    RESTRICTIONS: ClassVar = (Rank("data", 3), Rank("vals", 3), Rank("dst", 2))
    dst = destination(KEYS)
    data = source(Shape.TALL)
    vals = source(KEYS)


class MatchReplace8(_Matching):
    """dst = data, with imm for the first element that equals each of the eight vals.

    Equal values take successive elements, from the last of vals back. `dst_idx` takes the index
    that each value replaced.
    """

    NAMES: ClassVar = named("match_replace8")
    NKI_ONLY: ClassVar = {"dst_idx": opt_prop_def(Role(True, Shape.TALL, elements=KEYS))}
    SLOTS: ClassVar = slots(chip.MATCH_REPLACE8, dst="dst", data="src") | slots(
        chip.MATCH_VALUE_LOAD, vals="src"
    )
    dst = destination()
    data = source()
    vals = source(KEYS)
    imm = prop_def(base(IntegerAttr) | base(FloatAttr))

    def check_target(self, refs: Refs, arch: Arch) -> None:
        if (
            "dst_idx" in refs and arch.generation < chip.DVE_READ_INDICES.generation
        ):  # it searches too
            require_size(self, refs, "data", SEARCH_SIZES)
        require_tag(refs, "dst_idx", chip.POSITION_TAGS)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return {"immediate": immediate_field(self, refs, "imm")[1]}


class ReadIndices(_Matching):
    """dst[k] = the index that vals[k] replaced in the last match_replace8, or all ones."""

    NAMES: ClassVar = named("read_indices", nki=None)
    SLOTS: ClassVar = slots(chip.DVE_READ_INDICES, dst="dst")
    BACKWARDS: ClassVar = ("dst",)
    dst = destination(KEYS)


class NonzeroWithCount(ChipInstruction):
    """dst = index_offset + the index of each nonzero of src, then padding_val, then their count.

    Only every 16th partition takes part.
    """

    NAMES: ClassVar = named("nonzero_with_count")
    SLOTS: ClassVar = slots(chip.NONZERO_WITH_COUNT, dst="dst", src="src")
    PARTIAL: ClassVar = ("dst",)
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN, SBUF_ONLY)
    src = source(Shape.OWN, SBUF_ONLY)
    index_offset = prop_def(IntegerAttr)
    padding_val = prop_def(IntegerAttr)

    def verify_operands(self, refs: Refs) -> None:
        src = refs["src"].pattern
        self.require_shape(
            "dst", refs["dst"], (src.partitions, src.elements + 1), "for src and a count"
        )

    def check_target(self, refs: Refs, arch: Arch) -> None:
        for name, constant in (
            ("index_offset", self.index_offset),
            ("padding_val", self.padding_val),
        ):
            if not I32.low <= constant.value.data <= I32.high:
                raise Error(
                    f"{name} is {constant.value.data}, which int32 cannot hold", "bad-argument"
                )

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        roles = {name: name for name in ("index_offset", "padding_val")}
        return immediates(self, refs, DType.int32, **roles)


class SequenceBounds(ChipInstruction):
    """dst = where each element's run of equal ids starts, then where each one's ends.

    Id 0 is padding, which starts at the number of elements and ends at -1.
    """

    NAMES: ClassVar = named("sequence_bounds")
    SLOTS: ClassVar = slots(chip.GET_SEQUENCE_BOUNDS, dst="dst", segment_ids="src")
    DENSE: ClassVar = ("dst",)
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN, SBUF_ONLY)
    segment_ids = source(Shape.OWN, SBUF_ONLY)

    def verify_operands(self, refs: Refs) -> None:
        count = refs["segment_ids"].pattern.elements
        self.require_shape("segment_ids", refs["segment_ids"], (1, count), "as one sequence")
        self.require_shape("dst", refs["dst"], (1, 2 * count), "for the starts and the ends")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        count = refs["segment_ids"].pattern.elements
        return {"dst": Tensor(dense_address(self, refs, "dst"), (1, 1, count), (count, 1, 2))}


class Topk(ChipInstruction):
    """The k largest of the first n elements of each snake of src, smallest first; their indices.

    A snake runs down 16 partitions, column by column. Each result is a snake too, at the start
    of a tile of k columns. With `descending`, the largest comes first.
    """

    NAMES: ClassVar = named("topk")
    SLOTS: ClassVar = slots(chip.TOPK, val_dst="dst", idx_dst="index_dst", src="src")
    RESTRICTIONS: ClassVar = (Rank("src", 2), Rank("val_dst", 2), Rank("idx_dst", 2))
    PARTIAL: ClassVar = ("val_dst", "idx_dst")
    INDIVISIBLE: ClassVar[bool] = True
    val_dst = destination(Shape.OWN, SBUF_ONLY)
    idx_dst = destination(Shape.OWN, SBUF_ONLY)
    src = source(Shape.TALL, SBUF_ONLY)
    n = prop_def(IntegerAttr)
    descending = opt_prop_def(UnitAttr)

    def verify_operands(self, refs: Refs) -> None:
        self.require_whole_cores(values := refs["val_dst"])
        self.require_elements(refs, "idx_dst", values.pattern.elements, "to go with val_dst")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        columns, size = refs["src"].pattern.elements, self.n.value.data
        if size not in (sizes := chip.topk_sizes(columns)):
            message = f"with {columns} columns of src, n is {sizes[0]} to {sizes[-1]}, not {size}"
            raise Error(message, "bad-argument")
        require_size(self, refs, "val_dst", chip.topk_results(size))

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return {"count": self.n.value.data, "descending": self.descending is not None}
