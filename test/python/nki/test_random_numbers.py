"""Random bits, uniform numbers, dropout and the state behind them."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, CHIPS, F32, assert_same, normal, on_tiles, refused, run, scrambled, tile

VECTOR, GPSIMD = nisa.vector_engine, nisa.gpsimd_engine
X = normal((64, 512))


def xorwow(state, count):
    """Marsaglia's generator on Python integers: the outputs, and the state after them."""
    outputs, (x, y, z, w, v, d) = [], map(int, state)
    for _ in range(count):
        t = x ^ (x >> 2)
        x, y, z, w = y, z, w, v
        v = (v ^ (v << 4) ^ t ^ (t << 1)) % 2**32
        d = (d + 362437) % 2**32
        outputs.append((v + d) % 2**32)
    return outputs, [x, y, z, w, v, d]


def bits(*shape, dtype=nl.uint32, engine=VECTOR):
    nisa.rng(out := tile(*shape, dtype=dtype), engine)
    return out


@pytest.mark.parametrize(
    ("arch", "engine", "ways"), [("trn2", GPSIMD, 1), ("trn3", GPSIMD, 1), ("trn3", VECTOR, 4)]
)
def test_the_stream_is_xorwow_from_the_state_that_was_set(arch, engine, ways):
    def body(seeds):
        nisa.rand_set_state(seeds, engine)
        words, octets = (bits(3, 8, dtype=d, engine=engine) for d in (nl.uint32, nl.uint8))
        nisa.rand_get_state(seeds, engine)
        return words, octets, seeds

    seeds = X[:3, : 6 * ways].view(np.uint32).copy()
    words, octets, after = on_tiles(body, seeds, arch=arch)
    outputs, states = zip(
        *(xorwow(state, 16 // ways) for state in seeds.reshape(-1, 6)), strict=True
    )
    want = np.uint32(outputs).reshape(3, ways, -1).swapaxes(1, 2).reshape(3, 16)
    assert_same(words, want[:, :8])
    assert_same(octets, want[:, 8:].astype(np.uint8))
    assert_same(after, np.uint32(states).reshape(3, -1))


@pytest.mark.parametrize("arch", CHIPS)
def test_a_seed_decides_the_stream(arch):
    def body(seeds):
        nisa.tensor_copy(psum := tile(1, 1, buffer=nl.psum), seeds[:, 0])
        results = [bits(64, 64)]
        for seed in (seeds[:, 0], seeds[:, 1], psum):
            nisa.set_rng_seed(seed)
            results.append(bits(64, 64))
        return tuple(results)

    unseeded, first, other, again = on_tiles(body, X[:1, :2], arch=arch)
    assert_same(again, first)
    everything = np.stack([unseeded, first, other])
    assert len(np.unique(everything)) > everything.size - 3
    assert abs(np.unpackbits(everything.view(np.uint8)).mean() - 0.5) < 0.005


def test_each_engine_has_its_own_stream_even_for_equal_bundles():
    def body(*engines):
        out = tile(8, 8, dtype=nl.uint32)
        for engine in engines:
            nisa.rng(out, engine)
        return out

    alone, after = (on_tiles(lambda e=e: body(*e)) for e in ([GPSIMD], [VECTOR, GPSIMD]))
    assert_same(after, alone)
    assert (on_tiles(lambda: body(VECTOR)) != alone).all()


def test_rand2_is_uniform_between_its_bounds():
    def body(high):
        nisa.rand2(scrambled(out := tile(64, 512)), -1.0, high)
        return out

    high = np.arange(64, dtype=F32).reshape(64, 1)
    unit = (on_tiles(body, high, arch="trn3") + 1) / (high + 1)
    counts, _ = np.histogram(unit, bins=8, range=(0, 1))
    assert counts.sum() == unit.size
    np.testing.assert_allclose(counts, unit.size / 8, rtol=0.06)


@pytest.mark.parametrize("arch", CHIPS)
def test_dropout_zeroes_at_each_partition_s_rate_and_does_not_rescale(arch):
    def body(x, rates):
        nisa.dropout(x, x, rates)
        return x

    rates = np.repeat([0, 0.25, 0.75, 1], 16).reshape(64, 1).astype(BF16)
    got = on_tiles(body, X, rates, arch=arch)
    assert_same(got, np.where(got == 0, 0, X))
    none, few, most, everything = (got == 0).reshape(4, -1).mean(axis=1)
    assert (none, everything) == (0, 1)
    np.testing.assert_allclose([few, most], [0.25, 0.75], atol=0.02)


def test_dropout_keeps_integers_whole():
    def body(x):
        nisa.dropout(x, x, 0.5)
        return x

    assert set(on_tiles(body, np.full((8, 8), 2**30 + 1, np.int32)).flat) == {0, 2**30 + 1}


def words(*shape, **options):
    return tile(*shape, dtype=nl.uint32, **options)


@pytest.mark.parametrize(
    ("arch", "code", "text", "kernel"),
    [
        ("trn1", "unsupported-on-target", "GpSimd", lambda: nisa.rng(words(8, 8), GPSIMD)),
        ("trn1", "unsupported-on-target", "needs trn2", lambda: nisa.rand_get_state(words(8, 6))),
        (
            "trn2",
            "unsupported-on-target",
            "Vector",
            lambda: nisa.rand_get_state(words(8, 24), VECTOR),
        ),
        ("trn2", "unsupported-on-target", "needs trn3", lambda: nisa.rand2(tile(8, 8), 0, 1)),
        ("trn3", "bad-engine", "not scalar", lambda: nisa.rng(words(8, 8), nisa.scalar_engine)),
        ("trn3", "wrong-memory", "GpSimd", lambda: nisa.rng(words(8, 8, buffer=nl.psum), GPSIMD)),
        ("trn3", "shape-mismatch", "needs 8 of 6", lambda: nisa.rand_set_state(words(8, 24))),
        ("trn3", "bad-dtype", "must be uint32", lambda: nisa.rand_set_state(tile(8, 6))),
        ("trn3", "shape-mismatch", "needs 1 of 1", lambda: nisa.set_rng_seed(words(8, 1))),
        ("trn3", "bad-dtype", "src_seeds", lambda: nisa.set_rng_seed(tile(1, 1, dtype=nl.int16))),
        ("trn3", "bad-dtype", "max", lambda: nisa.rand2(tile(8, 8), 0, words(8, 1))),
        ("trn3", "bad-dtype", "does not cast", lambda: nisa.dropout(tile(8, 8), words(8, 8), 0.5)),
        (
            "trn3",
            "bad-dtype",
            "prob",
            lambda: nisa.dropout(x := words(8, 1), x, tile(8, 1, dtype=nl.float16)),
        ),
    ],
)
def test_refusals(arch, code, text, kernel):
    with refused(code, text):
        run(lambda: kernel() and None, arch=arch)
