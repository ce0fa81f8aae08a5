"""No instruction lacks a part: its rules, its bundles, its meaning or its cost."""

from typing import ClassVar

import pytest
from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import irdl_op_definition, prop_def

from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.dialects import bir, nki, penguin
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.collectives import Collective, RingRank
from neuron_mlir.dialects.instructions.cores import Meeting
from neuron_mlir.dialects.instructions.dma import Transfer
from neuron_mlir.dialects.instructions.registers import RegisterLoad, RegisterStore
from neuron_mlir.dialects.level import DECLARATIONS
from neuron_mlir.dialects.neuron import EngineType, Instruction, ViewAttr, integer
from neuron_mlir.reference.meaning import meanings
from neuron_mlir.timing.compute_costs import Datapath

# Their bundles name the variables, queues, groups or tables of a whole program.
OF_THE_PROGRAM = (Transfer, Meeting, Collective, RingRank, RegisterLoad, RegisterStore)
NKI_OPS, BIR_OPS = (list(level.OPS.ops.values()) for level in (nki, bir))


def test_a_declaration_stands_for_one_op_at_each_of_its_levels():
    assert len(DECLARATIONS) > 50
    for declaration in DECLARATIONS:
        for name, level in (("nki", nki), ("penguin", penguin), ("bir", bir)):
            ops = [op for op in level.OPS.ops.values() if issubclass(op, declaration)]
            wanted = [f"{name}.{declaration.NAMES[name]}"] if name in declaration.NAMES else []
            assert [op.name for op in ops] == wanted


@pytest.mark.parametrize("op", NKI_OPS, ids=lambda op: op.name)
def test_every_op_has_a_meaning(op):
    assert (op in meanings()) != issubclass(op, (Meeting, Collective))  # at those the cores pause


@pytest.mark.parametrize("op", BIR_OPS, ids=lambda op: op.name)
def test_every_op_has_bundles(op):
    is_the_programs = issubclass(op, (*OF_THE_PROGRAM, bir.LoadActivationTableOp))
    assert (not op.SLOTS and op.bundles is ChipInstruction.bundles) == is_the_programs


def test_every_operand_travels_in_an_opcode_that_has_rules_execution_and_cost():
    carriers = {carrier.opcode for op in BIR_OPS for carrier in op.SLOTS.values()}
    with_operands = {opcode for opcode in INSTRUCTION_SET.opcodes if opcode.slots}
    assert len(carriers) > 40 and carriers <= with_operands
    for opcode in with_operands:
        assert isinstance(opcode, Datapath) and opcode.rules, opcode


def test_a_property_of_an_op_from_elsewhere_takes_its_default():
    @irdl_op_definition
    class PauseOp(Instruction):
        name = "extras.pause"
        PATTERNS: ClassVar = (ViewAttr,)
        ENGINES: ClassVar = (EngineType.DVE,)
        cycles = prop_def(IntegerAttr, default_value=integer(4))

    assert PauseOp.of().cycles == integer(4)
    assert PauseOp.of(cycles=integer(1)).cycles == integer(1)
