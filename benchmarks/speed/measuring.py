"""Clocks, and the rows of the table."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

ROUNDS, COLD_ROUNDS = 7, 3
"""The second is for what needs a new process each time."""


class Row(NamedTuple):
    figure: str
    measured: str
    baseline: str
    ratio: float
    target: float | None
    unit: str = "x"

    def __str__(self):
        missed = " (missed)" * bool(self.target and self.ratio > self.target)
        target = f"{self.target:g}{self.unit}" if self.target else ""
        result = f"{self.ratio:.{2 if self.ratio < 100 else 0}f}{self.unit}{missed} | {target}"
        return f"| {self.figure} | {self.measured} | {self.baseline} | {result} |"


HEADER = "| Figure | Measured | Baseline | Result | Target |\n|---|--:|---|--:|--:|"


def timed(work, clock=time.process_time):
    start = clock()
    result = work()
    return clock() - start, result


def in_a_process(function, *args):
    """What it leaves in caches and in memory then helps no later measurement."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *args).result()


def best_of(*works, clock=time.process_time):
    """The least time of each. They take turns, so that a slow spell of the machine hits all."""
    rounds = [[timed(work, clock)[0] for work in works] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def compared(figure, seconds, baseline, baseline_seconds, target):
    about = f"{baseline}, {baseline_seconds * 1000:.0f} ms"
    return Row(figure, f"{seconds * 1000:.0f} ms", about, seconds / baseline_seconds, target)
