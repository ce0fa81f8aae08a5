"""The orders in which a core's engines and transfers may advance."""

import random
from collections.abc import Callable
from functools import partial

from neuron_mlir.machine.execution import Engine, Execution


def run_lazily(execution: Execution) -> None:
    """Issue as early and complete as late as the waits allow, which shows up a missing one."""
    while active := [engine for engine in execution.engines if not engine.has_issued_all]:
        issued = sum(engine.next for engine in active)
        for engine in active:
            while not engine.has_issued_all and _meet_waits(execution, engine):
                execution.issue(engine)
        if issued == sum(engine.next for engine in active):
            raise execution.stall()
    execution.finish()


def _meet_waits(execution: Execution, engine: Engine) -> bool:
    """Complete only the work that the engine's next bundle waits for; say if that was enough."""
    while wait := execution.unmet_wait(engine):
        work = next(iter(execution.posting[wait.semaphore]), None)
        if work is None:
            return False
        execution.complete(work)
    return True


def run_randomly(execution: Execution, seed: int) -> None:
    """Take a random legal step each time.

    Every kind of step has a speed of its own, redrawn now and then, so that one engine can get
    far ahead of another. Uniform choices would keep them all in near lockstep.
    """
    rng = random.Random(seed)
    speeds: dict[object, float] = {}

    def land_any() -> None:
        execution.complete(rng.choice(list(execution.transfers)))

    while not all(engine.has_issued_all for engine in execution.engines):
        moves: dict[object, Callable[[], None]] = {"land": land_any} if execution.transfers else {}
        for engine in execution.engines:
            if not engine.has_issued_all and not execution.unmet_wait(engine):
                moves["issue", engine.type] = partial(execution.issue, engine)
            if engine.in_flight:
                moves["complete", engine.type] = partial(execution.complete, engine.in_flight[0])
        if not moves:
            raise execution.stall()
        if rng.random() < 1 / 64:
            speeds.clear()
        weights = [speeds.get(m) or speeds.setdefault(m, 100 ** rng.random()) for m in moves]
        rng.choices(list(moves.values()), weights)[0]()
    execution.finish()
