"""Searches, gathers and statistics, against NumPy."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from isa_support import execute, op, row
from support import (
    BF16,
    CHIPS,
    F32,
    assert_same,
    normal,
    on_tiles,
    refused,
    run,
    scrambled,
    small_integers,
    tile,
    warned,
)

X, TIES = normal((48, 32)), small_integers((48, 32))

on_every_chip = pytest.mark.parametrize("arch", CHIPS)


@on_every_chip
def test_max8(arch):
    def body(x, start):
        out = nl.zeros((48, 12), nl.bfloat16)
        nisa.max8(out.ap([[12, 48], [1, 8]], scalar_offset=start, indirect_dim=1), scrambled(x))
        return out

    got = on_tiles(body, X, np.int32([[3]]), arch=arch)
    assert_same(got, np.pad(-np.sort(-X)[:, :8], [(0, 0), (3, 1)]).astype(BF16))


def places(data, vals):
    """Where each value occurs, taking repeats in order; -1 once there are no more."""
    result = []
    for line, keys in zip(data, vals, strict=True):
        left = {key: iter(np.flatnonzero(line == key)) for key in keys}
        result.append([next(left[key], -1) for key in keys])
    return np.array(result)


@on_every_chip
@pytest.mark.parametrize("dtype", ["uint16", "uint32"])
def test_find_index8(arch, dtype):
    def body(x, vals):
        nisa.nc_find_index8(out := tile(48, 8, dtype=dtype), x, vals)
        return out

    vals = small_integers((48, 8))
    want = places(TIES, vals)
    assert want.min() == -1
    assert_same(on_tiles(body, TIES.astype(np.int32), vals, arch=arch), want.astype(dtype))


@on_every_chip
def test_match_replace8_pairs_repeats_from_the_last_value_back(arch):
    def body(x, vals):
        nisa.nc_match_replace8(x, x, vals, float("-inf"), found := tile(48, 8, dtype=nl.uint32))
        return x, found

    vals, want = small_integers((48, 8)), TIES.copy()
    where = places(TIES, vals[:, ::-1])[:, ::-1]
    for line, indices in zip(want, where, strict=True):
        line[indices[indices >= 0]] = -np.inf
    got, found = on_tiles(body, TIES, vals, arch=arch)
    assert_same(got, want)
    assert_same(found, where.astype(np.uint32))


def test_the_three_together_sort():
    def body(x):
        values, order = tile(48, 32), tile(48, 32, dtype=nl.uint16)
        for part in (nl.ds(start, 8) for start in range(0, 32, 8)):
            nisa.max8(values[:, part], x)
            nisa.nc_find_index8(order[:, part], x, values[:, part])
            nisa.nc_match_replace8(x, x, values[:, part], -99)
        return order

    assert_same(on_tiles(body, TIES), np.argsort(-TIES, kind="stable").astype(np.uint16))


@pytest.mark.parametrize("arch", CHIPS[1:])
@pytest.mark.parametrize(("dtype", "is_staged"), [(F32, False), (np.int32, True)])
def test_nonzero_with_count(arch, dtype, is_staged):
    view = scrambled if is_staged else lambda x: x

    def body(x):
        out = nl.full((48, 32), 77, nl.int32)
        nisa.nonzero_with_count(view(out), x[:, :31], index_offset=-4, padding_val=-9)
        return out

    want = np.full((48, 32), 77, np.int32)
    for p in (0, 16, 32):
        found = np.flatnonzero(TIES[p, :31])
        want[p] = [*found - 4, *[-9] * (31 - len(found)), len(found)]
    assert_same(view(on_tiles(body, TIES.astype(dtype), arch=arch)).reshape(48, 32), want)


@pytest.mark.parametrize("arch", CHIPS[1:])
@pytest.mark.parametrize(("dtype", "first"), [(F32, 1), (np.int32, 2**30)])
def test_sequence_bounds(arch, dtype, first):
    def body(ids):
        out = tile(1, 8, 2, dtype=ids.dtype)
        nisa.sequence_bounds(out.permute((0, 2, 1)), ids)
        return out

    ids = np.array([[first, first, first + 1, 0, 0, first, first, first]], dtype)
    want = [[0, 2], [0, 2], [2, 3], [8, -1], [8, -1], [5, 8], [5, 8], [5, 8]]
    assert_same(on_tiles(body, ids, arch=arch), np.array([want], dtype))


@on_every_chip
@pytest.mark.parametrize(
    ("k", "view"), [(5, lambda x: x), (32, scrambled)], ids=["plain", "staged"]
)
@pytest.mark.parametrize("descending", [False, True])
def test_topk(arch, k, view, descending):
    def body(x):
        values, found = nl.full((48, k), 99, nl.bfloat16), nl.full((48, k), 999, nl.uint32)
        nisa.topk(view(values), view(found), x, n=500, sorted=descending)
        return values, found

    def snakes(x):
        return x.reshape(3, 16, -1).swapaxes(1, 2).reshape(3, -1)

    x = X.astype(BF16)
    values, found = (snakes(view(result)) for result in on_tiles(body, x, arch=arch))
    order = np.argsort(-snakes(x)[:, :500].astype(F32), kind="stable")[:, :k]
    order = order if descending else order[:, ::-1]
    assert_same(found[:, :k], order.astype(np.uint32))
    assert_same(values[:, :k], np.take_along_axis(snakes(x), order, axis=1))
    assert (values[:, k:] == 99).all() and (found[:, k:] == 999).all()


@on_every_chip
@pytest.mark.parametrize("size", [32, 1280])
@pytest.mark.parametrize("view", [scrambled, lambda x: x[:, ::-1]], ids=["staged", "strided"])
def test_nc_n_gather(arch, size, view):
    def body(data, indices):
        nisa.nc_n_gather(indices, view(data), indices)
        return indices

    data = normal((20, size)).view(np.uint32)
    indices = np.random.default_rng(0).integers(size, size=(20, 24), dtype=np.uint32)
    want = np.take_along_axis(view(data).reshape(20, size), indices, axis=1)
    indices[:, 0], want[:, 0] = size, 0
    with warned("stray-index"):
        assert_same(on_tiles(body, data, indices, arch=arch), want)


@on_every_chip
@pytest.mark.parametrize(("run_length", "count"), [(1, None), (4, 21)])
def test_local_gather(arch, run_length, count):
    def body(x, index):
        out = tile(48, count or 32, run_length)
        nisa.local_gather(out, x[:, ::-1], index[:, :2], run_length, count)
        return out

    index = np.random.default_rng(0).integers(29, size=(48, 3), dtype=np.uint16)
    want = [
        [X[p, ::-1][i : i + run_length] for i in index[p // 16 * 16 :][:16, :2].T.flat][:count]
        for p in range(48)
    ]
    assert_same(on_tiles(body, X, index, arch=arch), np.array(want))


@on_every_chip
def test_bn_stats_and_bn_aggr(arch):
    def body(x):
        stats, out = tile(48, 3, 6), tile(48, 2)
        for part, (start, stop) in enumerate([(0, 511), (511, 512), (512, 700)]):
            nisa.bn_stats(stats[:, part], x[:, start:stop])
        nisa.bn_aggr(out, stats)
        return stats, out

    x = normal((48, 700)) + 10
    stats, out = on_tiles(body, x, arch=arch)
    for half, got in zip((x[:, 0:511:2], x[:, 1:511:2]), np.split(stats[:, 0], 2, 1), strict=True):
        count = np.full(48, half.shape[1])
        np.testing.assert_allclose(got.T, [count, half.mean(1), count * half.var(1)], rtol=1e-5)
    np.testing.assert_allclose(out.T, [x.mean(1), x.var(1)], rtol=1e-5)


@on_every_chip
@pytest.mark.parametrize(
    ("op", "fold", "data"),
    [
        (nl.add, np.sum, X),
        (nl.average, np.mean, X),
        (nl.max, np.max, X),
        (nl.bitwise_or, np.bitwise_or.reduce, X.view(np.int32)[:3]),
        (nl.bitwise_and, np.bitwise_and.reduce, X.view(np.int32)[:3]),
    ],
    ids=["add", "average", "max", "or", "and"],
)
def test_tensor_partition_reduce(arch, op, fold, data):
    def body(x):
        nisa.tensor_partition_reduce(out := tile(1, 32, dtype=x.dtype), op, x)
        return out

    np.testing.assert_allclose(on_tiles(body, data, arch=arch)[0], fold(data, 0), 0, 1e-5)


def bundle(name, src, dst, **fields):
    dtypes = {"in_dtype": "uint32", "out_dtype": "uint32"}
    return op(name, dtypes, src=src, dst=dst, num_active_channels=4, **fields)


def test_a_bundle_can_reduce_every_element_to_one():
    words = np.arange(32, dtype=np.uint32).reshape(4, 8)
    ops = [("gpsimd", bundle("cross_lane_reduce_arith", row(1, 8), row(2, 1)))]
    assert execute(ops, words, words[:1, :1])[1].item() == words.sum()


@pytest.mark.parametrize(("engine", "name"), [("vector", "find_index8"), ("gpsimd", "gather")])
def test_a_bundle_needs_the_load_before_it(engine, name):
    with refused("undefined-state", "in 4 lanes, but 0"):
        execute([(engine, bundle(name, row(1, 8), row(1, 8)))], X[:4])


def ints(*shape, dtype=nl.uint16):
    return tile(*shape, dtype=dtype)


def local(out=16, index=1, partitions=16, size=8, *options, dtype=nl.uint16):
    tiles = tile(partitions, out), tile(partitions, size), ints(partitions, index, dtype=dtype)
    nisa.local_gather(*tiles, *options)


def top(k=8, n=16, partitions=16, dtype=nl.bfloat16):
    found = ints(partitions, k, dtype=nl.uint32)
    nisa.topk(tile(partitions, k, dtype=dtype), found, tile(partitions, 2, dtype=dtype), n)


def bounds(partitions=1, dst=8):
    nisa.sequence_bounds(tile(partitions, dst), tile(partitions, 4))


def nonzero(dst=9, dtype=nl.float32, **options):
    nisa.nonzero_with_count(ints(8, dst, dtype=nl.int32), tile(8, 8, dtype=dtype), **options)


@pytest.mark.parametrize(
    ("code", "text", "kernel"),
    [
        ("shape-mismatch", "needs 8 of 8", lambda: nisa.max8(tile(8, 4), tile(8, 9))),
        ("shape-mismatch", "src .* needs 8 of 9", lambda: nisa.max8(tile(8, 8), tile(4, 9))),
        ("tile-too-large", "8 to 16384", lambda: nisa.max8(tile(8, 8), tile(8, 16385))),
        ("shape-mismatch", "vals", lambda: nisa.nc_find_index8(ints(8, 8), tile(8, 9), tile(8, 1))),
        (
            "shape-mismatch",
            "dst_idx",
            lambda: nisa.nc_match_replace8(x := tile(8, 8), x, x, 0, ints(8, 4)),
        ),
        ("bad-dtype", "dst_idx", lambda: nisa.nc_match_replace8(x := tile(8, 8), x, x, 0, x)),
        ("bad-argument", "n is 8 to 32, not 33", lambda: top(n=33)),
        ("tile-too-large", "takes 1 to 16", lambda: top(k=17)),
        ("shape-mismatch", "groups of 16", lambda: top(partitions=8)),
        ("bad-dtype", "must be bfloat16", lambda: top(dtype=nl.float32)),
        ("shape-mismatch", "one sequence", lambda: bounds(partitions=2)),
        ("shape-mismatch", "needs 1 of 8", lambda: bounds(dst=4)),
        ("shape-mismatch", "and a count", lambda: nonzero(dst=8)),
        ("bad-dtype", "float32 or int32", lambda: nonzero(dtype=nl.bfloat16)),
        ("bad-argument", "int32 cannot hold", lambda: nonzero(padding_val=2**31)),
        ("bad-dtype", "does not cast", lambda: nisa.nc_n_gather(i := ints(8, 8), tile(8, 8), i)),
        ("shape-mismatch", "pass num_valid_indices", lambda: local(out=8)),
        ("shape-mismatch", "lists 16 runs", lambda: local(17, 1, 16, 8, 1, 17)),
        ("shape-mismatch", "groups of 16", lambda: local(partitions=8)),
        ("shape-mismatch", "takes 2 to", lambda: local(size=1)),
        ("bad-argument", "not 3", lambda: local(48, 1, 16, 8, 3)),
        ("bad-dtype", "must be uint16", lambda: local(dtype=nl.uint32)),
        ("tile-too-large", "up to 4096", lambda: local(out=4112, index=257)),
        ("shape-mismatch", "needs 8 of 6", lambda: nisa.bn_stats(tile(8, 2), tile(8, 9))),
        ("shape-mismatch", "triples", lambda: nisa.bn_aggr(tile(8, 2), tile(8, 8))),
        (
            "bad-operator",
            "not minimum",
            lambda: nisa.tensor_partition_reduce(tile(1, 8), nl.min, tile(8, 8)),
        ),
        (
            "start-partition",
            "over 64",
            lambda: nisa.tensor_partition_reduce((x := tile(64, 8))[32], nl.add, x),
        ),
    ],
)
def test_refusals(code, text, kernel):
    with refused(code, text):
        run(lambda: kernel() and None)


@pytest.mark.parametrize("kernel", [nonzero, bounds])
def test_some_arrive_with_trn2(kernel):
    with refused("unsupported-on-target", "needs trn2"):
        run(kernel, arch="trn1")
