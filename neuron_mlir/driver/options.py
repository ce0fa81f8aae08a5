"""How kernels run when nothing in the call says: what `neuron-run`'s flags set for a script."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from neuron_mlir.ambient import Ambient
from neuron_mlir.collectives.settings import Settings
from neuron_mlir.collectives.topology import ALONE, Seat
from neuron_mlir.diagnostics import Error
from neuron_mlir.files import FileUses

if TYPE_CHECKING:
    from neuron_mlir.machine.schedules import Branches
    from neuron_mlir.wire.image import Image

RANK = "{rank}"
"""In the name of a file, it stands for each rank's number."""


def for_rank(name: str, rank: int) -> str:
    return name.replace(RANK, str(rank))


def schedule_seed(value: object) -> int | None:
    if not isinstance(value, Integral | None):
        raise Error(f"schedule is a whole number or None, not {value!r}", "bad-argument")
    return None if value is None else int(value)


class Observer(Protocol):
    def __call__(self, image: "Image", branches: "Branches", seat: Seat = ALONE) -> None: ...


@dataclass(frozen=True)
class RunOptions:
    use_reference: bool = False
    """Run `nki` ops on the reference executor instead of compiling them."""
    check_lowering: bool = False
    """Run both ways, and require the same results."""
    schedule: int | None = None
    dump: Path | None = None
    check: bool | None = None
    """Whether races and the like are errors. With None they are warnings, and False skips them."""
    after_run: Observer = lambda image, branches, seat=ALONE: None
    """Is told of each program that has run as bundles."""
    optimize: bool = False
    """Remove and fuse an author's instructions too."""
    mpi: bool = False
    """Run one rank of each job in this process, and the others in those of `mpiexec`."""
    explain: bool = False
    """Print each collective's algorithm, and why it is no other."""
    collectives: tuple[tuple[str, object], ...] = ()
    """Options for `collectives.Settings`."""
    files: FileUses = field(default_factory=FileUses)
    """Those of the command, which dumps and reports must not replace."""
    dumped: Counter[Path] = field(default_factory=Counter)
    """How many compilations of each kernel `dump` holds."""

    def settings(self, options: Mapping[str, Any]) -> Settings:
        """Those of collectives, with a call's own options on top."""
        layers = [*(dict([pair]) for pair in self.collectives), options]
        return reduce(Settings.updated, layers, Settings())


_OPTIONS = Ambient(RunOptions())
current_options, using_options = _OPTIONS.get, _OPTIONS.holding
