"""What an author waits for after an edit: tracing, compiling and a checked run."""

import cProfile
from functools import partial

import nki
import numpy as np
import running
import workloads
from measuring import COLD_ROUNDS, Row, best_of, compared, in_a_process, timed


def cases():
    """For each kernel: its name, its arguments, and the same tile operations in NumPy."""
    a = running.normal(2048, 2048)
    yield "2048³ float32 matmul", workloads.matmul, (a, a), workloads.matmul_in_numpy
    yield "attention, length 2048", workloads.attention, running.qkv(), workloads.attention_in_numpy
    yield "scan, 256 x 2048 x 16", workloads.scan, running.series(), workloads.scan_in_numpy
    x = running.normal(128, 2048)
    yield "2,048 copies of a column", workloads.mirror, (x,), workloads.mirror_in_numpy


def first_call(kernel, arguments):
    nki.jit(workloads.square)(np.ones((8, 16), running.BF16))  # for the imports
    return timed(partial(nki.jit(kernel), *arguments))


def first():
    for name, kernel, arguments, in_numpy in cases():
        rounds = [in_a_process(first_call, kernel, arguments) for _ in range(COLD_ROUNDS)]
        running.require_close(rounds[0][1], in_numpy(*arguments))
        ours, (theirs,) = min(t for t, _ in rounds), best_of(partial(in_numpy, *arguments))
        target = 2 if kernel is workloads.matmul else None
        yield compared(f"The first call, {name}", ours, "NumPy tiles", theirs, target)


def count_calls():
    """Of Python functions, in the first call of the tiled matmul."""
    nki.jit(workloads.square)(np.ones((8, 16), running.BF16))
    a, profile = running.normal(2048, 2048), cProfile.Profile(builtins=False)
    profile.runcall(nki.jit(workloads.matmul), a, a)
    return sum(entry.callcount for entry in profile.getstats())


def calls():
    """Unlike a time, this count is the same on a busy machine."""
    each = in_a_process(count_calls) / workloads.matmul_instructions(2048, 2048, 2048)
    yield Row(
        "Python calls for each instruction, in the first call of the matmul", "", "", each, None, ""
    )
