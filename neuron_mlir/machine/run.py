"""Running an image."""

import numpy as np

from neuron_mlir.machine.core import Core
from neuron_mlir.machine.execution import Execution
from neuron_mlir.machine.hbm import Hbm
from neuron_mlir.machine.schedules import run_lazily, run_randomly
from neuron_mlir.machine.streams import decode_stream
from neuron_mlir.wire.image import Image


class Machine:
    """An image, validated and decoded once, that can run any number of times."""

    def __init__(self, image: Image) -> None:
        self._image = image
        (self._program,) = image.cores
        self._streams = {
            engine: decode_stream(self._program, engine, image.arch)
            for engine in self._program.streams
        }

    def run(self, hbm: Hbm, schedule: int | None = None) -> None:
        """Run on `hbm`. A `schedule` seeds a random legal interleaving of engines and DMA."""
        execution = Execution(Core(self._image, self._program, hbm), self._streams)
        with np.errstate(all="ignore"):  # kernels compute on unwritten data and discard it
            if schedule is None:
                run_lazily(execution)
            else:
                run_randomly(execution, schedule)
