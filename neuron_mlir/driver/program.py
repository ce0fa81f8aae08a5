"""A compiled kernel. Loading and running one does not import xDSL."""

from functools import cached_property
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from neuron_mlir.arch import Arch
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.collectives.topology import Seat
from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.driver.delivery import deliver
from neuron_mlir.driver.entry import entry_point
from neuron_mlir.driver.frameworks import as_array
from neuron_mlir.driver.options import current_options, schedule_seed
from neuron_mlir.machine import Hbm, Machine
from neuron_mlir.machine.arguments import bind, in_order
from neuron_mlir.numerics import chip_rounding
from neuron_mlir.timing.estimate import Estimate
from neuron_mlir.timing.paths import Trips
from neuron_mlir.timing.simulation import simulate
from neuron_mlir.wire.container import read_image, write_image, write_like
from neuron_mlir.wire.image import Image
from neuron_mlir.wire.neff.package import is_named_neff


class Program:
    """Bundles and their manifest. Get one from `neuron_mlir.compile` or `neuron_mlir.load`."""

    def __init__(self, image: Image) -> None:
        self._image = image

    @property
    def name(self) -> str:
        return self._image.interface.name

    @property
    def arch(self) -> str:
        """The chip that it was compiled for, such as "trn2"."""
        return self._image.arch.name

    @property
    def argument_names(self) -> tuple[str, ...]:
        interface = self._image.interface
        return tuple(interface.variables[id].name for id in interface.arguments)

    @entry_point
    def run(self, /, *arrays: Any, **named: Any) -> Any:
        """Run the bundles on these arrays, and return what the kernel returns.

        Arrays that the kernel writes are updated in place. `schedule=SEED` picks a random legal
        interleaving of engines and DMA, which must not change the results. Races, unwritten
        data that matters and the like give warnings; `check=True` makes the gravest errors, and
        `check=False` skips the search. `chip_rounding=True` rounds as a chip does, slowly.
        """
        options, interface = current_options(), self._image.interface
        try:
            arrays = tuple(as_array(array, f"#{i + 1}") for i, array in enumerate(arrays))
            named = {name: as_array(array, name) for name, array in named.items()}
            schedule = schedule_seed(_option(named, "schedule", options.schedule))
            check = _option(named, "check", options.check)
            as_chip = _option(named, "chip_rounding", chip_rounding.is_requested())
            hbm = Hbm(interface, bind(interface, arrays, named))
            with chip_rounding.requesting(as_chip):
                options.after_run(self._image, self._machine.run(hbm, schedule, check=check))
        except Error as error:
            raise error.at(caller()) from None
        return deliver(hbm, in_order(interface, arrays, named), caller())

    @entry_point
    def estimate(
        self, /, *arrays: Any, trips: Trips = None, rank: int = 0, **options: Any
    ) -> Estimate:
        """How long the bundles would take on the chip. No data is needed.

        Only loops whose length depends on data need more: `trips`, which is one count for all or
        a count for each source line, or else the arrays, on which it then runs without effect.
        Collectives are timed as `rank` sees them, with the `options` of `simulate_ranks`.
        """
        branches = None
        try:
            if not isinstance(rank, Integral) or rank < 0:
                raise Error(f"a rank is a whole number from 0, not {rank!r}", "bad-argument")
            seat = Seat(rank, current_options().settings(options))
            if arrays:
                given = [as_array(array, f"#{i + 1}") for i, array in enumerate(arrays)]
                interface = self._image.interface
                branches = self._machine.run(
                    Hbm(interface, bind(interface, given, {})), check=False
                )
            return Estimate(simulate(self._image, branches, trips, seat))
        except Error as error:
            raise error.at(caller()) from None

    @entry_point
    def save(self, path: str | PathLike[str], like: str | PathLike[str] | None = None) -> None:
        """Write a `.nprog` file, or a copy of the NEFF `like` with this program's streams.

        No NEFF that was written in this way has ever met the vendor's runtime.
        """
        if like is not None:
            write_like(self._image, path, like)
        elif is_named_neff(path):
            message = "a NEFF needs the vendor's tables, so pass like= the one that this came from"
            raise Error(message, "usage", caller())
        else:
            write_image(self._image, path)

    @cached_property
    def _machine(self) -> Machine:
        return Machine(self._image)

    def __getstate__(self) -> dict[str, object]:
        """The machine is decoded again when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "_machine"}

    def __repr__(self) -> str:
        return f"<Program {self.name}({', '.join(self.argument_names)}) for {self.arch}>"


def _option(named: dict[str, Any], name: str, default: Any) -> Any:
    """Take an option out of the keywords, unless it is the kernel's array of that name."""
    return default if isinstance(named.get(name), np.ndarray) else named.pop(name, default)


@entry_point
def load(path: str | PathLike[str]) -> Program:
    """Read a program that `Program.save` wrote, or a NEFF of the vendor's compiler."""
    return Program(read_image(path, INSTRUCTION_SET))


def machine_of(program: Program, arch: Arch | None) -> Machine:
    """`arch` is the chip that the caller has asked for, if any."""
    if (options := current_options()).use_reference or options.check_lowering or options.dump:
        message = "--level nki, --check-lowering and --dump need IR, and a program has only bundles"
        raise Error(message, "wrong-level")
    if arch and arch.name != program.arch:
        raise Error(f"this was compiled for {program.arch}, not {arch}", "unsupported-on-target")
    return program._machine
