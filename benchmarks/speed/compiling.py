"""How fast long kernels compile, and in how much memory. Each size has a process of its own."""

import resource
import sys
from functools import cache
from statistics import median
from typing import NamedTuple

import ml_dtypes
import nki
import numpy as np
import workloads
from measuring import COLD_ROUNDS, Row, in_a_process, timed
from xdsl.dialects import arith, builtin

from neuron_mlir.arch import get_target
from neuron_mlir.collector import paused_gc
from neuron_mlir.driver.cache import machine_for
from neuron_mlir.driver.launch import DONE_BY_TRACING
from neuron_mlir.tracing.kernels import traced

SMALL, HUGE = (4096, 4096, 4096), (10240, 16384, 16896)


class Compilation(NamedTuple):
    instructions: int
    seconds: float
    """To trace and compile."""
    peak_bytes: int
    baseline: float

    @property
    def each(self):
        return self.seconds / self.instructions


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def one_op_seconds(count=30_000):
    truth, number = (arith.ConstantOp.from_int_and_width(1, width).result for width in (1, 32))

    def work():
        for _ in range(count):
            operands = [truth, number, number]
            arith.SelectOp.create(operands=operands, result_types=[builtin.i32]).verify()

    with paused_gc():  # as it is while we compile
        return timed(work)[0] / count


def arguments(rows, depth, columns):
    zero = np.zeros((), ml_dtypes.bfloat16)
    return [np.broadcast_to(zero, (depth, width)) for width in (rows, columns)]


@paused_gc()
def by_call(shape):
    """What a call of the kernel does before it runs."""
    kernel, target = nki.jit(workloads.matmul), get_target("trn2")
    module, _ = traced(kernel, arguments(*shape), {}, target, has_values=True)
    return machine_for(module, DONE_BY_TRACING), module


def measure(shape):
    by_call((128, 128, 512))  # for the imports
    baseline, (seconds, _) = one_op_seconds(), timed(lambda: by_call(shape))
    return Compilation(workloads.matmul_instructions(*shape), seconds, peak_bytes(), baseline)


@cache
def small_result():
    rounds = [in_a_process(measure, SMALL) for _ in range(COLD_ROUNDS)]
    return Compilation(*map(median, zip(*rounds, strict=True)))


def rate_row(result, baseline, seconds, target):
    figure = f"Trace and compile, {result.instructions:,} instructions"
    rate, about = f"{1 / result.each:,.0f} a second", f"{baseline}, {seconds * 1e6:.0f} µs"
    return Row(figure, rate, about, result.each / seconds, target)


def compile():
    yield rate_row(small := small_result(), "making one xDSL op", small.baseline, 4)


def million():
    small, huge = small_result(), in_a_process(measure, HUGE)
    yield rate_row(huge, f"one of {small.instructions:,}", small.each, 1.2)
    yield Row("Its peak memory", "", "", huge.peak_bytes / 1e9, 3, " GB")
