"""An engine's accumulator: one float32 register per lane that outlives an instruction."""

from enum import IntEnum

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import Floats

RESET_VALUES = {
    AluOp.add: 0.0,
    AluOp.subtract: 0.0,
    AluOp.multiply: 1.0,
    AluOp.maximum: -np.inf,
    AluOp.minimum: np.inf,
}
"""The operators that fold into the Vector engine's accumulator, and what a reset leaves."""

SCALAR_RESET_VALUES = {
    **{op: RESET_VALUES[op] for op in (AluOp.add, AluOp.maximum, AluOp.minimum)},
    AluOp.abs_max: 0.0,
    AluOp.abs_min: np.inf,
}
"""The same, for the Scalar engine."""

_ASSOCIATIVE = {
    AluOp.add: np.add,
    AluOp.multiply: np.multiply,
    AluOp.maximum: np.maximum,
    AluOp.minimum: np.minimum,
}


class AccumulatorCommand(IntEnum):
    """What an instruction does with the accumulator. NKI and the wire use the same numbers."""

    idle = 0
    reset = 1
    reduce = 2
    reset_reduce = 3
    load_reduce = 4


def undefined_accumulator(used: int, defined: int) -> Error:
    return Error(
        f"this uses {used} lanes of the accumulator, but {defined} are defined; "
        "start the reduction with reduce_cmd=nisa.reduce_cmd.reset_reduce",
        "undefined-accumulator",
    )


class Accumulator:
    """Lanes count from an instruction's first partition. They are undefined until seeded."""

    def __init__(self) -> None:
        self.lanes: Floats = np.empty(0, np.float32)

    def read(self, lanes: int) -> Floats:
        if lanes > len(self.lanes):
            raise undefined_accumulator(lanes, len(self.lanes))
        return self.lanes[:lanes, np.newaxis].copy()


class ScalarAccumulator(Accumulator):
    """The Scalar engine's. It keeps what an instruction does not touch."""

    def fold(self, command: AccumulatorCommand, op: AluOp, values: Floats) -> None:
        """Obey `command` for the elements `values`, one row per lane."""
        lanes = len(values)
        if command in (AccumulatorCommand.reset, AccumulatorCommand.reset_reduce):
            fresh = np.full(lanes, SCALAR_RESET_VALUES[op], np.float32)
            self.lanes = np.concatenate([fresh, self.lanes[lanes:]])
        if command in (AccumulatorCommand.reduce, AccumulatorCommand.reset_reduce):
            self.lanes[:lanes] = op.apply(self.read(lanes)[:, 0], op.reduce(values))


class VectorAccumulator(Accumulator):
    """The Vector engine's. Only the lanes that the last fold covered are defined."""

    def clear(self) -> None:
        self.lanes = self.lanes[:0]

    def scan(self, command: AccumulatorCommand, op: AluOp, values: Floats, seed: Floats) -> Floats:
        """`lane = element op lane`, in order. Returns the lanes after each element."""
        steps = np.concatenate([self._start(command, op, len(values), seed), values], axis=1)
        if op in _ASSOCIATIVE:
            _ASSOCIATIVE[op].accumulate(steps, axis=1, out=steps)
        else:
            for index in range(1, steps.shape[1]):
                steps[:, index] = op.apply(steps[:, index], steps[:, index - 1])
        self.lanes = steps[:, -1].copy()
        return steps[:, 1:]

    def fold(self, command: AccumulatorCommand, op: AluOp, values: Floats, seed: Floats) -> None:
        """Like `scan`, when only the end matters."""
        if command is AccumulatorCommand.idle:
            self.clear()
        else:
            folded = op.reduce(values)[:, np.newaxis] if op in _ASSOCIATIVE else values
            self.scan(command, op, folded, seed)

    def _start(self, command: AccumulatorCommand, op: AluOp, lanes: int, seed: Floats) -> Floats:
        if command is AccumulatorCommand.reduce:
            return self.read(lanes)
        is_loaded = command is AccumulatorCommand.load_reduce
        return np.full((lanes, 1), seed if is_loaded else RESET_VALUES[op], np.float32)
