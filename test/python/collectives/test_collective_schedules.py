"""The algorithms' schedules, executed without a program, and the gates that choose among them."""

from functools import partial, reduce

import numpy as np
import pytest
from support import BF16, normal, refused

from neuron_mlir.arch import get_target
from neuron_mlir.collectives import OpType, Request, Settings, Topology, schedule_of
from neuron_mlir.collectives.exchange import Exchange, Task, perform
from neuron_mlir.collectives.selection import choose
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.dtypes import DType

AG, AR, RS = OpType.all_gather, OpType.all_reduce, OpType.reduce_scatter
MIB = 1 << 20


def topology(arch="trn2", cores=2, **options):
    return Topology.of(get_target(arch), cores, Settings().updated(options))


def executed(op, inputs, where, members=None, **details):
    """Each member's output, and the bytes that it really sent."""
    members = tuple(members or range(len(inputs)))
    size = inputs.shape[1] // (len(members) if op is RS else 1)
    request = Request(op, members, size, dtype_of(inputs.dtype), **details)
    outputs = np.zeros((len(members), request.output_size), inputs.dtype)
    exchange, sent, done = Exchange(), [0] * len(members), []

    def send(place, peer, arrays):
        sent[place] += sum(array.nbytes for array in arrays)
        exchange.sender("op", members[place])(peer, arrays)

    def store(place, pieces):
        done.append(place)
        for start, bits in pieces:
            outputs[place, start : start + len(bits)] = bits.view(inputs.dtype)

    parts = schedule_of(request, where).parts
    for place, rank in enumerate(members):
        bits = inputs[place].view(f"u{inputs.itemsize}")
        routine = perform(parts[rank], request, bits, partial(send, place))
        exchange.start(Task("op", rank, routine, partial(store, place)))
    exchange.advance()
    assert len(done) == len(members)
    assert sent == [parts[rank].bytes_sent for rank in members]
    return outputs, sent


NODES = {"ranks_per_node": 1, "mesh_nodes": 64}
TWO_STEPS = {"single_step_bytes": 0}
VARIANTS = [
    *[("ring", n, {}) for n in (2, 3, 7, 64)],
    ("ring", 6, {"channels": 4, "chunk_bytes": 8}),
    *[("single_cycle_ring", n, NODES) for n in (2, 5, 64)],
    *[("kangaring", n, {}) for n in (8, 12, 64)],
    ("kangaring", 16, {"cores": 1, "channels": 3, "chunk_bytes": 4}),
    *[("mesh", n, TWO_STEPS) for n in (2, 3, 4, 12, 64)],
    ("mesh", 24, {"cores": 1, "arch": "trn3", **TWO_STEPS}),
    ("mesh", 32, {"cores": 1, "arch": "trn1", **TWO_STEPS}),
    ("mesh", 6, {}),
    ("mesh", 5, NODES | TWO_STEPS),
    *[("intra_rdh", n, {}) for n in (4, 8, 16, 64)],
    ("intra_rdh", 16, {"cores": 1}),
    *[("inter_rdh", n, NODES) for n in (8, 64)],
    ("hierarchical", 4, {"ranks_per_node": 2}),
    ("hierarchical", 15, {"ranks_per_node": 5, "mesh_bytes": 0, "channels": 2}),
    ("hierarchical", 24, {"ranks_per_node": 12, "mesh_bytes": 0, "single_cycle_ring": True}),
    ("hierarchical", 64, {"ranks_per_node": 8, "mesh_bytes": 0}),
    ("hierarchical", 64, {"arch": "trn1", "cores": 1}),
]


@pytest.mark.parametrize(("algorithm", "count", "options"), VARIANTS)
def test_every_op_matches_numpy(algorithm, count, options):
    where, rng = topology(algorithm=algorithm, **options), np.random.default_rng(count)
    members = rng.permutation(count).tolist()  # shares follow the group's order, not the ranks'
    x = rng.integers(-(1 << 24), 1 << 24, (count, 3 * count), dtype=np.int32)
    uneven = x[:, : 2 * count - 1 if count < 64 else 5]
    assert (executed(AR, uneven, where, members)[0] == uneven.sum(0)).all()
    if algorithm != "single_cycle_ring":
        largest, _ = executed(RS, x, where, members, reduction=AluOp.maximum)
        assert (largest == x.max(0).reshape(count, 3)).all()
        assert (executed(AG, x[:, :5], where, members)[0] == x[:, :5].ravel()).all()


def rounded(*operands):
    return reduce(np.add, (operand.astype(np.float32) for operand in operands)).astype(BF16)


def test_ring_rdh_and_mesh_each_round_bfloat16_in_their_own_order():
    x = normal((8, 8 * 50), BF16)
    ring, rdh, mesh = (
        executed(RS, x, topology(algorithm=name, **NODES))[0]
        for name in ("ring", "inter_rdh", "mesh")
    )
    for rank, share in enumerate(np.split(x, 8, axis=1)):
        assert (ring[rank] == reduce(rounded, np.roll(share, -rank - 1, axis=0))).all()
        pairs = rounded(share[::2], share[1::2])
        assert (rdh[rank] == rounded(rounded(*pairs[:2]), rounded(*pairs[2:]))).all()
        assert (mesh[rank] == rounded(*share)).all()
    assert (ring != rdh).mean() > 0.25 and (rdh != mesh).mean() > 0.25


def test_a_kangaring_rounds_once_at_each_primary():
    x = normal((8, 8 * 50), BF16)
    last = x[:, -50:]
    partial_sum = rounded(*last[:2])
    for primary in (2, 4, 6):
        partial_sum = rounded(partial_sum, *last[primary : primary + 2])
    assert (executed(RS, x, topology(algorithm="kangaring"))[0][7] == partial_sum).all()


N = 16


@pytest.mark.parametrize(
    ("algorithm", "options", "shares"),
    [
        ("ring", {}, [2 * (N - 1)]),
        ("ring", {"channels": 2, "chunk_bytes": 8}, [2 * (N - 1)]),
        ("inter_rdh", NODES, [2 * (N - 1)]),
        ("intra_rdh", {}, [2 * (N - 1)]),
        ("hierarchical", {"ranks_per_node": 4, **TWO_STEPS}, [2 * (N - 1)]),
        ("mesh", NODES | TWO_STEPS, [2 * (N - 1)]),
        ("mesh", {}, [N * (N - 1)]),
        ("single_cycle_ring", NODES, [N * (N - 1)]),
        # A primary goes twice around the ring, and gives its secondary a share and then the rest.
        ("kangaring", {}, [2 * (N - 2) + N, N + 1]),
    ],
)
def test_the_bytes_that_an_all_reduce_sends_follow_the_formula(algorithm, options, shares):
    """In shares, each an N-th of the tensor."""
    _, sent = executed(AR, normal((N, 4 * N)), topology(algorithm=algorithm, **options))
    assert sent == [16 * count for count in shares] * (N // len(shares))


def test_a_mesh_of_chips_gathers_the_least_that_it_can():
    _, sent = executed(AG, normal((N, 4)), topology(algorithm="mesh"))
    assert sum(sent) == N * (N - 1) * 16


def test_all_to_all_and_the_permutes():
    x, where = normal((6, 12)), topology()
    swapped, _ = executed(OpType.all_to_all, x, where)
    assert (swapped == x.reshape(6, 6, 2).swapaxes(0, 1).reshape(6, 12)).all()
    moved, _ = executed(OpType.permute, x[:4], where, pairs=((0, 2), (2, 0), (1, 1), (3, 3)))
    assert (moved == x[[2, 1, 0, 3]]).all()
    for channel, shift in enumerate((1, -1)):
        moved, _ = executed(OpType.permute_implicit, x, where, channel=channel)
        assert (moved == np.roll(x, shift, axis=0)).all()


def chosen(count, nbytes, op=AR, *, stride=1, streams=1, in_sbuf=False, **options):
    members = tuple(range(0, count * stride, stride))
    request = Request(op, members, nbytes, DType.uint8, in_sbuf=in_sbuf)
    return choose(request, topology(**options), streams=streams)


@pytest.mark.parametrize(
    ("count", "nbytes", "options", "want"),
    [
        (2, MIB, {}, "mesh (full, single step)"),
        (64, MIB, {}, "mesh (trn2)"),
        (64, MIB + 1, {}, "intra_rdh"),
        (64, 41 * MIB, {}, "kangaring"),
        (64, 41 * MIB, {"arch": "trn3"}, "intra_rdh"),
        (64, 57 * MIB, {"arch": "trn3"}, "kangaring"),
        (4, 57 * MIB, {}, "ring"),
        (32, 2 * MIB, {}, "kangaring"),
        (128, 2 * MIB, {"cores": 1}, "intra_rdh"),
        (32, 2 * MIB, {"arch": "trn1", "cores": 1}, "ring"),
        (4, 128 << 10, {"arch": "trn3"}, "mesh (switch, single step)"),
        (8, 128 << 10, {"arch": "trn3"}, "mesh (switch)"),
        (64, 64, {"streams": 2}, "ring"),
        (64, 64, {"streams": 2, "mesh_with_streams": True}, "mesh (trn2, single step)"),
        (64, 64, {"allow_mask": 0b11111111011}, "kangaring"),
        (8, 9 * MIB, {"in_sbuf": True}, "mesh (trn2)"),
        (8, 99 * MIB, {"op": OpType.all_to_all}, "mesh (trn2)"),
        (8, 64, {"op": OpType.permute_implicit}, "ring"),
        (8, MIB, {"stride": 64}, "mesh (full)"),
        (32, 64, {"stride": 64}, "inter_rdh"),
        (8, 2 * MIB, {"stride": 64}, "inter_rdh"),
        (8, 2 * MIB, {"stride": 64, "single_cycle_ring": True}, "single_cycle_ring"),
        (8, 2 * MIB, {"stride": 64, "nodes_per_pod": 8}, "ring"),
        (8, 33 * MIB, {"stride": 64}, "ring"),
        (6, 2 * MIB, {"stride": 64}, "ring"),
        (96, 64, {}, "ring"),
        (8, 64, {"ranks_per_node": np.int64(3)}, "ring"),
        (128, 4 * MIB, {}, "hierarchical: intra_rdh within nodes, mesh (full) across them"),
        (512, 128 * MIB, {}, "hierarchical: kangaring within nodes, inter_rdh across them"),
        (128, MIB, {"arch": "trn3"}, "mesh (switch)"),
        (64, 57 * MIB, {"arch": "trn1", "cores": 1}, "ring"),
    ],
)
def test_the_first_gate_that_admits_an_op_wins(count, nbytes, options, want):
    assert str(chosen(count, nbytes, **options)) == want


def test_every_other_algorithm_has_its_reason():
    reasons = {algorithm.name: reason for algorithm, reason in chosen(8, 64).reasons}
    assert reasons == {
        "hierarchical": "it needs several nodes",
        "intra_rdh": "it starts above 1,048,576 bytes, and this has 64",
        "kangaring": "mesh takes precedence",
        "single_cycle_ring": "it needs several nodes of one rank each",
        "inter_rdh": "it needs several nodes of one rank each",
        "ring": "mesh takes precedence",
    }


def test_all_to_all_needs_mesh():
    with refused("no-algorithm", "ring: all_to_all needs mesh"):
        chosen(128, 128, OpType.all_to_all)
    with refused("no-algorithm", "ring cannot run all_to_all .* among ranks 0-3: .* needs mesh"):
        chosen(4, 64, OpType.all_to_all, algorithm="ring")
    with refused("no-algorithm", "another type of op only, use .* --algorithm OP=mesh"):
        chosen(4, 64, OpType.permute_implicit, algorithm="mesh")
    spared = chosen(4, 64, OpType.all_to_all, algorithm={"all_reduce": "ring"})
    assert spared.algorithm.name == "mesh"


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"algorithm": "tree"}, "'tree' is no algorithm; use hierarchical, "),
        ({"algorithm": {"broadcast": "ring"}}, "'broadcast' is no type of collective"),
        ({"chanels": 2}, "'chanels' is no option"),
        ({"channels": 33}, "at most 32 channels"),
        ({"ranks_per_node": 0}, "a whole number from 1, not 0"),
    ],
)
def test_bad_options_are_refused(options, text):
    with refused("usage", text):
        topology(**options)
