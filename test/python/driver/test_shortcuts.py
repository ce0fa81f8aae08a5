"""Each shortcut that was taken for speed gives what the plain way gives."""

import random
import re
import warnings
from copy import copy
from dataclasses import replace
from itertools import product

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from random_kernels import EXPECTED_WARNINGS, WIDTH, random_kernel
from support import assert_same, normal, on_tiles, run, small_integers, stored

import neuron_mlir
from neuron_mlir.arch import COMMON, DATAPATH_ENGINES, get_target
from neuron_mlir.chip.catalogue import INSTRUCTION_SET
from neuron_mlir.dialects.neuron import Instruction, Ref, immediate
from neuron_mlir.dialects.neuron.copies import copy_of
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.driver.options import RunOptions, using_options
from neuron_mlir.machine.checks.planes import Claim
from neuron_mlir.machine.marks import Destination, Marks
from neuron_mlir.machine.pages import Partitions
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.passes.penguin import schedule_instructions
from neuron_mlir.passes.pipeline import NeuronPipelinePass, lower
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
    marks, bank = Marks(psum, 1), psum.bank_size // 4
    cells = (
        marks.memory.reach(0, psum.num_partitions, 0, psum.partition_step)
        .view(np.uint32)
        .reshape(psum.num_partitions, -1)
    )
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


def unrolled(source, rng):
    """A few steps, each taken many times at other offsets, so that forms repeat."""
    rng, wide = copy(rng), nl.load(source)
    narrow, out = nl.copy(wide, nl.bfloat16), nl.zeros(source.shape, nl.float32, nl.shared_hbm)

    def window(tensor, size, step=1):
        start = rng.randrange(WIDTH - size * step)
        return tensor[:, start : start + size * step : step]

    def multiply(size):
        cells = nl.ndarray((16, size), nl.float32, nl.psum)
        nisa.nc_matmul(cells, window(narrow, 16), window(narrow, size))
        nisa.tensor_copy(window(wide, size)[:16], cells)

    def rows(size):
        return window(wide, 2 * size).reshape((128, 2, size))

    steps = [
        multiply,
        lambda n: nisa.tensor_copy(window(narrow, n), window(wide, n, 2)),
        lambda n: nisa.tensor_tensor(rows(n), rows(n), rows(n), nl.maximum),
        lambda n: nisa.activation(window(wide, n), nl.tanh, window(narrow, n)),
        lambda n: nisa.tensor_reduce(window(wide, 1), nl.add, rows(n), axis=(1, 2)),
        lambda n: nisa.tensor_scalar(window(wide, n), window(wide, n), nl.add, window(wide, 1)),
        lambda n: nisa.max8(window(wide, 8), window(wide, 8 + n)),
        lambda n: nisa.memset(window(narrow, n), rng.choice([0.0, -0.0])),
        lambda n: nisa.dma_copy(window(out, n), window(wide, n)),
        lambda n: nisa.dma_copy(window(narrow, n), window(source, n)),
    ]
    chosen = [(step, rng.choice([1, 4, 9])) for step in rng.sample(steps, 6)]
    for step, size in chosen * 8:
        step(size)
    return out, stored(wide)


@pytest.mark.parametrize(("kernel", "seed"), [(random_kernel, 0), *product([unrolled], range(3))])
def test_working_by_form_gives_the_same_file(kernel, seed, chip, tmp_path, monkeypatch):
    def saved(name):
        module = neuron_mlir.trace(kernel, [small_integers((128, WIDTH)), random.Random(seed)])
        neuron_mlir.compile(module).save(tmp_path / name)
        return (tmp_path / name).read_bytes()

    quick = saved("quick.nprog")
    monkeypatch.setattr(Instruction, "form", None)
    assert saved("plain.nprog") == quick


@pytest.mark.parametrize("seed", range(6))
def test_scheduling_in_windows_changes_no_result(seed, monkeypatch):
    monkeypatch.setattr(schedule_instructions, "_WINDOW", 5 + 3 * seed)
    run(random_kernel, small_integers((128, WIDTH)), random.Random(seed), schedule=seed)


def test_what_an_op_touches_follows_every_change():
    def kernel(x):
        tile, other = nl.load(x), nl.load(x)
        nisa.memset(tile[:, :4], 0)
        return stored(other)

    module = neuron_mlir.trace(kernel, [small_integers((8, 16))])
    (fill,) = (op for op in module.walk() if op.name == "nki.memset")
    tile, other, _ = (op.result for op in module.walk() if op.name == "neuron.alloc")
    form = fill.form
    fill.properties["dst"] = Ref.of(tile, slice(0, 8), slice(4, 8)).pattern
    assert (fill.touches[0].pattern.low, fill.form) == (16, form)
    tile.replace_all_uses_with(other)
    assert fill.touches[0].buffer is other
    fill.value = immediate(1.0)
    assert fill.form is not form


def careless(source, rng):
    """It reads what it has not written, overlaps its tiles, and lets two cores race."""
    shared, rng = nl.ndarray((32, 32), nl.float32, nl.shared_hbm), copy(rng)
    own, tiles = random.Random(rng.random() + nl.program_id()), []

    def part(tensor, rows, width, pick=rng):
        top, step = pick.choice([0, 32 - rows]), pick.choice([1, 1, 2])
        left = pick.choice([0, 0, 32 - width * step]) if width < 32 else 0
        return tensor[top : top + rows, left :: step if width < 32 else 1][:, :width]

    for _ in range(rng.randint(2, 4)):
        address = rng.choice([None, None, (0, 0), (0, 64)])
        tiles.append(nl.ndarray((32, 32), nl.float32, address=address))
    nisa.dma_copy(shared, source[:32, :32])
    for _ in range(24):
        kind, rows, width = rng.randrange(7), rng.choice([32, 32, 16]), rng.choice([32, 16, 8])
        tile = part(rng.choice(tiles), rows, width)
        if kind < 2:
            nisa.dma_copy(tile, source[:rows, nl.ds(own.randrange(8), width)])
        elif kind == 2:
            nisa.dma_copy(tile, part(rng.choice(tiles), rows, width))
        elif kind == 3:
            nisa.dma_copy(tile, part(shared, rows, width, own))
        elif kind == 4:
            nisa.dma_copy(part(shared, rows, width, own), tile)
        elif nl.num_programs() > 1:
            nisa.core_barrier(shared, (0, 1))
    return shared


def findings(program, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = program.run(small_integers((128, WIDTH)), **options)
    return result.tobytes(), [str(each.message) for each in caught]


@pytest.mark.filterwarnings("ignore::neuron_mlir.KernelWarning")
def test_the_quick_checks_find_what_the_thorough_ones_do(monkeypatch):
    codes = set()
    for seed in range(40):
        kernel, source = nki.jit(careless)[1 + seed % 2], small_integers((128, WIDTH))
        program = neuron_mlir.compile(neuron_mlir.trace(kernel, [source, random.Random(seed)]))
        quick = findings(program, schedule=seed % 3 or None)
        with monkeypatch.context() as patch:
            patch.setattr(Claim, "covers", lambda self, box: False)
            doubted = neuron_mlir.Program(replace(program._image, is_ordered=False))
            assert findings(doubted, schedule=seed % 3 or None) == quick
        codes.update(re.findall(r"\[([a-z-]+)\]", " ".join(quick[1])))
    assert codes >= {"uninitialised", "overwritten-tile", "core-race", "duplicate-write"}


@pytest.mark.parametrize("seed", range(6))
def test_the_quick_checks_pass_a_sound_kernel_and_change_no_result(seed):
    kernel, source = nki.jit(random_kernel)[1 + seed % 2], small_integers((128, WIDTH))
    program = neuron_mlir.compile(neuron_mlir.trace(kernel, [source, random.Random(seed)]))
    for got, want in zip(program.run(source), program.run(source, check=False), strict=True):
        assert_same(got, want)


def test_only_waits_that_were_just_made_are_trusted(tmp_path):
    module = traced(0)
    (program := neuron_mlir.compile(module)).save(tmp_path / "saved.nprog")
    assert program._image.is_ordered
    with using_options(RunOptions(check_lowering=True)):
        assert not neuron_mlir.compile(module)._image.is_ordered
    assert not neuron_mlir.load(tmp_path / "saved.nprog")._image.is_ordered
    NeuronPipelinePass(before="select-templates").apply(make_context(), module)
    assert not neuron_mlir.compile(module)._image.is_ordered


def test_a_run_finds_nothing_that_an_earlier_one_left():
    def unwritten(x):
        return stored(nl.ndarray(x.shape, x.dtype)), stored(nl.ndarray(x.shape, x.dtype, nl.psum))

    def written(x):
        return stored(nl.load(x)), stored(nl.matmul(nl.load(x), nl.load(x), transpose_x=True))

    x = small_integers((128, 128))
    first, second = (neuron_mlir.compile(neuron_mlir.trace(k, [x])) for k in (written, unwritten))
    first.run(x)
    assert np.isnan(second.run(x, check=False)).all()


def test_only_the_partitions_in_use_are_filled_and_none_twice():
    memory = Partitions(COMMON.statebuf, 0xFF, cores=64)
    rows = memory.reach(3, 5, 100, 5000).reshape(COMMON.statebuf.num_partitions, -1)
    assert list(np.flatnonzero(rows[:, 100])) == [3, 4]
    rows[4, 100] = 7
    memory.reach(0, len(rows), 0, 9000)
    assert rows[4, 100] == 7
    assert np.count_nonzero(rows[:, :9000] != 0xFF) == 1


@pytest.mark.parametrize(("rows", "columns"), [(128, 1), (1, 1), (1, 2), (33, 7)])
def test_a_thin_product_sums_in_the_order_of_the_reference(rows, columns):
    def multiply(left, right):
        return nl.matmul(left, right, transpose_x=True)

    left, right = normal((128, rows)), normal((128, columns), seed=1)
    np.testing.assert_allclose(on_tiles(multiply, left, right), left.T @ right, atol=1e-4)


def test_a_transfer_that_overlaps_itself_does_not_speak_for_its_form(monkeypatch):
    def kernel(x):
        length = 20011  # a prime, which is cut in two unless the sides overlap
        nisa.dma_copy(x[:, 1 : 1 + length], x[:, :length])
        nisa.dma_copy(x[:, 30000 : 30000 + length], x[:, :length])

    def streams():
        module = neuron_mlir.trace(kernel, [np.zeros((1, 60000), np.float32)])
        return neuron_mlir.compile(module)._image.cores[0].streams

    quick = streams()
    monkeypatch.setattr(Instruction, "form", None)
    assert streams() == quick
