"""The race check, against mutated waits, hand-written streams and two cores."""

import random
from collections import Counter

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from dependence_oracle import dependences, is_safe, is_transfer
from isa_support import compiled, op, row
from random_kernels import EXPECTED_WARNINGS, WIDTH, random_kernel
from support import checked, line_of, lowered, refused, small_integers, stored, tile, warned

import neuron_mlir
from neuron_mlir.dialects import bir
from neuron_mlir.machine.checks import races

X = small_integers((32, 16))


def softmax_of_product(x):
    a, product, peak = nl.load(x), tile(16, 16, buffer=nl.psum), tile(16, 1)
    for _ in range(2):
        nisa.nc_matmul(product, a, a)
    nisa.tensor_reduce(peak, nl.maximum, product, axis=1, negate=True)
    powers, total = tile(16, 16), tile(16, 1)
    nisa.activation(powers, nl.exp, product, bias=peak)
    nisa.tensor_reduce(total, nl.add, powers, axis=1)
    nisa.reciprocal(total, total)
    nisa.tensor_scalar(powers, powers, nl.multiply, total)
    return stored(powers)


def one_buffer_reused(x):
    out, held, ramp = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), tile(32, 4), tile(32, 4)
    for start in range(0, 16, 4):
        nisa.dma_copy(held, x[:, start : start + 4])
        nisa.iota(ramp, [[1, 4]], offset=start)
        nisa.tensor_tensor(held, held, ramp, nl.add)
        nisa.dma_copy(out[:, start : start + 4], held)
    return out


def interleaved(x):
    """Its strided writes do not overlap, so some of its waits are not needed."""
    a, both = nl.load(x), tile(32, 32)
    nisa.activation(both[:, 0::2], nl.relu, a)
    nisa.tensor_scalar(both[:, 1::2], a, nl.add, 1.0)
    scratch = nl.ndarray((32, 32), x.dtype, nl.private_hbm)
    nisa.dma_copy(scratch, both)
    nisa.dma_copy(a, scratch[:, 8:24])
    nisa.memset(both, 0.0)
    return stored(a), stored(both)


def side_by_side(x):
    """Independent work, which only trn1's shared ports put in order."""
    a, product, ramp = nl.load(x), tile(16, 16, buffer=nl.psum), tile(32, 4)
    nisa.nc_matmul(product, a, a)
    nisa.iota(ramp, [[1, 4]], offset=0)
    return stored(ramp), stored(nl.add(a, 1.0)), stored(nl.exp(product)), stored(product)


def many_transfers(x):
    """More than there are semaphores in a queue's rotation."""
    a = tile(32, 20)
    for column in range(20):
        nisa.dma_copy(
            a[:, column : column + 1],
            x[:, column % 16 : column % 16 + 1],
            dge_mode=nisa.dge_mode.hwdge,
        )
    return stored(nl.sum(a[:, :2], axis=1)), stored(nl.sum(a[:, 2:], axis=1))


def mutants(ops):
    """Each wait, removed and then lowered by one post."""
    posters = {each.signal.value.data: each for each in ops if each.signal is not None}
    for waiter in ops:
        pairs = waiter.wait.data if waiter.wait else ()
        for semaphore, count in pairs:
            others = tuple(pair for pair in pairs if pair[0] != semaphore)
            poster = posters[semaphore]
            is_own = poster.runs_on is waiter.runs_on and not is_transfer(poster)
            yield waiter, others, is_own
            if (lower := count - (16 if is_transfer(poster) else 1)) > 0:
                yield waiter, (*others, (semaphore, lower)), is_own


def verdicts(ops, pairs, arch):
    """Whether the oracle finds the waits enough, and the check's error if it has one."""
    safe = is_safe(ops, [each.wait.data if each.wait else () for each in ops], pairs, arch)
    try:
        neuron_mlir.compile(ops[0].get_toplevel_object()).run(X, check=True)
    except neuron_mlir.Error as error:
        return safe, error
    return safe, None


def test_every_needed_wait_is_missed_when_removed_or_weakened():
    seen = Counter()
    for kernel, arch in [
        (softmax_of_product, "trn2"),
        (side_by_side, "trn1"),
        (one_buffer_reused, "trn3"),
        (interleaved, "trn2"),
        (many_transfers, "trn2"),
    ]:
        ops = lowered(kernel, X, to="bir", arch=arch)
        pairs = dependences(ops, arch)
        assert verdicts(ops, pairs, arch) == (True, None)
        for victim, waits, is_own in list(mutants(ops)):
            original, victim.wait = victim.wait, bir.WaitsAttr(waits) if waits else None
            safe, error = verdicts(ops, pairs, arch)
            if not safe:
                assert error, (kernel.__name__, arch, victim, original)
                assert error.code in ("race", "engine-conflict", "unawaited-dma"), error
                seen.update([error.code, "same engine" if is_own else "other engine"])
            else:  # no data is at risk, though two posts to one semaphore may now change places
                assert error is None or "semaphore" in error.message, error
                seen["not needed"] += error is None
            victim.wait = original
    assert seen["other engine"] > 50 and seen["same engine"] > 3, seen
    assert seen["engine-conflict"] and seen["unawaited-dma"] and seen["not needed"], seen


@pytest.mark.filterwarnings(EXPECTED_WARNINGS)
@pytest.mark.parametrize("seed", range(12))
def test_random_kernels_raise_no_alarm(seed):
    source, arch = small_integers((128, WIDTH)), ("trn1", "trn2", "trn3")[seed % 3]
    checked(random_kernel, source, random.Random(seed), arch=arch, schedule=seed % 2 or None)


def memset(number, **events):
    return op(
        "memset",
        dtype="fp32",
        num_active_channels=1,
        dst=row(number, 4),
        dst_element_count=4,
        **events,
    )


def post(semaphore, mode="increment", **more):
    return {"update_mode": mode, "update_idx": semaphore, **more}


def wait(semaphore, count, mode="ge"):
    return {"wait_mode": mode, "wait_idx": semaphore, "semaphore_value": count}


def run_streams(**streams):
    compiled(streams).run(check=True)


def test_a_race_names_the_bytes_and_both_lines():
    with refused("race", r"writes SBUF\[0:1, 4096:4112\].*may be writing there") as caught:
        run_streams(vector=[memset(1)], gpsimd=[memset(1)])
    assert {caught.value.stack[0].line, caught.value.notes[0].where.line} == {4, 7}


def test_a_wait_for_either_of_two_posts_vouches_for_neither():
    posts = {"vector": [memset(1, **post(9))], "gpsimd": [memset(2, **post(9))]}
    run_streams(**posts | {"vector": [*posts["vector"], memset(2, **wait(9, 2))]})
    with refused("race"):
        run_streams(**posts | {"vector": [*posts["vector"], memset(2, **wait(9, 1))]})


def test_a_sequencer_s_post_does_not_vouch_for_its_engine():
    with refused("race"):
        run_streams(vector=[memset(1), op("nop", post(9))], gpsimd=[memset(1, **wait(9, 1))])


def test_a_semaphore_may_be_counted_down_again():
    take = op("nop", wait(9, 1), post(9, "decrement"))
    give = [memset(1, **post(9)), memset(1, **wait(10, 1), **post(9))]
    run_streams(vector=give, gpsimd=[take, memset(1, **post(10)), take, memset(1)])
    with refused("race"):
        run_streams(vector=give, gpsimd=[take, memset(1, **post(10)), memset(1, **wait(10, 1))])


def test_clearing_a_semaphore_races_with_a_post_in_flight():
    clear = op("event_semaphore_range_clear", mode="semaphore_range", range_first=9, range_last=9)
    with refused("race", "sets semaphore 9"):
        run_streams(vector=[memset(1, **post(9)), clear])


def test_history_is_bounded(monkeypatch):
    monkeypatch.setattr(races, "MOST_ACCESSES", 4)
    record, sizes = races._History.record, []

    def measured(self, access):
        record(self, access)
        sizes.append(max(len(entries) for pair in self._stretches for entries in pair))

    monkeypatch.setattr(races._History, "record", measured)

    def kernel(x):
        a = nl.load(x)
        return [stored(nl.copy(a[:, start::8])) for start in range(8)]

    checked(kernel, X)
    assert max(sizes) == 4


def test_two_cores_writing_the_same_shared_bytes():
    def kernel(x):
        out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        first = 12 * nl.program_id(0)
        nisa.dma_copy(out[first : first + 20], x[:20])
        return out

    with refused("core-race", r"writes out\[12:20, 0:16\] while core . may be writing") as caught:
        checked(kernel, X, cores=2)
    assert caught.value.stack[0].line == line_of(kernel, "dma_copy")


@pytest.mark.parametrize("schedule", [None, 1, 2])
def test_cores_may_write_equal_data_to_the_same_bytes(schedule):
    def kernel(x):
        both, out = (nl.ndarray(x.shape, x.dtype, nl.shared_hbm) for _ in range(2))
        overlapping = nl.ds(12 * nl.program_id(0), 20)
        nisa.dma_copy(both, x)
        nisa.dma_copy(out[overlapping], both[overlapping])
        return out

    with warned("duplicate-write") as caught:
        np.testing.assert_array_equal(checked(kernel, X, cores=2, schedule=schedule), X)
    assert len(caught) == 2 and "[12:20, 0:16], in no set order" in str(caught[1].message)


@pytest.mark.parametrize("schedule", [None, 1, 2])
def test_an_unsharded_kernel_may_overwrite_its_output_but_not_update_it(schedule):
    def kernel(x, updates):
        out = nl.zeros(x.shape, x.dtype, nl.shared_hbm)
        nl.store(out, nl.add(nl.load(out if updates else x), 1))
        return out

    with warned("duplicate-write"):
        np.testing.assert_array_equal(checked(kernel, X, False, cores=2, schedule=schedule), X + 1)
    with refused("core-race"):
        checked(kernel, X, True, cores=2, schedule=schedule)


@pytest.mark.filterwarnings(r"ignore:.*\[duplicate-write\]")
@pytest.mark.parametrize("schedule", [None, *range(8)])
def test_an_unsharded_kernel_reads_what_it_overwrote_only_after_a_barrier(schedule):
    def kernel(x, meets):
        scratch = nl.zeros(x.shape, x.dtype, nl.shared_hbm)
        nl.store(scratch, nl.load(x))
        if meets:
            nisa.core_barrier(scratch, (0, 1))
        return stored(nl.load(scratch))

    with refused("core-race", "(?s)scratch.*between the write and the read"):
        checked(kernel, X, False, cores=2, schedule=schedule)
    assert (checked(kernel, X, True, cores=2, schedule=schedule) == X).all()


@pytest.mark.parametrize("schedule", [None, 1, 2, 3])
@pytest.mark.parametrize("writer", [0, 1])
def test_a_repeated_write_still_races_with_a_different_one(schedule, writer):
    def kernel(x):
        out = nl.zeros(x.shape, x.dtype, nl.shared_hbm)
        if nl.program_id(0) == writer:
            nisa.dma_copy(out, x)
        return out

    with refused("core-race"):
        checked(kernel, X, cores=2, schedule=schedule)


@pytest.mark.parametrize("schedule", [None, 1, 2])
def test_cores_may_interleave_their_columns(schedule):
    def kernel(x):
        out, own = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), nl.program_id(0)
        nisa.dma_copy(out[:, own::2], nl.load(x[:, own::2]))
        return out

    np.testing.assert_array_equal(checked(kernel, X, cores=2, schedule=schedule), X)


@pytest.mark.parametrize("schedule", [None, 1, 2])
def test_reading_the_other_core_s_half_takes_a_barrier(schedule):
    def kernel(x, meets):
        halves, out = (nl.ndarray(x.shape, x.dtype, nl.shared_hbm) for _ in range(2))
        own, other = (nl.ds(16 * core, 16) for core in (nl.program_id(0), 1 - nl.program_id(0)))
        nisa.dma_copy(halves[own], x[own])
        if meets:
            nisa.core_barrier(halves, (0, 1))
        nisa.dma_copy(out[own], halves[other])
        return out

    got = checked(kernel, X, True, cores=2, schedule=schedule)
    np.testing.assert_array_equal(got, np.roll(X, 16, axis=0))
    with refused("core-race", "call nisa.core_barrier on both cores"):
        checked(kernel, X, False, cores=2, schedule=schedule)


def test_scatters_of_two_cores_race_only_on_a_common_row():
    def kernel(x, rows):
        out = nl.ndarray((8, 16), x.dtype, nl.shared_hbm)
        index = nl.load(rows[nl.program_id(0)])
        picked = out.ap([[16, 4], [1, 16]], vector_offset=index, indirect_dim=0)
        nisa.dma_copy(picked, nl.load(x[:4]))
        return out

    rows = np.array([[0, 2, 4, 6], [1, 3, 5, 7]], np.int32)[..., None]
    checked(kernel, X, rows, cores=2)
    rows[1, 1] = 4
    with refused("core-race", r"out\[4:5, 0:16\]"):
        checked(kernel, X, rows, cores=2)
