"""What an estimate costs beside compiling the same kernel, and how much memory it takes.

Run it with `neuron-run benchmarks/estimate_cost.py [SIZE]`.
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
from speed.measuring import timed
from speed.workloads import matmul

import neuron_mlir


def traced(size):
    matrix = np.zeros((size, size), ml_dtypes.bfloat16)
    return neuron_mlir.trace(matmul, [matrix] * 2, arch="trn2")


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 4096
    str(neuron_mlir.compile(traced(512)).estimate())  # imports
    module = traced(size)
    count = sum(op.dialect_name() == "nki" for op in module.walk())
    compiling, program = timed(lambda: neuron_mlir.compile(module))
    estimating, estimate = timed(program.estimate)
    times = {"compile": compiling, "estimate": estimating, "summary": timed(estimate.__str__)[0]}
    with tempfile.TemporaryDirectory() as folder:
        times["trace"], _ = timed(lambda: estimate.save_trace(Path(folder, "trace")))
        times["report"], _ = timed(lambda: estimate.save_report(Path(folder, "report.html")))

    print(f"{size} x {size} x {size} matmul for trn2: {count:,} nki instructions")
    for name, seconds in times.items():
        print(f"{name:9}{seconds:6.2f} s {seconds / compiling:6.2f} x compile")
    peak = peak_bytes(lambda: str(program.estimate()))
    print(f"an estimate and its summary take at most {peak / count:.0f} bytes an instruction")


if __name__ == "__main__":
    main()
