"""Clocks, and the rows of the table."""

import time
from typing import NamedTuple

ROUNDS = 7


class Row(NamedTuple):
    figure: str
    measured: str
    baseline: str
    ratio: float
    target: float
    unit: str = "x"

    def __str__(self):
        missed = " (missed)" * (self.ratio > self.target)
        result = f"{self.ratio:.2f}{self.unit}{missed} | {self.target:g}{self.unit}"
        return f"| {self.figure} | {self.measured} | {self.baseline} | {result} |"


HEADER = "| Figure | Measured | Baseline | Result | Target |\n|---|--:|---|--:|--:|"


def timed(work, clock=time.process_time):
    start = clock()
    result = work()
    return clock() - start, result


def best_of(*works, clock=time.process_time):
    """The least time of each. They take turns, so that a slow spell of the machine hits all."""
    rounds = [[timed(work, clock)[0] for work in works] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def compared(figure, seconds, baseline, baseline_seconds, target):
    about = f"{baseline}, {baseline_seconds * 1000:.0f} ms"
    return Row(figure, f"{seconds * 1000:.0f} ms", about, seconds / baseline_seconds, target)
