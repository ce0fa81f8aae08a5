"""The machine, under any schedule, equals the reference executor on random kernels."""

import random
from dataclasses import replace

import nki
import pytest
from generic_passes import drop_unread_stores
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from random_kernels import EXPECTED_WARNINGS, WIDTH, random_kernel
from support import assert_same, run, small_integers
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination
from xdsl.transforms.dead_code_elimination import DeadCodeElimination

import neuron_mlir
from neuron_mlir import Error
from neuron_mlir.arch import get_target, overriding_target
from neuron_mlir.dialects.neuron.kernels import allow_optimizing, kernels_of
from neuron_mlir.dialects.neuron.loops import outside_loops
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.driver.options import RunOptions, using_options
from neuron_mlir.passes.analysis import hazards
from neuron_mlir.passes.bir import (
    allocate_memory,
    insert_semaphores,
    mark_accumulation_groups,
    psum_writes,
)
from neuron_mlir.passes.bir.psum_writes import reach
from neuron_mlir.passes.penguin.scheduling import tasks
from neuron_mlir.passes.penguin.unroll_loops import UnrollLoopsPass
from neuron_mlir.passes.pipeline import NeuronPipelinePass

pytestmark = pytest.mark.filterwarnings(EXPECTED_WARNINGS)

SOURCE = small_integers((128, WIDTH))

kernels = given(
    seed=st.integers(0, 2**32),
    arch=st.sampled_from(["trn2", "trn1", "trn3"]),
    cores=st.sampled_from([1, 1, 1, 2]),
    schedule=st.none() | st.integers(0, 2**32),
)


def check(seed, arch, cores, schedule):
    kernel = nki.jit(random_kernel)[1 if arch == "trn1" else cores]
    run(kernel, SOURCE, random.Random(seed), arch=arch, schedule=schedule)


@settings(max_examples=120)
@kernels
def test_machine_equals_reference(seed, arch, cores, schedule):
    check(seed, arch, cores, schedule)


def simplify_with_xdsl(module):
    for each in (CanonicalizePass(), CommonSubexpressionElimination(), DeadCodeElimination()):
        each.apply(make_context(), module)


def optimize(module):
    allow_optimizing(*kernels_of(module))


def unroll_by_two(module):
    """The generator's loops are too short for the pipeline's own unrolling to run."""
    NeuronPipelinePass(before="unroll-loops").apply(make_context(), module)
    UnrollLoopsPass(copies=2).apply(make_context(), module)


def check_unchanged_by(change, seed, arch, cores, schedule):
    """The bundles of the changed kernel, against the reference executor on the original."""
    kernel = nki.jit(random_kernel)[1 if arch == "trn1" else cores]
    with using_options(RunOptions(use_reference=True)), overriding_target(get_target(arch)):
        wanted = kernel(SOURCE.copy(), random.Random(seed))
    change(module := neuron_mlir.trace(kernel, (SOURCE, random.Random(seed)), arch=arch))
    found = neuron_mlir.compile(module).run(SOURCE.copy(), schedule=schedule, check=False)
    for got, want in zip(found, wanted, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize(
    "change", [optimize, drop_unread_stores, simplify_with_xdsl, unroll_by_two]
)
@settings(max_examples=40)
@kernels
def test_optimizing_changes_no_result(change, seed, arch, cores, schedule):
    check_unchanged_by(change, seed, arch, cores, schedule)


def meeting_only(monkeypatch, user, is_kept):
    """The user's accesses meet only earlier ones that `is_kept(earlier writes, this writes)`."""

    class Forgetful:
        def __init__(self):
            self.hazards, self.written = hazards.Hazards(), {}

        def before(self, own, reaches):
            found = set()
            for space, box, writes in sorted(reaches, key=lambda reach: not reach[2]):
                met = self.hazards.before(own, [(space, box, writes)])
                found |= {e for e in met if is_kept(self.written.get((e, space), False), writes)}
                self.written.setdefault((own, space), writes)
            return found

    monkeypatch.setattr(user, "Hazards", Forgetful)


def forget_reads(monkeypatch):
    """Semaphores: no write waits for earlier reads."""
    meeting_only(monkeypatch, insert_semaphores, lambda wrote, writes: wrote)


def forget_writes(monkeypatch):
    """Semaphores: no read waits for earlier writes."""
    meeting_only(monkeypatch, insert_semaphores, lambda wrote, writes: writes)


def schedule_writes_past_reads(monkeypatch):
    """Scheduling: a write may pass an earlier read."""
    meeting_only(monkeypatch, tasks, lambda wrote, writes: wrote)


def schedule_without_state(monkeypatch):
    """Scheduling: the users of an accumulator or of a random stream may change places."""
    monkeypatch.setattr(tasks, "_state_accesses", lambda op, chains: ())


def halve_lifetimes(monkeypatch):
    """Liveness: a tile is freed half way to its last use."""
    lifetimes = allocate_memory.lifetimes

    def shortened(ops):
        tiles = lifetimes(ops)
        for tile in tiles:
            if tile.alloc.address is None:
                tile.last = (tile.first + tile.last) // 2
        return tiles

    monkeypatch.setattr(allocate_memory, "lifetimes", shortened)


def ignore_neighbouring_groups(monkeypatch):
    """Accumulation: a group starts even though another in its bank is still adding."""

    needed_after = mark_accumulation_groups._needed_after

    def never_busy(psum):
        return ((write, is_continued, False) for write, is_continued, _ in needed_after(psum))

    monkeypatch.setattr(mark_accumulation_groups, "_needed_after", never_busy)


def zero_ahead_of_loops(monkeypatch):
    """Accumulation: a tile is zeroed just before the loop that sums into it, whatever it holds."""

    def zero(self, write, stale):
        anchor = outside_loops(write.op) if write.adds else write.op
        mark_accumulation_groups._zero_before(anchor, write, reach(write.dst))

    monkeypatch.setattr(mark_accumulation_groups._Flags, "_make_harmless", zero)


def forget_presets(monkeypatch):
    """Accumulation: zeros are taken to last, although another engine overwrites them."""
    after = psum_writes._after
    monkeypatch.setattr(psum_writes, "_after", lambda *a, **k: replace(after(*a, **k), preset=0))


@pytest.mark.parametrize(
    "sabotage",
    [
        forget_reads,
        forget_writes,
        schedule_writes_past_reads,
        schedule_without_state,
        halve_lifetimes,
        ignore_neighbouring_groups,
        zero_ahead_of_loops,
        forget_presets,
    ],
)
@pytest.mark.filterwarnings("ignore::neuron_mlir.KernelWarning")  # the results must show it
def test_the_property_catches_a_broken_pass(sabotage, monkeypatch):
    sabotage(monkeypatch)

    @settings(max_examples=40, phases=[Phase.generate], report_multiple_bugs=False)
    @kernels
    def holds(seed, arch, cores, schedule):
        check(seed, arch, cores, schedule)

    with pytest.raises(Error, match=r"\[(lowering-mismatch|out-of-bounds|undefined-state)\]"):
        holds()
