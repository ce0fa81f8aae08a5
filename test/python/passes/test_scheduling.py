"""The scheduler and the lowerings by cost: as fast as by hand, with the same results."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import (
    BF16,
    F16,
    F32,
    checked,
    estimate,
    lowered,
    normal,
    program_of,
    refused,
    run,
    small_integers,
    stored,
    tile,
    unscheduled,
)

from neuron_mlir.passes.penguin.scheduling import lists


def attention(q, k, v):
    """Written plainly, a block at a time, so that each step waits for the one before."""
    keys, values, outputs = nl.load(k), nl.load(v), []
    for block in range(q.shape[0]):
        scores, sums = tile(128, 512, buffer=nl.psum), tile(128, 1)
        nisa.nc_matmul(scores, nl.load(q[block]), keys)
        top = nl.multiply(nl.max(scores, axis=1, keepdims=True), -1.0)
        weights, total = tile(128, 4, 128, dtype=q.dtype), tile(128, 128, buffer=nl.psum)
        reset = nisa.reduce_cmd.reset_reduce
        nisa.activation(weights, nl.exp, scores, top, 1.0, nl.add, sums, reset)
        for part in range(4):
            nisa.nc_matmul(total, nl.copy(nl.transpose(weights[:, part])), values[:, part])
        outputs.append(stored(nl.multiply(total, nl.reciprocal(sums))))
    return outputs


def test_the_blocks_of_an_attention_overlap_and_no_bit_changes():
    q, k, v = (normal(shape, BF16) / 4 for shape in ((12, 128, 128), (128, 512), (128, 4, 128)))
    q, k, v = (each.astype(BF16) for each in (q, k, v))
    with unscheduled():
        plain = program_of(attention, q, k, v)
    scheduled = program_of(attention, q, k, v)
    assert scheduled.estimate().seconds < 0.55 * plain.estimate().seconds
    np.testing.assert_array_equal(scheduled.run(q, k, v, check=True), plain.run(q, k, v))


@pytest.mark.parametrize("seed", range(6))
def test_it_causes_no_spill_where_memory_is_nearly_full(seed):
    """A spill would warn, which is an error here."""
    sizes = np.random.default_rng(seed).integers(2000, 7000, 40).tolist()

    def kernel(x):
        live = []
        for size in sizes:
            total = tile(128, 1024 + size % 1024, buffer=nl.psum)
            nisa.activation(total, nl.exp, (data := nl.load(x[:, :size]))[:, : total.shape[1]])
            nisa.tensor_copy(data[:, : total.shape[1]], total)
            live = [*live[-4:], data]
            nl.store(x[:, :8], live[0][:, -8:]) if seed % 2 else nl.add(live[0], 1)

    x = np.zeros((128, 7000), F32)
    with unscheduled():
        plain = estimate(kernel, x)
    assert estimate(kernel, x).seconds <= 1.02 * plain.seconds


def test_its_work_grows_in_step_with_the_kernel(monkeypatch):
    calls, turn = [], lists.Clock.turn
    monkeypatch.setattr(lists.Clock, "turn", lambda *a: calls.append(0) or turn(*a))

    def kernel(count):
        banks = tile(128, 512, buffer=nl.psum)
        for n in range(count):
            nisa.nc_matmul(
                column := banks[:, n : n + 1], tile(128, 128), tile(128, 1), accumulate=False
            )
            nl.add(nl.exp(column), 1)

    counts = []
    for count in (60, 480):
        calls.clear()
        program_of(kernel, count)
        counts.append(len(calls) / count)
    assert counts[1] < 2 * counts[0]


def test_offsets_do_not_run_an_engine_out_of_registers():
    def kernel(x, rows):
        picks, gate = nl.load(rows), nl.reciprocal(tile(128, 4096))
        for n in range(200):
            row = x.ap([[8, 1], [1, 8]], scalar_offset=picks[:, n : n + 1], indirect_dim=0)
            nisa.dma_copy(row, gate[:1, :8])

    program_of(kernel, np.zeros((4, 8), F32), np.zeros((1, 200), np.int32))


def scaled_rows(x, rows):
    total = nl.load(x)
    for n in range(rows.shape[0]):
        total = nl.multiply(total, nl.broadcast_to(nl.load(rows[n : n + 1]), x.shape))
    return stored(total)


@pytest.mark.parametrize("dtype", [F32, BF16, F16])
@pytest.mark.parametrize("shape", [(128, 512), (70, 600)])
def test_a_broadcast_by_the_tensor_engine_keeps_every_value(dtype, shape, chip):
    x, rows = normal(shape, dtype), normal((1, shape[1]), dtype)
    rows[0, :5] = np.inf, -np.inf, np.nan, -0.0, 1e-39 if dtype is not F16 else 1e-7
    assert "bir.matmult" in [op.name for op in lowered(scaled_rows, x, rows, to="bir")]
    with np.errstate(all="ignore"):
        want = (x.astype(F32) * rows.astype(F32)).astype(dtype).astype(F32)
    got = checked(scaled_rows, x, rows).astype(F32)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[:, 3]), np.signbit(want[:, 3]))


def increment(x, bounds, step=1):
    start, stop, limits = nisa.register_alloc(), nisa.register_alloc(), nl.load(bounds)
    nisa.register_load(start, limits[:, :1])
    nisa.register_load(stop, limits[:, 1:])
    for n in nl.dynamic_range(start, stop, step):
        block = x.ap([[x.shape[2], x.shape[1]], [1, x.shape[2]]], scalar_offset=n, indirect_dim=0)
        nl.store(block, nl.add(nl.load(block), 1))


def between(start, stop):
    return np.array([[start, stop]], np.int32)


@pytest.mark.parametrize(
    ("start", "stop", "step"),
    [(0, 0, 1), (0, 7, 1), (0, 8, 1), (3, 20, 1), (1, 40, 2), (9, -(2**31), 1)],
)
def test_an_unrolled_loop_runs_each_iteration_once(start, stop, step):
    x = small_integers((40, 2, 4))
    want = x.copy()
    want[start : max(stop, 0) : step] += 1
    run(increment, x, between(start, stop), step)
    np.testing.assert_array_equal(x, want)


def test_an_error_in_an_unrolled_loop_names_the_author_s_iteration():
    for rows, stop in ((11, 20), (17, 19)):
        with refused("out-of-bounds", f"in iteration {rows + 1} of a dynamic loop"):
            checked(increment, np.zeros((rows, 2, 4), F32), between(0, stop))


@pytest.mark.parametrize("count", [5, 16, 21])
def test_trips_count_the_author_s_iterations(count):
    x, bounds = np.zeros((21, 2, 4), F32), between(0, count)
    program = program_of(increment, x, bounds)
    assert program.estimate(trips=count).seconds == program.estimate(x, bounds).seconds


def test_iterations_overlap_where_their_buffers_allow():
    def kernel(x, out, loop):
        def block(tensor, n):
            return tensor.ap(
                [[2048, 128], [1, 2048]], scalar_offset=nisa.register_alloc(n), indirect_dim=0
            )

        for n in loop(32):
            nl.store(block(out, n), nl.exp(nl.load(block(x, n))))

    x = np.zeros((32, 128, 2048), F32)
    dynamic, static = (estimate(kernel, x, x.copy(), loop) for loop in (nl.dynamic_range, range))
    assert dynamic.seconds < 1.15 * static.seconds


def test_copies_and_fills_go_to_the_engine_that_has_time():
    def kernel(busy):
        for _ in range(12):
            busy(tile(128, 2048))
            nl.copy(tile(128, 256))
            nisa.memset(tile(128, 64), 0)

    def engines(busy):
        ops = lowered(kernel, busy, to="penguin")
        return [
            {op.runs_on.name for op in ops if op.name == f"penguin.{n}"} for n in ("copy", "fill")
        ]

    assert engines(nl.reciprocal) == [{"ACTIVATION"}, {"POOL"}]
    assert engines(nl.exp)[0] == {"DVE"}


def test_many_small_transfers_go_through_the_queue():
    def kernel(x, mode):
        for n in range(64):
            nisa.dma_copy(tile(128, 8), x[n], dge_mode=mode)

    modes = nisa.dge_mode.unknown, nisa.dge_mode.hwdge
    chosen, generated = (estimate(kernel, np.zeros((64, 128, 8), F32), m).seconds for m in modes)
    assert chosen < 0.5 * generated


def test_a_long_row_of_a_prime_length_moves_as_fast_as_another():
    def copy(x):
        return stored(nl.load(x))

    x = np.arange(2 * 16411, dtype=F32).reshape(2, -1)
    assert (run(copy, x) == x).all()
    assert estimate(copy, x).seconds < 1.2 * estimate(copy, x[:, :16384]).seconds
