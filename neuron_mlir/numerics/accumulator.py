"""An engine's accumulator: one float32 register per lane that outlives an instruction."""

from enum import IntEnum

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.casts import Floats


class AccumulatorCommand(IntEnum):
    """What an instruction does with the accumulator. NKI and the wire use the same numbers."""

    idle = 0
    reset = 1
    reduce = 2
    reset_reduce = 3
    load_reduce = 4


class Accumulator:
    """Lanes count from an instruction's first partition. They are undefined until reset."""

    def __init__(self) -> None:
        self._lanes: Floats = np.empty(0, np.float32)

    def add(self, command: AccumulatorCommand, values: Floats) -> None:
        """Obey `command` for the elements `values`, one row per lane."""
        lanes = len(values)
        if command in (AccumulatorCommand.reset, AccumulatorCommand.reset_reduce):
            self._lanes = np.concatenate([np.zeros(lanes, np.float32), self._lanes[lanes:]])
        if command in (AccumulatorCommand.reduce, AccumulatorCommand.reset_reduce):
            self._lanes[:lanes] = self.read(lanes)[:, 0] + values.sum(axis=1)

    def read(self, lanes: int) -> Floats:
        if lanes > len(self._lanes):
            raise Error(
                f"this uses {lanes} lanes of the accumulator, but {len(self._lanes)} are defined; "
                "start the reduction with reduce_cmd=nisa.reduce_cmd.reset_reduce",
                "undefined-accumulator",
            )
        return self._lanes[:lanes, np.newaxis].copy()
