"""How the time and memory of simulating an all-reduce grow with its ranks and its size.

Run it with `make bench`, or `neuron-run benchmarks/all_reduce.py [ALGORITHM]`.
"""

import resource
import sys
import time

import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl
import numpy as np

import neuron_mlir
from neuron_mlir.collectives.planning import part_of

MIB, REPEATS = 1 << 20, 5
CASES = [(16, 1), (32, 1), (64, 1), (64, 2), (64, 4)]
"""Ranks, and MiB on each. They grow, so the peak memory so far is that of the latest."""


def all_reduce(x, ranks):
    total = nl.ndarray(x.shape, x.dtype, nl.shared_hbm, name="total")
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    nisa.dma_copy(total, x)
    ncc.all_reduce([total], [total], [range(ranks)], nl.add)
    nisa.dma_copy(out, total)
    return out


def measure(ranks, mebibytes, options):
    """The seconds of a whole job, from the trace on, and its report."""
    shape = (ranks, 128, mebibytes * MIB // 512)
    x = np.random.default_rng(0).integers(0, 100, shape, np.int8).astype(np.float32)
    part_of.cache_clear()
    start = time.process_time()
    outs = neuron_mlir.simulate_ranks(all_reduce, [(a, ranks) for a in x], arch="trn2", **options)
    seconds = time.process_time() - start
    total = x.sum(0)
    assert all(np.array_equal(out, total) for out in outs)
    return seconds, outs.report[0]


def peak_mebibytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / MIB


def main():
    options = {"algorithm": sys.argv[1]} if len(sys.argv) > 1 else {}
    print("ranks  MiB each  algorithm  MiB moved  seconds  time per byte, to the first  peak MiB")
    first = None
    for ranks, mebibytes in CASES:
        runs = [measure(ranks, mebibytes, options) for _ in range(REPEATS)]
        seconds, decision = min(runs, key=lambda run: run[0])
        moved = sum(decision.bytes_sent.values()) / MIB
        first = first or seconds / moved
        print(
            f"{ranks:5}{mebibytes:10}  {decision.algorithm:10}{moved:10.0f}{seconds:9.2f}"
            f"{seconds / moved / first:29.2f}{peak_mebibytes():10.0f}"
        )


if __name__ == "__main__":
    main()
