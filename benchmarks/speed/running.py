"""How fast bundles run, and how little a repeated call adds."""

from functools import partial

import ml_dtypes
import nki
import numpy as np
import workloads
from measuring import best_of, compared

import neuron_mlir

BF16 = ml_dtypes.bfloat16


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32).astype(dtype)


def qkv():
    q = normal(128, 2048, dtype=BF16)
    return q, q[::-1].copy(), normal(2048, 128, dtype=BF16)


def series():
    return np.abs(normal(256, 2048)), normal(256, 2048), -np.abs(normal(256, 16))


def require_close(*results):
    got, wanted = (result.astype(np.float32) for result in results)
    np.testing.assert_allclose(got, wanted, rtol=2**-7, atol=2**-7 * wanted.std())


def cases():
    """For each kernel: its name, its arguments, the baseline's name and work, and the target."""
    a = normal(2048, 2048, dtype=BF16)
    product = partial(np.matmul, a.T.astype(np.float32, order="C"), a.astype(np.float32))
    yield "2048³ bfloat16 matmul", workloads.matmul, (a, a), "`np.matmul`", product, 2.5

    tiles = partial(workloads.attention_in_numpy, *qkv())
    yield "attention, length 2048", workloads.attention, qkv(), "NumPy tiles", tiles, 1.3

    tiles = partial(workloads.scan_in_numpy, *series())
    yield "scan, 256 x 2048 x 16", workloads.scan, series(), "NumPy tiles", tiles, 1.3


def compiled(kernel, arguments):
    program = neuron_mlir.compile(neuron_mlir.trace(kernel, arguments))
    return partial(program.run, *arguments)


def run():
    for name, kernel, arguments, baseline, work, target in cases():
        program = compiled(kernel, arguments)
        require_close(program(), work())
        ours, theirs = best_of(partial(program, check=False), work)
        yield compared(f"`Program.run` without checks, {name}", ours, baseline, theirs, target)


def check():
    for name, kernel, arguments, *_ in cases():
        program = compiled(kernel, arguments)
        checked, plain = best_of(program, partial(program, check=False))
        yield compared(f"The default checks, {name}", checked, "a run without", plain, 1.5)


def again():
    for name, kernel, arguments, *_ in cases():
        second, *parts = best_of(
            partial(nki.simulate(kernel), *arguments),
            compiled(kernel, arguments),
            partial(neuron_mlir.trace, kernel, arguments),
        )
        yield compared(f"`nki.simulate` again, {name}", second, "run and trace", sum(parts), 1.2)
