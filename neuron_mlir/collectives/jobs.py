"""Running a job: load every rank, compare their signatures, and let them take turns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from neuron_mlir import progress
from neuron_mlir.arch import Arch
from neuron_mlir.collectives.context import State
from neuron_mlir.collectives.loading import Call, load
from neuron_mlir.collectives.ports import Port
from neuron_mlir.collectives.report import Report
from neuron_mlir.collectives.settings import Settings
from neuron_mlir.collectives.signatures import Signature, require_agreement
from neuron_mlir.collectives.topology import Topology
from neuron_mlir.collectives.worlds import Stalls, World
from neuron_mlir.diagnostics import Error


class Rank(NamedTuple):
    """A program with its data, for either executor."""

    arch: Arch
    calls: Sequence[Sequence[Call]]
    """Those of each core."""
    run: Callable[[Sequence[Port]], Iterator[object]]
    """It takes a port for each core, and yields whenever it can only wait for a collective."""


def run_job(world: World, settings: Settings, ranks: Mapping[int, Rank]) -> Report:
    """Call it within `world.job()`, with the ranks of this process."""
    ports: dict[int, list[Port]] = {}
    for rank, program in ranks.items():
        topology = Topology(program.arch, len(program.calls), settings)
        ports[rank] = [
            Port(load(calls, rank, world.size, topology), calls, core, world.size, world.exchange)
            for core, calls in enumerate(program.calls)
        ]
    _enter(State.load, ports)
    own = {rank: [Signature.of(port.context) for port in cores] for rank, cores in ports.items()}
    require_agreement(world.gather(own))
    _enter(State.start, ports)
    runs = {rank: program.run(ports[rank]) for rank, program in ranks.items()}

    def with_news() -> list[int]:
        return [rank for rank in runs if any(port.has_news for port in ports[rank])]

    def stalls() -> Stalls:
        return {rank: [stall for port in ports[rank] for stall in port.stalls()] for rank in runs}

    turns = list(runs)
    # Kernels compute on unwritten data and discard it.
    with np.errstate(all="ignore"), progress.stage("running"):
        while turns:
            for rank in turns:
                for port in ports[rank]:
                    port.has_news = False
                with on_rank(rank, world):
                    if next(runs[rank], runs) is runs:
                        del runs[rank]
            if runs:
                world.wait(lambda: bool(with_news()), stalls)
            turns = with_news()
    _enter(State.stop, ports)
    return Report.of(ports)


def run_alone(rank: Rank) -> None:
    run_job(World(1), Settings(), {0: rank})


@contextmanager
def on_rank(rank: int, world: World) -> Iterator[None]:
    """Make an error say whose it is."""
    try:
        yield
    except Error as error:
        raise (error.noting(f"on rank {rank}") if world.size > 1 else error) from None


def _enter(state: State, ports: Mapping[int, Sequence[Port]]) -> None:
    for cores in ports.values():
        for port in cores:
            port.context.state = state
