"""--check on one core: data that a tile did not write, and values that the chip gets wrong."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import checked, line_of, normal, refused, stored, tile, warned

import neuron_mlir

X = normal((8, 16))


def half_loaded(x):
    padded = tile(8, 16)
    nisa.dma_copy(padded[:, :8], x[:, :8])
    return padded


def test_unwritten_data_in_an_output_is_traced_to_its_first_read():
    def kernel(x):
        harmless = nl.copy(half_loaded(x))
        padded = half_loaded(x)
        total = nl.sum(nl.exp(padded), axis=1)
        return stored(harmless[:, :8]), stored(total)

    text = r"reads \[0:8, 8:16\] of tile 'padded', where nothing has written.*result 1 \(8 of 8"
    with refused("uninitialised", text) as caught:
        checked(kernel, X)
    assert caught.value.stack[0].line == line_of(kernel, "nl.exp")
    assert caught.value.notes[0].where.line == line_of(half_loaded, "tile(8, 16)")


def test_program_run_takes_check(tmp_path):
    program = neuron_mlir.compile(neuron_mlir.trace(lambda x: stored(half_loaded(x)), (X,)))
    program.save(tmp_path / "k.nprog")
    assert np.isnan(program.run(X, check=False)[:, 8:]).all()
    with warned("uninitialised"):
        program.run(X)
    with refused("uninitialised", "tile 'padded'"):
        neuron_mlir.load(tmp_path / "k.nprog").run(X, check=True)


@pytest.mark.parametrize("how", ["slice", "select", "transpose", "overwrite"])
def test_garbage_that_is_dropped_is_legal(how):
    def kernel(x):
        doubled = nl.multiply(half_loaded(x), 2.0)
        if how == "select":
            nisa.affine_select(doubled, [[-1, 16]], 0, doubled, 0.0, nl.greater_equal, offset=7)
            return stored(doubled)
        if how == "transpose":
            return stored(nl.transpose(nl.copy(nl.transpose(doubled))[:8]))
        if how == "overwrite":
            nisa.memset(doubled[:, 8:], 0.0)
        return stored(doubled if how == "overwrite" else doubled[:, :8])

    got = checked(kernel, X)
    np.testing.assert_array_equal(got[:, :8], 2 * X[:, :8])
    assert not got[:, 8:].any()


@pytest.mark.parametrize(
    "use",
    [
        lambda padded: nl.multiply(padded, 0.0),  # NaN times zero
        lambda padded: nl.greater(padded, 1e30),  # false for both NaN and zero
        lambda padded: nl.not_equal(padded, 0.0),  # true for both NaN and a huge number
    ],
)
def test_garbage_that_shows_for_only_some_values(use):
    with refused("uninitialised"):
        checked(lambda x: stored(use(half_loaded(x))), X)


def test_stale_data_at_a_reused_address_is_not_the_tile_s_own():
    def kernel(x):
        for _ in range(3):
            nisa.memset(tile(8, 20_000), 1.0)
        return stored(nl.sum(tile(8, 40_000), axis=1))

    with refused("uninitialised"):
        checked(kernel, X)


def test_unwritten_scratch_in_hbm():
    def kernel(x):
        scratch = nl.ndarray((8, 16), x.dtype, nl.private_hbm)
        nisa.dma_copy(scratch[:6], x[:6])
        return stored(nl.load(scratch))

    with refused("uninitialised", r"reads scratch\[6:8, 0:16\]"):
        checked(kernel, X)


@pytest.mark.parametrize("mode", [nisa.oob_mode.error, nisa.oob_mode.skip])
def test_an_unwritten_index(mode):
    def kernel(x):
        index = tile(4, 1, dtype=nl.int32)
        rows = nl.zeros((4, 16), x.dtype)
        nisa.memset(index[:3], 0)
        picked = x.ap([[16, 4], [1, 16]], vector_offset=index, indirect_dim=0)
        nisa.dma_copy(rows, picked, oob_mode=mode)
        return stored(rows[:3])

    with refused("uninitialised", r"\[3:4, 0:1\] of tile 'index'.*reaches an index"):
        checked(kernel, X)


def test_an_unwritten_trip_count():
    def kernel(x):
        count, a = nisa.register_alloc(), nl.load(x)
        nisa.register_load(count, tile(1, 1, dtype=nl.int32))
        for _ in nl.dynamic_range(count):
            nisa.tensor_copy(a, a)
        return stored(a)

    with refused("uninitialised", "reaches a branch"):
        checked(kernel, X)


def gather(x, index, zeroes):
    rows = tile(4, 16)
    if zeroes:
        nisa.memset(rows, 0)
    picked = x.ap([[16, 4], [1, 16]], vector_offset=nl.load(index), indirect_dim=0)
    nisa.dma_copy(rows, picked, oob_mode=nisa.oob_mode.skip)
    return stored(rows)


def test_an_indirect_dma_with_valid_and_skipped_indices():
    index = np.array([[5], [-1], [0], [8]], np.int32)
    zero = np.zeros(16, np.float32)
    np.testing.assert_array_equal(checked(gather, X, index, True), [X[5], zero, X[0], zero])
    with refused("uninitialised", r"\[1:4, 0:16\] of tile 'rows'.*32 of 64 elements"):
        checked(gather, X, index, False)


def test_a_copy_of_an_output_onto_itself_fills_no_gap():
    def kernel(x):
        out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        nisa.dma_copy(out[:4], x[:4])
        nisa.dma_copy(out, out)
        return out

    with warned("unwritten-output", r"within \[4:8, 0:16\]"):
        checked(kernel, X)


def placed(byte, width=16):
    return nl.ndarray((8, width), nl.float32, nl.sbuf, address=(0, byte))


def test_a_manual_tile_read_after_another_overwrote_it():
    def kernel(x):
        first = nl.ndarray((8, 16), nl.float32, nl.sbuf, address=(0, 0))
        second = nl.ndarray((8, 16), nl.float32, nl.sbuf, address=(0, 48))
        nisa.dma_copy(first, x)
        nisa.memset(second, 1.0)
        return stored(first)

    text = r"reads \[0:8, 12:16\] of tile 'first' after tile 'second' overwrote it"
    with refused("overwritten-tile", text) as caught:
        checked(kernel, X)
    lines = [line_of(kernel, text) for text in ("first = ", "second = ", "memset")]
    assert [note.where.line for note in caught.value.notes if note.where][-3:] == lines


def test_manual_tiles_may_take_turns_at_an_address():
    def kernel(x):
        first, second = placed(0), placed(0)
        nisa.dma_copy(first, x)
        before = stored(first)
        nisa.memset(second, 1.0)
        after = stored(second)
        nisa.dma_copy(first, x)
        return before, after, stored(first)

    before, after, again = checked(kernel, X)
    assert (before == X).all() and (after == 1).all() and (again == X).all()


def test_handing_data_to_another_manual_tile_is_a_warning():
    def kernel(x, width):
        nisa.dma_copy(placed(0), x)
        heir = placed(32, 8)
        nisa.memset(heir[:, :4], 0.0)
        return stored(nl.copy(heir)[:, :width])

    checked(kernel, X, 4)
    with warned("inherited-data", r"reads \[0:8, 4:8\]"):
        np.testing.assert_array_equal(checked(kernel, X, 8)[:, 4:], X[:, 12:])


def test_an_activation_outside_its_range():
    def kernel(x, scale):
        result = tile(8, 16)
        nisa.activation(result, nl.sin, nl.load(x), scale=scale)
        return stored(result)

    ones = np.ones_like(X)
    checked(kernel, ones, 3.0)
    with warned("activation-range", "sin gets -4, .* from 0 to 3.14159"):
        checked(kernel, ones, -4.0)


def test_no_warning_is_about_garbage():
    def kernel(x):
        padded = tile(8, 16, dtype=nl.uint32)
        nisa.memset(padded[:, :8], 1)
        return stored(nl.sin(nl.add(padded, 1.0, dtype=nl.float32))[:, :8])

    checked(kernel, X)


def test_an_integer_that_float32_cannot_hold():
    def kernel(x):
        result = tile(1, 2, dtype=nl.int32)
        nisa.tensor_scalar(result, nl.load(x), nl.add, 0)
        return stored(result)

    checked(kernel, np.array([[2**24, 2**30]], np.int32))
    with warned("rounded-integer", "value 16777217 passes through float32 and becomes 16777216"):
        checked(kernel, np.array([[1, 2**24 + 1]], np.int32))


def test_a_scatter_to_one_row_twice():
    def kernel(x, index):
        picked = x.ap([[16, 4], [1, 16]], vector_offset=nl.load(index), indirect_dim=0)
        nisa.dma_copy(picked, nl.zeros((4, 16), x.dtype), oob_mode=nisa.oob_mode.skip)

    checked(kernel, X.copy(), np.array([[2], [-1], [-1], [3]], np.int32))
    with warned("duplicate-index", "indices 0, 3 of this scatter are all 2"):
        checked(kernel, X.copy(), np.array([[2], [1], [0], [2]], np.int32))


def test_a_gathering_transpose_that_skips_only_some_rows():
    def kernel(x, index):
        result = nl.zeros((16, 16), x.dtype)
        picked = x.ap([[16, 16], [1, 16]], vector_offset=nl.load(index), indirect_dim=0)
        nisa.dma_transpose(result, picked, oob_mode=nisa.oob_mode.skip)
        return stored(result)

    x, index = normal((16, 16), np.float16), np.arange(16, dtype=np.uint32)[:, None]
    checked(kernel, x, index)
    checked(kernel, x, index + 16)
    with warned("mixed-skips", "skips indices 14, 15 but not the others"):
        checked(kernel, x, index + 2)
