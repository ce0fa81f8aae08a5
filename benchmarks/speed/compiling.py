"""How fast long kernels compile, and in how much memory. Each size has a process of its own."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from typing import NamedTuple

import ml_dtypes
import numpy as np
import workloads
from measuring import Row, best_of, timed
from xdsl.dialects import arith, builtin

import neuron_mlir


class Compilation(NamedTuple):
    instructions: int
    seconds: float
    """To trace and compile."""
    added_bytes: int
    peak_bytes: int
    """With an estimate of the program."""
    baseline: float

    @property
    def each(self):
        return self.seconds / self.instructions


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def one_op_seconds(count=5_000):
    truth, number = (arith.ConstantOp.from_int_and_width(1, width).result for width in (1, 32))

    def work():
        for _ in range(count):
            operands = [truth, number, number]
            arith.SelectOp.create(operands=operands, result_types=[builtin.i32]).verify()

    return best_of(work)[0] / count


def traced(rows, depth, columns):
    zero = np.zeros((), ml_dtypes.bfloat16)
    arguments = [np.broadcast_to(zero, (depth, width)) for width in (rows, columns)]
    return neuron_mlir.trace(workloads.matmul, arguments, arch="trn2")


def compile_matmul(*shape):
    neuron_mlir.compile(traced(128, 128, 512))  # for the imports
    baseline, before = one_op_seconds(), peak_bytes()
    tracing, module = timed(lambda: traced(*shape))
    compiling, program = timed(lambda: neuron_mlir.compile(module))
    added, count = peak_bytes() - before, sum(op.dialect_name() == "nki" for op in module.walk())
    program.estimate()
    return Compilation(count, tracing + compiling, added, peak_bytes(), baseline)


@cache
def measured(*shape):
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(compile_matmul, *shape).result()


def rate_row(result, baseline, seconds, target):
    figure = f"Trace and compile, {result.instructions:,} instructions"
    rate, about = f"{1 / result.each:,.0f} a second", f"{baseline}, {seconds * 1e6:.0f} µs"
    return Row(figure, rate, about, result.each / seconds, target)


def compile():
    small = measured(4096, 4096, 4096)
    yield rate_row(small, "making one xDSL op", small.baseline, 8)


def scale():
    small, large = measured(4096, 4096, 4096), measured(10240, 8192, 8192)
    yield rate_row(large, f"one of {small.instructions:,}", small.each, 1.2)
    each, total = large.added_bytes / large.instructions / 1e3, f"{large.added_bytes / 1e6:.0f} MB"
    yield Row("Its memory, for each instruction", total, "", each, 4, " KB")


def million():
    huge = measured(10240, 16384, 16896)
    figure = f"Compile and estimate {huge.instructions:,} instructions"
    yield Row(figure, f"{huge.seconds:.0f} s", "", huge.peak_bytes / 1e9, 8, " GB")
