"""Running a job of several ranks, in the way that the current options ask for."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from neuron_mlir.collectives.jobs import Rank, on_rank, run_job
from neuron_mlir.collectives.mpi import mpi_world
from neuron_mlir.collectives.report import Report
from neuron_mlir.collectives.topology import Seat
from neuron_mlir.collectives.worlds import World
from neuron_mlir.diagnostics import Error, KernelWarning
from neuron_mlir.driver.options import current_options
from neuron_mlir.driver.output_comparison import require_same
from neuron_mlir.limits import Limit
from neuron_mlir.machine import Hbm, Machine
from neuron_mlir.machine.arguments import bind
from neuron_mlir.sources import Stack

if TYPE_CHECKING:  # a saved program runs without xDSL
    from neuron_mlir.reference import Reference


class Case(NamedTuple):
    """What one rank runs, and on what. Its executors must agree, and the last gives the results."""

    executors: "Sequence[Reference | Machine]"
    arrays: Sequence[object]
    named: Mapping[str, object]


def world_of(size: int | None) -> World:
    """All the ranks in this process or, with the option `mpi`, one in each."""
    if not current_options().mpi:
        return World(1 if size is None else size)
    with (world := mpi_world()).job():
        if size not in (None, world.size):
            message = f"this job has {size} ranks, so it needs mpiexec -n {size}, not {world.size}"
            raise Error(message, "usage")
    return world


def run_ranks(
    world: World, case_of: Callable[[int], Case], options: Mapping[str, Any], where: Stack
) -> tuple[dict[int, Hbm], Report]:
    """The memory that each rank of this process leaves. `options` are those of `Settings`."""
    with _warning_once():
        with _job(world, where):
            settings = current_options().settings(options)
            cases: dict[int, Case] = {}
            for rank in world.ranks:
                with on_rank(rank, world) if rank else nullcontext():  # the first stands for all
                    cases[rank] = case_of(rank)
            interfaces = (case.executors[0].interface for case in cases.values())
            sizes = (v.nbytes for interface in interfaces for v in interface.variables.values())
            Limit.tensor_bytes.require(sum(sizes), "the tensors of this process's ranks take")
        earlier: dict[int, Hbm] = {}
        for turn in range(len(cases[world.ranks[0]].executors)):
            with _job(world, where):
                memories, ranks = {}, {}
                for rank, case in cases.items():
                    with on_rank(rank, world):
                        memories[rank], ranks[rank] = _loaded(case, turn, Seat(rank, settings))
                report = run_job(world, settings, ranks)
                for rank, expected in earlier.items():
                    with on_rank(rank, world):
                        require_same(memories[rank], expected)
                earlier = memories
    if current_options().explain and report and 0 in world.ranks:
        print(report)
    return memories, report


def _loaded(case: Case, turn: int, seat: Seat) -> tuple[Hbm, Rank]:
    executor, options = case.executors[turn], current_options()
    hbm = Hbm(executor.interface, bind(executor.interface, case.arrays, case.named))
    if isinstance(executor, Machine):
        at_end = partial(options.after_run, executor.image, seat=seat)
        return hbm, executor.as_rank(hbm, options.schedule, at_end, check=options.check)
    return hbm, executor.as_rank(hbm)


@contextmanager
def _job(world: World, where: Stack) -> Iterator[None]:
    try:
        with world.job():
            yield
    except Error as error:
        raise error.at(where) from None


@contextmanager
def _warning_once() -> Iterator[None]:
    """The ranks run the same lines, and would each give the same warning."""
    seen: set[object] = set()
    show = warnings.showwarning

    def show_new(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        key = (message.code, message.stack) if isinstance(message, KernelWarning) else object()
        if key not in seen:
            seen.add(key)
            show(message, *args, **kwargs)

    warnings.showwarning = show_new
    try:
        yield
    finally:
        warnings.showwarning = show
