"""Kernels on two cores."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import assert_same, refused, run, small_integers

import neuron_mlir
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module

X = small_integers((2, 40, 24))


def pair(kernel):
    return nki.jit(kernel)[2]


@pair
def swap_halves(x):
    """Each core doubles its half, and then fetches the other's."""
    core = nl.program_id(0)
    doubled, out = (nl.ndarray(x.shape, x.dtype, nl.shared_hbm) for _ in range(2))
    own = nl.ndarray(x.shape[1:], x.dtype, nl.private_hbm)
    nl.store(own, nl.multiply(nl.load(x[core]), 2))
    nisa.dma_copy(doubled[core], own)
    nisa.core_barrier(doubled, (0, 1))
    nisa.dma_copy(out[core], doubled[1 - core])
    return out


@pytest.mark.parametrize("schedule", [None, 1, 2, 3])
def test_a_barrier_orders_shared_hbm(schedule):
    assert_same(run(swap_halves, X, schedule=schedule), 2 * X[::-1])


def test_a_program_of_two_cores_survives_text_and_files(tmp_path):
    text = str(neuron_mlir.trace(swap_halves, (X,)))
    assert text.count("neuron.shared") == 2
    module = read_module(make_context(), text.encode(), "pair.mlir")
    neuron_mlir.compile(module).save(tmp_path / "pair.nprog")
    assert_same(neuron_mlir.load(tmp_path / "pair.nprog").run(X), 2 * X[::-1])


@pytest.mark.parametrize("grid", [2, (1, 2), 1, ()])
def test_what_a_core_knows_of_the_launch(grid):
    seen = []

    def kernel():
        seen.append((nl.program_ndim(), nl.num_programs(None), nl.program_id(0), nl.program_id(1)))

    run(nki.jit(kernel)[grid])
    expected = {
        2: [(1, 2, 0, 0), (1, 2, 1, 0)],
        (1, 2): [(2, 2, 0, 0), (2, 2, 0, 1)],
        1: [(1, 1, 0, 0)],
        (): [(0, 1, 0, 0)],
    }
    assert seen == expected[grid]


@pytest.mark.parametrize("schedule", [None, 1, 2])
@pytest.mark.parametrize("layout", ["dense", "strided", "in place"])
def test_sendrecv_swaps_tiles_at_different_addresses(layout, schedule):
    @pair
    def kernel(x):
        core, out = nl.program_id(), nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        nl.zeros((1, 1 + 100 * core), nl.float32)
        tile = nl.load(x[core])
        for _ in nl.dynamic_range(3):
            other = tile if layout == "in place" else nl.ndarray((40, 48), x.dtype)
            other = other[:, ::2] if layout == "strided" else other[:, :24]
            nisa.sendrecv(tile, other, 1 - core, 1 - core, pipe_id=0)
            nisa.tensor_scalar(tile, other, nl.add, core)
        nl.store(out[core], tile)
        return out

    assert_same(run(kernel, X, schedule=schedule), np.stack([X[1] + 1, X[0] + 2]))


def test_a_buffer_that_only_one_core_allocates_shifts_no_other():
    @pair
    def kernel(x):
        if nl.program_id():
            nl.zeros((40, 24), x.dtype, nl.shared_hbm)
        common = nl.ndarray((40, 24), x.dtype, nl.shared_hbm)
        if nl.program_id():
            nisa.dma_copy(common, x[1])
        nisa.core_barrier(common, (0, 1))
        if not nl.program_id():
            nisa.dma_copy(x[0], common)

    run(kernel, x := X.copy())
    assert_same(x[0], X[1])


def test_on_one_core_a_barrier_is_nothing_and_a_ring_is_a_copy():
    def kernel(x):
        nisa.core_barrier(tile := nl.load(x[0]), (0, 1))
        nisa.sendrecv(tile, other := nl.empty_like(tile), 0, 0, 0)
        nl.store(x[1], other)

    run(kernel, x := X.copy())
    assert_same(x[1], X[0])


def send(width=1, pipe=0, **options):
    tile, peer = nl.zeros((1, width), nl.float32), 1 - nl.program_id()
    nisa.sendrecv(tile, nl.empty_like(tile), peer, peer, pipe, **options)


def barrier():
    nisa.core_barrier(nl.zeros((1, 1), nl.float32), (0, 1))


def unequal_loops():
    for _ in nl.dynamic_range(1 + nl.program_id()):
        barrier()


@pytest.mark.parametrize(
    ("kernel", "code", "text"),
    [
        (pair(lambda: barrier() if nl.program_id() else None), "unmatched-cores", "0 has ended"),
        (pair(lambda: barrier() if nl.program_id() else send()), "unmatched-cores", "a sendrecv"),
        (pair(lambda: send(1 + nl.program_id())), "unmatched-cores", "1 x 1 .* but .* 1 x 2"),
        (pair(lambda: send(pipe=nl.program_id())), "unmatched-cores", "pipe 0 .* pipe 1"),
        (pair(unequal_loops), "unmatched-cores", "must run equally often"),
        (pair(lambda: send(257, dma_engine=2)), "tile-too-large", "at most 256"),
        (send, "unmatched-cores", r"kernel\[2\]"),
        (nki.jit(send)[3], "unsupported-on-target", "1 or 2 cores"),
    ],
)
def test_refusals(kernel, code, text):
    with refused(code, text):
        run(kernel)


def test_the_machine_reports_a_core_that_waits_for_ever():
    with refused("deadlock", "on core 1, Pool bundle"):
        pair(unequal_loops)()


def test_trn1_has_no_pairs():
    with refused("unsupported-on-target", "on trn1 a kernel runs on 1 core"):
        run(swap_halves, X, arch="trn1")


@pytest.mark.parametrize("schedule", range(6))
def test_an_exchange_beside_dynamic_offsets_of_the_other_core(schedule):
    def kernel(x):
        core, out = nl.program_id(), nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        sent, received, busy = nl.load(x[core]), nl.load(x[core]), nl.zeros((4, 8), nl.float32)
        for _ in range(20):
            nisa.memset(busy[:, nisa.register_alloc(3)], 1)
            nisa.sendrecv(sent, received, 1 - core, 1 - core, 0)
        nl.store(out[core], received)
        return out

    x = small_integers((2, 4, 8))
    assert_same(run(nki.jit(kernel)[2], x, schedule=schedule), x[::-1])
