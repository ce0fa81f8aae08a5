"""Kernels whose live tiles exceed SBUF or PSUM."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import (
    BF16,
    F32,
    assert_same,
    lowered,
    refused,
    run,
    small_integers,
    stored,
    unscheduled,
    warned,
)


def spilling(memory, text=""):
    return warned("spill", f"{memory} overflows.*{text}")


@pytest.mark.parametrize("passes", [None, 3])
def test_sbuf_spills_and_warns_once(passes, chip):
    x = small_integers((7, 4, 15000))

    def kernel(x):
        tiles = [nl.ndarray(x.shape[1:], x.dtype, name=f"t{n}") for n in range(7)]
        for n, tile in enumerate(tiles):
            nisa.dma_copy(tile, x[n])
        for _ in nl.dynamic_range(passes) if passes else [0]:
            for tile, other in zip(tiles[1:], tiles, strict=False):
                nisa.tensor_tensor(tile[:, 5:], tile[:, 5:], other[:, 5:], nl.add)
        return [stored(tile) for tile in tiles]

    with spilling("SBUF", "7 tiles live here take 420000 .* tile 't0' .60000") as caught:
        got = run(kernel, x)
    want = x.copy()
    for _ in range(passes or 1):
        want[..., 5:] = want[..., 5:].cumsum(axis=0)
    assert_same(np.stack(got), want)
    assert len(caught) == 1


def test_the_tile_that_is_needed_last_goes():
    def kernel():
        third = nl.tile_size.sbuf_fmax // 3
        tiles = [nl.full((1, third), n, nl.float32) for n in range(4)]
        return [stored(tiles[n]) for n in (3, 0, 2, 1)]

    with spilling("SBUF"), unscheduled():
        ops = lowered(kernel, to="bir")
    assert [op.name for op in ops].count("bir.dma_copy") == 4 + 2


@pytest.mark.parametrize("overwrites", [False, True])
def test_a_copy_of_a_tensor_is_loaded_again_only_if_that_never_changes(overwrites):
    x = small_integers((3, 2, 24000))

    def kernel(x):
        tiles = [nl.load(x[n]) for n in range(3)]
        if overwrites:
            nl.store(x[:, :, :1], nl.zeros((3, 2, 1), x.dtype))
        return [stored(nl.sum(tiles[n], axis=1, keepdims=True)) for n in (0, 1, 2, 0, 1, 2)]

    with spilling("SBUF"):
        got, ops = run(kernel, x.copy()), lowered(kernel, x, to="bir")
    assert_same(np.stack(got), np.vstack([x.sum(axis=2, keepdims=True)] * 2))
    assert any(r.name_hint == "spilled" for op in ops for r in op.operands) == overwrites


def test_a_tile_larger_than_sbuf_that_is_used_in_parts():
    def kernel():
        tile = nl.ndarray((2, 4, 30000), nl.float32)
        for n in range(4):
            nisa.memset(tile[:, n], n)
        return [stored(tile[:, n, -2:]) for n in range(4)]

    with spilling("SBUF"):
        assert [part.mean() for part in run(kernel)] == [0, 1, 2, 3]


def test_a_spilled_tile_may_be_an_index_or_have_a_dynamic_offset():
    table = small_integers((9, 4))

    def kernel(table):
        index, rows = nl.full((3, 1), 7, nl.int32), nl.load(table)
        stored(nl.zeros((1, nl.tile_size.sbuf_fmax), nl.float32))
        return stored(nl.load(table.vector_select(0, index))), stored(
            rows[:, nisa.register_alloc(2)]
        )

    with spilling("SBUF"):
        picked, column = run(kernel, table)
    assert_same(picked, table[[7, 7, 7]])
    assert_same(column, table[:, 2:3])


@pytest.mark.parametrize("dtype", [BF16, F32])
@pytest.mark.parametrize("passes", [None, 2])
def test_accumulations_go_on_after_their_bank_is_spilled(dtype, passes, chip):
    x = small_integers((16, 24), dtype)

    def kernel(x):
        x, sums = nl.load(x), [nl.ndarray((24, 48), nl.float32, nl.psum) for _ in range(11)]
        for _ in nl.dynamic_range(passes) if passes else [0]:
            for half in (0, 0, 24):
                for tile in sums:
                    nisa.nc_matmul(tile[:, nl.ds(half, 24)], x, x)
        return [stored(tile) for tile in sums]

    with spilling("PSUM", "11 tiles"):
        results = run(kernel, x)
    product = x.astype(F32).T @ x.astype(F32) * (passes or 1)
    for got in results:
        assert_same(got, np.hstack([2 * product, product]))


def test_a_fold_survives_the_spilling_of_psum():
    def kernel():
        tiles = [nl.full((8, 4), n, nl.float32, nl.psum) for n in range(10)]
        total, command = nl.ndarray((8, 1), nl.float32), nisa.reduce_cmd.reset_reduce
        for tile in tiles:
            nisa.tensor_scalar_reduce(tile, tile, nl.add, 0, nl.add, total, reduce_cmd=command)
            command = nisa.reduce_cmd.reduce
        return stored(total)

    with spilling("PSUM"):
        assert run(kernel).mean() == 4 * sum(range(10))


def test_the_operands_of_one_instruction_must_fit():
    def kernel():
        tiles = [nl.ndarray((1, 30000), nl.float32) for _ in range(2)]
        nisa.tensor_copy(*tiles)

    with refused("out-of-memory", "spilling cannot help"):
        run(kernel)
