"""The ops that hold a core's streams, and what the manifest says beside them."""

from abc import ABC
from typing import Self, cast

from xdsl.dialects.builtin import (
    DenseArrayBase,
    IntegerAttr,
    LocationAttr,
    MemRefType,
    StringAttr,
    UnitAttr,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, NoTerminator

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.isa.attributes import SideAttr, UsesAttr
from neuron_mlir.dialects.neuron import EngineAttr, GuardsAttr, RankListsAttr, buffer_of, syntax
from neuron_mlir.dialects.neuron.attributes import flag, integers, integers_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.settings import SettingsOp
from neuron_mlir.numerics.dtypes import FP8_FORMS, DType
from neuron_mlir.wire.activation_tables import ALL_SETS
from neuron_mlir.wire.transfers import Transfer
from neuron_mlir.wire.upgrades import VERSION


class _Container(SettingsOp, ABC):
    """`op(%operands) settings { body }`"""

    body = region_def("single_block")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN,
            lambda: syntax.resolve_buffer(parser, parser.parse_unresolved_operand()),
        )
        properties = cls.parse_settings(parser)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        body = parser.parse_region()
        return cls.create(
            operands=operands or (),
            properties=properties,
            attributes=attributes.data if attributes else {},
            regions=[body if body.blocks else Region(Block())],
        )

    def print(self, printer: Printer) -> None:
        if self.operands:
            printer.print_operands(self.operands)
        self.print_settings(printer)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_empty_block=False)


@irdl_op_definition
class ProgramOp(_Container):
    """A core's streams and queues. Its operands are the variables, numbered from 1.

    isa.program(%a, %out) activation_sets = [6], version = 2 { isa.stream engine = sync { ... } }

    `table` lists the variable that each `table<entry, ...>` address names. Without a `version`, it
    is of version 1, which the first pass that meets it upgrades.
    """

    name = "isa.program"
    variables = var_operand_def(MemRefType)
    activation_sets = opt_prop_def(DenseArrayBase)
    fp8_form = opt_prop_def(StringAttr)
    table = opt_prop_def(DenseArrayBase)
    version = opt_prop_def(IntegerAttr)
    traits = traits_def(NoTerminator(), HasParent(FuncOp))

    @property
    def streams(self) -> list["StreamOp"]:
        return [op for op in self.body.ops if isinstance(op, StreamOp)]

    @property
    def queues(self) -> list["QueueOp"]:
        return [op for op in self.body.ops if isinstance(op, QueueOp)]

    @property
    def tiles(self) -> list["TileOp"]:
        return [op for op in self.body.ops if type(op) is TileOp]

    @property
    def guards(self) -> list["GuardOp"]:
        return [op for op in self.body.ops if type(op) is GuardOp]

    @property
    def replica_groups(self) -> list["GroupsOp"]:
        return [op for op in self.body.ops if type(op) is GroupsOp]

    @property
    def sets(self) -> tuple[int, ...]:
        return () if self.activation_sets is None else integers_of(self.activation_sets)

    @property
    def entries(self) -> tuple[int, ...]:
        return () if self.table is None else integers_of(self.table)

    def verify_(self) -> None:
        if self.version is not None and self.version.value.data != VERSION:
            raise InvalidIR(f"this release reads version {VERSION}, or a program without a version")
        in_hbm = all(buffer_of(variable).memory is Memory.HBM for variable in self.variables)
        if not in_hbm or len(set(self.variables)) != len(self.variables):
            raise InvalidIR("the variables of a program are distinct HBM buffers")
        engines = {stream.properties.get("engine") for stream in self.streams}
        names = {queue.properties.get("name") for queue in self.queues}
        tables = [*self.tiles, *self.guards, *self.replica_groups]
        if len(engines) + len(names) + len(tables) != len(self.body.block.ops):
            raise InvalidIR("a program holds one stream per engine, and queues of distinct names")
        if not ALL_SETS.issuperset(self.sets):
            raise InvalidIR(f"activation sets are 0 to {max(ALL_SETS)}, unlike {list(self.sets)}")
        if self.fp8_form and self.fp8_form.data not in FP8_FORMS:
            raise InvalidIR(f"fp8_form is {one_of(FP8_FORMS)}, not {self.fp8_form.data}")


@irdl_op_definition
class StreamOp(_Container):
    """The bundles of one engine, in order."""

    name = "isa.stream"
    engine = prop_def(EngineAttr)
    traits = traits_def(NoTerminator(), HasParent(ProgramOp))

    @property
    def program(self) -> ProgramOp:
        return cast(ProgramOp, self.parent_op())

    def verify_(self) -> None:
        for op in self.body.ops:
            if not op.has_trait(HasParent(StreamOp), value_if_unregistered=False):
                raise InvalidIR(f"a stream holds bundles, not {op.name}")


@irdl_op_definition
class QueueOp(_Container):
    """The transfers that `isa.dma_trigger` starts. Transfer k posts to semaphores[k % len]."""

    name = "isa.queue"
    label = prop_def(StringAttr, prop_name="name")
    semaphores = prop_def(DenseArrayBase)
    traits = traits_def(NoTerminator(), HasParent(ProgramOp))

    @property
    def descriptors(self) -> list["TransferOp"]:
        return [op for op in self.body.ops if isinstance(op, TransferOp)]

    def verify_(self) -> None:
        semaphores = integers_of(self.semaphores)
        if not semaphores or not set(semaphores) <= set(range(COMMON.num_semaphores)):
            raise InvalidIR(f"a queue needs semaphores from 0 to {COMMON.num_semaphores - 1}")
        for op in self.body.ops:
            if not isinstance(op, TransferOp):
                raise InvalidIR(f"a queue holds transfers, not {op.name}")
            if op.continues and op.prev_op is None:
                raise InvalidIR("the first transfer of a queue has none to continue")


@irdl_op_definition
class TransferOp(SettingsOp):
    """`isa.transfer src = fp32 var<1, 0x0> run 64 step [] num [], dst = ...`

    With `transpose = [rows, columns]`, the elements are a series of such tiles, and each is
    transposed; a third size may stand between the two. With `adds`, they are added to the
    destination. With `continues`, it is a further descriptor of the transfer before it.
    """

    name = "isa.transfer"
    src = prop_def(SideAttr)
    dst = prop_def(SideAttr)
    transpose = opt_prop_def(DenseArrayBase)
    adds = opt_prop_def(UnitAttr)
    continues = opt_prop_def(UnitAttr)
    traits = traits_def(HasParent(QueueOp))

    @classmethod
    def of(
        cls, transfer: Transfer, location: LocationAttr | None = None, *, continues: bool = False
    ) -> Self:
        src, dst, transpose, adds = transfer
        given = {
            "src": SideAttr(src),
            "dst": SideAttr(dst),
            "transpose": integers(transpose) if transpose else None,
            "adds": flag(adds),
            "continues": flag(continues),
        }
        properties = {name: value for name, value in given.items() if value is not None}
        return cls.create(properties=properties, location=location)

    @property
    def transfer(self) -> Transfer:
        transpose = () if self.transpose is None else integers_of(self.transpose)
        return Transfer(self.src.data, self.dst.data, transpose, self.adds is not None)


@irdl_op_definition
class GroupsOp(SettingsOp):
    """`isa.groups ranks = [[0, 1], [2, 3]]`: what a `group_id` names. They count from 0."""

    name = "isa.groups"
    ranks = prop_def(RankListsAttr)
    traits = traits_def(HasParent(ProgramOp))


@irdl_op_definition
class TileOp(SettingsOp):
    """`isa.tile name = "x", partitions = [0, 8], span = [16384, 16448], reads = [8], writes = [9]`

    Where a tile lies, in SBUF unless it says `psum`, for reports only. Its elements are of
    `dtype` and count from the byte `origin`; by default they are the bytes of its span.
    """

    name = "isa.tile"
    label = opt_prop_def(StringAttr, prop_name="name")
    psum = opt_prop_def(UnitAttr)
    manual = opt_prop_def(UnitAttr)
    partitions = prop_def(DenseArrayBase)
    span = prop_def(DenseArrayBase)
    origin = opt_prop_def(IntegerAttr)
    dtype = opt_prop_def(StringAttr)
    reads = prop_def(UsesAttr)
    writes = prop_def(UsesAttr)
    traits = traits_def(HasParent(ProgramOp))

    def verify_(self) -> None:
        if not len(self.partitions) == len(self.span) == 2:
            raise InvalidIR("partitions and span are each a start and an end")
        if self.dtype and self.dtype.data not in tuple(DType):
            raise InvalidIR(f"{self.dtype.data!r} is no dtype")


@irdl_op_definition
class GuardOp(SettingsOp):
    """`isa.guard bundle = 17, guards = [fault above 3 to 99 of "x"]`

    What the counts that a bundle reads should stay within. It is numbered as in `isa.uses`.
    """

    name = "isa.guard"
    bundle = prop_def(IntegerAttr)
    guards = prop_def(GuardsAttr)
    traits = traits_def(HasParent(ProgramOp))
