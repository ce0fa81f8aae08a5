"""Transfers that gather, scatter, skip and add, against NumPy's indexing."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, assert_same, normal, refused, run, small_integers, stored

SKIP = nisa.oob_mode.skip
TABLE = small_integers((300, 6, 8))
ROWS = np.random.default_rng(0).permutation(300)[:100].astype(np.int32)
PADDED = np.where(np.arange(100) % 3, ROWS, [-1, 300, 2**30, -(2**31)] * 25).astype(np.int32)
VALID = PADDED == ROWS

VIEWS = {
    "whole rows": lambda x: x,
    "strided runs": lambda x: x[:, 1::2, 2:7],
    "single elements": lambda x: x[:, ::-2, ::3],
}


def column(values, dtype=np.int32):
    return np.asarray(values).astype(dtype).reshape(-1, 1)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("index_dtype", [np.int32, np.uint16])
def test_gather_and_scatter(view, index_dtype, chip):
    def kernel(table, rows):
        index, out = nl.load(rows), nl.zeros(table.shape, nl.float32, nl.shared_hbm)
        picked = nl.load(view(table.vector_select(0, index)), nl.bfloat16)
        nisa.dma_copy(view(out.vector_select(0, index)), picked)
        return stored(picked), out

    picked, out = run(kernel, TABLE, column(ROWS, index_dtype))
    want = np.zeros_like(TABLE)
    view(want)[ROWS] = view(TABLE)[ROWS]
    assert_same(picked, view(TABLE)[ROWS].astype(BF16))
    assert_same(out, want)


def test_the_stride_is_the_tensors_and_not_the_patterns():
    def kernel(table, rows):
        index = nl.load(rows)[40:43, 1]
        return stored(nl.load(table.ap([[1, 3], [48, 2], [1, 4]], 9, vector_offset=index)))

    rows = np.stack([ROWS * 0, ROWS % 299], axis=1)
    assert_same(run(kernel, TABLE, rows), TABLE[rows[40:43, 1:] + [0, 1], 1, 1:5])


@pytest.mark.parametrize("shape", [(100, 6, 8), (50, 96), (4800,)])
def test_skipped_rows_leave_the_destination_alone(shape, chip):
    def kernel(table, rows):
        index, out = nl.load(rows), nl.full(shape, 9, nl.float32, nl.shared_hbm)
        nisa.dma_copy(out, table.vector_select(0, index), oob_mode=SKIP)
        nisa.dma_copy(table.vector_select(0, index), nl.ones((100, 48), nl.float32), oob_mode=SKIP)
        return out

    table, want = TABLE.copy(), TABLE.copy()
    got = run(kernel, table, column(PADDED)).reshape(100, 6, 8)
    want[ROWS[VALID]] = 1
    assert_same(got, np.where(VALID[:, None, None], TABLE[ROWS], F32(9)))
    assert_same(table, want)


def test_both_sides_may_have_an_index():
    def kernel(table, sources, targets):
        out = nl.zeros(table.shape, nl.float32, nl.shared_hbm)
        sides = out.vector_select(0, nl.load(targets)), table.vector_select(0, nl.load(sources))
        nisa.dma_copy(*sides, oob_mode=SKIP)
        return out

    want = np.zeros_like(TABLE)
    want[ROWS[::-1][VALID]] = TABLE[ROWS[VALID]]
    assert_same(run(kernel, TABLE, column(PADDED), column(ROWS[::-1])), want)


@pytest.mark.parametrize(("start", "kept"), [(290, 8), (297, 3), (300, 0), (-1, 0), (2**30, 0)])
def test_a_scalar_offset_skips_what_is_outside(start, kept, chip):
    def kernel(table, start):
        window, tile = table[nl.ds(nl.load(start), 8)], nl.full((8, 6, 8), 9, nl.float32)
        nisa.dma_copy(tile, window, oob_mode=SKIP)
        nisa.dma_copy(window, nl.ones(tile.shape, nl.float32), oob_mode=SKIP)
        return stored(tile)

    table, want, inside = TABLE.copy(), TABLE.copy(), slice(start, start + kept)
    got = run(kernel, table, column(start))
    want[inside] = 1
    assert_same(got, np.concatenate([TABLE[inside], np.full((8 - kept, 6, 8), 9, F32)]))
    assert_same(table, want)


@pytest.mark.parametrize(
    ("index", "text"), [(-1, "index 2 is -1, .* 0 to 299 "), (480, "not elements")]
)
def test_a_bad_index_is_reported_by_both_executors(index, text):
    def kernel(table, rows):
        nl.load(table.vector_select(0, nl.load(rows)))

    for launch in (run, lambda kernel, *args: nki.simulate(kernel)(*args)):
        with refused("out-of-bounds", text):
            launch(kernel, TABLE, column([0, 1, index]))


@pytest.mark.parametrize("shape", [(32, 40), (256, 128), (16, 3, 20), (128, 2, 1, 8)])
def test_a_transpose_that_gathers(shape):
    table, (count, *row) = normal((300, *shape[1:]), BF16), shape
    rows = np.random.default_rng(1).permutation(300)[:count].astype(np.uint32)

    def kernel(table, index):
        result = nl.ndarray((row[-1], *row[:-1], count), table.dtype)
        pattern = [[1, count], *table.get_pattern()[1:]]
        nisa.dma_transpose(result, table.ap(pattern, vector_offset=nl.load(index)))
        return stored(result)

    got = run(kernel, table, rows.reshape(-1, min(count, 128)).T)
    assert_same(got, table[rows].swapaxes(0, -1))


@pytest.mark.parametrize("count", [1, 2, 16])
def test_dma_compute_sums_in_float32(count, chip):
    terms = normal((count, 20, 30), BF16)

    def kernel(terms):
        sources = [nl.load(terms[0]), *(terms[n] for n in range(1, count))]
        nisa.dma_compute(total := nl.ndarray((20, 30), nl.bfloat16), sources, nl.add, [1.0] * count)
        return stored(total)

    assert_same(run(kernel, terms), sum(terms.astype(F32)).astype(BF16))


def test_dma_compute_in_place_and_in_the_old_argument_order():
    def kernel(x):
        nisa.dma_compute(x[0], [x[1], x[0]], [1.0, 1.0], nl.add)

    run(kernel, x := TABLE.copy())
    assert_same(x[0], TABLE[0] + TABLE[1])


def test_dma_compute_through_an_index(chip):
    def kernel(table, rows):
        index, tile = nl.load(rows), nl.ones((100, 6, 8), nl.float32)
        picked = [table.vector_select(0, index[:, 0]) for _ in range(2)]
        nisa.dma_compute(tile, [picked[0], tile], nl.add, oob_mode=SKIP)
        nisa.dma_compute(picked[0], [picked[1], tile], nl.add, oob_mode=SKIP)

    table, want = TABLE.copy(), TABLE.copy()
    run(kernel, table, column(PADDED))
    want[ROWS[VALID]] = 2 * TABLE[ROWS[VALID]] + 1
    assert_same(table, want)


def rows_of(table, shape=(4, 1), dtype=nl.int32):
    return table.vector_select(0, nl.zeros(shape, dtype))


def sink():
    return nl.ndarray((4, 6, 8), nl.float32)


@pytest.mark.parametrize(
    ("kernel", "code", "text"),
    [
        (lambda t: rows_of(t, dtype=nl.float32).as_ref(), "bad-dtype", "holds integers"),
        (lambda t: rows_of(t)[1:], "bad-view", "cannot be sliced"),
        (lambda t: rows_of(sink()), "bad-view", "in HBM"),
        (lambda t: nisa.dma_copy(sink(), rows_of(t, (4, 2))), "shape-mismatch", "columns of 128"),
        (lambda t: nisa.dma_copy(sink(), rows_of(t), dge_mode=2), "bad-argument", "swdge"),
        (lambda t: nisa.dma_compute(t, [t, t], nl.maximum), "bad-operator", "nl.add only"),
        (lambda t: nisa.dma_compute(t, [t] * 17, nl.add), "bad-argument", "1 to 16"),
        (lambda t: nisa.dma_compute(t, [t], nl.add, [2.0]), "bad-argument", "1.0 for each"),
        (lambda t: nisa.dma_compute(sink(), [rows_of(t), sink()], nl.add), "bad-argument", "dst"),
    ],
)
def test_refusals(kernel, code, text):
    with refused(code, text):
        run(kernel, TABLE)
