"""Hand-written bundles of collectives: their bytes, their rules, and their runs."""

import struct

import numpy as np
import pytest
from isa_support import broken, encoded, op
from support import assert_same, refused, small_integers

import neuron_mlir
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.tools import run

TRIGGER = {"op": "add", "dtype": "fp32", "ctype": "all_reduce", "src0_addr": "var<1, 0>"}
TRIGGER |= {"src0_step": [1, 1], "src0_num": [4, 1]}
EXTENSION = {"dst_addr": "var<2, 0>", "dst_step": [1, 1], "dst_num": [4, 1]}
FLAT = {"op": "add", "dtype": "fp32", "ctype": "reduce_scatter", "num_elements": 4}
FLAT |= {"input_tensor_id": 1, "output_tensor_id": 2, "dst_offset": 1}
POSTS = {"update_mode": "increment", "update_idx": 9}


def pair(trigger=(), extension=()):
    first = op("trigger_collective2", TRIGGER, dict(trigger))
    return first, op("collective_extension", EXTENSION, dict(extension))


def test_the_fields_lie_at_their_published_offsets():
    numbers = {"chaining": "final", "group_id": 0x102, "channel_id": 3, "stream_id": 2}
    trigger, extension, flat, send, ring = encoded(
        *pair({"src0_step": [2, -9]}, numbers | {"priority": 4, "src1_bitmap": 7}),
        op("trigger_collective", FLAT, group_id=5, src_offset=6),
        op("send_recv", tensor_id=1, peer_id=7, is_send=1, offset=8, size=16),
        op("ring_rank", group_id=1, channel_id=2, iteration_id=3, register=4, stream_id=1),
    )
    assert struct.unpack_from("<BB10x4B8x2i2I", trigger) == (0xD9, 16, 4, 10, 1, 0, 2, -9, 4, 1)
    assert struct.unpack_from("<BB3H8x2i2I9xB2xB", extension) == (
        *(0xDA, 3, 0x102, 3, 2),
        *(1, 1, 4, 1, 4, 7),
    )
    assert struct.unpack("<B11xBBHIIQB15xQQ", flat) == (0xC8, 4, 10, 5, 1, 2, 4, 2, 6, 1)
    assert struct.unpack("<B11xIQB23xQQ", send) == (0xCB, 1, 7, 1, 8, 16)
    assert struct.unpack_from("<B11x3HBxH", ring) == (0xDB, 1, 2, 3, 4, 1)


@pytest.mark.parametrize(
    ("ops", "rules"),
    [
        (pair(), ""),
        (pair()[:1], "C4 opcode"),
        (pair({"op": "multiply"}), "C1 op"),
        (pair({"ctype": "all_gather"}), "C1 op"),
        (pair({"cc_dim": 1}), "C1 cc_dim"),
        (pair({"src0_addr": "var<1, 2>"}), "C2 src0_addr"),
        (pair({"src1_addr": "var<1, 0>"}), "C2 src1_addr"),
        (pair(extension={"dst_num": [0, 1]}), "C2 dst_num"),
        (pair(extension={"stream_id": 4}), "C3 stream_id"),
        (pair(extension={"src1_bitmap": 4}), "C3 src1_bitmap"),
        ([op("trigger_collective", FLAT, ctype="permute_implicit_reduce")], "C1 ctype"),
        ([op("send_recv", tensor_id=1)], "C2 size"),
    ],
)
def test_the_validator(ops, rules):
    assert broken(*ops, engine="gpsimd") == rules


def program(*ops, landings=1):
    kind = 'memref<4xf32, "hbm">'
    wait = op("event_semaphore", wait_mode="ge", wait_idx=9, semaphore_value=landings)
    stream = "\n".join(["isa.stream engine = gpsimd {", *ops, wait, "}"])
    body = f"isa.program(%a, %b) {{\n{stream}\nisa.groups ranks = [[0, 1]]\n}}"
    text = f"func.func @k(%a: {kind}, %b: {kind}) {{\n{body}\nreturn\n}}"
    return neuron_mlir.compile(read_module(make_context(), text.encode(), "k.mlir"))


def test_a_flat_trigger_sizes_its_output_by_its_op():
    a, b = small_integers((2, 4)), np.zeros((2, 4), np.float32)
    neuron_mlir.simulate_ranks(
        program(op("trigger_collective", FLAT, POSTS)), [*zip(a, b, strict=True)]
    )
    assert_same(b, np.pad(a.sum(0).reshape(2, 2), [(0, 0), (1, 1)]))


def test_a_send_meets_its_receive(tmp_path):
    sides = [{"tensor_id": 1, "peer_id": 1, "is_send": 1, "offset": 4}, {"tensor_id": 2}]
    for rank, side in enumerate(sides):
        program(op("send_recv", side, POSTS, size=8)).save(tmp_path / f"k{rank}.nprog")
        np.savez(tmp_path / f"in{rank}.npz", a=np.float32([1, 2, 3, 4]), b=np.zeros(4, np.float32))
    files = [str(tmp_path / name) for name in ("k{rank}.nprog", "in{rank}.npz", "out{rank}.npz")]
    assert run.main([files[0], "--ranks", "2", "-i", files[1], "-o", files[2]]) == 0
    assert np.load(tmp_path / "out1.npz")["b"].tolist() == [2, 3, 0, 0]


@pytest.mark.parametrize(
    ("ops", "code", "text"),
    [
        (pair(), "unawaited-dma", "posts to no semaphore"),
        (pair(POSTS, {"group_id": 1}), "bad-group", "has 1 replica groups, so no group 1"),
        (pair(POSTS, {"chaining": "body"}), "bad-collective", "cannot stand outside a chain"),
        (pair(POSTS, {"chaining": "initial"}), "bad-collective", "has no final op"),
        (pair(POSTS, {"dst_addr": "var<2, 4>"}), "out-of-bounds", ""),
        (pair(POSTS | {"ctype": "permute_reduce"}), "unsupported", "not support permute_reduce"),
        ([op("send_recv", POSTS, tensor_id=1, size=4)], "bad-group", "cannot be its own peer"),
    ],
)
def test_what_the_runtime_refuses(ops, code, text):
    with refused(code, text or None):
        neuron_mlir.simulate_ranks(program(*ops), [tuple(small_integers((2, 4))) for _ in "01"])
