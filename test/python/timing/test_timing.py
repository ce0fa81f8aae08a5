"""The timing model, against published measurements and against arithmetic done by hand."""

import random

import ml_dtypes
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from isa_support import compiled, op
from random_kernels import EXPECTED_WARNINGS, WIDTH, random_kernel
from support import BF16, F32, estimate, program_of, refused, small_integers, stored, tile

import neuron_mlir
from neuron_mlir.timing.cost import Unit

FP8 = ml_dtypes.float8_e5m2
VECTOR, SCALAR, GPSIMD = nisa.engine.vector, nisa.engine.scalar, nisa.engine.gpsimd


def nanoseconds(kernel, *args, arch=None):
    return estimate(kernel, *args, arch=arch).seconds * 1e9


def interval(body, *args, arch=None, rounds=8):
    """What each further call of `body` adds, once the pipelines are full."""

    def kernel(count, *tensors):
        for _ in range(count):
            body(*tensors)

    short, long = (nanoseconds(kernel, n, *args, arch=arch) for n in (rounds, 2 * rounds))
    return (long - short) / rounds


def add(n, dtype=nl.float32, engine=VECTOR):
    nisa.tensor_tensor(*(tile(128, n, dtype=dtype) for _ in range(3)), nl.add, engine=engine)


def scan(n):
    nisa.tensor_tensor_scan(*(tile(128, n) for _ in range(3)), 0.0, nl.multiply, nl.add)


def copy(n, dtype=nl.float32, step=1, engine=VECTOR, buffer=nl.sbuf, scatter=1):
    source = tile(128, n * step, dtype=dtype, buffer=buffer)[:, ::step]
    nisa.tensor_copy(tile(128, n * scatter, dtype=dtype)[:, ::scatter], source, engine=engine)


@pytest.mark.parametrize(
    ("body", "measured"),
    [
        (lambda: add(64), 222),
        (lambda: add(512), 678),
        (lambda: scan(512), 1273),
        (lambda: add(512, engine=GPSIMD), 1271),
        (lambda: copy(1, engine=GPSIMD), 300),
        (lambda: copy(128, engine=SCALAR, buffer=nl.psum), 265),
        (lambda: copy(128, buffer=nl.psum), 291),
        (lambda: copy(444, nl.float16), 277),
        (
            lambda: nisa.tensor_scalar(tile(128, 512), tile(128, 512), nl.multiply, tile(128, 1)),
            486,
        ),
        (lambda: nisa.activation(tile(128, 512), nl.exp, tile(128, 512), tile(128, 1)), 1283 + 721),
        (lambda: nl.exp(tile(128, 1536)), 1283 + 1482),
    ],
)
def test_one_instruction_takes_what_the_profiler_measured_on_trn2(body, measured):
    def kernel():
        body()

    assert nanoseconds(kernel) == pytest.approx(measured, rel=0.05)


@pytest.mark.parametrize(
    ("dtype", "options", "measured"),
    [
        (nl.float16, {"step": 9}, 275),
        (nl.float32, {"step": 9, "engine": SCALAR}, 419),
        (nl.float32, {"scatter": 9}, 281),
        (nl.float16, {"scatter": 9}, 448),
        (nl.float16, {"scatter": 9, "engine": SCALAR}, 748),
    ],
)
def test_wide_strides_cost_as_in_traces(dtype, options, measured):
    assert nanoseconds(lambda: copy(128, dtype, **options)) == pytest.approx(measured, rel=0.06)


def test_dependent_activations_follow_each_other_as_measured_on_trn1():
    def kernel(count):
        x = tile(128, 1)
        for _ in range(count):
            nisa.activation(x, nl.exp, x)

    step = (nanoseconds(kernel, 20, arch="trn1") - nanoseconds(kernel, 10, arch="trn1")) / 10
    assert step == pytest.approx(189, rel=0.06)


def queued_load(x):
    nisa.dma_copy(tile(*x.shape, dtype=x.dtype), x, dge_mode=nisa.dge_mode.none)


@pytest.mark.parametrize(
    ("arch", "size", "pitch"),
    [
        ("trn2", 256, 205),
        ("trn2", 512, 210),
        ("trn2", 1792, 581),
        ("trn2", 8000, 2475),
        ("trn1", 8000, 3588),
    ],
)
def test_queued_loads_follow_each_other_as_in_traces(arch, size, pitch):
    assert interval(queued_load, np.zeros((128, size), np.uint8), arch=arch) == pytest.approx(
        pitch, rel=0.05
    )


@pytest.mark.parametrize(
    ("arch", "size", "measured"), [("trn2", 1680, 1867), ("trn2", 8000, 3777), ("trn1", 4000, 2755)]
)
def test_a_store_alone_takes_as_long_as_in_traces(arch, size, measured):
    def kernel(x):
        nisa.dma_copy(x, tile(*x.shape, dtype=x.dtype), dge_mode=nisa.dge_mode.none)

    assert nanoseconds(kernel, np.zeros((128, size), np.uint8), arch=arch) == pytest.approx(
        measured, rel=0.05
    )


def test_scattered_elements_cost_as_in_traces():
    def kernel(x, out):
        nisa.dma_copy(out, x[:, :, 0], dge_mode=nisa.dge_mode.none)

    x, out = np.zeros((128, 128, 9), F32), np.zeros((128, 256), F32)
    assert nanoseconds(lambda x, out: kernel(x, out[:, ::2]), x, out) == pytest.approx(
        101e3, rel=0.05
    )


def test_two_cores_share_the_bandwidth_of_hbm():
    def kernel(x):
        for _ in range(40):
            nl.load(x)

    x = np.zeros((128, 8192), F32)
    rates = [n * 40 * x.nbytes / nanoseconds(nki.jit(kernel)[n], x) for n in (1, 2)]
    assert rates == pytest.approx([16 * 27, 716], rel=0.02)


@pytest.mark.parametrize(
    ("arch", "body", "cycles", "ghz"),
    [
        ("trn1", lambda n: add(n), 2, 1.12),
        ("trn1", lambda n: add(n, nl.bfloat16), 1, 1.12),
        ("trn2", lambda n: add(n, nl.bfloat16), 1 / 2, 0.96),
        ("trn1", lambda n: copy(n, step=8), 2, 1.12),
        ("trn2", lambda n: copy(n, nl.bfloat16), 1 / 4, 0.96),
        ("trn2", lambda n: copy(n, nl.bfloat16, step=2), 1 / 2, 0.96),
        ("trn2", lambda n: copy(n), 1 / 2, 0.96),
        ("trn3", lambda n: copy(n, nl.bfloat16, engine=nisa.engine.scalar), 1 / 2, 1.2),
        ("trn3", lambda n: nisa.reciprocal(tile(128, n), tile(128, n)), 8, 1.2),
        ("trn2", lambda n: nisa.memset(tile(128, n, dtype=nl.bfloat16), 0, VECTOR), 1 / 2, 0.96),
        ("trn2", lambda n: nisa.tensor_reduce(tile(128, 1), nl.add, tile(128, n), 1), 1, 0.96),
    ],
)
def test_each_element_adds_the_cycles_of_its_formula(arch, body, cycles, ghz):
    def kernel(n):
        body(n)

    added = nanoseconds(kernel, 1024, arch=arch) - nanoseconds(kernel, 512, arch=arch)
    assert added == pytest.approx(512 * cycles / ghz)


def multiply(dtype, stationary=(128, 128), moving=(128, 512), **options):
    result = tile(stationary[-1], moving[-1], buffer=nl.psum)
    nisa.nc_matmul(result, tile(*stationary, dtype=dtype), tile(*moving, dtype=dtype), **options)


@pytest.mark.parametrize(
    ("arch", "body", "teraflops"),
    [
        ("trn1", lambda: multiply(nl.bfloat16), 92),
        ("trn1", lambda: multiply(nl.float32), 23),
        ("trn2", lambda: multiply(nl.bfloat16), 79),
        ("trn2", lambda: multiply(FP8, (128, 2, 128), (128, 2, 512), perf_mode="double_row"), 158),
    ],
)
def test_whole_matmuls_reach_the_published_peak(arch, body, teraflops):
    def kernel():
        for _ in range(200):
            body()

    (core,) = estimate(kernel, arch=arch).as_dict()["cores"]
    steady = interval(body, arch=arch, rounds=40)
    assert core["flops"] / 200 / steady / 1e3 == pytest.approx(teraflops, rel=0.02)
    assert 0.9 < core["tensor_share_of_peak"] < 1


@pytest.mark.parametrize(("rounds", "pitch"), [(4, 348), (40, 178)])
def test_the_tensor_engine_starts_at_half_its_rate_as_in_traces(rounds, pitch):
    step = interval(lambda: multiply(nl.float16, moving=(128, 420)), rounds=rounds)
    assert step == pytest.approx(pitch, rel=0.01)


@pytest.mark.parametrize(("pause", "is_throttled"), [(1_000, False), (20_000, True)])
def test_the_throttle_returns_after_a_long_pause(pause, is_throttled):
    def kernel(more):
        weights, moving = tile(128, 128, dtype=nl.bfloat16), tile(128, 512, dtype=nl.bfloat16)
        for _ in range(60):
            nisa.nc_matmul(total := tile(128, 512, buffer=nl.psum), weights, moving)
        column = nl.copy(total[:, :1])
        nisa.tensor_scalar(wide := tile(128, 2 * pause), wide, nl.add, column)
        nisa.tensor_copy(weights, wide[:, :128])
        for _ in range(more):
            nisa.nc_matmul(tile(128, 512, buffer=nl.psum), weights, moving)

    step = nanoseconds(kernel, 3) - nanoseconds(kernel, 2)
    assert step == pytest.approx(1024 / 2.4 if is_throttled else 518 / 2.4)


def test_a_narrow_matmul_is_bound_by_its_weights():
    assert interval(lambda: multiply(nl.bfloat16, moving=(128, 8))) == pytest.approx(64 / 2.4)


def test_matmuls_on_different_tiles_of_the_array_run_side_by_side():
    def halves(columns):
        result, x = tile(128, 512, buffer=nl.psum), tile(128, 512, dtype=nl.bfloat16)
        for at in columns:
            options = {"tile_position": (0, at), "tile_size": (128, 64)}
            nisa.nc_matmul(result[at : at + 64], x[:, :64], x, **options)

    assert interval(lambda: halves((0, 64)), rounds=40) == pytest.approx(518 / 2.4)
    assert interval(lambda: halves((0, 0)), rounds=40) == pytest.approx(2 * 518 / 2.4)


def test_engines_overlap_unless_they_share_a_port():
    def both():
        add(256)
        add(256, engine=GPSIMD)

    def alone(arch):
        return [interval(lambda e=e: add(256, engine=e), arch=arch) for e in (VECTOR, GPSIMD)]

    assert interval(both) == pytest.approx(max(alone("trn2")))
    assert interval(both, arch="trn1") > sum(alone("trn1"))


@pytest.mark.parametrize(
    ("arch", "gigabytes"), [("trn1", 16 * 17.9), ("trn2", 16 * 27), ("trn3", 528)]
)
def test_wide_loads_reach_the_bandwidth_of_the_dma_engines(arch, gigabytes):
    x = np.zeros((128, 2048), F32)
    assert x.nbytes / interval(nl.load, x, arch=arch) == pytest.approx(gigabytes, rel=0.03)
    assert interval(nl.load, x[:8], arch=arch) == pytest.approx(interval(nl.load, x, arch=arch))


def generated_load(x, mode=nisa.dge_mode.hwdge):
    nisa.dma_copy(tile(*x.shape), x, dge_mode=mode)


@pytest.mark.parametrize(
    ("mode", "runs", "pitch"),
    [("hwdge", 1, 650), ("hwdge", 4, 690), ("swdge", 1, 652), ("swdge", 4, 936)],
)
def test_narrow_loads_are_bound_by_their_descriptors_as_in_profiles(mode, runs, pitch):
    def load(x):
        generated_load(x[:, :, :4], getattr(nisa.dge_mode, mode))

    assert interval(load, np.zeros((128, runs, 8), F32)) == pytest.approx(pitch, rel=0.03)


def test_two_queues_share_the_dma_engines():
    def twice(x):
        for engine in (nisa.engine.sync, nisa.engine.scalar):
            nisa.dma_copy(tile(*x.shape), x, dge_mode=nisa.dge_mode.hwdge, engine=engine)

    wide, narrow = np.zeros((128, 2048), F32), np.zeros((128, 16), F32)
    assert interval(twice, wide) == pytest.approx(2 * interval(nl.load, wide), rel=0.01)
    assert interval(twice, narrow) == pytest.approx(interval(generated_load, narrow), rel=0.05)


def test_alternating_functions_are_bound_by_table_loads():
    def kernel():
        x = tile(128, 64)
        for _ in range(8):
            x = nl.sqrt(nl.exp(x))

    result = estimate(kernel)
    assert result.bottleneck == "activation table loads"
    assert result.as_dict()["causes"]["tables"] == pytest.approx(16 * 1283e-9)


def test_a_loop_that_needs_one_table_loads_it_once():
    def kernel():
        for _ in nl.dynamic_range(5):
            nl.exp(tile(128, 64))

    assert spans_named(estimate(kernel), "activation_table_load") == 1


def test_a_core_waits_at_a_barrier_for_the_slower_one():
    def kernel(slow_before, slow_after):
        shared = nl.ndarray((2, 128, 8), nl.float32, nl.shared_hbm)
        core = nl.program_id(0)
        before = nl.reciprocal(tile(128, 8192 if core == slow_before else 8))
        nl.store(shared[core], before[:, :8])
        nisa.core_barrier(shared, (0, 1))
        other = nl.load(shared[1 - core])
        if core == slow_after:
            nisa.tensor_scalar(slow := tile(128, 8192), tile(128, 8192), nl.add, other[:, :1])
            nl.reciprocal(slow)

    same, different = (nanoseconds(nki.jit(kernel)[2], 0, after) for after in (0, 1))
    assert same > 2 * 8 * 8192 / 0.96
    assert different == pytest.approx(same, rel=0.01)


def looping(x, count):
    nisa.register_load(register := nisa.register_alloc(), count)
    for _ in nl.dynamic_range(register):
        for _ in nl.dynamic_range(3):
            nl.store(x, nl.add(nl.load(x), 1))


def spans_named(result, name):
    timeline = result._timeline
    return sum(timeline.name(span) == name for span in range(len(timeline.cost)))


@pytest.mark.parametrize("trips", [0, 1, 5])
def test_trips_come_from_constants_from_an_argument_or_from_a_run(trips, chip):
    x, count = np.zeros((8, 8), F32), np.full((1, 1), trips, np.int32)
    program, line = program_of(looping, x, count), looping.__code__.co_firstlineno + 2
    ran = program.estimate(x, count)
    assert spans_named(ran, "load x") == 3 * trips
    assert not x.any()
    assert program.estimate(trips=trips).seconds == ran.seconds
    assert program.estimate(trips={line: trips}).seconds == ran.seconds


def test_a_loop_without_a_count_is_refused_at_its_line(monkeypatch):
    program = program_of(looping, np.zeros((8, 8), F32), np.zeros((1, 1), np.int32))
    for trips in (None, {1: 4}):
        with refused("unknown-trips") as caught:
            program.estimate(trips=trips)
        assert caught.value.stack[0].line == looping.__code__.co_firstlineno + 2
    for trips in (-1, 2.5, "3", {1: -1}):
        with refused("bad-argument"):
            program.estimate(trips=trips)
    monkeypatch.setenv("NEURON_MLIR_MAX_TIMED_BUNDLES", "1000")
    with refused("limit", "too long to time"):
        program.estimate(trips=10**9)


def test_a_wait_that_nothing_meets_is_a_deadlock():
    wait = op("nop", wait_mode="ge", wait_idx=9, semaphore_value=1)
    with refused("deadlock"):
        compiled({"vector": [wait]}).estimate()


def streamed(x, buffers):
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    pool = [nl.ndarray(x.shape[1:], x.dtype, name=f"buffer{n}") for n in range(buffers)]
    for i in range(x.shape[0]):
        nisa.dma_copy(pool[i % buffers], x[i])
        nl.store(out[i], nl.exp(pool[i % buffers]))
    return out


def test_loads_overlap_the_work_on_earlier_tiles(chip):
    def kernel(x):
        out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        for i in range(x.shape[0]):
            nl.store(out[i], nl.reciprocal(nl.load(x[i])))
        return out

    assert estimate(kernel, np.zeros((32, 128, 1024), F32)).busy[0]["Vector"] > 0.95


def test_the_summary_adds_up(chip):
    x = np.zeros((6, 128, 1024), F32)
    record = estimate(streamed, x, 2).as_dict()
    assert sum(record["causes"].values()) == pytest.approx(record["seconds"])
    assert sum(line["seconds"] for line in record["lines"]) == pytest.approx(record["seconds"])
    assert {line["file"] for line in record["lines"]} == {__file__}
    assert record["cores"][0]["dma_bytes"] == 2 * x.nbytes


def test_a_stall_names_the_buffer_that_causes_it():
    def kernel(x, buffers):
        pool = [nl.ndarray(x.shape[1:], x.dtype, name=f"buffer{n}") for n in range(buffers)]
        for i in range(x.shape[0]):
            nisa.dma_copy(pool[i % buffers], x[i])
            nl.exp(pool[i % buffers])

    x = np.zeros((16, 128, 2048), F32)
    single, triple = (estimate(kernel, x, buffers) for buffers in (1, 3))
    direct, behind = single.as_dict()["stalls"][0]["why"]
    assert direct.startswith("activate exp at test_timing.py:")
    assert direct.endswith("which writes tile 'buffer0'")
    assert behind.startswith("because load x at line")
    assert behind.endswith("which still reads tile 'buffer0'")
    assert triple.seconds < 0.6 * single.seconds
    assert triple.bottleneck == "DMA bandwidth"


@pytest.mark.parametrize("reused", ["input", "output", None])
def test_a_single_buffer_is_blamed_for_the_transfers_that_it_exposes(reused):
    def kernel(x):
        single, out = tile(*x.shape[1:]), nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        for i in range(x.shape[0]):
            source, result = (
                single if reused == n else tile(128, 256) for n in ("input", "output")
            )
            nisa.dma_copy(source, x[i])
            nisa.reciprocal(result, source)
            nisa.dma_copy(out[i], result)
        return out

    result = estimate(kernel, np.zeros((24, 128, 256), F32))
    causes = result.as_dict()["causes"]
    assert sum(causes.values()) == pytest.approx(result.seconds)
    assert (causes.get("buffers", 0) > 0.35 * result.seconds) == bool(reused)
    assert len(result.warnings) == bool(reused)


def test_more_buffers_are_not_advised_where_dma_has_no_time_to_spare():
    def kernel(x):
        single = tile(*x.shape[1:])
        for i in range(x.shape[0]):
            nisa.dma_copy(single, x[i])
            nl.exp(single[:, :8])

    result = estimate(kernel, np.zeros((4, 128, 16384), F32))
    assert (result.bottleneck, result.warnings) == ("DMA bandwidth", [])


def test_short_runs_are_not_taken_for_a_lack_of_bandwidth(chip):
    def half_words(x):
        nl.store(x[:, :1], tile(128, 1, dtype=x.dtype))

    def strided(x):
        nl.load(x[:, ::8])

    for kernel in (half_words, strided):
        assert estimate(kernel, np.zeros((128, 512), BF16)).bottleneck == "scattered DMA"


def test_an_engine_that_only_follows_a_loop_is_not_busy():
    def kernel():
        for _ in nl.dynamic_range(5):
            nl.exp(tile(128, 64))

    assert [name for name, share in estimate(kernel).busy[0].items() if share] == ["Scalar"]


@pytest.mark.parametrize("count", [3, 7, 300])
def test_stores_side_by_side_overlap_as_those_one_below_the_other_do(count):
    def kernel(x, axis):
        ones = tile(16, 16)
        for i in range(count):
            nl.store(x[:, nl.ds(16 * i, 16)] if axis else x[nl.ds(16 * i, 16)], ones)

    x = np.zeros((16 * count, 16), F32)
    assert nanoseconds(kernel, x.T, 1) == pytest.approx(nanoseconds(kernel, x, 0), rel=0.03)


def test_a_stall_names_tiles_that_share_an_address():
    def kernel(x):
        for i in range(4):
            own = nl.ndarray(x.shape, x.dtype, name=f"t{i}", address=(0, 0))
            nisa.dma_copy(own, x)
            nl.exp(own)

    (stall, *_) = estimate(kernel, np.zeros((128, 2048), F32)).as_dict()["stalls"]
    assert "which still reads tile 't" in stall["why"][1]
    assert stall["why"][1].endswith("' is placed")


def test_control_characters_in_a_name_do_not_reach_the_terminal():
    def kernel():
        nl.reciprocal(nl.load(nl.ndarray((128, 512), nl.float32, nl.private_hbm, name="\x1b[2J")))

    text = str(estimate(kernel))
    assert r"load '\x1b[2J'" in text
    assert "\x1b" not in text


def test_time_in_instructions_of_unknown_speed_is_pointed_out():
    def kernel():
        nisa.tensor_partition_reduce(total := tile(1, 512), nl.add, tile(128, 512))
        return stored(total)

    assert "not published: cross_lane_reduce" in str(estimate(kernel))


def test_a_saved_program_gives_the_same_estimate(tmp_path):
    program = program_of(streamed, np.zeros((3, 128, 64), F32), 2)
    program.save(tmp_path / "k.nprog")
    assert (
        neuron_mlir.load(tmp_path / "k.nprog").estimate().as_dict() == program.estimate().as_dict()
    )


@pytest.mark.filterwarnings(EXPECTED_WARNINGS)
@pytest.mark.parametrize("seed", range(1, 4))
def test_no_span_of_a_random_kernel_starts_before_its_data(seed, chip):
    """An oracle from the debug section: a read starts after the one write of its tile ends."""
    source = small_integers((128, WIDTH))
    timeline = program_of(random_kernel, source, random.Random(seed)).estimate(source)._timeline
    first_runs = {}
    for span in reversed(range(len(timeline.cost))):
        core, engine, unit = timeline.track_of(span)
        if unit is timeline.cost[span].unit is not Unit.SEQUENCER:
            first_runs[core, engine, timeline.bundle[span]] = span
    pairs = [
        (first_runs[0, *tile.writes[0]], first_runs[0, *read])
        for tile in timeline.image.cores[0].tiles
        if len(tile.writes) == 1 and (0, *tile.writes[0]) in first_runs
        for read in tile.reads
        if (0, *read) in first_runs and read != tile.writes[0]
    ]
    assert pairs
    assert all(timeline.end[write] <= timeline.start[read] for write, read in pairs)
