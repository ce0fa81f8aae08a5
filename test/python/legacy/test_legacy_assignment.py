"""Assignment, `+=` and `loop_reduce`: their results, and the instructions that they take."""

import neuronxcc.nki.isa as nisa
import neuronxcc.nki.language as nl
import numpy as np
import pytest
from legacy_support import assert_close, instructions, on_tiles, run, stored, with_tiles
from support import BF16, F32, assert_same, normal, refused, small_integers

X, A, B = normal((32, 48)), small_integers((32, 16)), small_integers((32, 48))


def test_the_target_is_the_destination():
    def kernel(x):
        t, sums = nl.ndarray((32, 96), F32), nl.ndarray((32, 2), F32, buffer=nl.psum)
        left, right = nl.load(x), nl.load(x)
        t[:, :48] = left
        t[:, 48:] = right
        t[:, 48:] = nl.multiply(t[:, :48], 2)
        t[:, :48] += t[:, 48:]
        t *= t[:, 0].astype(F32)
        sums[:, 0] = nisa.tensor_reduce(np.max, t, axis=1)
        sums[:, 1] = nl.zeros((32, 1), F32)
        return stored(t), stored(sums)

    t, sums = run(kernel, X)
    assert_same(t, np.hstack([X * 3, X * 2]) * (X[:, :1] * 3))
    assert_same(sums, np.stack([t.max(axis=1), np.zeros(32, F32)], axis=1))
    assert instructions(kernel, X)["tensor_copy"] == 2  # astype, and the way out of PSUM


def test_a_shape_may_have_whole_floats():
    assert_same(on_tiles(lambda t: t.reshape((32, 48 / 2, 2)), X), X.reshape(32, 24, 2))


def test_a_named_result_outlives_its_assignment():
    def body(x):
        t, u = nl.ndarray(x.shape, BF16), nl.ndarray(x.shape, F32)
        doubled = x * 2
        t[...] = doubled
        x[...] = 0
        t += 1
        u[...] = doubled
        return doubled, t, u

    doubled, t, u = on_tiles(body, X)
    assert_same(doubled, X * 2)
    assert_same(u, X * 2)
    assert_same(t, ((X * 2).astype(BF16).astype(F32) + 1).astype(BF16))


def test_a_random_result_is_drawn_once():
    def body(x):
        t, kept = nl.ndarray(x.shape, F32), nisa.dropout(x, 0.5)
        t[...] = kept
        return t, kept

    t, kept = on_tiles(body, X)
    assert_same(t, kept)
    assert 0.4 < np.mean(t == X) < 0.6


def test_a_write_stays_behind_what_comes_before_it():
    def body(x, t):
        doubled = x * 2
        x[...] = 1
        before = nl.copy(t)
        t[...] = doubled
        return before, t

    before, t = on_tiles(body, X, B)
    assert_same(before, B)
    assert_same(t, X * 2)


def test_an_operand_that_overlaps_the_destination():
    def body(t):
        t[:, 1:] = t[:, :-1] + t[:, 1:]
        t[1:, :] = t[:-1, :]
        return t

    want = X.copy()
    want[:, 1:] += X[:, :-1]
    want[1:] = want[:-1].copy()
    assert_same(on_tiles(body, X), want)


def test_only_a_dtype_that_is_asked_for_rounds_on_the_way():
    def body(x):
        asked, direct = nl.ndarray(x.shape, F32), nl.ndarray(x.shape, F32)
        asked[...], direct[...] = nl.square(x, dtype=BF16), nl.square(x)
        return asked, direct

    x = X.astype(BF16)
    asked, direct = on_tiles(body, x)
    assert_same(asked, (x * x).astype(F32))
    assert_same(direct, x.astype(F32) ** 2)


def test_a_constant_keeps_its_bits_through_a_view():
    got = on_tiles(lambda: nl.ones((2, 2), F32).view(nl.int32))
    assert_same(got, np.ones((2, 2), F32).view(np.int32))


def test_a_source_broadcasts_to_its_destination():
    def kernel(x):
        t, out = nl.load(x), nl.ndarray((3, 32, 48), F32, buffer=nl.shared_hbm)
        t[:, 8:] = t[:, 0]
        t[16:, :] = t[5, :]
        nl.store(out[0], t)
        nl.store(out[1], t[:, 1])
        nl.store(out[2], 2.5)
        return out

    t = X.copy()
    t[:, 8:] = t[:, :1]
    t[16:] = t[5]
    assert_same(run(kernel, X), np.stack(np.broadcast_arrays(t, t[:, 1:2], F32(2.5))))


@pytest.mark.parametrize("start", ["zeros", "bare", "assigned", "narrow", "result"])
def test_matmuls_accumulate_in_psum(chip, start):
    def body(a, b):
        make = nl.zeros if start in ("zeros", "narrow") else nl.ndarray
        total = make((16, 48), BF16 if start == "narrow" else F32, buffer=nl.psum)
        if start == "assigned":
            total[...] = nisa.nc_matmul(a, b)
        elif start == "result":
            total = nisa.nc_matmul(a, b)
        else:
            total += nisa.nc_matmul(a, b)
        total[:, :] += nl.matmul(a, b, transpose_x=True)
        return nl.copy(total, dtype=F32)

    assert_same(on_tiles(body, A, B), 2 * A.T @ B)
    assert instructions(with_tiles(body), A, B) == {"dma_copy": 3, "nc_matmul": 2, "tensor_copy": 1}


def test_sums_beside_zeros_and_other_data(chip):
    def body(a, b):
        total = nl.zeros((16, 192), F32, buffer=nl.psum)
        total[:, :48] += nisa.nc_matmul(a, b)
        total[:, 24:72] += nisa.nc_matmul(a, b)
        total[:, 96:144] = b[:16]
        total[:, 96:144] += nisa.nc_matmul(a, b)
        first = nl.copy(total)
        total[...] = 0
        total[:, :48] += (product := nisa.nc_matmul(a, b))
        total[:, :48] += product
        return first, total, product + product

    want, product = np.zeros((2, 16, 192), F32), A.T @ B
    want[0, :, :48] = product
    want[0, :, 24:72] += product
    want[0, :, 96:144], want[1, :, :48] = B[:16] + product, 2 * product
    for got, each in zip(on_tiles(body, A, B), [*want, 2 * product], strict=True):
        assert_same(got, each)


def test_a_matmul_into_sbuf_and_in_place_operators():
    def body(a, b):
        t = nl.ndarray((16, 48), F32)
        t[...] = nisa.nc_matmul(a, b)
        t += nisa.nc_matmul(a, b)
        t -= 1
        t[:, :8] /= 4
        return t

    want = 2 * A.T @ B - 1
    want[:, :8] /= 4
    assert_same(on_tiles(body, A, B), want)


def test_loop_reduce_starts_with_a_copy_or_with_what_is_there():
    def body(x):
        bare, filled = nl.ndarray((32, 2, 12), F32), nl.full((32, 12), 5, F32)
        for i in nl.affine_range(2):
            for j in nl.affine_range(2):
                part = x[:, nl.ds(24 * i + 12 * j, 12)]
                bare[:, j] = nl.loop_reduce(part, op=np.max, loop_indices=[i])
                filled[...] = nl.loop_reduce(part, op=np.add, loop_indices=[i, j])
        return bare, filled

    bare, filled = on_tiles(body, X)
    assert_same(bare, X.reshape(32, 2, 2, 12).max(axis=1))
    assert_close(filled, X.reshape(32, 4, 12).sum(axis=1) + 5)


def test_loop_reduce_without_a_destination():
    def body(x):
        out = nl.ndarray((32, 3, 16), F32)
        for i in nl.affine_range(3):
            for k in nl.affine_range(i + 1):
                least = nl.loop_reduce(x[:, nl.ds(16 * k, 16)], op=np.min, loop_indices=[k])
            out[:, i] = least
        return out

    assert_same(on_tiles(body, X), np.minimum.accumulate(X.reshape(32, 3, 16), axis=1))


def test_a_print_sees_a_result_before_and_after_its_assignment(capsys):
    def body(x):
        t, doubled = nl.zeros((1, 2), F32), x * 2
        print(doubled)
        t[...] = doubled
        t += 1
        print(t, doubled)
        return t

    on_tiles(body, np.array([[11, 21]], F32))
    shown = capsys.readouterr().out
    assert [shown.count(number) for number in ("22", "42", "23", "43")] == [2, 2, 1, 1]


def test_a_broadcast_view_cannot_be_written():
    def body(x, keep):
        total = keep(x[:, 0].astype(F32).broadcast_to(x.shape))
        total += x
        return total

    assert_same(on_tiles(lambda x: body(x, nl.copy), X), X[:, :1] + X)
    with refused("bad-view", "repeats its elements"):
        on_tiles(lambda x: body(x, lambda view: view), X)


def test_blocks_are_read_before_any_is_assigned():
    def body(x):
        t = nl.ndarray((3, nl.par_dim(32), 16), F32)
        for i in range(3):
            t[i] = x[:, nl.ds(16 * i, 16)]
        t[1:3] = t[0:2]
        return t[1], t[2]

    assert_same(np.hstack(on_tiles(body, X)), X[:, :32])


def test_a_constant_keeps_its_mask():
    def body(x):
        x[...] = nl.zeros(x.shape, F32)[nl.arange(48)[None, :] < 20]
        return x

    assert_same(on_tiles(body, X), np.where(np.arange(48) < 20, F32(0), X))
