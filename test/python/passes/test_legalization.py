"""Patterns that overflow their descriptors still give NumPy's results."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BF16, F32, assert_same, on_tiles, refused, run, small_integers

from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.shapes import Room, cut

X = small_integers((4, 3, 4, 5, 6))
ORDER = (0, 4, 3, 2, 1)
SCRAMBLED = X.transpose(ORDER).reshape(4, -1)


def elements(view):
    return view.offset + np.tensordot(view.strides, np.indices(view.shape), 1).reshape(-1)


@st.composite
def rooms(draw):
    shape = draw(st.permutations(draw(st.sampled_from([(2, 3, 2, 5), (60,), (4, 15), (6, 10)]))))
    strides = [draw(st.integers(-50, 50)) for _ in shape]
    caps = draw(st.lists(st.integers(1, 12), min_size=1, max_size=3))
    return Room(View(DType.uint8, 7, tuple(shape), tuple(strides)), tuple(caps))


@given(st.lists(rooms(), min_size=1, max_size=3))
def test_pieces_fit_and_cover_the_same_elements_in_step(given_rooms):
    pieces = list(cut(given_rooms))
    assert all(len({view.size for view in views}) == 1 for views in pieces)
    for room, views in zip(given_rooms, zip(*pieces, strict=True), strict=True):
        assert np.concatenate(list(map(elements, views))).tolist() == elements(room.view).tolist()
        assert all(len(view.shape) <= len(room.caps) for view in views)
        assert all(view.size <= np.prod(room.caps) for view in views)


def test_an_elementwise_op_is_cut(chip):
    def body(x, y):
        nisa.tensor_tensor(out := nl.empty_like(y), x.permute(ORDER), y, nl.subtract)
        return out

    assert_same(on_tiles(body, X, X.reshape(4, -1)), SCRAMBLED - X.reshape(4, -1))


def test_a_cut_op_still_reads_all_before_it_writes():
    def body(x):
        nisa.tensor_scalar(x, x.permute(ORDER), nl.multiply, x[:, 0, 0, 0, 1])
        return x

    assert_same(on_tiles(body, X), (SCRAMBLED * X[:, 0, 0, 0, 1:2]).reshape(X.shape))


def test_a_scan_and_a_sum_stay_whole():
    def body(x):
        scrambled, total = x.permute(ORDER), nl.ndarray((4, 1), nl.float32)
        scanned, copied = nl.empty_like(x), nl.empty_like(x)
        nisa.tensor_tensor_scan(scanned.permute(ORDER), x, scrambled, 0.0, nl.add, nl.add)
        nisa.activation_reduce(copied, nl.copy, scrambled, nl.add, total)
        return scanned.permute(ORDER), copied, total

    scanned, copied, total = on_tiles(body, X)
    assert_same(scanned.reshape(4, -1), np.cumsum(X.reshape(4, -1) + SCRAMBLED, axis=1))
    assert_same(copied.reshape(4, -1), SCRAMBLED)
    assert_same(total, SCRAMBLED.sum(axis=1, keepdims=True))


def test_matmul_operands_of_four_dimensions():
    weights = small_integers((4, 2, 3, 2, 3))

    def body(w, x):
        out = nl.ndarray((36, 360), nl.float32, nl.psum)
        for _ in range(2):
            nisa.nc_matmul(out, w.permute(ORDER), x.permute(ORDER))
        return out

    assert_same(
        on_tiles(body, weights, X), 2 * weights.transpose(ORDER).reshape(4, -1).T @ SCRAMBLED
    )


@pytest.mark.parametrize("length", [100_000, 65_537])
def test_counts_beyond_16_bits(length):
    x = small_integers((2, length), np.int8)
    assert_same(on_tiles(lambda t: nl.add(t, 1), x), x + 1)


def test_steps_beyond_16_bits():
    x = small_integers((2, 3, 33_000), BF16)
    got = on_tiles(lambda t: (nl.copy(t[..., 7]), nl.sum(t[..., 7], 1)), x)
    assert_same(got[0], x[..., 7])
    assert_same(got[1], x[..., 7].sum(axis=1, keepdims=True))


def test_a_long_reduction_is_factored_or_refused():
    x = small_integers((2, 70_000), np.int8)
    assert_same(on_tiles(lambda t: nl.sum(t, 1, F32), x), x.sum(axis=1, keepdims=True).astype(F32))
    with refused("tile-too-large", "65537 elements per partition"):
        on_tiles(lambda t: nl.sum(t[:, :65_537], 1), x)


@pytest.mark.parametrize("mode", ["unknown", "swdge"])
def test_dma_of_high_rank_between_unrelated_shapes(mode, chip):
    x = np.arange(3 * 4 * 5 * 2 * 7 * 3, dtype=F32).reshape(3, 4, 5, 2, 7, 3)
    order, options = (5, 3, 1, 4, 0, 2), {"dge_mode": getattr(nisa.dge_mode, mode)}

    def kernel(a):
        tile, out = nl.ndarray((9, 20, 15), a.dtype), nl.zeros((35, 73), a.dtype, nl.shared_hbm)
        nisa.dma_copy(tile[..., :14], a.permute(order), **options)
        nisa.dma_copy(out[:, :72], tile[..., :14], **options)
        nisa.dma_copy(a, a.permute(order), **options)
        return out

    want, updated = x.transpose(order).reshape(35, 72), x.copy()
    assert_same(run(kernel, updated), np.pad(want, [(0, 0), (0, 1)]))
    assert_same(updated, want.reshape(x.shape))


@pytest.mark.parametrize("mode", ["unknown", "hwdge"])
@pytest.mark.parametrize("length", [16_384, 200_000, 100_003])
def test_dma_runs_beyond_64_kib(length, mode):
    def kernel(a):
        out = nl.ndarray(a.shape, a.dtype, nl.shared_hbm)
        nisa.dma_copy(out, a, dge_mode=getattr(nisa.dge_mode, mode))
        return out

    x = np.arange(length, dtype=F32)
    assert_same(run(kernel, x), x)
