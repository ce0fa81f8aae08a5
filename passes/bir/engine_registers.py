"""Virtual registers become a copy on each engine where they are live."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from xdsl.ir import Block, Operation, SSAValue

from neuron_mlir.arch import DATAPATH_ENGINES, EngineType
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.instructions.registers import RegisterMove, Sequenced
from neuron_mlir.dialects.neuron import EngineAttr, LoopOp, RegisterOp
from neuron_mlir.dialects.neuron.attributes import engine_name
from neuron_mlir.dialects.neuron.instruction import Registers
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.dialects.neuron.registers import register_of
from neuron_mlir.limits import require_countable
from neuron_mlir.passes.base import insert_before, located, replace

_Live = set[tuple[SSAValue, EngineType]]
_Placement = defaultdict[Operation, set[EngineType]]


def new_register(before: Operation, name: str, engine: EngineType | None = None) -> SSAValue:
    register = RegisterOp.of(before.location, None if engine is None else EngineAttr.of(engine))
    register.result.name_hint = name
    insert_before(before, [register])
    return register.result


def copy_registers_to_engines(block: Block) -> None:
    ops = in_order(block)
    registers = [op for op in ops if type(op) is RegisterOp]
    _require_set(ops)
    _require_countable(ops)
    placement: _Placement = defaultdict(set)
    _live_before(block, set(), placement)
    copies: dict[tuple[SSAValue, EngineType], SSAValue] = {}

    def on(engine: EngineType, value: SSAValue) -> SSAValue:
        if (register := register_of(value)).engine is None and (value, engine) not in copies:
            copies[value, engine] = new_register(register, value.name_hint or "register", engine)
        return copies.get((value, engine), value)

    for op in ops:
        if isinstance(op, Sequenced):
            parts, instances = op.parts(), []
            for engine in sorted(placement[op]):
                parts["registers"] = Registers(on(engine, value) for value in op.registers)
                parts["engine"] = EngineAttr.of(engine)
                instances.append(op.of(op.location, **parts))
            replace(op, instances)
        elif isinstance(op, LoopOp) and len(op.tests) == 1:
            op.operands = [on(e, value) for e in DATAPATH_ENGINES for value in op.operands]
    for register in registers:
        if register.engine is None:
            replace(register, [])


def _require_set(ops: list[Operation]) -> None:
    """Whether a loop that sets a register runs at all is left to the machine."""
    is_set: set[SSAValue] = set()
    for op in ops:
        if isinstance(op, Sequenced | LoopOp):
            sets = isinstance(op, Sequenced) and op.SETS_REGISTER
            if any(r not in is_set and register_of(r).id is None for r in op.registers[sets:]):
                raise error_at(op, "this reads a register before it is set", "undefined-register")
            is_set.update(op.registers[:sets])


def _require_countable(ops: list[Operation]) -> None:
    """Constant bounds, whose sign a bundle loses. The machine checks those that are loaded."""
    constants: dict[SSAValue, int] = {}
    for op in ops:
        if isinstance(op, RegisterMove):
            target, source = op.registers[0], op.registers[-1]
            constants[target] = (
                constants.get(source, 0) if op.value is None else op.value.value.data
            )
        elif isinstance(op, Sequenced) and op.SETS_REGISTER:
            constants.pop(op.registers[0], None)
        elif isinstance(op, LoopOp) and len(op.operands) == 2:
            try:
                require_countable(max(constants.get(bound, 0) for bound in op.operands))
            except Error as error:
                raise located(error, op) from None


def _live_before(block: Block, live: _Live, placement: _Placement) -> _Live:
    """Going backwards, place each op on the engines that need its result."""
    live = set(live)
    for op in reversed(block.ops):
        if isinstance(op, LoopOp):
            _use(op, op.operands if len(op.tests) == 1 else (), DATAPATH_ENGINES, live)
            while not (more := _live_before(op.body.block, live, placement)) <= live:
                live |= more
        elif isinstance(op, Sequenced):
            placement[op].update(engines := _engines_of(op, live))
            live.difference_update(
                (r, e) for r in op.registers[: op.SETS_REGISTER] for e in engines
            )
            _use(op, op.registers[op.SETS_REGISTER :], engines, live)
    return live


def _use(
    op: Operation, registers: Sequence[SSAValue], engines: Sequence[EngineType], live: _Live
) -> None:
    for value, engine in product(registers, engines):
        if (owner := register_of(value).engine) is None:
            live.add((value, engine))
        elif owner.data is not engine:
            message = f"this is needed on the {engine_name(engine)} engine, but reads a register"
            raise error_at(op, f"{message} of the {engine_name(owner.data)} engine", "bad-engine")


def _engines_of(op: Sequenced, live: _Live) -> list[EngineType]:
    """The engine that it or its first register names; else those that need its result."""
    first = op.registers[0]
    if named := op.engine or register_of(first).engine:
        return [named.data]
    if op.SETS_REGISTER:
        return [engine for engine in DATAPATH_ENGINES if (first, engine) in live]
    return [op.ENGINES[0]]
