"""`nki.collectives`, from the kernel to the bundles, against NumPy."""

import warnings
from functools import partial

import nki
import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import (
    BF16,
    assert_same,
    ignore_portability,
    in_hbm,
    normal,
    refused,
    run_ranks,
    small_integers,
    stored,
)

import neuron_mlir

FOUR = ncc.ReplicaGroup([range(4)])
REDUCTIONS = [(nl.add, np.sum), (nl.maximum, np.max), (nl.minimum, np.min)]


def through_hbm(collective, x, shape=None, **settings):
    dst = nl.ndarray(shape or x.shape, x.dtype, nl.shared_hbm)
    collective([in_hbm(x)], [dst], **settings)
    return in_hbm(dst)


def phased(x, group, op):
    count, rows = len(group.groups[0]), x.shape[0]
    along = {"replica_group": group, "collective_dim": 0}
    return (
        through_hbm(ncc.all_reduce, x[1:], replica_group=group, op=op),
        through_hbm(ncc.reduce_scatter, x, (rows // count, 3), op=op, **along),
        through_hbm(ncc.all_gather, x, (rows * count, 3), **along),
    )


def strided(count, stride):
    return [range(first, count * stride, stride) for first in range(stride)]


@pytest.mark.parametrize(
    ("algorithm", "arch", "groups", "options", "dtype"),
    [
        ("ring", "trn1", [[4, 0, 2], [1, 5, 3]], {"channels": 2}, np.float32),
        ("mesh", "trn3", [range(2)], {}, np.int8),
        ("mesh", "trn2", [range(16)], {"single_step_bytes": 0}, BF16),
        ("kangaring", "trn2", [range(16), range(16, 32)], {}, np.float16),
        ("intra_rdh", "trn2", strided(4, 4), {}, np.int32),
        ("inter_rdh", "trn2", strided(8, 2), {"ranks_per_node": 2}, np.float32),
        ("hierarchical", "trn1", [range(64)], {}, np.float32),
    ],
)
def test_the_phased_ops_under_each_algorithm(algorithm, arch, groups, options, dtype):
    count, (op, fold) = len(groups[0]), REDUCTIONS[len(algorithm) % 3]
    x = small_integers((count * len(groups), count, 3), dtype)
    kernel = partial(phased, group=ncc.ReplicaGroup(groups), op=op)
    outs = run_ranks(kernel, x, arch=arch, algorithm=algorithm, check=count < 16, **options)
    assert {decision.algorithm for decision in outs.report} == {algorithm}
    for group in map(list, groups):
        total = fold(x[group].astype(np.float64), axis=0).astype(dtype)
        for place, rank in enumerate(group):
            wanted = total[1:], total[place : place + 1], np.concatenate(x[group])
            for got, want in zip(outs[rank], wanted, strict=True):
                assert_same(got, want)


def test_the_algorithm_decides_how_a_kernel_rounds():
    x = normal((8, 4, 64), BF16)
    kernel = partial(through_hbm, ncc.all_reduce, replica_group=[range(8)], op=nl.add)
    ring, rdh, cycle = (
        run_ranks(kernel, x, arch="trn2", ranks_per_node=1, algorithm=name)
        for name in ("ring", "inter_rdh", "single_cycle_ring")
    )
    assert (ring[0] != rdh[0]).any() and all((out == ring[0]).all() for out in ring)
    assert_same(cycle[5], x.astype(np.float32).sum(0).astype(BF16))
    assert ring.report[0].bytes_sent == dict.fromkeys(range(8), 2 * 7 * x[0].nbytes // 8)


def test_all_to_all():
    x = normal((6, 6, 5))
    groups = [[0, 1, 2], [5, 4, 3]]
    kernel = partial(through_hbm, ncc.all_to_all, replica_group=groups, collective_dim=0)
    outs = run_ranks(kernel, x)
    for group in groups:
        for place, rank in enumerate(group):
            assert_same(outs[rank], x[group, 2 * place : 2 * place + 2].reshape(6, 5))


def test_a_permute_leaves_other_ranks_alone():
    def kernel(x):
        dst = in_hbm(x)
        ncc.collective_permute([in_hbm(x)], [dst], [(0, 2), (2, 1)])
        return in_hbm(dst)

    x = normal((4, 2, 3))
    assert_same(np.stack(run_ranks(kernel, x)), x[[0, 2, 0, 3]])


def test_tiles_are_gathered_along_either_axis_reduced_and_scattered():
    def kernel(x):
        tile = nl.load(x)
        shapes = (32, 6), (8, 24), (8, 6), (2, 6)
        tall, wide, total, share = (nl.ndarray(shape, x.dtype) for shape in shapes)
        ncc.all_gather([tile], [tall], FOUR, 0)
        ncc.all_gather([tile], [wide], FOUR, 1)
        ncc.all_reduce([tile], [total], FOUR, nl.add)
        ncc.reduce_scatter([tile], [share], FOUR, 0, nl.add)
        return tuple(map(stored, (tall, wide, total, share)))

    x = small_integers((4, 8, 6))
    for rank, outs in enumerate(run_ranks(kernel, x, arch="trn2")):
        wanted = np.vstack(x), np.hstack(x), x.sum(0), x.sum(0)[2 * rank : 2 * rank + 2]
        for got, want in zip(outs, wanted, strict=True):
            assert_same(got, want)


def test_operands_that_no_trigger_can_describe_are_staged():
    def kernel(x):
        src, dst, tile = in_hbm(x), in_hbm(x), nl.load(x)
        own = src.ap([[1, 4]], scalar_offset=ncc.rank_id(), indirect_dim=0)
        ncc.all_gather([own], [dst[::2, ::2, 1:3]], FOUR, 0)
        ncc.all_reduce([tile[:, ::2, :2]], [tile[:, 1::2, 2:]], FOUR, nl.add)
        return in_hbm(dst), stored(tile)

    x = small_integers((4, 7, 4, 4))
    for rank, (gathered, summed) in enumerate(run_ranks(kernel, x)):
        want = x[rank].copy()
        want[::2, ::2, 1:3] = x[range(4), range(4), 0].reshape(4, 2, 2)
        assert_same(gathered, want)
        want = x[rank].copy()
        want[:, 1::2, 2:] = x[:, :, ::2, :2].sum(0)
        assert_same(summed, want)


def test_several_tensors_are_one_chain_whose_whole_size_picks_the_algorithm():
    def kernel(x):
        tensors = [in_hbm(x[:rows]) for rows in (1, 2, 3, 4, 1, 2)]
        ncc.all_reduce(tensors, tensors, FOUR, nl.add)
        return list(map(in_hbm, tensors))

    x = small_integers((4, 4, 8))
    outs = run_ranks(kernel, x, arch="trn2", mesh_bytes=x[0].nbytes)
    for out in outs[3]:
        assert_same(out, x.sum(0)[: len(out)])
    assert [(d.algorithm, d.is_in_place) for d in outs.report] == [("intra_rdh", True)] * 6
    assert [d.cc_op_entry[1:3].hex() for d in outs.report] == ["9100"] * 5 + ["1101"]


@pytest.mark.parametrize("memory", [nl.sbuf, nl.private_hbm])
def test_a_ring_of_implicit_permutes_gathers_on_both_channels(memory):
    def kernel(x):
        out = nl.ndarray((5, *x.shape), x.dtype, nl.shared_hbm)
        held, spare = ([nl.ndarray((2, 3), x.dtype, memory) for _ in range(2)] for _ in range(2))
        for channel, tensor in enumerate(held):
            nisa.dma_copy(tensor, x[channel])
        for step in range(5):
            for channel, tensor in enumerate(held):
                owner = ncc.collective_permute_implicit_current_processing_rank_id(
                    step, group, channel
                )
                nisa.dma_copy(out.ap([[3, 2], [1, 3]], 6 * channel, scalar_offset=owner), tensor)
            ncc.collective_permute_implicit(
                *([[t] for t in s] for s in (held, spare)), group, [0, 1]
            )
            held, spare = spare, held
        return out

    x, group = normal((5, 2, 2, 3)), ncc.ReplicaGroup([[3, 1, 4, 0, 2]])
    for out in run_ranks(kernel, x):
        assert_same(out, x)


def test_a_ring_of_reducing_permutes_sums():
    def kernel(x):
        own, total = nl.load(x), nl.zeros(x.shape, x.dtype)
        for _ in range(4):
            arrived = nl.ndarray(x.shape, x.dtype)
            ncc.collective_permute_implicit_reduce([[total]], [[own]], [[arrived]], FOUR, nl.add)
            total = arrived
        return stored(total)

    x = small_integers((4, 3, 5))
    assert_same(np.stack(run_ranks(kernel, x)), np.stack([x.sum(0)] * 4))


def counted(collective, x, table, *, count, in_sbuf=False, **flags):
    """Each core has tensors of its own."""
    src, dst = (nl.ndarray((size,), x.dtype, nl.private_hbm) for size in (x.size, 3 * count))
    nisa.dma_copy(src, x)
    nisa.dma_copy(dst, nl.zeros((1, dst.size), x.dtype))
    rows = nl.ndarray((1,) * in_sbuf + table.shape, nl.uint32, nl.sbuf if in_sbuf else nl.hbm)
    nisa.dma_copy(rows, table)
    collective([src], [dst], [range(count)], rows, **flags)
    return in_hbm(dst), in_hbm(rows)


@pytest.mark.parametrize(
    ("arch", "cores", "count", "flags"),
    [
        ("trn2", 1, 3, {"in_sbuf": True}),
        ("trn2", 1, 3, {"recv_counts_known": True}),
        ("trn3", 2, 8, {"has_rdispls": True}),
    ],
)
def test_all_to_all_v(arch, cores, count, flags):
    rng, x = np.random.default_rng(0), normal((count, 10))
    tables = np.full((count, 4, count), 99, np.uint32)
    tables[:, 0], tables[:, 1] = (rng.integers(0, most, (count, count)) for most in (4, 8))
    tables[:, 3] = 3 * np.arange(count)[::-1]
    kernel = nki.jit(partial(counted, ncc.all_to_all_v, count=count, **flags))[cores]
    options = {"ranks_per_node": 1, "check": True} if cores == 1 else {"check": False}
    for rank, (got, table) in enumerate(run_ranks(kernel, x, tables, arch=arch, **options)):
        want = np.zeros(3 * count, np.float32)
        for peer, (size, start) in enumerate(tables[:, :2, rank]):
            at = tables[rank, 3, peer] if "has_rdispls" in flags else 3 * peer
            want[at : at + size] = x[peer, start : start + size]
        assert_same(got, want)
        counts = [99] * count if "recv_counts_known" in flags else tables[:, 0, rank].tolist()
        assert table.reshape(4, count)[2].tolist() == counts


def test_all_gather_v_reads_one_column_and_warns_of_a_group_that_the_chip_would_refuse():
    x, tables = normal((2, 10)), np.full((2, 3, 2), 99, np.uint32)
    tables[:, :2, 0] = [(1, 9), (3, 2)]
    kernel = partial(counted, ncc.all_gather_v, count=2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ignore_portability()
        outs = run_ranks(kernel, x, tables)
    assert {w.message.code for w in caught} - {"not-portable"} == {"unsupported-group"}
    for got, table in outs:
        assert got.tolist() == [x[0, 9], 0, 0, *x[1, 2:5]] and table[2].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ((2, 9), "rank 1 sends rank 0 2 elements at offset 9, but src has 10"),
        ((4, 0), "rank 0 gets from rank 1 4 elements at offset 3, but a slot of dst has 3"),
    ],
)
def test_counts_are_checked_against_the_tensors(column, text):
    tables, kernel = np.zeros((2, 3, 2), np.uint32), partial(counted, ncc.all_to_all_v, count=2)
    tables[1, :2, 0] = column
    with refused("out-of-bounds", text):
        run_ranks(kernel, normal((2, 10)), tables, arch="trn2", ranks_per_node=1)


def test_two_cores_reduce_shared_hbm_once_and_their_own_tiles_apart():
    @nki.jit
    def kernel(x):
        core = nl.program_id(0)
        total, first, second = (nl.ndarray(x.shape, x.dtype, nl.shared_hbm) for _ in range(3))
        nisa.dma_copy(total[core], x[core])
        ncc.all_reduce([total], [total], FOUR, nl.add)
        nisa.dma_copy(first[core], total[1 - core])
        tile = nl.load(x[core])
        ncc.all_reduce([tile], [tile], FOUR, nl.maximum)
        nisa.dma_copy(second[core], tile)
        return first, second

    x = small_integers((4, 2, 3, 5))
    outs = run_ranks(kernel[2], x, arch="trn2")
    for first, second in outs:
        assert_same(first, x.sum(0)[::-1])
        assert_same(second, x.max(0))
    assert [decision.core for decision in outs.report] == [0, 0, 1]


def test_ranks_share_a_compilation_unless_their_constants_differ():
    def kernel(x, scale):
        traced.append(scale)
        return stored(nl.multiply(nl.load(x), scale))

    x, traced = normal((4, 2, 2)), []
    scales = [0.0, 2.0, -0.0, float("2")]
    outs = neuron_mlir.simulate_ranks(
        kernel, [{"x": a, "scale": s} for a, s in zip(x, scales, strict=True)]
    )
    assert len(traced) == 3
    assert [out.tobytes() for out in outs] == [
        (a * s).tobytes() for a, s in zip(x, scales, strict=True)
    ]


def test_a_saved_program_runs_on_ranks_and_updates_each_one_s_arrays(tmp_path):
    def kernel(x):
        nisa.dma_copy(x, through_hbm(ncc.all_reduce, x, replica_group=FOUR, op=nl.add))

    x = small_integers((4, 2, 2))
    neuron_mlir.compile(neuron_mlir.trace(kernel, (x[0],))).save(tmp_path / "k.nprog")
    program, want = neuron_mlir.load(tmp_path / "k.nprog"), np.stack([x.sum(0)] * 4)
    with refused("bad-argument", "rank 0 writes 'x', which shares memory with rank 1"):
        neuron_mlir.simulate_ranks(program, [(x[0],)] * 4)
    with refused("bad-group", "this needs rank 3, but the job has 1 rank; run at least 4"):
        program.run(x[0])
    neuron_mlir.simulate_ranks(program, [(a,) for a in x])
    assert_same(x, want)


def test_a_plain_call_is_rank_0_of_a_job_of_one():
    def kernel(x):
        row = x.ap([[1, 3]], scalar_offset=ncc.rank_id())
        return through_hbm(ncc.all_reduce, in_hbm(row), replica_group=[[0]], op=nl.add)

    assert_same(nki.simulate(kernel)(x := normal((2, 3))), x[0])
