"""Random numbers. An engine's state changes at issue, so its instructions draw in their order."""

from collections.abc import Callable

from neuron_mlir.arch import EngineType
from neuron_mlir.machine.core import Complete, Core, Issue, executes, pipelined
from neuron_mlir.machine.engine_bound import executes_on_engine
from neuron_mlir.machine.register_file import Registers
from neuron_mlir.numerics import random
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import OperandSource, Threshold
from neuron_mlir.wire.rules.random import threshold_tag


@executes_on_engine(opcodes.RNG)
def _rng(core: Core, i: Instruction, engine: EngineType, registers: Registers) -> Issue:
    dst, source = core.slot(i, "dst"), core.generators[engine]
    return pipelined(dst, lambda: random.random_bits(source, dst.partitions, i.dst.size, dst.dtype))


@executes(opcodes.RAND2)
def _rand2(core: Core, i: Instruction) -> Issue:
    dst, source = core.slot(i, "dst"), core.generators[EngineType.DVE]
    arguments = core.sourced(i, "min"), core.sourced(i, "max"), dst.partitions, i.dst.size
    return pipelined(dst, lambda: random.between(source, *arguments, dst.dtype))


@executes(opcodes.DROPOUT)
def _dropout(core: Core, i: Instruction) -> Issue:
    src, threshold = core.slot(i, "src"), core.sourced(i, "threshold", threshold_tag(i))
    source, keeps = core.generators[EngineType.DVE], i.threshold_type == Threshold.keep
    return pipelined(
        core.slot(i, "dst"), lambda: random.dropout(source, src, threshold, keeps=keeps)
    )


@executes_on_engine(opcodes.RAND_GET_STATE)
def _get_state(core: Core, i: Instruction, engine: EngineType, registers: Registers) -> Issue:
    dst = core.slot(i, "dst")
    return pipelined(dst, lambda: core.generators[engine].get(dst.partitions))


@executes_on_engine(opcodes.RAND_SET_STATE)
def _set_state(core: Core, i: Instruction, engine: EngineType, registers: Registers) -> Issue:
    return _without_result(lambda: core.generators[engine].set(core.slot(i, "src")))


@executes_on_engine(opcodes.SET_RNG_SEED)
def _seed(core: Core, i: Instruction, engine: EngineType, registers: Registers) -> Issue:
    seed = registers[i.seed] if i.seed_src == OperandSource.register else i.seed
    return _without_result(lambda: core.generators[engine].seed(seed))


def _without_result(change: Callable[[], None]) -> Issue:
    """It still completes in its turn, since its signal also vouches for earlier instructions."""

    def issue() -> Complete:
        change()
        return lambda: None

    return issue
