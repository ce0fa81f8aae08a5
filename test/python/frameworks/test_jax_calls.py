"""Kernels of both generations inside JAX's transformations."""

import neuronxcc.nki as legacy
import nki
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, assert_same, normal, refused, stored, warned

jax = pytest.importorskip("jax")

X = normal((4, 8))


@nki.jit
def combined(pair, scale, *, dtype):
    total = nl.add(nl.load(pair[0]), nl.load(pair[1]))
    return {"scaled": stored(nl.multiply(total, scale, dtype)), "row": pair[0][1], "scale": scale}


@legacy.jit
def doubled_in_place(x):
    i = legacy.language.program_id(0)
    legacy.language.store(x[i], legacy.language.load(x[i]) * 2)
    return x


def test_arguments_and_results_nest_as_outside():
    got = jax.jit(lambda x: combined([x + 1, X], 2.0, dtype=BF16))(X)
    assert_same(np.asarray(got["scaled"]), ((X + 1 + X) * 2).astype(BF16))
    assert_same(np.asarray(got["row"]), X[1] + 1)
    assert got["scale"] == 2


def test_a_legacy_kernel_under_vmap_and_scan():
    def twice(x):
        return jax.lax.scan(lambda x, _: (doubled_in_place[4](x), None), x, length=2)[0]

    batch = normal((3, 4, 8))
    assert_same(np.asarray(jax.jit(jax.vmap(twice))(batch)), batch * 4)


def test_the_kernels_python_runs_once():
    calls = []

    @nki.jit
    def kernel(x):
        calls.append(x.shape)
        return stored(nl.load(x))

    function = jax.jit(kernel)
    for x in (X, X + 1):
        assert_same(np.asarray(function(x)), x)
    assert calls == [(4, 8)]


def test_a_fault_is_raised_while_jax_traces():
    with refused("too-many-partitions") as caught:
        jax.eval_shape(nki.jit(lambda x: stored(nl.load(x))), np.zeros((200, 4), F32))
    assert caught.value.stack[0].file == __file__


def test_a_write_that_jax_cannot_see():
    with warned("read-only", "return it"):
        jax.block_until_ready(jax.jit(nki.jit(lambda x: nl.store(x, nl.zeros((4, 8), F32))))(X))
