"""Passes that know only the declared effects change no result."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from generic_passes import drop_unread_stores
from support import stored, tile
from xdsl.traits import MemoryEffectKind, get_effects

import neuron_mlir
from neuron_mlir.dialects.neuron import Instruction, LoopOp


def drop_overwritten_stores(module):
    pending = {}
    for op in [op for op in module.walk() if isinstance(op, Instruction)]:
        for ref, writes in sorted(op.accesses(), key=lambda access: access[1]):
            earlier, place = pending.pop(ref.buffer, (None, None))
            if writes and place == ref:
                earlier.parent.erase_op(earlier)
            if writes:
                pending[ref.buffer] = op, ref


def sums(t):
    total = tile(4, 4, buffer=nl.psum)
    for accumulate in (False, True, None):
        nisa.nc_matmul(total, t, t, accumulate=accumulate)
    return total


def adding_transfer(t):
    nisa.dma_compute(total := nl.copy(t), [total, t], nl.add)
    return total


def predicated(t):
    nisa.tensor_copy_predicated(picked := nl.copy(t), 7.0, nl.greater(t, 5.0, nl.uint8))
    return picked


def dynamic_offset(t):
    nisa.memset((copy := nl.copy(t))[:, nl.ds(nisa.register_alloc(1), 2)], 7.0)
    return copy


def one_address(t):
    first, second = (nl.ndarray(t.shape, t.dtype, address=(0, 0)) for _ in range(2))
    nisa.tensor_copy(first, t)
    return second


@pytest.mark.parametrize("simplify", [drop_unread_stores, drop_overwritten_stores])
@pytest.mark.parametrize("body", [sums, adding_transfer, predicated, dynamic_offset, one_address])
def test_a_generic_pass_is_safe(body, simplify):
    def kernel(x):
        nisa.memset(dead := tile(4, 4), 1.0)
        nisa.memset(dead, 2.0)
        return stored(body(nl.load(x)))

    x = np.arange(16, dtype=np.float32).reshape(4, 4)
    module = neuron_mlir.trace(kernel, (x,))
    want, size = neuron_mlir.compile(module).run(x, check=False), len(list(module.walk()))
    simplify(module)
    assert len(list(module.walk())) < size
    np.testing.assert_array_equal(neuron_mlir.compile(module).run(x, check=False), want)


def test_a_loop_has_the_effects_of_its_test_and_its_body():
    def kernel():
        t = tile(4, 4)
        nl.fori_loop(0, 2, lambda i: nisa.memset(t, 0.0))

    (loop,) = (op for op in neuron_mlir.trace(kernel).walk() if isinstance(op, LoopOp))
    written = {e.value for e in get_effects(loop) if e.kind is MemoryEffectKind.WRITE}
    assert loop.operands[0] in written and any("sbuf" in str(value.type) for value in written)
