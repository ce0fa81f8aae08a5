"""Ramps, selects, predicated copies and scalar_tensor_tensor, against NumPy."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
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
)

RESET, CONTINUE = nisa.reduce_cmd.reset_reduce, nisa.reduce_cmd.reduce
LOWEST = np.finfo(F32).min
X, Y, COLUMN = normal((40, 32)), normal((40, 32), seed=1), normal((40, 1))
PREDICATE = small_integers((40, 32), np.int8).clip(0).astype(np.uint8)
ROWS, COLUMNS = np.indices(X.shape)

on_every_chip = pytest.mark.parametrize("arch", CHIPS)


def like(x, dtype=None):
    return tile(*x.shape, dtype=dtype or x.dtype)


@on_every_chip
@pytest.mark.parametrize(("dtype", "offset"), [("int32", 2**30 + 1), ("float32", -9), ("int16", 5)])
def test_iota(arch, dtype, offset):
    def body():
        out = tile(40, 24, dtype=dtype)
        nisa.iota(out, [[100, 2], [70000, 1], [-7, 3], [1, 4]], offset, channel_multiplier=3)
        return out

    p, w, y, x = np.indices((40, 2, 3, 4))
    want = offset + 3 * p + 100 * w - 7 * y + x
    assert_same(on_tiles(body, arch=arch), want.reshape(40, 24).astype(dtype))


@on_every_chip
@pytest.mark.parametrize(
    "test", ["equal", "not_equal", "greater", "greater_equal", "less", "less_equal"]
)
def test_affine_select(arch, test):
    def body(x):
        nisa.affine_select(
            out := like(x, nl.bfloat16), [[-1, 32]], 1, x, -9.0, getattr(nl, test), 3
        )
        return out

    want = np.where(getattr(np, test)(3 + ROWS - COLUMNS, 0), X, -9)
    assert_same(on_tiles(body, X, arch=arch), want.astype(BF16))


def test_affine_select_takes_the_older_order_and_keeps_integers_whole():
    def body(x):
        first, second = like(x), like(x)
        nisa.affine_select(first, [[1, 32]], -2, -1, x, 7, nl.greater)
        nisa.affine_select(
            second, [[1, 32]], -2, channel_multiplier=-1, on_true_tile=x, on_false_value=5
        )
        return first, second

    x = (2**30 + COLUMNS).astype(np.int32)
    first, second = on_tiles(body, x)
    assert_same(first, np.where(COLUMNS - ROWS > 2, x, 7))
    assert_same(second, np.where(COLUMNS - ROWS == 2, x, 5))


def test_a_ramp_follows_the_order_of_a_view_that_must_be_staged():
    def body(x):
        nisa.affine_select(scrambled(x), [[1, 32]], -1, scrambled(x), 0.0, nl.less)
        return x

    want = X.copy()
    scrambled(want)[(COLUMNS >= ROWS).reshape(scrambled(X).shape)] = 0
    assert_same(on_tiles(body, X), want)


@on_every_chip
@pytest.mark.parametrize(("reverse0", "reverse1"), [(False, False), (True, False), (False, True)])
def test_scalar_tensor_tensor(arch, reverse0, reverse1):
    def body(x, y, column):
        nisa.tensor_copy(psum := tile(40, 32, buffer=nl.psum), x)
        nisa.scalar_tensor_tensor(
            x, psum, nl.subtract, column, nl.subtract, y, reverse0, reverse1, dtype=nl.int8
        )
        return x

    column = COLUMN.astype(BF16)
    first = column.astype(F32) - X if reverse0 else X - column.astype(F32)
    assert_same(on_tiles(body, X, Y, column, arch=arch), Y - first if reverse1 else first - Y)


def test_scalar_tensor_tensor_on_bits_and_in_pieces():
    def body(x, y):
        out = like(x)
        nisa.scalar_tensor_tensor(out, scrambled(x), nl.left_shift, 20, nl.bitwise_or, y)
        return out

    x, y = COLUMNS.astype(np.int32), ROWS.astype(np.int32)
    assert_same(on_tiles(body, x, y), scrambled(x).reshape(40, 32) << 20 | y)


def test_scalar_tensor_tensor_with_an_operator_that_the_vector_engine_lacks():
    def body(x, y):
        nisa.scalar_tensor_tensor(x, x, nl.power, 2.0, nl.subtract, y, reverse1=True)
        return x

    np.testing.assert_allclose(on_tiles(body, X, Y), Y - X**2, atol=1e-6)


@on_every_chip
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("constant", [None, 2**30 + 1])
def test_tensor_copy_predicated(arch, reverse, constant):
    def body(old, new, predicate):
        nisa.tensor_copy_predicated(old, constant or new, predicate, reverse)
        return old, predicate

    old, new = X.view(np.int32), Y.view(np.int32)
    got, predicate = on_tiles(body, old, new, PREDICATE, arch=arch)
    assert_same(got, np.where((PREDICATE != 0) != reverse, constant or new, old))
    assert_same(predicate, PREDICATE)


def test_a_staged_destination_keeps_what_the_predicate_skips():
    """An indirect predicate keeps the copy whole, so its awkward dst goes through scratch."""

    def body(old, new, predicate, index):
        nisa.tensor_copy_predicated(scrambled(old), new, predicate.indirect(index, 32), True)
        return old

    backwards = np.tile(31 - np.arange(32, dtype=np.uint32).reshape(2, 16).T, (2, 1))
    want, skips = X[:32].copy(), PREDICATE[:32, ::-1] != 0
    shape = scrambled(want).shape
    np.copyto(scrambled(want), Y[:32].reshape(shape), where=~skips.reshape(shape))
    assert_same(on_tiles(body, X[:32], Y[:32], PREDICATE[:32], backwards, arch="trn3"), want)


def test_a_predicated_scatter_writes_only_where_the_predicate_holds():
    def body(old, new, predicate):
        index = nl.full((32, 2), 5, nl.uint32)
        nisa.tensor_copy_predicated(old.indirect(index, 32), new, predicate)
        return old

    want = X[:32].copy()
    want[:, 5] = Y[:32].diagonal()
    assert_same(on_tiles(body, X[:32], Y[:32], np.eye(32, dtype=np.uint8), arch="trn3"), want)


@pytest.mark.parametrize("arch", CHIPS[1:])
def test_range_select(arch):
    def body(x, low, high):
        out, peak = like(x, nl.bfloat16), like(low)
        nisa.range_select(
            out, x, nl.greater_equal, nl.less, low, high, reduce_res=peak, range_start=4
        )
        return out, peak

    low = ROWS[:, :1].astype(F32)
    out, peak = on_tiles(body, X, low, low + 6, arch=arch)
    inside = (COLUMNS + 4 >= ROWS) & (COLUMNS + 4 < ROWS + 6)
    assert_same(out, np.where(inside, X, -np.inf).astype(BF16))
    assert_same(peak, np.where(inside, X, LOWEST).max(axis=1, keepdims=True))


@on_every_chip
@pytest.mark.parametrize("reverse", [False, True])
def test_select_reduce(arch, reverse):
    def body(x, predicate, column):
        plain, peak = like(x), like(column)
        nisa.select_reduce(plain, predicate, scrambled(x), 2, reverse_pred=reverse)
        nisa.select_reduce(x, predicate, x, column, peak, RESET, reverse_pred=reverse)
        return plain, x, peak

    plain, out, peak = on_tiles(body, X, PREDICATE, COLUMN, arch=arch)
    holds = (PREDICATE != 0) != reverse
    assert_same(plain, np.where(holds, scrambled(X).reshape(X.shape), 2))
    assert_same(out, np.where(holds, X, COLUMN))
    assert_same(peak, out.max(axis=1, keepdims=True))


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_selects_and_folds_share_one_accumulator(is_interrupted):
    def body(x, predicate):
        out, peak, bound = like(x), tile(40, 1), nl.full((40, 1), 4.0, nl.float32)
        a, b, c, d = (nl.ds(start, 8) for start in range(0, 32, 8))
        for link in (
            lambda: nisa.select_reduce(out[:, a], predicate[:, a], x[:, a], -9.0, None, RESET),
            lambda: nisa.range_select(out[:, b], x[:, b], nl.less, nl.less, bound, bound, CONTINUE),
            lambda: nisa.tensor_scalar_reduce(
                out[:, c], x[:, c], nl.add, 0.0, nl.maximum, reduce_cmd=CONTINUE
            ),
            lambda: nisa.select_reduce(out[:, d], predicate[:, d], x[:, d], -9.0, peak, CONTINUE),
        ):
            link()
            if is_interrupted:
                nisa.select_reduce(like(x), predicate, x, 100.0)
                nisa.scalar_tensor_tensor(like(x), x, nl.add, 1.0, nl.add, x)
        return out, peak

    out, peak = on_tiles(body, X, PREDICATE)
    assert len(set(out.argmax(axis=1) // 8)) == 4
    assert_same(peak, out.max(axis=1, keepdims=True))


def row(dtype="float32", buffer=nl.sbuf):
    return tile(8, 4, dtype=dtype, buffer=buffer)


def in_range(data="float32", bound="float32", test=nl.less, **options):
    column = tile(8, 1, dtype=bound)
    nisa.range_select(row(), row(data), test, nl.less, column, column, **options)


def select(**options):
    nisa.select_reduce(row(), row("uint8"), row(), 0.0, **options)


@pytest.mark.parametrize(
    ("code", "text", "kernel"),
    [
        ("shape-mismatch", "needs 8 of 6 for the pattern", lambda: nisa.iota(row(), [[1, 6]])),
        ("bad-argument", "pairs", lambda: nisa.iota(row(), [1, 4])),
        ("bad-argument", "positive count", lambda: nisa.iota(row(), [[1, -2], [1, -2]])),
        ("bad-argument", "offset .* too large", lambda: nisa.iota(row(), [[1, 4]], 2**31)),
        ("bad-argument", "no field", lambda: nisa.iota(row(), [[1, 4]], 2**70)),
        ("wrong-memory", "must be in SBUF", lambda: nisa.iota(row(buffer=nl.psum), [[1, 4]])),
        (
            "bad-operator",
            "not add",
            lambda: nisa.affine_select(row(), [[1, 4]], 0, row(), 0, nl.add),
        ),
        ("bad-operator", "not not_equal", lambda: in_range(test=nl.not_equal)),
        ("bad-dtype", "on_true_tile", lambda: in_range(data="int16")),
        ("bad-dtype", "bound0", lambda: in_range(bound="bfloat16")),
        ("bad-argument", "lowest float32", lambda: in_range(on_false_value=0.0)),
        ("bad-operator", "maximum only", lambda: select(reduce_op=nl.add)),
        (
            "bad-accumulate",
            "not load_reduce",
            lambda: select(reduce_cmd=nisa.reduce_cmd.load_reduce),
        ),
        ("undefined-accumulator", "reset_reduce", lambda: select(reduce_cmd=CONTINUE)),
        ("bad-dtype", "integer type", lambda: nisa.tensor_copy_predicated(row(), row(), row())),
        (
            "bad-dtype",
            "does not cast",
            lambda: nisa.tensor_copy_predicated(row(), row("int8"), row("int8")),
        ),
        (
            "bad-argument",
            "cannot hold",
            lambda: nisa.tensor_copy_predicated(row("int8"), 0.5, row("int8")),
        ),
        (
            "wrong-memory",
            "both in PSUM",
            lambda: nisa.scalar_tensor_tensor(
                row(), p := row(buffer=nl.psum), nl.add, 1, nl.add, p
            ),
        ),
        (
            "bad-operator",
            "cannot share",
            lambda: nisa.scalar_tensor_tensor(row(), row(), nl.add, 1, nl.bitwise_or, row()),
        ),
    ],
)
def test_refusals(code, text, kernel):
    with refused(code, text):
        run(lambda: kernel() and None)


def test_range_select_arrives_with_trn2():
    with refused("unsupported-on-target", "needs trn2"):
        run(in_range, arch="trn1")
