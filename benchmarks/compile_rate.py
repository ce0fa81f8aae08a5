"""How fast a long kernel compiles, beside the cost of making one xDSL op in the same run.

Run it with `make bench`, or `neuron-run benchmarks/compile_rate.py [SIZE]`.
"""

import sys
import time

import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
from xdsl.dialects import arith, builtin

import neuron_mlir

REPEATS = 3


def reloading_matmul(a, b):
    """a.T @ b, loading both tiles again for every product."""
    (depth, rows), (_, columns) = a.shape, b.shape
    out = nl.ndarray((rows, columns), a.dtype, nl.shared_hbm)
    for m in range(0, rows, 128):
        for n in range(0, columns, 512):
            total = nl.ndarray((128, 512), nl.float32, nl.psum)
            for k in range(0, depth, 128):
                left = nl.load(a[k : k + 128, m : m + 128])
                right = nl.load(b[k : k + 128, n : n + 512])
                nisa.nc_matmul(total, left, right)
            nl.store(out[m : m + 128, n : n + 512], nl.copy(total, a.dtype))
    return out


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def baseline_seconds(count=20_000):
    """Creating and verifying one op of three operands."""
    truth, number = (arith.ConstantOp.from_int_and_width(1, width).result for width in (1, 32))

    def work():
        for _ in range(count):
            operands = [truth, number, number]
            arith.SelectOp.create(operands=operands, result_types=[builtin.i32]).verify()

    return min(timed(work)[0] for _ in range(REPEATS)) / count


def main():
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 4096
    matrix = np.zeros((size, size), ml_dtypes.bfloat16)
    neuron_mlir.compile(neuron_mlir.trace(reloading_matmul, [matrix[:128, :512]] * 2))  # imports

    # Timed once: a second round would find the views of the first in the compiler's caches.
    tracing, module = timed(lambda: neuron_mlir.trace(reloading_matmul, [matrix] * 2, arch="trn2"))
    compiling, _ = timed(lambda: neuron_mlir.compile(module))
    count = sum(op.dialect_name() == "nki" for op in module.walk())
    baseline = baseline_seconds()

    print(f"{size} x {size} x {size} matmul for trn2: {count:,} nki instructions")
    print(f"baseline, one xDSL op created and verified: {baseline * 1e6:.0f} us")
    for name, seconds in ("trace", tracing), ("compile", compiling), ("both", tracing + compiling):
        rate, ratio = count / seconds, seconds / count / baseline
        print(f"{name:8}{seconds:6.2f} s {rate:9,.0f} instructions/s {ratio:6.1f} x baseline")


if __name__ == "__main__":
    main()
