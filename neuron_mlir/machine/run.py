"""Running an image."""

from itertools import permutations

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
        self._streams = [
            {engine: decode_stream(program, engine, image.arch) for engine in program.streams}
            for program in image.cores
        ]

    def run(self, hbm: Hbm, schedule: int | None = None, *, check: bool = False) -> None:
        """Run on `hbm`. A `schedule` seeds a random legal interleaving of engines and DMA."""
        cores = [
            Execution(Core(self._image, program, hbm), streams)
            for program, streams in zip(self._image.cores, self._streams, strict=True)
        ]
        for one, other in permutations(cores, 2):
            one.peer, one.core.peer = other, other.core
        with np.errstate(all="ignore"):  # kernels compute on unwritten data and discard it
            if schedule is None:
                run_lazily(cores)
            else:
                run_randomly(cores, schedule)
            for core in cores:
                core.finish()
        hbm.check_outputs()
