"""Running an image."""

from neuron_mlir.machine.checks import run_checked
from neuron_mlir.machine.core import Core
from neuron_mlir.machine.execution import Execution
from neuron_mlir.machine.hbm import Hbm
from neuron_mlir.machine.schedules import Branches, run_to_end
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

    def run(self, hbm: Hbm, schedule: int | None = None, *, check: bool = False) -> Branches:
        """Run on `hbm`. A `schedule` seeds a random legal interleaving of engines and DMA."""
        if check:
            branches = run_checked(self._image, self._streams, hbm, schedule)
        else:
            pairs = zip(self._image.cores, self._streams, strict=True)
            cores = [Execution(Core(self._image, p, hbm), s) for p, s in pairs]
            branches = run_to_end(cores, schedule)
        hbm.check_outputs()
        return branches
