"""Each shortcut that was taken for speed gives what the plain way gives."""

import random

import numpy as np
import pytest
from random_kernels import EXPECTED_WARNINGS, WIDTH, random_kernel
from support import small_integers

import neuron_mlir
from neuron_mlir.arch import COMMON, EngineType
from neuron_mlir.dialects.neuron.copies import copy_of
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.machine.marks import Destination, Marks
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.passes.pipeline import lower
from neuron_mlir.wire import codec, opcodes, rules

pytestmark = pytest.mark.filterwarnings(EXPECTED_WARNINGS)


def traced(seed):
    return neuron_mlir.trace(random_kernel, [small_integers((128, WIDTH)), random.Random(seed)])


@pytest.mark.parametrize("seed", range(6))
def test_bundles_without_ops_and_our_copy_give_the_same_file(seed, chip, tmp_path):
    module = traced(seed)
    assert copy_of(module).is_structurally_equivalent(module)
    neuron_mlir.compile(module).save(tmp_path / "quick.nprog")
    lower(make_context(), module)
    neuron_mlir.compile(module).save(tmp_path / "plain.nprog")
    assert (tmp_path / "quick.nprog").read_bytes() == (tmp_path / "plain.nprog").read_bytes()


def test_a_transfer_is_as_valid_as_its_essence():
    streams = neuron_mlir.compile(traced(0))._image.cores[0].streams
    found = codec.bundles(streams[EngineType.SP])
    transfers = [bundle for bundle in found if bundle[0] == opcodes.DMA_DIRECT2D.code]
    rng, verdicts = random.Random(0), set()
    for _ in range(3000):
        bundle = bytearray(rng.choice(transfers))
        for _ in range(rng.randint(1, 3)):
            bundle[rng.randrange(1, 64)] ^= 1 << rng.randrange(8)
        plain = rules._violations(bytes(bundle), EngineType.SP, 3)
        assert rules.violations(bytes(bundle), EngineType.SP, 3) == plain
        verdicts.add(bool(plain))
    assert verdicts == {False, True}


@pytest.mark.parametrize("seed", range(4))
def test_noted_marks_equal_written_ones(seed):
    psum, rng = COMMON.psumbuf, random.Random(seed)
    marks, bank = Marks(psum), psum.bank_size // 4
    cells = marks.memory.view(np.uint32).reshape(psum.num_partitions, -1)
    plain = np.zeros(cells.shape, bool)

    def draw():
        top, left = rng.choice([0, 32]), rng.choice([0, 8, bank - 8, bank, 2 * bank])
        box = np.s_[top : top + rng.choice([16, 64]), left : left + rng.choice([8, 16])]
        width = rng.choice([1, 1, 2])
        first = left // bank // width * width
        return box, Destination(
            Operand(cells[box], DType.float32),
            None if rng.random() < 0.1 else str(box),
            range(box[0].start, box[0].stop),
            range(left // bank, -(-box[1].stop // bank)),
            range(first, first + width),
        )

    box, dst = draw()
    for _ in range(1500):
        box, dst = draw() if rng.random() < 0.6 else (box, dst)
        if starts := rng.random() < 0.4:
            plain[box[0], dst.zero_region.start * bank : dst.zero_region.stop * bank] = False
        assert (marks.write(dst, starts=starts) == plain[box]).all()
        plain[box] = True
