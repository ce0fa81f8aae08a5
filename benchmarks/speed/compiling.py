"""How fast long kernels compile, and in how much memory. Each size has a process of its own."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from statistics import median
from typing import NamedTuple

import ml_dtypes
import nki
import numpy as np
import workloads
from measuring import ROUNDS, Row, timed
from xdsl.dialects import arith, builtin

import neuron_mlir
from neuron_mlir.arch import get_target
from neuron_mlir.collector import paused_gc
from neuron_mlir.driver.cache import machine_for
from neuron_mlir.passes.nki.verify_target import VerifyTargetPass
from neuron_mlir.tracing.kernels import traced

SMALL, LARGE, HUGE = (4096, 4096, 4096), (10240, 8192, 8192), (10240, 16384, 16896)


class Compilation(NamedTuple):
    instructions: int
    seconds: float
    """To trace and compile."""
    added_bytes: int
    peak_bytes: int
    """With the estimate, if one was asked for."""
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


def by_functions(shape):
    """The caller keeps the traced module, so `compile` verifies it and lowers a copy."""
    module = neuron_mlir.trace(workloads.matmul, arguments(*shape), arch="trn2")
    return neuron_mlir.compile(module), module


@paused_gc()
def by_call(shape):
    """What a call of the kernel does before it runs."""
    kernel, target = nki.jit(workloads.matmul), get_target("trn2")
    module, _ = traced(kernel, arguments(*shape), {}, target, has_values=True)
    return machine_for(module, [VerifyTargetPass]), module


WAYS = {"A call's trace and compile": by_call, "`trace` and `compile`": by_functions}


def measure(way, shape, then_estimate):
    way((128, 128, 512))  # for the imports
    baseline, before = one_op_seconds(), peak_bytes()
    seconds, (program, _) = timed(lambda: way(shape))
    added = peak_bytes() - before
    if then_estimate:
        program.estimate()
    rows, depth, columns = shape
    count = rows // workloads.P * columns // workloads.N * (depth // workloads.P * 3 + 2)
    return Compilation(count, seconds, added, peak_bytes(), baseline)


def measured(way, shape, *, then_estimate=False):
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(measure, way, shape, then_estimate).result()


@cache
def small_results():
    """Each way's median. They take turns and share a baseline, so a slow spell favours neither."""
    rounds = [{name: measured(way, SMALL) for name, way in WAYS.items()} for _ in range(ROUNDS)]
    baseline = median(result.baseline for results in rounds for result in results.values())
    return {
        name: rounds[0][name]._replace(
            seconds=median(results[name].seconds for results in rounds), baseline=baseline
        )
        for name in WAYS
    }


def rate_row(name, result, baseline, seconds, target):
    figure = f"{name}, {result.instructions:,} instructions"
    rate, about = f"{1 / result.each:,.0f} a second", f"{baseline}, {seconds * 1e6:.0f} µs"
    return Row(figure, rate, about, result.each / seconds, target)


def compile():
    for name, small in small_results().items():
        yield rate_row(name, small, "making one xDSL op", small.baseline, 8)


def scale():
    for name, way in WAYS.items():
        small, large = small_results()[name], measured(way, LARGE)
        yield rate_row(name, large, f"one of {small.instructions:,}", small.each, 1.2)
        each, total = large.added_bytes / large.instructions, f"{large.added_bytes / 1e6:.0f} MB"
        yield Row("Its memory, for each instruction", total, "", each / 1e3, 4, " KB")


def million():
    huge = measured(by_functions, HUGE, then_estimate=True)
    figure = f"Peak memory to compile and estimate {huge.instructions:,} instructions"
    yield Row(figure, f"compiled in {huge.seconds:.0f} s", "", huge.peak_bytes / 1e9, 8, " GB")
