"""Collectives that are misused, on one rank or between them."""

import re
import warnings
from itertools import repeat

import nki
import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import ignore_portability, in_hbm, normal, refused, run_ranks, tile, warned

import neuron_mlir
from neuron_mlir.sources import source_text

TWO = [[0, 1]]


def hbm(*shape, dtype=nl.float32):
    return nl.ndarray(shape or (4, 4), dtype, nl.shared_hbm)


def summed(src, dst, group=TWO, op=nl.add, **settings):
    ncc.all_reduce([src], [dst], group, op, **settings)
    return dst


def in_a_loop(x):
    for _ in nl.dynamic_range(nisa.register_alloc(2)):
        summed(hbm(), hbm())


def counted(table, collective=ncc.all_to_all_v, **flags):
    collective([hbm()], [hbm()], TWO, table, **flags)


def permuted(channels):
    tensors = [[hbm()] for _ in channels]
    ncc.collective_permute_implicit(tensors, tensors, TWO, channels)


def on_13_groups(x):
    for last in range(2, 15):
        summed(hbm(), hbm(), [[0, 1], [last], [r for r in range(2, 16) if r != last]])


U32 = nl.uint32
CASES = [
    ("bad-collective", "src 'x' is an argument of the kernel", lambda x: summed(x, hbm())),
    ("bad-collective", "is a result of the kernel", lambda x: summed(hbm(), hbm())),
    ("bad-collective", "cannot be in a dynamic loop", in_a_loop),
    ("wrong-memory", "in HBM and dst in SBUF", lambda x: summed(hbm(), tile(4, 4))),
    ("wrong-memory", "takes tensors in HBM", lambda x: ncc.all_to_all(*[[tile(4, 4)]] * 2, TWO, 0)),
    (
        "wrong-memory",
        "only if all are in HBM",
        lambda x: ncc.all_gather(*[[tile(4, 4)] * 2] * 2, TWO, 0),
    ),
    ("bad-dtype", "does not cast", lambda x: summed(hbm(), hbm(dtype=nl.int32))),
    (
        "bad-operator",
        "or nl.minimum, not nl.multiply",
        lambda x: summed(hbm(), hbm(), op=nl.multiply),
    ),
    (
        "shape-mismatch",
        "among 2 ranks needs 32",
        lambda x: ncc.all_gather([hbm()], [hbm()], TWO, 0),
    ),
    ("shape-mismatch", "cannot split src", lambda x: ncc.all_to_all([hbm(3)], [hbm(3)], TWO, 0)),
    ("bad-axis", "dimension 0, not 1", lambda x: ncc.all_gather([hbm()], [hbm(4, 8)], TWO, 1)),
    ("bad-argument", r"as in \[tensor\]", lambda x: ncc.all_reduce(hbm(), hbm(), TWO, nl.add)),
    ("bad-argument", "length 1, not 2", lambda x: ncc.collective_permute([hbm()], [x, x], TWO)),
    ("bad-group", "made of lists of ranks", lambda x: ncc.ReplicaGroup([0, 1])),
    ("bad-group", "name rank 1 twice", lambda x: summed(hbm(), hbm(), [[0, 1], [1, 2]])),
    (
        "bad-group",
        "twice as a target",
        lambda x: ncc.collective_permute([x], [x], [(0, 1), (2, 1)]),
    ),
    ("bad-group", "rank 2 is in none of", lambda x: summed(hbm(), hbm()).shape),
    (
        "bad-group",
        "needs rank 16, but the job has 16",
        lambda x: summed(hbm(), hbm(), [[0, 16]]).shape,
    ),
    ("bad-group", "a core has 12 communicators", on_13_groups),
    ("bad-group", "must count up from 0", lambda x: permuted([1])),
    ("bad-group", "channels 0 to 3 at most, not 4", lambda x: permuted([0, 1, 2, 3, 4])),
    ("bad-dtype", "is float32, not uint32", lambda x: counted(hbm(3, 2))),
    ("shape-mismatch", r"not \(4, 2\)", lambda x: counted(hbm(3, 2, dtype=U32), has_rdispls=True)),
    ("unsupported-on-target", "needs trn3", lambda x: counted(hbm(4, 2, dtype=U32), has_rdispls=1)),
    (
        "unsupported-on-target",
        "priority needs trn3",
        lambda x: summed(hbm(), hbm(), priority=1).shape,
    ),
    ("unsupported-on-target", "in SBUF needs trn2", lambda x: summed(tile(4, 4), tile(4, 4)).shape),
]


@pytest.mark.parametrize(("code", "text", "kernel"), CASES, ids=[case[1] for case in CASES])
def test_a_misuse_is_refused_at_its_line(code, text, kernel):
    with refused(code, text) as caught:
        run_ranks(kernel, normal((16, 4, 4)), arch="trn1")
    assert caught.value.stack[0].file == __file__


def notes_of(code, kernel, count, **options):
    """Each note, and the comment on the line that it points at. Ranks get their own number."""
    with refused(code) as caught:
        neuron_mlir.simulate_ranks(kernel, [(rank,) for rank in range(count)], **options)
    return [
        (message, source_text(where).partition("# ")[2] if where else "")
        for message, where in caught.value.notes
        if re.match(r"ranks? \d", message)
    ]


def test_ranks_that_disagree_are_each_shown_at_their_line():
    def kernel(rank):
        a, everyone = hbm(), [range(4)]
        ncc.all_reduce([a], [a], everyone, nl.add)  # first
        if rank < 2:
            ncc.all_reduce([a], [a], everyone, nl.add)  # sum
        elif rank == 2:
            ncc.all_reduce([a[:2]], [a[:2]], everyone, nl.maximum)  # smaller

    assert notes_of("unmatched-ranks", kernel, 4) == [
        ("ranks 0-1 have all_reduce (add) of 16 float32", "sum"),
        ("rank 2 has all_reduce (maximum) of 8 float32", "smaller"),
        ("rank 3 has none after this one", "first"),
    ]


def test_ranks_that_disagree_on_the_group():
    def kernel(rank):
        a = hbm()
        ncc.all_reduce([a], [a], [[1, 0] if rank else [0, 1]], nl.add)  # sum

    assert notes_of("unmatched-ranks", kernel, 2) == [
        ("rank 0 has all_reduce (add) of 16 float32", "sum"),
        ("rank 1 has all_reduce (add) of 16 float32 among ranks 1, 0", "sum"),
    ]


def test_ranks_that_gather_along_different_dimensions():
    def kernel(rank):
        ncc.all_gather([tile(4, 4)], [tile(4, 8) if rank else tile(8, 4)], TWO, rank)

    assert [note for note, _ in notes_of("unmatched-ranks", kernel, 2)] == [
        "rank 0 has all_gather of 16 float32 in SBUF",
        "rank 1 has all_gather of 16 float32 in SBUF, along dimension 1 of 4 partitions",
    ]


@pytest.mark.filterwarnings("ignore:.*unsupported-group")
def test_all_gather_v_does_not_answer_all_to_all_v():
    def kernel(rank):
        counted(hbm(3, 2, dtype=U32), ncc.all_gather_v if rank else ncc.all_to_all_v)

    assert [note for note, _ in notes_of("unmatched-ranks", kernel, 2)] == [
        "rank 0 has all_to_all_v of 16 float32",
        "rank 1 has all_gather_v of 16 float32",
    ]


def test_shapes_in_hbm_that_suggest_another_axis_get_a_warning():
    def kernel(x, wide):
        ncc.all_gather([in_hbm(x)], [joined := hbm(*wide)], TWO, 0)
        ncc.reduce_scatter([joined], [hbm(*x.shape)], TWO, 0, nl.add)

    with warned("collective-axis", "differ in dimension 1") as seen:
        run_ranks(kernel, normal((2, 3, 4)), kwargs={"wide": (3, 8)})
    assert len({str(w.message) for w in seen if w.message.code == "collective-axis"}) == 2
    with warnings.catch_warnings(action="error"):
        ignore_portability()
        for shape, wide in [((1, 4), (1, 8)), ((3, 4), (2, 3, 4)), ((3, 4), (2, 12))]:
            run_ranks(kernel, normal((2, *shape)), kwargs={"wide": wide})


def test_collectives_of_one_group_in_another_order():
    def kernel(rank):
        a, b = hbm(), hbm(8, 4)
        for step in (rank, 1 - rank):
            if step:
                ncc.all_gather([a], [b], TWO, 0)  # gather
            else:
                ncc.all_reduce([a], [a], TWO, nl.add)  # sum

    assert [line for _, line in notes_of("unmatched-ranks", kernel, 2)] == ["sum", "gather"]


@pytest.mark.parametrize("options", [{}, {"schedule": 1}, {"check": True}])
def test_groups_in_another_order_deadlock(options):
    def kernel(rank):
        a, b = hbm(), hbm()
        ahead, behind = (sorted([rank, (rank + step) % 3]) for step in (1, -1))
        ncc.all_reduce([a], [a], [ahead], nl.add)  # ahead
        ncc.all_reduce([b], [b], [behind], nl.add)

    assert notes_of("deadlock", kernel, 3, **options) == [
        (f"rank {r} waits for rank {(r + 1) % 3} in all_reduce (add) of 16 float32", "ahead")
        for r in range(3)
    ]


def test_cores_that_disagree_on_a_shared_collective():
    @nki.jit
    def kernel(x):
        a = hbm()
        for _ in range(1 + nl.program_id(0)):
            summed(a, a)

    with refused("unmatched-cores", "no collective on shared HBM to go with this"):
        run_ranks(kernel[2], normal((2, 1)))


def test_ranks_that_call_a_collective_on_different_cores():
    @nki.jit
    def kernel(rank):
        a = hbm()
        if nl.program_id(0) == rank:
            summed(a, a)

    with refused("unmatched-ranks", "disagree on their collective 1 on core 0"):
        neuron_mlir.simulate_ranks(kernel[2], [(0,), (1,)])


def test_two_cores_cannot_share_a_collective_whose_dst_moves():
    @nki.jit
    def kernel(x):
        row = hbm().ap([[1, 4]], scalar_offset=nisa.register_alloc(nl.program_id(0)))
        summed(row, row)

    with refused("unmatched-cores", "a run-time offset may give each core another dst"):
        run_ranks(kernel[2], normal((2, 1)))


@pytest.mark.filterwarnings("ignore:.*unwritten-output")
@pytest.mark.filterwarnings("ignore:(?s).*duplicate-write")
def test_core_1_gets_receive_counts_only_through_shared_hbm():
    @nki.jit
    def kernel(table, memory, readers):
        rows, out = nl.ndarray((3, 4), U32, memory), hbm(2, 4, dtype=U32)
        nisa.dma_copy(rows, table)
        ncc.all_gather_v([in_hbm(table)], [hbm(dtype=U32)], [range(4)], rows)
        if nl.program_id(0) in readers:
            nisa.dma_copy(out[nl.program_id(0)], rows[2])
        return out

    def counts(*settings):
        tables = [np.full((3, 4), rank, np.uint32) for rank in range(4)]
        return neuron_mlir.simulate_ranks(kernel[2], [(t, *settings) for t in tables])[0].tolist()

    assert counts(nl.shared_hbm, (0, 1)) == [[0, 1, 2, 3]] * 2
    assert counts(nl.private_hbm, (0,))[0] == [0, 1, 2, 3]
    with refused("unmatched-cores", "core 1 reads metadata of its own"):
        counts(nl.private_hbm, (0, 1))


def test_a_fault_of_one_rank_names_it():
    def kernel(x):
        return in_hbm(x.ap([[1, 4]], scalar_offset=ncc.rank_id()))

    with refused("out-of-bounds", "note: on rank 2"):
        run_ranks(kernel, normal((3, 2, 4)))


def half_written(x):
    padded = hbm()
    nisa.dma_copy(padded[:2], x)
    return padded


@pytest.mark.parametrize("schedule", [None, 1])
def test_a_check_follows_unwritten_data_through_a_collective(schedule):
    def kernel(x, rows):
        return in_hbm(summed(summed(half_written(x), hbm()), hbm())[:rows])

    x, options = np.ones((2, 4), np.float32), {"check": True, "schedule": schedule}
    assert (neuron_mlir.simulate_ranks(kernel, [(x, 2), (x, 2)], **options)[1] == 4).all()
    with refused("uninitialised", r"\[2:4, 0:4\], where nothing .* result 0 (.|\n)*on rank 0"):
        neuron_mlir.simulate_ranks(kernel, [(x, 3), (x, 2)], **options)


def test_a_check_follows_unwritten_data_to_an_index_on_another_rank():
    def kernel(x):
        got, unwritten = in_hbm(x), hbm(1, 1, dtype=nl.int32)
        ncc.collective_permute([unwritten], [got], [(1, 0)])
        index = nl.load(got)
        nisa.tensor_scalar(index, index, nl.bitwise_and, 1)
        picked = in_hbm(in_hbm(nl.zeros((2, 1), nl.int32)).ap([[1, 1]], scalar_offset=index))
        return in_hbm(summed(picked, picked))

    with refused("uninitialised", r"reaches .* on rank 0(.|\n)*note: on rank 1"):
        run_ranks(kernel, np.zeros((2, 1, 1), np.int32))


def test_a_rank_that_fails_is_checked_alone():
    def kernel(x):
        summed(a := in_hbm(x), a)
        index = nl.load(hbm(1, 1, dtype=nl.int32))
        summed(in_hbm(a.ap([[1, 4]], scalar_offset=index)), hbm(4))

    with refused("uninitialised", "reaches an address"):
        neuron_mlir.simulate_ranks(kernel, [(normal((4, 4)),)] * 2, check=True)


@pytest.mark.parametrize(
    ("code", "text", "arguments"),
    [
        ("usage", "at least one rank, not 0", []),
        ("limit", "the limit is 1,024 ranks", [()] * 1025),
        ("limit", "the limit is 1,024 ranks", repeat(())),
        ("bad-argument", "of rank 0 are a ndarray; give a tuple", [np.ones(2)]),
        ("bad-argument", "args_per_rank is a list", 4),
    ],
)
def test_a_malformed_job_is_refused(code, text, arguments):
    with refused(code, text):
        neuron_mlir.simulate_ranks(lambda: None, arguments)


def test_kwargs_are_a_dict():
    with refused("bad-argument", "kwargs is a dict"):
        neuron_mlir.simulate_ranks(lambda: None, [()], "trn2")
