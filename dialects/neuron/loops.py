"""Loops whose trip count is known only at run time. Every level but `isa` uses them."""

from collections.abc import Iterator
from typing import Self

from xdsl.dialects.builtin import IntegerAttr, LocationAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    EffectInstance,
    HasParent,
    IsTerminator,
    MemoryEffect,
    MemoryEffectKind,
    NoMemoryEffect,
    RecursiveMemoryEffect,
)

from neuron_mlir.arch import DATAPATH_ENGINES
from neuron_mlir.dialects.neuron import syntax
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.registers import RegisterType, register_of
from neuron_mlir.dialects.neuron.settings import SettingsOp
from neuron_mlir.wire.fields import I32
from neuron_mlir.wire.labels import MOST_COPIES, Unrolling


class _TestEffects(MemoryEffect):
    """A loop reads the registers that it tests, and advances its counter."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        kinds = MemoryEffectKind.READ, MemoryEffectKind.WRITE
        return {EffectInstance(kind, register) for register in op.operands for kind in kinds}


@irdl_op_definition
class LoopOp(SettingsOp):
    """`neuron.loop(%r) { ... }` repeats while the register is not zero, and tests that first.

    `neuron.loop(%i, %stop) step = 1 { ... }` repeats while i < stop, and adds `step` to i after
    each iteration. A tile that the body allocates is new in each iteration. After `lower-address-
    kinds` the loop has one such test for each engine, and no `step`.

    `unroll-loops` makes two of one. The body of the first holds `copies` of the author's
    iterations, and the second runs those that are `left_by` so many.
    """

    name = "neuron.loop"
    registers = var_operand_def(RegisterType)
    step = opt_prop_def(IntegerAttr)
    copies = opt_prop_def(IntegerAttr)
    left_by = opt_prop_def(IntegerAttr)
    body = region_def("single_block")
    traits = traits_def(RecursiveMemoryEffect(), _TestEffects())

    @classmethod
    def of(cls, location: LocationAttr, registers: list[SSAValue], step: int | None) -> Self:
        """The body is empty, and still needs its `neuron.next`."""
        properties: dict[str, Attribute] = {} if step is None else {"step": integer(step)}
        regions = [Region(Block())]
        return cls.create(
            operands=registers, properties=properties, regions=regions, location=location
        )

    @property
    def tests(self) -> list[tuple[SSAValue, ...]]:
        """The one or two registers of each test."""
        operands, engines = tuple(self.operands), len(DATAPATH_ENGINES)
        width = len(operands) // engines or len(operands)
        return [operands[start : start + width] for start in range(0, len(operands), width)]

    @property
    def unrolling(self) -> Unrolling:
        count = self.copies or self.left_by
        return Unrolling(count.value.data, self.copies is None) if count else Unrolling()

    def verify_(self) -> None:
        if not 0 < self.unrolling.copies <= MOST_COPIES:
            raise InvalidIR(f"a loop is unrolled into 1 to {MOST_COPIES} copies")
        engines = [register_of(register).engine for register in self.operands]
        width, rest = divmod(len(engines), len(DATAPATH_ENGINES))
        is_virtual = len(engines) in (1, 2) and not any(engines)
        placed = [engine for engine in DATAPATH_ENGINES for _ in range(width)]
        is_placed = width in (1, 2) and not rest and [e and e.data for e in engines] == placed
        if not (is_virtual or is_placed):
            raise InvalidIR("a loop tests one or two virtual registers, or those of each engine")
        if self.step is not None and not (
            len(engines) == 2 and 0 < self.step.value.data <= I32.high
        ):
            raise InvalidIR(
                "a step is positive, and goes with a counter and its limit", "bad-argument"
            )
        if len(self.body.blocks) != 1 or not isinstance(self.body.block.last_op, NextOp):
            raise InvalidIR("the body of a loop is one block that ends in neuron.next")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        registers, properties = syntax.parse_values(parser), cls.parse_settings(parser)
        attributes = parser.parse_optional_attr_dict_with_keyword()
        return cls.create(
            operands=registers,
            properties=properties,
            attributes=attributes.data if attributes else {},
            regions=[parser.parse_region()],
        )

    def print(self, printer: Printer) -> None:
        printer.print_operands(self.operands)
        self.print_settings(printer)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body)


@irdl_op_definition
class NextOp(IRDLOperation):
    """`neuron.next` ends an iteration of its loop."""

    name = "neuron.next"
    traits = traits_def(IsTerminator(), HasParent(LoopOp), NoMemoryEffect())
    assembly_format = "attr-dict"


def in_order(block: Block) -> list[Operation]:
    """The ops of a block as they are written: each loop, and then its body."""
    ops, op = [], block.first_op
    while op is not None:  # list(block.ops) would walk twice, once for the length
        ops.append(op)
        if type(op) is LoopOp:
            ops += in_order(op.body.block)
        op = op._next_op
    return ops


def loops_around(op: Operation) -> Iterator[LoopOp]:
    """Innermost first."""
    while isinstance(parent := op.parent_op(), LoopOp):
        yield (op := parent)


def outside_loops(op: Operation) -> Operation:
    """The op itself, or else the outermost loop that holds it."""
    return [op, *loops_around(op)][-1]


def carrying_loop(definition: Operation, user: Operation) -> LoopOp | None:
    """The outermost loop that holds `user` but not `definition`, which its iterations share."""
    if user.parent is definition.parent:
        return None
    return next(loop for loop in loops_around(user) if loop.parent is definition.parent)
