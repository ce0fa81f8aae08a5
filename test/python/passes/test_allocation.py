"""SBUF and PSUM addresses."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, lowered, normal, refused, run, small_integers, stored

from neuron_mlir import KernelWarning
from neuron_mlir.passes.bir.arena import Arena, Claim, FixedRanges

SPANS = st.tuples(st.integers(0, 30), st.integers(0, 12), st.integers(0, 90), st.integers(1, 30))


def clash(a, b):
    return a.first <= b.last and b.first <= a.last and a.low < b.high and b.low < a.high


@given(st.lists(SPANS, max_size=5), st.lists(SPANS, max_size=25), st.booleans())
def test_an_arena_finds_free_room_whenever_there_is_some(pinned, wanted, rotate):
    taken = [Claim(first, first + life, low, low + size) for first, life, low, size in pinned]
    space = range(8, 128, 4)
    arena = Arena(space, FixedRanges(taken), rotate=rotate)
    for first, life, _, size in sorted(wanted):
        options = (Claim(first, first + life, low, low + size) for low in space)
        free = {c.low: c for c in options if c.high <= 128 and not any(clash(c, t) for t in taken)}
        low = arena.place(first, first + life, size)
        assert low in free if free else low is None
        if free:
            taken.append(free[low])


def test_memory_is_reused(chip):
    x = normal((40, 2, 10_000))

    def kernel(a):
        total = nl.zeros(a.shape[1:], a.dtype)
        for index in range(len(a)):
            total = nl.maximum(total, nl.load(a[index]))
        return stored(total)

    assert_same(run(kernel, x), x.max(axis=0).clip(0))


def test_every_usable_byte_can_be_used_and_no_more(chip):
    def kernel(spare):
        halves = (nl.tile_size.total_available_sbuf_size - 4096) // 2 + spare, 2048
        tiles = [nl.full((1, n), 3, nl.int16) for n in halves]
        return [stored(tile) for tile in tiles]

    assert all((half == 3).all() for half in run(kernel, 0))
    with pytest.warns(KernelWarning, match="SBUF overflows.* the 2 tiles live here"):
        run(kernel, 1)


def test_a_tile_needs_only_the_part_that_is_accessed():
    x = normal((4, 16))

    def kernel(a):
        huge = nl.ndarray((4, 1_000_000), a.dtype)
        nisa.dma_copy(huge[:, 900_000:900_016], a)
        return stored(huge[:, 900_000:900_016])

    assert_same(run(kernel, x), x)


def test_a_manual_address_counts_from_the_first_usable_byte():
    def kernel():
        nisa.memset(nl.ndarray((32, 8), nl.float32, address=(64, 512)), 0)

    memset, _ = lowered(kernel, to="bir")
    tile = memset.ref("dst").tile
    assert (tile.start, tile.free.byte_extent()[0]) == (64, 0x4000 + 512)


def test_automatic_tiles_avoid_manual_ones_that_come_later():
    x = normal((8, 64))

    def kernel(a):
        early = nl.load(a)
        nisa.memset(late := nl.ndarray((8, 64), a.dtype, address=(0, 0)), 7)
        return stored(early), stored(late)

    early, late = run(kernel, x)
    assert_same(early, x)
    assert_same(late, np.full_like(x, 7))


def test_manual_tiles_at_one_address_share_their_bytes():
    def kernel(a):
        nisa.dma_copy(nl.ndarray(a.shape, a.dtype, address=(0, 64)), a)
        return stored(nl.ndarray(a.shape, nl.int32, address=(0, 64)))

    x = normal((8, 4))
    with pytest.warns(KernelWarning, match="at the same address"):
        assert_same(nki.simulate(kernel)(x), x.view(np.int32))
        with refused("lowering-mismatch", "tiles placed over each other"):
            run(kernel, x)


def test_no_tile_comes_between_manual_ones_that_hand_data_on():
    x = small_integers((8, 8))

    def kernel(x):
        nisa.dma_copy(nl.ndarray(x.shape, x.dtype, address=(0, 0)), x)
        other = stored(nl.zeros(x.shape, x.dtype))
        return stored(nl.ndarray(x.shape, x.dtype, address=(0, 0))), other

    with pytest.warns(KernelWarning, match="at the same address"):
        assert_same(nki.simulate(kernel)(x)[0], x)


def test_tiles_that_fit_only_if_the_largest_goes_first():
    def kernel():
        third = nl.tile_size.sbuf_fmax_bytes // 24 * 8
        short, long = (nl.zeros((1, third), nl.uint8) for _ in range(2))
        nisa.memset(short, 1)
        large = nl.zeros((1, 2 * third), nl.uint8)
        return stored(long[:, -1]), stored(large[:, -1])

    assert [result.item() for result in run(kernel)] == [0, 0]


def test_a_low_tile_fits_under_a_manual_one():
    def kernel():
        shape = 64, nl.tile_size.sbuf_fmax
        nisa.memset(high := nl.ndarray(shape, nl.float32, address=(64, 0)), 1)
        low = nl.full(shape, 2, nl.float32)
        return stored(high[:1, :1]), stored(low[:1, :1])

    assert [result.item() for result in run(kernel)] == [1, 2]
