"""Indices, slices, tiles as subscripts, and masks."""

import neuronxcc.nki.isa as nisa
import neuronxcc.nki.language as nl
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from legacy_support import assert_close, instructions, on_tiles, run, stored, with_tiles
from support import F32, assert_same, line_of, normal, refused, small_integers, warned

X = normal((16, 24))
CUBE = normal((8, 6, 10))


@pytest.mark.parametrize(
    "key",
    [
        lambda m: (m.arange(8)[:, None], 2, 9 - m.arange(10)[None, :]),
        lambda m: (m.arange(8)[:, None], m.arange(6)[None, :], m.arange(6)[None, :] + 3),
        lambda m: (m.arange(2, 7)[:, None, None], m.arange(3)[None, None, :], m.arange(4)[:, None]),
        lambda m: ((g := m.mgrid[0:8, 0:4, 0:3])[0], 1, 2 * g[1] + g[2]),
        lambda m: ((g := m.mgrid[0:8, 0:5])[0], 1, np.int32(3) + 0 * g[1]),
        lambda m: (slice(1, 7, 2), -1, slice(None, None, -1)),
        lambda m: (..., slice(-4, None)),
        lambda m: (slice(None), m.arange(1, 5), slice(2, 8)),
    ],
)
def test_a_subscript_picks_what_numpy_does(key):
    def kernel(x):
        return stored(nl.load(x[key(nl)])), stored(nl.copy(nl.load(x)[key(nl)]))

    for got in run(kernel, CUBE):
        assert_same(got, CUBE[key(np)])


def test_a_tile_keeps_its_partition_axis_and_a_lone_axis_becomes_one():
    def kernel(x):
        tile = nl.load(x)
        views = x[3], nl.load(x[3]), nl.load(x[:, 3]), tile[3], tile[:, 3], tile[3, 4]
        assert [view.shape for view in views] == [(24,), (24, 1), (16, 1), (1, 24), (16, 1), (1, 1)]
        return stored(tile[3] * 2), stored(
            nl.load(x[nl.arange(16)[None, :], nl.arange(24)[:, None]])
        )

    row, turned = run(kernel, X)
    assert_same(row, X[3:4] * 2)
    assert_same(turned, X.T)


def test_a_slice_beside_an_index_takes_the_free_axis():
    assert_same(on_tiles(lambda t: t[nl.arange(8)[:, None], 2:5] + 0, X), X[:8, 2:5])


def test_a_view_sees_later_writes():
    def body(t):
        half, flat = t[:, 12:], t.reshape((16, 2, 12))
        t[...] = t * 2
        return half, flat[:, 0], t.view(nl.int32), t.expand_dims(2)

    half, flat, bits, deeper = on_tiles(body, X)
    assert_same(np.hstack([flat, half]), X * 2)
    assert_same(bits, (X * 2).view(np.int32))
    assert_same(deeper, X[..., None] * 2)


def test_six_free_axes():
    x = normal((4, 729))

    def key(m):
        rows, *axes = m.mgrid[(slice(4), *[slice(2)] * 6)]
        return rows, sum(axis * 3**power for power, axis in enumerate(axes))

    def body(t):
        t[key(nl)] = t[key(nl)] * 2
        return t

    want = x.copy()
    want[key(np)] *= 2
    assert_same(on_tiles(body, x), want)


@pytest.mark.parametrize(
    ("code", "text", "use"),
    [
        ("out-of-bounds", "index 24 is outside dimension 1 of 'x'", lambda x: nl.load(x[:8, 1:25])),
        ("out-of-bounds", "index -1", lambda x: nl.load(x[nl.arange(4)[:, None] - 1, 0])),
        ("out-of-bounds", "index 4", lambda x: nl.load(x[:4][:5])),
        ("bad-index", "partition", lambda x: nl.copy(nl.load(x)[nl.mgrid[:4, :4][::-1]])),
        ("bad-index", "nisa.iota", lambda x: nl.arange(4) // 2),
        ("bad-index", "which axis", lambda x: x[nl.arange(4)[None, :], :]),
        ("bad-mask", "affine_select", lambda x: nl.load(x, mask=sum(nl.mgrid[:16, :24]) < 9)),
        ("bad-mask", "joined by &", lambda x: (nl.arange(4) < 1) | (nl.arange(4) > 2)),
        ("bad-mask", "cannot branch", lambda x: 1 if nl.arange(4) < 2 else 0),
        ("bad-mask", "nl.where", lambda x: nl.load(x, mask=nl.load(x) > 0)),
        ("run-time-value", "branch", lambda x: 1 if nl.load(x) else 0),
        ("wrong-memory", "nl.load", lambda x: x * 2),
        ("bad-argument", "cannot call load", lambda x: nl.load()),
        ("too-many-partitions", "128", lambda x: nl.load(x.reshape((384, 1)))),
        ("tile-too-large", "512", lambda x: nl.zeros((8, 513), nl.float32, buffer=nl.psum)),
        ("bad-view", "blocks", lambda x: nl.exp(nl.ones((2, nl.par_dim(8), 8), nl.float32))),
        ("shape-mismatch", "broadcast", lambda x: nl.load(x) + nl.load(x[:, :5])),
        ("bad-axis", "partition", lambda x: nl.sum(nl.load(x), axis=0)),
    ],
)
def test_a_fault_names_its_line(code, text, use):
    def kernel(x):
        use(x)

    with refused(code, text) as caught:
        run(kernel, X)
    assert caught.value.stack[0] == (__file__, use.__code__.co_firstlineno)


def test_a_misspelt_keyword_draws_a_warning():
    with warned("ignored-argument", "did you mean mask"):
        on_tiles(lambda t: nl.copy(t, maks=False, name="copy"), X)


def test_and_between_masks_draws_a_warning():
    def body(t):
        rows, columns = nl.mgrid[:16, :24]
        t[...] = nl.negative(t, mask=rows < 4 and columns < 4)
        return t

    with warned("always-true", "join masks with &") as record:
        on_tiles(body, X)
    assert record[0].lineno == line_of(body, "negative")


def test_rows_picked_by_a_tile(chip):
    rows = np.array([[5], [0], [3], [99]], np.int32)

    def kernel(x, listed):
        picks, kept, columns = nl.load(listed), nl.arange(4)[:, None] < 3, nl.arange(10)[None, :]
        got = nl.zeros((4, 10), F32)
        got[...] = nl.load(x[2, picks, columns], mask=kept)
        nl.store(x[0, picks, :], got * 2, mask=kept)
        nl.atomic_rmw(x[1, picks, columns], got, np.add, mask=kept)
        return stored(got), stored(nl.load(x[picks[0, 0]]))

    x, want, some = CUBE.copy(), CUBE.copy(), rows[:3, 0]
    got, plane = run(kernel, x, rows)
    want[0, some] = CUBE[2, some] * 2
    want[1, some] += CUBE[2, some]
    assert_same(got, np.vstack([CUBE[2, some], np.zeros((1, 10), F32)]))
    assert_same(plane, CUBE[5])
    assert_same(x, want)


def test_a_picked_row_stays_in_its_dimension():
    def kernel(x, listed):
        return stored(nl.load(x[2, nl.load(listed), :]))

    with refused("out-of-bounds", "0 to 5"):
        run(kernel, CUBE, np.array([[1], [6]], np.int32))


def test_offsets_within_a_tile():
    def body(t, offsets):
        rows, columns = nl.mgrid[:16, :4]
        window = nisa.tensor_copy_dynamic_src(t[rows, offsets[0, 0] + columns])
        nisa.tensor_copy_dynamic_dst(dst=t[:, nl.ds(offsets[0, 1], 4)], src=window)
        return t

    want = X.copy()
    want[:, 2:6] = X[:, 17:21]
    assert_same(on_tiles(body, X, np.array([[17, 2]], np.int32)), want)


_TERMS = st.tuples(
    st.integers(0, 1),
    st.sampled_from([-3, -1, 1, 2]),
    st.integers(-9, 20),
    st.sampled_from(["__lt__", "__le__", "__gt__", "__ge__", "__eq__"]),
)


@settings(max_examples=30)
@given(st.lists(_TERMS, min_size=1, max_size=3), st.sampled_from([nl.sbuf, nl.psum]))
def test_a_masked_assignment_keeps_the_rest(terms, buffer):
    def mask(m):
        grid, total = m.mgrid[:16, :24], True
        for axis, step, bound, test in terms:
            total = total & getattr(step * grid[axis], test)(bound)
        return total

    def body(t):
        out = nl.full(t.shape, 7, F32, buffer=buffer)
        out[...] = nl.add(t, t[:, 0], mask=mask(nl))
        return out

    assert_same(on_tiles(body, X), np.where(mask(np), X + X[:, :1], F32(7)))


def test_padding_by_a_masked_load_takes_no_copy():
    def kernel(x):
        rows, columns = nl.mgrid[:20, :26]
        padded = nl.zeros((20, 26), F32)
        inside = (rows >= 2) & (rows < 18) & (columns >= 1) & (columns <= 24)
        padded[...] = nl.load(x[rows - 2, columns - 1], mask=inside)
        padded[...] = nl.load(x[rows, columns], mask=False)
        return stored(padded)

    assert_same(run(kernel, X), np.pad(X, ((2, 2), (1, 1))))
    assert instructions(kernel, X) == {"memset": 1, "dma_copy": 2}


def test_unwritten_rows_may_be_computed_on():
    def kernel(x):
        out, (rows, columns) = nl.ndarray(x.shape, F32, buffer=nl.shared_hbm), nl.mgrid[:10, :24]
        for i in nl.affine_range(2):
            inside = 10 * i + rows < 16
            tile = nl.load(x[10 * i + rows, columns], mask=inside)
            scaled = tile * nl.rsqrt(nl.sum(nl.square(tile), axis=1))
            nl.store(out[10 * i : 10 * i + 10, :], scaled, mask=inside)
        return out

    assert_close(run(kernel, X), X / np.linalg.norm(X, axis=1, keepdims=True))


def test_a_mask_on_a_reduction_or_a_transpose_is_over_its_input():
    def body(t):
        rows, columns = nl.mgrid[:16, :24]
        mask, sums, turned = (
            (rows < 9) & (columns > 4),
            nl.ones((16, 1), F32),
            nl.ones((24, 16), F32),
        )
        sums[...] = nl.mean(t, axis=1, mask=mask)
        turned[...] = nisa.nc_transpose(t, mask=mask, engine=nisa.tensor_engine)
        return sums, turned

    sums, turned = np.ones((16, 1)), np.ones((24, 16), F32)
    sums[:9, 0], turned[5:, :9] = X[:9, 5:].mean(axis=1), X[:9, 5:].T
    got = on_tiles(body, X)
    assert_close(got[0], sums)
    assert_same(got[1], turned)


@pytest.mark.parametrize("form", ["operands", "keyword", "transposing"])
def test_masks_on_a_matmul(chip, form):
    a, b = small_integers((40, 12)), small_integers((40, 20))

    def body(x, y, turned):
        (k, m), n = nl.mgrid[:40, :12], nl.arange(20)[None, :]
        total = nl.zeros((12, 20), F32, buffer=nl.psum)
        if form == "operands":
            total += nisa.nc_matmul(x[k < 35][m < 9][True][:, :], y[k < 33][n >= 4])
        elif form == "keyword":
            total += nisa.nc_matmul(x, y, mask=(k < 33) & (m < 9) & (n >= 4))
        else:
            rows, depth = nl.mgrid[:12, :40]
            total += nl.matmul(turned[(rows < 9) & (depth < 33)], y[n >= 4])
        total += nisa.nc_matmul(x[False], y)
        return total

    want = np.zeros((12, 20), F32)
    want[:9, 4:] = a[:33, :9].T @ b[:33, 4:]
    assert_same(run(with_tiles(body), a, b, a.T), want)


def test_a_copy_between_two_offsets_of_one_tile():
    def kernel(x, offsets):
        t, rows = nl.load(x), nl.arange(16)[:, None]
        to, since = nl.load(offsets[0:1, 0:1]), nl.load(offsets[0:1, 1:2])
        t[rows, to] = t[rows, since]
        t[rows, since] += 1
        return stored(t)

    want = X.copy()
    want[:, 3], want[:, 7] = X[:, 7], X[:, 7] + 1
    assert_same(run(kernel, X, np.array([[3, 7]], np.int32)), want)


def test_a_mask_with_fewer_axes_cuts_the_one_that_its_index_walks():
    def body(x):
        rows, columns = nl.arange(16)[:, None], nl.arange(24)
        first, second = nl.zeros(x.shape, F32), nl.zeros(x.shape, F32)
        first[rows, columns] = nl.copy(x[rows, columns], mask=columns < 5)
        second[...] = x[columns < 5]
        return first, second, nl.where(columns < 5, x, 0), nisa.affine_select(columns < 5, x, 0)

    for got in on_tiles(body, X):
        assert_same(got, np.where(np.arange(24) < 5, X, F32(0)))
    with refused("bad-mask", "fits two"):
        on_tiles(lambda x: nl.copy(x[:, :16], mask=nl.arange(16) < 5), X)


def test_a_tile_plus_an_index_is_a_tile_too():
    def body(x, starts):
        columns = nl.arange(24)[None, :]
        shifted, places = x + columns, starts + columns
        x[...] = 0
        return shifted * 2, places * 2, (places - 1 < 7).astype(F32), x + places, places

    starts = np.arange(16, dtype=np.int32)[:, None]
    places = starts + np.arange(24, dtype=np.int32)
    wants = (X + np.arange(24)) * 2, places * 2, places < 8, places, places
    for got, want in zip(on_tiles(body, X, starts), wants, strict=True):
        assert_close(got, want)


@pytest.mark.parametrize(
    ("code", "body"),
    [
        ("out-of-bounds", lambda x: x[nl.arange(16)[40], :]),
        ("run-time-value", lambda x: np.sum(x, axis=1)),
        ("bad-argument", lambda x: x * (nl.arange(24)[None, :] < 5)),
    ],
)
def test_habits_from_numpy_get_an_error(code, body):
    with refused(code):
        on_tiles(body, X)
