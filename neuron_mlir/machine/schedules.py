"""The orders in which the engines and transfers of the cores may advance."""

import random
from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import permutations

import numpy as np

from neuron_mlir import progress
from neuron_mlir.arch import EngineType
from neuron_mlir.collector import paused_gc
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.collectives import Link
from neuron_mlir.machine.execution import Engine, Execution

Branches = list[dict[EngineType, bytes]]
"""For each core and engine, whether each branch that it came to was taken."""


def run_with_pauses(
    cores: Sequence[Execution], links: Sequence[Link], schedule: int | None
) -> Generator[None, None, Branches]:
    """Run a rank to its end. It yields whenever nothing can move until a collective finishes."""
    for one, other in permutations(cores, 2):
        one.peer, one.core.peer = other, other.core
    for core, link in zip(cores, links, strict=True):
        core.link = link
    try:
        while not _run(cores, schedule):
            for link in links:
                link.port.pauses += 1
            yield
            for core in cores:
                core.held = {w: f for w, f in core.held.items() if not core.link.port.is_done(f)}
    finally:
        for core in cores:
            core.release()
    return [{engine.type: bytes(engine.branches) for engine in core.engines} for core in cores]


def _run(cores: Sequence[Execution], schedule: int | None) -> bool:
    # Kernels compute on unwritten data and discard it.
    with paused_gc(), np.errstate(all="ignore"), progress.stage(partial(_status, cores)):
        try:
            if schedule is None:
                run_lazily(cores)
            else:
                run_randomly(cores, schedule)
        except _PauseError:
            return False
        for core in cores:
            core.finish()
    return True


def _status(cores: Sequence[Execution]) -> progress.Status:
    engines, issued = [e for core in cores for e in core.engines], sum(c.issued for c in cores)
    share = sum(e.next for e in engines) / (sum(len(e.steps) for e in engines) or 1)
    has_loops = any(engine.labels for engine in engines)
    return progress.Status(f"running: {issued:,} bundles", None if has_loops else share)


class _PauseError(Exception):
    """Only another rank can help."""


def run_lazily(cores: Sequence[Execution]) -> None:
    """Issue as early and complete as late as the waits allow, which shows up a missing one."""
    while active := _active(cores):
        issued = sum(core.issued for core in cores)
        for core, engine in active:
            steps = engine.steps
            while engine.next < len(steps):
                if (steps[engine.next].waits or engine.barrier) and not _meet_waits(core, engine):
                    break
                core.issue(engine)
        if issued == sum(core.issued for core in cores):
            raise _deadlock(cores)


def _active(cores: Sequence[Execution]) -> list[tuple[Execution, Engine]]:
    return [(core, e) for core in cores for e in core.engines if not e.has_issued_all]


def _deadlock(cores: Sequence[Execution]) -> Exception:
    if any(core.held for core in cores):
        return _PauseError()
    stalls = [
        (f"on core {number}, {text}" if len(cores) > 1 else text, stack, is_meeting)
        for number, core in enumerate(cores)
        for text, stack, is_meeting in core.stalls()
    ]
    # A lone core at a barrier is the cause, and the other waits follow from it.
    (text, stack, _), *others = sorted(stalls, key=lambda stall: (not stall[2], not stall[1]))
    error = Error(f"deadlock: {text}", "deadlock", stack)
    for text, stack, _ in others:
        error.noting(text, stack or None)
    return error


def _meet_waits(execution: Execution, engine: Engine) -> bool:
    """Complete only the work that the engine's next bundle waits for; say if that was enough."""
    while wait := execution.unmet_wait(engine):
        work = next(iter(execution.posting[wait.semaphore]), None)
        if work is None or work in execution.held:
            return False
        execution.complete(work)
    return True


def run_randomly(cores: Sequence[Execution], seed: int) -> None:
    """Take a random legal step each time.

    Every kind of step has a speed of its own, redrawn now and then, so that one engine can get
    far ahead of another. Uniform choices would keep them all in near lockstep.
    """
    rng = random.Random(seed)
    speeds: dict[object, float] = {}

    def land_any(core: Execution) -> None:
        core.complete(rng.choice([work for work in core.transfers if work not in core.held]))

    while _active(cores):
        moves: dict[object, Callable[[], None]] = {}
        for core in cores:
            if len(core.transfers) > len(core.held):
                moves[core] = partial(land_any, core)
            for engine in core.engines:
                if not engine.has_issued_all and not core.unmet_wait(engine):
                    moves["issue", engine] = partial(core.issue, engine)
                if engine.in_flight:
                    moves["complete", engine] = partial(core.complete, engine.in_flight[0])
        if not moves:
            raise _deadlock(cores)
        if rng.random() < 1 / 64:
            speeds.clear()
        weights = [speeds.get(m) or speeds.setdefault(m, 100 ** rng.random()) for m in moves]
        rng.choices(list(moves.values()), weights)[0]()
