"""For each cause, a kernel that gets its advice, and the same kernel with that advice followed."""

import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import F32, estimate, in_hbm, line_of, tile

from neuron_mlir.timing.causes import Limiter

VECTOR, SCALAR, GPSIMD = nisa.engine.vector, nisa.engine.scalar, nisa.engine.gpsimd
X = np.zeros((32, 128, 512), F32)


def product(stationary, moving):
    result = tile(stationary.shape[1], moving.shape[1], buffer=nl.psum)
    nisa.nc_matmul(result, stationary, moving)
    return result


def narrower_types(x, follows):
    data = tile(128, 512, dtype=nl.bfloat16 if follows else nl.float32)
    for _ in range(60):
        product(data[:, :128], data)


def a_full_array(x, follows):
    data, rows = tile(128, 512, dtype=nl.bfloat16), 128 if follows else 96
    for _ in range(128 * 90 // rows):
        product(data[:rows, :128], data[:rows])


def matmuls_together(x, follows):
    weights, pause = tile(128, 512, dtype=nl.bfloat16), tile(128, 200)
    bursts = 1 if follows else 8
    for _ in range(bursts):
        total = tile(128, 512, buffer=nl.psum)
        for _ in range(80 // bursts):
            nisa.nc_matmul(total, weights[:, :128], weights)
        nisa.tensor_copy(pause[:, :1], total[:, :1])
        for _ in range(8 // bursts):
            nisa.reciprocal(pause, pause)
        nisa.tensor_copy(weights[:, :1], pause[:, :1])


def fused_on_vector(x, follows):
    for _ in range(20):
        a, b = tile(128, 1024), tile(128, 1024)
        if follows:
            nisa.scalar_tensor_tensor(a, a, nl.multiply, 2.0, nl.add, b)
        else:
            nisa.tensor_scalar(a, a, nl.multiply, 2.0)
            nisa.tensor_tensor(a, a, b, nl.add)


def halves_on_vector(x, follows):
    a = tile(128, 1024, dtype=nl.bfloat16 if follows else nl.float32)
    for _ in range(20):
        nl.add(a, a)


def shared_with_scalar(x, follows):
    for n in range(20):
        a = tile(128, 2048)
        nisa.tensor_scalar(
            a, a, nl.multiply, 2.0, engine=SCALAR if follows and n % 3 == 0 else VECTOR
        )


def fused_on_scalar(x, follows):
    for _ in range(20):
        a = tile(128, 1024)
        if not follows:
            nisa.activation(a, nl.copy, a, scale=2.0)
        nisa.activation(a, nl.exp, a, scale=2.0 if follows else 1.0)


def shared_with_vector(x, follows):
    for n in range(20):
        nisa.tensor_copy(
            tile(128, 1024), tile(128, 1024), engine=VECTOR if follows and n % 2 else SCALAR
        )


def off_gpsimd(x, follows):
    for _ in range(20):
        a = tile(128, 1024)
        nisa.tensor_tensor(a, a, a, nl.add, engine=VECTOR if follows else GPSIMD)


def strides_for_the_reader(x, follows):
    source, result = (tile(128, 16, 256, dtype=nl.bfloat16) for _ in range(2))
    for n in range(16):
        if follows:
            nisa.tensor_copy(result[:, n], source.reshape((128, 256, 16))[:, :, n], engine=SCALAR)
        else:
            nisa.tensor_copy(result.reshape((128, 256, 16))[:, :, n], source[:, n], engine=SCALAR)


def more_for_each_table(x, follows):
    a = tile(128, 512)
    for part in [a] if follows else [a[:, :128]] * 4:
        nisa.activation(part, nl.exp, part)
        nisa.activation(part, nl.sqrt, part)


def reuse_what_is_loaded(x, follows):
    for n in range(32):
        if n == 0 or not follows:
            weights = nl.load(x[:4].reshape((128, 2048)))
        nl.exp(weights[:, :64])


def all_partitions(x, follows):
    for n in range(8):
        nl.load(x[4 * n : 4 * n + 4].reshape((128, 2048) if follows else (32, 8192)))


def larger_transfers(x, follows):
    width = 512 if follows else 16
    for start in range(0, 512, width):
        nl.load(x[0, :, start : start + width])


def rearranged_on_chip(x, follows):
    nl.copy(nl.load(x[0])[:, ::2]) if follows else nl.load(x[0, :, ::2])


def tiles_inside_the_loop(x, follows):
    single = tile(128, 512)
    for n in range(32):
        own = tile(128, 512) if follows else single
        nisa.dma_copy(own, x[n])
        nl.exp(own)


def scratch_inside_the_loop(x, follows):
    """No transfer takes part: two engines take turns at one tile."""
    single, data = tile(128, 512), tile(128, 512)
    for _ in range(32):
        own = tile(128, 512) if follows else single
        nisa.activation(own, nl.exp, data)
        nl.add(own, data)


def kept_on_chip(x, follows):
    a = nl.load(x[0, :, :64])
    for _ in range(8):
        if not follows:
            nl.store(scratch := nl.ndarray(a.shape, a.dtype, nl.private_hbm), a)
            a = nl.load(scratch)
        a = nl.exp(a)


def less_to_send(x, follows):
    part = in_hbm(x[:2] if follows else x)
    ncc.all_reduce(
        [part],
        [nl.ndarray(part.shape, x.dtype, nl.shared_hbm)],
        ncc.ReplicaGroup([range(8)]),
        nl.add,
    )


def independent_chains(x, follows):
    chains = [tile(128, 64) for _ in range(4 if follows else 1)]
    for n in range(32):
        a = chains[n % len(chains)]
        nisa.activation(a, nl.exp, a)
        nisa.tensor_tensor(a, a, a, nl.add)


def more_in_each_iteration(x, follows):
    count = nisa.register_alloc()
    for _ in nl.dynamic_range(1 if follows else 7):
        for _ in nl.dynamic_range(1):
            nisa.register_load(count, x[0, :1, :1].view(nl.int32))
            for _ in range(7 if follows else 1):
                nisa.memset(tile(128, 8), 0)


CASES = {
    Limiter.tensor: [narrower_types, a_full_array],
    Limiter.throttle: [matmuls_together],
    Limiter.vector: [fused_on_vector, halves_on_vector, shared_with_scalar],
    Limiter.scalar: [fused_on_scalar, shared_with_vector],
    Limiter.gpsimd: [off_gpsimd],
    Limiter.strides: [strides_for_the_reader],
    Limiter.tables: [more_for_each_table],
    Limiter.bandwidth: [reuse_what_is_loaded, all_partitions],
    Limiter.transfers: [larger_transfers],
    Limiter.scattering: [rearranged_on_chip],
    Limiter.buffers: [tiles_inside_the_loop, scratch_inside_the_loop],
    Limiter.dma_latency: [kept_on_chip],
    Limiter.collectives: [less_to_send],
    Limiter.latency: [independent_chains],
    Limiter.control: [more_in_each_iteration],
}


@pytest.mark.parametrize(
    ("limiter", "kernel"), [(each, k) for each in Limiter for k in CASES[each]]
)
def test_following_the_advice_lowers_the_estimate(limiter, kernel):
    before, after = (estimate(kernel, X, follows) for follows in (False, True))
    if limiter is Limiter.throttle:  # which never takes more time than the matmuls themselves
        assert before.as_dict()["causes"]["throttle"] > 0.2 * before.seconds
    else:
        assert before.bottleneck == limiter.label
        assert before.advice.startswith(limiter.advice)
    assert after.seconds < 0.85 * before.seconds


def test_an_engine_that_is_mostly_idle_is_no_bottleneck():
    def kernel():
        a = tile(128, 256)
        for _ in range(20):
            a = nl.exp(product(tile(128, 128), nl.add(a, a)))

    result = estimate(kernel)
    assert 0.1 < result.busy[0]["Vector"] < 0.5
    assert "vector" not in result.as_dict()["causes"]


def test_work_is_moved_only_to_an_engine_that_has_time():
    def kernel(exps):
        for n in range(20):
            nl.add(a := tile(128, 1024), a)
            if n < exps:
                nl.exp(a)

    assert ["Scalar" in estimate(kernel, exps).advice for exps in (2, 19)] == [True, False]


def test_the_work_of_each_engine_is_shown_by_line():
    def kernel(x):
        for n in range(8):
            a = nl.load(x[n])
            b = nl.reciprocal(a)
            nl.add(b, nl.exp(a))

    result = estimate(kernel, X)
    (core,) = result.as_dict()["cores"]
    lines = {name: [entry["line"] for entry in own] for name, own in core["lines"].items()}
    load, reciprocal, add = (line_of(kernel, word) for word in ("nl.load", "nl.recip", "nl.add"))
    assert (lines["Vector"], lines["Scalar"], lines["DMA"]) == ([reciprocal, add], [add], [load])
    total = sum(entry["seconds"] for entry in core["lines"]["Vector"])
    assert total == pytest.approx(core["busy_seconds"]["Vector"])
    assert (
        f"Vector  test_advice.py:{reciprocal}" in str(result).partition("each engine, by line")[2]
    )
