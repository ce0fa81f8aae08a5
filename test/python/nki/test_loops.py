"""Dynamic loops, against the same loops in Python."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, assert_same, lowered, refused, run, small_integers, stored

X = small_integers((6, 32, 16))


def number(value):
    return np.array([[value]], np.int32)


def register_of(tensor):
    nisa.register_load(register := nisa.register_alloc(), tensor)
    return register


def by_range(start, stop, step, body):
    for i in nl.dynamic_range(start, stop, step):
        body(i)


def by_fori(start, stop, step, body):
    nl.fori_loop(start, stop, body, step)


@pytest.mark.parametrize("loop", [by_range, by_fori])
@pytest.mark.parametrize("bounds", [(0, 6, 1), (1, 6, 2), (3, 3, 1), (2, -1, 1)])
def test_a_counted_loop(loop, bounds, chip):
    def kernel(x, start, stop):
        total, out = nl.zeros((32, 16), nl.float32), nl.zeros(x.shape, nl.float32, nl.shared_hbm)

        def body(i):
            nisa.tensor_tensor(total, total, nl.relu(nl.load(x[i])), nl.add)
            nl.store(out[i], total)

        loop(register_of(start), register_of(stop), bounds[2], body)
        return out, stored(nl.tanh(total))

    out, last = run(kernel, X, *map(number, bounds[:2]))
    want, rows = np.zeros_like(X), list(range(*bounds))
    want[rows] = np.maximum(X[rows], 0).cumsum(axis=0)
    assert_same(out, want)
    np.testing.assert_allclose(last, np.tanh(np.maximum(X[rows], 0).sum(axis=0)), rtol=1e-6)


def test_a_loop_is_traced_once_and_becomes_branches():
    def kernel(x):
        for _ in nl.dynamic_range(1000):
            nl.store(x[0], nl.load(x[1]))

    names = [op.name for op in lowered(kernel, X, to="isa")]
    copies, loops = 8 + 1, 2  # one that is unrolled, and one for what that leaves
    assert (names.count("isa.dma_direct2d"), names.count("isa.compare_branch")) == (
        2 * copies,
        10 * loops,
    )


def by_statement(register, body):
    while register:
        register = body(register)


@pytest.mark.parametrize("loop", [by_statement, nl.while_loop])
@pytest.mark.parametrize("start", [0, 1, 27])
def test_a_while_loop_halves_until_zero(loop, start, chip):
    def kernel(start):
        value, passes = nl.load(start), nl.zeros((1, 1), nl.int32)

        def body(_):
            nisa.tensor_scalar(value, value, nl.right_shift, 1)
            nisa.tensor_scalar(passes, passes, nl.add, 1)
            return register_of(value)

        loop(register_of(value), body)
        return stored(passes)

    assert run(kernel, number(start)).item() == start.bit_length()


def test_nested_loops_with_queued_transfers_and_transposes(chip):
    def kernel(x):
        out = nl.zeros((6, 16, 32), nl.float32, nl.shared_hbm)
        for i in nl.dynamic_range(6):
            total = nl.zeros((32, 16), nl.float32)
            for j in nl.dynamic_range(i):
                nisa.tensor_tensor(total, total, nl.load(x[j]), nl.add)
                nisa.dma_copy(nl.ndarray((32, 16), nl.bfloat16), x[0], dge_mode=nisa.dge_mode.none)
            nisa.nc_transpose(turned := nl.ndarray((16, 32), nl.float32, nl.psum), total, engine=1)
            nl.store(out[i], nl.copy(turned))
        return out

    assert_same(run(kernel, X), (X.cumsum(axis=0) - X).swapaxes(1, 2))


def test_a_tile_from_before_a_loop_lives_through_every_pass():
    def kernel(x):
        half = nl.tile_size.sbuf_fmax // 2 - 64
        early, out = (
            nl.full((1, half), 3, nl.float32),
            nl.ndarray((2, 1), nl.float32, nl.shared_hbm),
        )
        for i in nl.dynamic_range(2):
            nl.store(out[i], early[:, -1])
            for _ in range(2):
                nl.zeros((1, half), nl.float32)
        return out

    assert run(kernel, X).tolist() == [[3], [3]]


@pytest.mark.parametrize("primed", [False, True])
@pytest.mark.parametrize("passes", [1, 4])
def test_matmuls_accumulate_across_passes_unless_their_tile_is_new(primed, passes, chip):
    x = X.astype(BF16)

    def kernel(x):
        first = nl.load(x[5])
        for _ in range(8):  # every bank is left with stale marks
            nisa.nc_matmul(nl.ndarray((16, 16), nl.float32, nl.psum), first, first)
        total, last = nl.ndarray((16, 16), nl.float32, nl.psum), nl.ndarray((16, 16), nl.float32)
        if primed:
            nisa.nc_matmul(total, first, first)
        for i in nl.dynamic_range(passes):
            tile, fresh = nl.load(x[i]), nl.ndarray((16, 16), nl.float32, nl.psum)
            for sums in (total, fresh):
                nisa.nc_matmul(sums, tile, tile)
            nisa.tensor_copy(last, fresh)
        return stored(total), stored(last)

    products = np.einsum("ikm,ikn->imn", X, X)
    total, last = run(kernel, x)
    assert_same(total, products[:passes].sum(axis=0) + F32(primed) * products[5])
    assert_same(last, products[passes - 1])


@pytest.mark.parametrize("passes", [0, 4])
def test_a_fold_is_carried_into_through_and_out_of_a_loop(passes):
    def kernel(x):
        total = nl.ndarray((32, 1), nl.float32)

        def fold(tile, command):
            nisa.tensor_scalar_reduce(tile, tile, nl.add, 0, nl.add, total, reduce_cmd=command)

        fold(nl.load(x[5]), nisa.reduce_cmd.reset_reduce)
        for i in nl.dynamic_range(passes):
            fold(nl.load(x[i]), nisa.reduce_cmd.reduce)
            nl.zeros((1, 1), nl.float32)
        fold(nl.load(x[4]), nisa.reduce_cmd.reduce)
        return stored(total)

    assert_same(run(kernel, X)[:, 0], X[[*range(passes), 4, 5]].sum(axis=(0, 2)))


def test_a_range_serves_two_loops_and_names_may_be_reused():
    def kernel(out):
        total = step = nl.zeros((1, 1), nl.float32)
        passes = nl.dynamic_range(3)
        for _ in range(2):
            for _ in passes:
                step = nl.ones((1, 1), nl.float32)
                step = nl.add(step, step)
                total = total[:, :]
                nisa.tensor_tensor(total, total, step, nl.add)
        nl.store(out, total)
        return out

    assert run(kernel, np.zeros((1, 1), np.float32)) == 12


def test_a_range_cannot_be_listed():
    with refused("run-time-value", "directly in a `for`"):
        run(lambda: list(nl.dynamic_range(3)) and None)


def breaks():
    for _ in nl.dynamic_range(3):
        break


def returns():
    while nisa.register_alloc(1):
        return


def branches():
    if nisa.register_alloc(1):
        pass


def leaks():
    for _ in nl.dynamic_range(3):
        tile = nl.zeros((1, 1), nl.float32)
    return stored(tile)


@pytest.mark.parametrize(
    ("kernel", "code", "text"),
    [
        (breaks, "run-time-value", "left by break or return"),
        (returns, "run-time-value", "left by break or return"),
        (branches, "run-time-value", "cannot branch on it"),
        (leaks, "run-time-value", "allocate it before the loop"),
        (lambda: nl.fori_loop(3, 0, print, -1), "bad-argument", "must be positive"),
        (lambda: nl.while_loop(1, lambda _: None), "bad-argument", "return its next condition"),
    ],
)
def test_refusals(kernel, code, text):
    with refused(code, text):
        run(kernel)
