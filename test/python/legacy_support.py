"""Helpers for the tests of `neuronxcc.nki`."""

import io
from collections import Counter

import neuronxcc.nki as nki
import neuronxcc.nki.language as nl
import numpy as np

import neuron_mlir
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.driver.options import RunOptions, using_options
from neuron_mlir.passes.nki.python import NkiPythonTarget


def run(kernel, *args, **kwargs):
    """The result of the checked bundles under a random schedule, which the reference must match."""
    with using_options(RunOptions(check_lowering=True, schedule=1, check=True)):
        return nki.jit(kernel)(*args, **kwargs)


def stored(tile):
    out = nl.ndarray(tile.shape, tile.dtype, buffer=nl.shared_hbm)
    nl.store(out, tile)
    return out


def with_tiles(body):
    """A kernel that loads its arrays, and stores the tile or tiles that `body` returns."""

    def kernel(*tensors):
        result = body(*map(nl.load, tensors))
        return tuple(map(stored, result)) if isinstance(result, tuple) else stored(result)

    return nki.jit(kernel)


def on_tiles(body, *arrays):
    return run(with_tiles(body), *arrays)


def instructions(kernel, *args):
    ops = neuron_mlir.trace(nki.jit(kernel), args).walk()
    return Counter(op.name.removeprefix("nki.") for op in ops if op.dialect_name() == "nki")


def reprinted(kernel, *args):
    """The kernel of the current API that `-t nki-python` prints."""
    module, text, names = neuron_mlir.trace(nki.jit(kernel), args), io.StringIO(), {}
    NkiPythonTarget().emit(make_context(), module, text)
    exec(text.getvalue(), names)
    return names[kernel.__name__]


def assert_close(got, want, tolerance=1e-5):
    assert got.shape == want.shape
    np.testing.assert_allclose(got.astype(np.float64), want, rtol=tolerance, atol=tolerance)
