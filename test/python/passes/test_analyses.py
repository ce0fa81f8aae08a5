"""The public analyses, at each level."""

import random

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from random_kernels import WIDTH, random_kernel
from support import stored
from xdsl.transforms.canonicalize import CanonicalizePass

import neuron_mlir
from neuron_mlir.arch import EngineType, get_target
from neuron_mlir.dialects import isa
from neuron_mlir.dialects.neuron import AllocOp, Instruction, Ref
from neuron_mlir.dialects.neuron.kernels import kernels_of
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.passes.analysis import Liveness, accesses, cost_of, dependences, may_alias
from neuron_mlir.passes.pipeline import NeuronPipelinePass
from neuron_mlir.timing.speeds import SPEEDS

TRN2 = get_target("trn2")
STOPS = ["shape-split", "select-engines", "allocate-memory", "convert-bir-to-isa"]


def halves(x):
    tile, out = nl.load(x), nl.ndarray(x.shape, x.dtype)
    nisa.reciprocal(out[:, :256], tile[:, :256])
    nisa.reciprocal(out[:, 256:], tile[:, 256:])
    return stored(out)


def lowered(kernel, before, *shapes):
    arrays = [np.zeros(shape, np.float32) for shape in shapes or [(128, 512)]]
    module = neuron_mlir.trace(kernel, arrays, arch="trn2")
    NeuronPipelinePass(before=before).apply(make_context(), module)
    return kernels_of(module)[0]


def named(kernel, name):
    return [op for op in kernel.walk() if op.name.endswith(name)]


@pytest.mark.parametrize("before", STOPS)
def test_aliases_liveness_and_dependences(before):
    kernel = lowered(halves, before)
    left, right = named(kernel, "reciprocal")
    assert not may_alias(left.ref("dst"), right.ref("dst"))
    assert may_alias(left.ref("dst").buffer, right.ref("dst"))
    assert not may_alias(left.ref("dst").buffer, left.ref("data").buffer)

    ops = [op for op in kernel.walk() if isinstance(op, Instruction)][:4]
    assert dependences(ops) == [set(), {0}, {0}, {1, 2}]

    liveness, tile = Liveness(kernel), left.ref("data").buffer
    assert liveness.is_live_after(tile, left) and not liveness.is_live_after(tile, right)


def test_manual_tiles_alias_by_their_addresses():
    def kernel(x):
        for byte in (0, 8, 16):
            nisa.memset(nl.ndarray((1, 4), nl.float32, address=(0, byte)), 0)

    first, second, third = (
        op.result for op in lowered(kernel, STOPS[0]).walk() if isinstance(op, AllocOp)
    )
    assert may_alias(first, second) and not may_alias(first, third)
    assert not may_alias(Ref.of(first, slice(None), slice(0, 2)), second)


def test_bundles_say_what_they_touch():
    first, second = (
        [a for a in accesses(op) if a.writes and a.box.high > 1]
        for op in named(lowered(halves, None), "isa.reciprocal")
    )
    assert first[0].overlaps(first[0]) and not first[0].overlaps(second[0])


@pytest.mark.parametrize("before", [*STOPS, None])
def test_a_reciprocal_costs_eight_cycles_an_element(before):
    vector = SPEEDS[TRN2].engines[EngineType.DVE]
    for op in named(lowered(halves, before), "reciprocal"):
        want = (vector.opening + 8 * 256) / vector.ghz
        assert cost_of(op, TRN2) == (EngineType.DVE, pytest.approx(want))


@pytest.mark.filterwarnings("ignore::neuron_mlir.KernelWarning")
@pytest.mark.parametrize("before", [*STOPS, None])
def test_every_op_of_a_random_kernel_has_a_cost(before):
    for seed in range(8):
        kernel = lowered(
            lambda x, seed=seed: random_kernel(x, random.Random(seed)), before, (128, WIDTH)
        )
        for op in kernel.walk():
            is_work = isinstance(op, Instruction) or (
                isinstance(op, isa.BundleOp) and op.OPCODE.slots and "ld" not in op.name
            )
            assert cost_of(op, TRN2).nanoseconds > 0 or not is_work, op.name


TILE = 'memref<2x2xf32, "sbuf">'


@pytest.mark.parametrize(
    "other_name",
    [
        f"memref.cast %t : {TILE} to {TILE}",
        f"arith.select %flag, %u, %t : {TILE}",
        f"scf.if %flag -> ({TILE}) {{ scf.yield %u : {TILE} }} else {{ scf.yield %t : {TILE} }}",
        f"func.call @second(%u, %t) : ({TILE}, {TILE}) -> {TILE}",
    ],
)
def test_a_buffer_that_upstream_passes_on_may_be_the_same(other_name):
    twice = "nki.tensor_scalar %t, %same, op0 = add, operand0 = 1.0\n" * 2
    text = f"""func.func private @second({TILE}, {TILE}) -> {TILE}
    func.func @k(%x: memref<2x2xf32, "hbm">) {{
      %t = neuron.alloc : {TILE}
      %u = neuron.alloc : {TILE}
      %flag = arith.constant false
      %same = {other_name}
      {twice}
      nki.memset %same, value = 0.0
      nki.dma_copy %x, %t
      return
    }}"""
    module = read_module(ctx := make_context(), text.encode(), "k.mlir")
    ops = list(module.body.block.last_op.body.block.ops)
    assert may_alias(ops[0].results[0], ops[3].results[0])
    assert 6 in dependences(ops)[7]
    CanonicalizePass().apply(ctx, module)
    assert len(named(module, "tensor_scalar")) == 2
