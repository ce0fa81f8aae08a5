"""Each shortcut that was taken for speed gives what the plain way gives."""

import random

import numpy as np
import pytest
from random_kernels import EXPECTED_WARNINGS, WIDTH, random_kernel
from support import small_integers

import neuron_mlir
from neuron_mlir.arch import COMMON, DATAPATH_ENGINES, get_target
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.dialects.neuron.copies import copy_of
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.machine.marks import Destination, Marks
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.passes.pipeline import lower
from neuron_mlir.timing.compute_costs import Datapath, compute_cost
from neuron_mlir.timing.speeds import SPEEDS
from neuron_mlir.wire import codec
from neuron_mlir.wire.codec import decode
from neuron_mlir.wire.forms import form_of
from neuron_mlir.wire.validation import bundle_violations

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


@pytest.mark.parametrize("engine", DATAPATH_ENGINES)
def test_a_bundle_has_the_verdict_and_the_cost_of_its_form(engine):
    arch, rng, verdicts = get_target("trn2"), random.Random(0), set()
    images = [neuron_mlir.compile(traced(seed))._image for seed in range(4)]
    found = [each for image in images for each in codec.bundles(image.cores[0].streams[engine])]
    for _ in range(2000):
        changed = bytearray(rng.choice(found))
        for _ in range(rng.randint(1, 3)):
            changed[rng.randrange(1, 64)] ^= 1 << rng.randrange(8)
        bundle, opcode = bytes(changed), INSTRUCTION_SET.by_code[changed[0]]
        both = bundle, form_of(bundle, opcode)
        plain, quick = (bundle_violations(each, opcode, engine, 3) for each in both)
        assert [broken[:2] for broken in plain] == [broken[:2] for broken in quick]
        if not plain and isinstance(opcode, Datapath):
            assert (
                len({compute_cost(decode(each, opcode), engine, SPEEDS[arch]) for each in both})
                == 1
            )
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
