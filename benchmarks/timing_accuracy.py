"""Estimates beside the published times on hardware, as the table of docs/timing.md.

Run it with `neuron-run benchmarks/timing_accuracy.py`, which compiles a million instructions. Words
after that choose the rows that have one of them.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import ml_dtypes
import numpy as np
import published_kernels as k

import neuron_mlir

BF16, F32 = ml_dtypes.bfloat16, np.float32


class Case(NamedTuple):
    name: str
    chip: str
    kernel: Callable
    arguments: list[np.ndarray]
    microseconds: float
    is_launched: bool = True
    """Whether the published time includes the runtime's prologue and epilogue."""


def shaped(dtype, *shape):
    return np.broadcast_to(np.zeros((), dtype), shape)


def matmuls(chip, dtype, milliseconds):
    kernels = {
        "tiled": k.matmul_tiled,
        "loads hoisted": partial(k.matmul_blocked, block=1),
        "blocked M, N": partial(k.matmul_blocked, block=2),
        "blocked M, N, K": k.matmul_fully_blocked,
    }
    arguments = [shaped(dtype, 8192, 4096), shaped(dtype, 8192, 8192)]
    for (name, kernel), ms in zip(kernels.items(), milliseconds, strict=True):
        yield Case(f"matmul {np.dtype(dtype)}, {name}", chip, kernel, arguments, ms * 1000)


def scan_arguments(channels, length, dtype=F32, states=16):
    sequence, rows = shaped(dtype, channels, length), shaped(dtype, states, length)
    return [sequence, sequence, shaped(F32, channels, states), rows, rows]


def mambas(version, kernel, milliseconds):
    for (channels, length), ms in milliseconds.items():
        name = f"mamba {version}, {channels} x {length}"
        yield Case(name, "trn1", kernel, scan_arguments(channels, length), ms * 1000)


def layer_norm(version, normalise, microseconds):
    arguments = [shaped(F32, 4096, 8192), shaped(F32, 1, 8192), shaped(F32, 1, 8192)]
    kernel = partial(k.layer_norm, normalise=normalise)
    return Case(f"LayerNorm {version}, 4096 x 8192", "trn1", kernel, arguments, microseconds)


def selective_scan(channels, length, microseconds):
    name, arguments = (
        f"selective_scan, {channels} x {length}",
        scan_arguments(channels, length, BF16),
    )
    return Case(name, "trn2", k.selective_scan, arguments, microseconds, is_launched=False)


def by_length(*milliseconds):
    shapes = [(4096, length) for length in (512, *range(1024, 8193, 1024))]
    return dict(zip(shapes, milliseconds, strict=True))


CASES = [
    *matmuls("trn1", BF16, (51.80, 42.96, 22.07, 6.97)),
    # Published as the Tensor engine's time, and its share of the whole.
    *matmuls("trn2", F32, (34.82 / 0.8728, 28.16 / 0.9985, 28.28 / 0.9952, 28.30)),
    *mambas("v1", k.mamba_states_outermost, {(256, 512): 0.17293, (4096, 512): 2.34}),
    *mambas(
        "v2",
        k.mamba_channels_outermost,
        by_length(1.61, 4.4, 8.9, 13.1, 17.6, 23.7, 27.5, 41.3, 52.2),
    ),
    *mambas(
        "v3",
        partial(k.mamba_channels_outermost, piece=512),
        by_length(1.6, 3.3, 6.6, 10.1, 13.3, 17.3, 19.6, 24.2, 27.8),
    ),
    layer_norm("v1", k.by_means, 2311),
    layer_norm("v2", k.by_statistics, 1969),
    selective_scan(768, 1024, 602.6),
    selective_scan(2560, 4096, 7920.0),
]


def main():
    warnings.filterwarnings("ignore", r".*\[(spill|large-program)\]", neuron_mlir.KernelWarning)
    words = sys.argv[1:] or [""]
    errors, ratios = [], []
    print("| Kernel | Chip | Published, ms | Estimate, ms | Error | Our bottleneck |")
    print("|---|---|--:|--:|--:|---|")
    for case in CASES:
        if not any(word in f"{case.name} {case.chip}" for word in words):
            continue
        module = neuron_mlir.trace(case.kernel, case.arguments, arch=case.chip)
        start = time.process_time()
        program = neuron_mlir.compile(module)
        compiled = time.process_time()
        estimate = program.estimate()
        bottleneck = estimate.bottleneck.removeprefix("the ")
        ratios.append((time.process_time() - compiled) / (compiled - start))
        ms = (estimate.seconds + estimate.launch_seconds * case.is_launched) * 1000
        errors.append(error := ms / (case.microseconds / 1000) - 1)
        figures = f"{case.microseconds / 1000:.4g} | {ms:#.3g} | {error:+.0%}"
        print(f"| {case.name} | {case.chip} | {figures} | {bottleneck} |", flush=True)
    if not errors:
        sys.exit("no row has any of those words")
    sizes = [abs(error) for error in errors]
    print(
        f"\n{len(sizes)} rows: median error {statistics.median(sizes):.0%}, worst {max(sizes):.0%}"
    )
    median, worst = statistics.median(ratios), max(ratios)
    print(f"estimating takes {median:.2f} of the time of compiling, and at most {worst:.2f}")


if __name__ == "__main__":
    main()
