"""Helpers that the tests share."""

import inspect
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import ml_dtypes
import nki
import nki.language as nl
import numpy as np
import pytest

import neuron_mlir
from neuron_mlir.arch import get_target, overriding_target
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.driver.options import RunOptions, using_options
from neuron_mlir.passes.penguin.schedule_instructions import ScheduleInstructionsPass
from neuron_mlir.passes.pipeline import STAGES, lower

ROOT = Path(__file__).resolve().parents[2]
CHIPS = ("trn1", "trn2", "trn3")
BF16, F16, F32 = ml_dtypes.bfloat16, np.float16, np.float32


def run(kernel, *args, arch=None, schedule=1, **kwargs):
    """The result of the bundles under a random schedule, which the reference must match."""
    options = RunOptions(check_lowering=True, schedule=schedule)
    with using_options(options), overriding_target(arch and get_target(arch)):
        return nki.simulate(kernel)(*args, **kwargs)


def checked(kernel, *args, arch=None, schedule=None, cores=1):
    """The result of the bundles under --check."""
    options = RunOptions(check=True, schedule=schedule)
    with using_options(options), overriding_target(arch and get_target(arch)):
        return nki.jit(kernel)[cores](*args)


def run_ranks(kernel, *stacked, check=True, **options):
    """`run`, with a rank for each entry along the first axis of the arguments."""
    with using_options(RunOptions(check_lowering=True, schedule=1, check=check)):
        return neuron_mlir.simulate_ranks(kernel, zip(*stacked, strict=True), **options)


def in_hbm(tensor):
    """A copy, in an HBM tensor of its own."""
    copy = nl.ndarray(tensor.shape, tensor.dtype, nl.shared_hbm)
    nki.isa.dma_copy(copy, tensor)
    return copy


def on_tiles(body, *arrays, arch=None):
    """Load the arrays, call `body` on the tiles, and fetch the tile or tiles that it returns."""

    def kernel(tensors):
        result = body(*map(nl.load, tensors))
        return tuple(map(stored, result)) if isinstance(result, tuple) else stored(result)

    return run(kernel, arrays, arch=arch)


def stored(tile):
    out = nl.ndarray(tile.shape, tile.dtype, nl.shared_hbm)
    nl.store(out, nl.copy(tile) if tile.buffer is nl.psum else tile)
    return out


def tile(*shape, dtype=nl.float32, buffer=nl.sbuf):
    return nl.ndarray(shape, dtype, buffer)


def scrambled(x):
    """A view of a [P, 32] or wider tile or array that takes four dimensions to walk."""
    split = x.reshape((x.shape[0], 2, 2, 4, x.shape[1] // 16))
    order = (0, 4, 3, 2, 1)
    return split.transpose(order) if isinstance(x, np.ndarray) else split.permute(order)


def normal(shape, dtype=F32, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def small_integers(shape, dtype=F32, seed=0):
    """Values whose sums and products are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(dtype)


def assert_same(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_array_equal(got.astype(np.float64), want.astype(np.float64))


def lowered(kernel, *args, to, arch=None):
    """The kernel's ops of the level `to`, once that level has done its job."""
    module, ctx = neuron_mlir.trace(kernel, args, arch=arch), make_context()
    later = list(STAGES.values())[list(STAGES).index(to) + 1 :]
    lower(ctx, module, done=[kind for passes in later for kind in passes])
    return [op for op in module.walk() if op.dialect_name() == to]


def unscheduled():
    """A context in which instructions keep the author's order."""
    return patch.object(ScheduleInstructionsPass, "run")


def program_of(kernel, *args, arch=None):
    return neuron_mlir.compile(neuron_mlir.trace(kernel, args, arch=arch))


def estimate(kernel, *args, arch=None):
    return program_of(kernel, *args, arch=arch).estimate()


@contextmanager
def refused(code, text=None):
    with pytest.raises(neuron_mlir.Error, match=text) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def ignore_portability():
    """Bring back the filter of pyproject.toml, which recording warnings sets aside."""
    warnings.filterwarnings("ignore", r"(?s).*\[not-portable\]")


@contextmanager
def warned(code, text=""):
    with pytest.warns(neuron_mlir.KernelWarning, match=rf"{text}.*\[{code}\]") as record:
        if code != "not-portable":
            ignore_portability()
        yield record


def line_of(function, text):
    """The number of the first line of `function` that holds `text`."""
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if text in line)
