"""The load-time context: its tables, accessors, size arithmetic and entries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import refused

from neuron_mlir.arch import GEN3, GEN4
from neuron_mlir.collectives import Algorithm, OpType, Request, Settings, Topology, accessors
from neuron_mlir.collectives.context import Context, Op, State, is_in_place
from neuron_mlir.collectives.requests import input_size, output_size
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.collectives import Region
from neuron_mlir.wire.enums import Chaining

FOUR = (0, 1, 2, 3)


def context_with(*groups, rank=1, arch=GEN3, **options):
    context = Context(rank, Topology.of(arch, 2, Settings().updated(options)))
    for members, stream in groups:
        context.bind(members, stream)
    return context


def op(size=8, kind=OpType.all_reduce, members=FOUR, chaining=Chaining.none, **details):
    return Op(Request(kind, members, size, DType.bfloat16, **details), chaining)


def test_ops_take_slots_in_their_stream_and_indices_in_the_context():
    context = context_with((FOUR, 0), ((1, 0), 2))
    for group in (0, 1, 0):
        context.post(group, [op(members=context.comms[group].members)])
    first, second, third = context.all_posted_ops
    assert context.posted_ops == [[first, third], [], [second], []]
    assert [posted.op_slot_idx for posted in context.all_posted_ops] == [0, 0, 1]
    assert first.choice.algorithm is Algorithm.ring  # mesh needs one stream


@pytest.mark.parametrize("number", range(14))
def test_three_of_the_thirteen_op_types_are_refused(number):
    context, kind = context_with((FOUR, 0)), OpType(number)
    if number in (2, 3, 9, 13):
        with refused("unsupported", rf"\(op type {number}\)"):
            context.post(0, [op(), op(kind=kind)])
        assert not context.all_posted_ops
        with refused("unsupported"):
            input_size(5, 4, kind)
    else:
        context.post(0, [op(kind=kind)])
        assert accessors.operation_type(context, 0) == number
        sizes = input_size(5, 4, kind), output_size(5, 4, kind)
        assert sizes == {0: (5, 20), 4: (20, 5)}.get(number, (5, 5))


def test_a_context_refuses_what_it_has_no_place_for():
    context = context_with(*[(FOUR, 0)] * 11)
    for text, members, stream in [
        ("hold it", (0, 2), 0),
        ("twice", (1, 1), 0),
        ("0 to 3", FOUR, 4),
    ]:
        with refused("bad-group", text):
            context.bind(members, stream)
    assert context.bind(FOUR) == 11
    with refused("bad-group", "12 communicators"):
        context.bind(FOUR)
    with refused("bad-group", "no group 12"):
        context.post(12, [op()])
    context.state = State.start
    with refused("bad-collective", "in the state start"):
        context.post(0, [op()])


ACCESSORS = {
    "operation_type": (1, 13),
    "operation_algorithm": (0, 11),
    "operation_data_type": (6, 0),
    "operation_comm_id": (0, -1),
    "operation_posted_status": (True, False),
    "comm_id": (0, -1),
    "comm_rank": (2, -1),
    "comm_rank_n": (5, -1),
    "comm_local_rank_n": (2, -1),
    "comm_node_n": (3, -1),
    "comm_stream_id": (3, -1),
    "replica_subgroup_participants": ([64, 65, 1, 0, 300], []),
}


@pytest.mark.parametrize("name", ACCESSORS)
def test_an_accessor_gives_its_field_or_its_sentinel(name):
    members, access, (field, sentinel) = (
        (64, 65, 1, 0, 300),
        getattr(accessors, name),
        ACCESSORS[name],
    )
    context = context_with((members, 3))
    context.post(0, [op(members=members)])
    assert access(context, 0) == field
    assert [access(context, 1), access(context, -1), access(None, 0)] == [sentinel] * 3


def test_a_communicator_knows_how_it_reaches_each_peer():
    (comm,) = context_with(((1, 9, 64, 256), 0), arch=GEN4).comms
    assert (comm.peers, comm.local_rack_rank_n, comm.use_net) == ((0, 2, -2, -1), 3, True)


def test_sizes_add_up_along_a_chain():
    context, no_size = context_with((FOUR, 0)), 2**64 - 1
    context.post(0, [op(size, chaining=Chaining(size)) for size in (1, 2, 3)])
    context.post(0, [op(40)])
    context.post(0, [op(50, chaining=Chaining.initial)])
    sizes = [accessors.operation_num_elements(context, index) for index in range(-1, 6)]
    assert sizes == [no_size, 6, 5, 3, 40, no_size, no_size]
    assert accessors.operation_num_elements(None, 0) == 0
    heads = [accessors.operation_posted_status(context, index) for index in range(5)]
    assert heads == [True, False, False, True, True]


def test_a_receive_is_signed_as_its_send():
    def signature(rank, kind, size=8, pair=(0, 1)):
        context = context_with(((0, 1), 0), rank=rank)
        context.post(0, [op(size, kind, (0, 1), pairs=(pair,))])
        return context.signature

    sent = signature(0, OpType.send)
    assert sent == signature(1, OpType.recv)
    assert sent not in (signature(1, OpType.recv, 9), signature(1, OpType.send, pair=(1, 0)))


@pytest.mark.parametrize(
    ("options", "members", "want"),
    [
        ({"algorithm": "ring", "channels": 3}, FOUR, "01001700 07000000"),
        ({"algorithm": "kangaring"}, tuple(range(8)), "01101700 01000000"),
        ({}, FOUR, "01011100 00000000"),
        (
            {"ranks_per_node": 2, "mesh_nodes": 1},
            FOUR,
            "01811000 00000000 01801600 01000000 01011100 00000000",
        ),
    ],
)
def test_the_bytes_of_cc_op_entry(options, members, want):
    context = context_with((members, 0), **options)
    context.post(0, [op(members=members)])
    assert context.all_posted_ops[0].entries.hex(" ", 4) == want


TILES = st.tuples(st.integers(0, 12), *[st.integers(1, 4)] * 2, *[st.integers(0, 7)] * 2)


@given(TILES, TILES)
def test_an_op_is_in_place_if_its_tiles_share_an_element(one, other):
    def elements(start, rows, columns, pitch, step):
        return {start + r * pitch + c * step for r, c in np.ndindex(rows, columns)}

    src, dst = (Region(1, View(DType.int16, t[0], t[1:3], t[3:])) for t in (one, other))
    assert is_in_place(src, dst) == bool(elements(*one) & elements(*other))
    assert not is_in_place(src, dst._replace(variable=2))
