"""Running an image."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from neuron_mlir import progress
from neuron_mlir.collectives.jobs import Rank, run_alone
from neuron_mlir.collectives.ports import Port
from neuron_mlir.collector import paused_gc
from neuron_mlir.machine.checks import run_checked
from neuron_mlir.machine.collectives import Link, cores_of_job, triggers_of
from neuron_mlir.machine.core import Core
from neuron_mlir.machine.execution import Execution
from neuron_mlir.machine.hbm import Hbm
from neuron_mlir.machine.schedules import Branches, run_with_pauses
from neuron_mlir.machine.streams import decode_stream
from neuron_mlir.wire.image import Image


class Machine:
    """An image, validated and decoded once, that can run any number of times."""

    def __init__(self, image: Image) -> None:
        self.image = image
        with paused_gc(), progress.stage("decoding bundles"):
            self._streams = [
                {engine: decode_stream(image, program, engine) for engine in program.streams}
                for program in image.cores
            ]
        self._triggers = list(map(partial(triggers_of, image), image.cores, self._streams))
        self.interface = image.interface

    def run(self, hbm: Hbm, schedule: int | None = None, *, check: bool | None = None) -> Branches:
        """Run on `hbm`. A `schedule` seeds a random legal interleaving of engines and DMA.

        What the checks find is a warning, or with `check=True` an error. `False` skips them.
        """
        taken: Branches = []
        with paused_gc():  # until all that the run made is gone
            run_alone(self.as_rank(hbm, schedule, taken.extend, check=check))
        return taken

    def as_rank(
        self,
        hbm: Hbm,
        schedule: int | None,
        at_end: Callable[[Branches], None],
        *,
        check: bool | None,
    ) -> Rank:
        """The same run, for a job of several."""

        def run(ports: Sequence[Port]) -> Iterator[None]:
            image, links = self.image, list(map(Link, ports, self._triggers))
            if check is None or check:
                branches = yield from run_checked(
                    image, self._streams, links, hbm, schedule, is_strict=bool(check)
                )
            else:
                cores = [
                    Execution(Core(image, program, hbm, cores_of_job(links)), streams)
                    for program, streams in zip(image.cores, self._streams, strict=True)
                ]
                branches = yield from run_with_pauses(cores, links, schedule)
            hbm.check_outputs()
            at_end(branches)

        calls = [[trigger.call for trigger in own.values()] for own in self._triggers]
        return Rank(self.image.arch, calls, run)
