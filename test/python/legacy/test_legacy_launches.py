"""Grids, blocks, direct allocation, loops, and the ways to launch a kernel."""

import copy
import pickle
import warnings

import neuronxcc.nki as nki
import neuronxcc.nki.compiler as ncc
import neuronxcc.nki.isa as nisa
import neuronxcc.nki.language as nl
import nki as current
import numpy as np
import pytest
from legacy_support import on_tiles, reprinted, run, stored
from support import F32, assert_same, line_of, normal, refused, small_integers, warned

import neuron_mlir
from neuron_mlir.dialects.neuron import AllocOp
from neuron_mlir.dialects.neuron.ops import manual_address

X = normal((4, 3, 8, 16))


@nki.jit
def numbered(x):
    out = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
    i, j = nl.program_id(0), nl.program_id(axis=1)
    assert (nl.program_ndim(), nl.num_programs(), nl.num_programs(1)) == (2, 12, 3)
    nl.store(out[i, j], nl.load(x[i, j]) + (10 * i + j))
    return out


NUMBERED = X + (10 * np.arange(4)[:, None] + np.arange(3)).astype(F32)[..., None, None]


@pytest.mark.parametrize(
    ("axis", "first_core"),
    [(4, [0, 1, 2, 3]), (nl.spmd_dim(2, nl.nc(2)), [0, 2]), (nl.nc(2) * 2, [0, 1])],
)
def test_a_grid(axis, first_core):
    assert_same(run(numbered[axis, 3], X), NUMBERED)
    seen = []
    neuron_mlir.trace(nki.jit(lambda: seen.append(nl.program_id(0)))[axis])
    assert (seen[: len(first_core)], sorted(seen)) == (first_core, [0, 1, 2, 3])


def test_a_private_tensor_that_is_returned_is_one_for_all():
    def kernel(x):
        out, i = nl.ndarray(x.shape, F32, buffer=nl.hbm), nl.program_id(0)
        nl.store(out[i], nl.load(x[i]))
        return out

    assert_same(run(nki.jit(kernel)[2 * nl.nc(2)], X), X)


@pytest.mark.parametrize("axis", [4, nl.nc(2) * 2])
def test_all_reduce(axis):
    def kernel(x):
        out = nl.ndarray(x.shape, F32, buffer=nl.shared_hbm)
        here = nl.program_id(0), nl.program_id(1)
        tile = nl.load(x[here])
        most = nl.all_reduce(tile, np.max, program_axes=[0])
        nl.store(out[here], nl.all_reduce(tile - most, np.add, program_axes=1))
        return out

    x = small_integers(X.shape)
    want = (x - x.max(axis=0)).sum(axis=1, keepdims=True).repeat(3, axis=1)
    assert_same(run(nki.jit(kernel)[axis, 3], x), want)


def test_an_empty_grid_runs_once():
    with warned("ignored-argument", "counts as 1"):
        assert_same(nki.jit(lambda x: stored(nl.load(x)))[0](X), X)


def test_a_shape_and_a_dtype_stand_for_an_argument():
    kernel = nki.jit(lambda x: stored(nl.load(x) + 1))
    assert_same(kernel(nki.typing.tensor[[2, 3], nl.float32]), np.ones((2, 3), F32))


def test_two_cores_need_a_chip_that_has_them():
    with refused("unsupported-on-target", "on trn1"):
        nki.jit(numbered, platform_target="trn1")[nl.nc(2) * 2, 3](X)


def test_an_output_argument_and_a_returned_tile():
    def kernel(x, out):
        nl.store(out, (tile := nl.load(x)) * 2)
        return tile

    assert_same(nki.simulate_kernel(kernel, X, out := np.zeros_like(X)), X)
    assert_same(out, X * 2)
    with refused("bad-result", "returns a tile"):
        nki.jit(kernel)(X, out)


def test_blocks_need_not_be_live_together():
    def body(x):
        tiles = nl.ones((1000, 3, nl.par_dim(8), 2048), F32)
        sums = nl.zeros((100, nl.par_dim(16), 16), F32, buffer=nl.psum)
        for i in nl.affine_range(12):
            tiles[80 * i, i % 3, :, :16] += x
            sums[i] += nisa.nc_matmul(tiles[80 * i, i % 3][:, :16], x)
            x[...] = nl.maximum(nl.minimum(sums[i, :8], 2), -9)
        return x

    want = x = small_integers((8, 16))
    for _ in range(12):
        want = np.clip((want + 1).T @ want, -9, 2)[:8]
    assert_same(on_tiles(body, x), want)


def addresses(kernel, *args):
    allocations = (op for op in neuron_mlir.trace(kernel, args).walk() if isinstance(op, AllocOp))
    return [found for op in allocations if (found := manual_address(op.result))]


@nki.jit
def placed(x):
    shape, out = (4, 3, nl.par_dim(8), 16), nl.ndarray(x.shape, F32, buffer=nl.shared_hbm)
    tiles = nl.ndarray(shape, F32, buffer=ncc.sbuf.mod_alloc(base_addr=128, num_free_tiles=(2, 2)))
    banks = nl.ndarray(shape, F32, buffer=ncc.psum.mod_alloc(base_bank=1, num_bank_tiles=(1, 3)))
    back = nl.ndarray(shape, F32, buffer=ncc.sbuf.alloc(lambda at, rows, size: (32, size * at[0])))
    for i, j in np.ndindex(4, 3):
        tiles[i, j] = nl.load(x[i, j])
        banks[i, j] = tiles[i, j] * 2
        back[i, j] = nl.copy(banks[i, j])
        nl.store(out[i, j], back[i, j])
    return out


def test_direct_allocation():
    assert_same(run(placed, X), X * 2)
    assert addresses(placed, X) == [
        address
        for i, j in np.ndindex(4, 3)
        for address in [(0, 128 + 64 * (i % 2 * 2 + j % 2)), (0, 2048 * (1 + j)), (32, 64 * i)]
    ]
    assert addresses(ncc.force_auto_alloc(ncc.skip_middle_end_transformations(placed)), X) == []


def test_an_address_counter_advances_once_except_in_a_static_loop():
    def kernel(x):
        address, out = 0, nl.ndarray(x.shape, F32, buffer=nl.shared_hbm)
        for i in nl.affine_range(4):
            tiles = []
            for j in nl.static_range(3):
                tiles.append(nl.ndarray((8, 16), F32, buffer=ncc.sbuf.mod_alloc(base_addr=address)))
                address += 50_000
                tiles[j][...] = nl.load(x[i, j])
            for j, tile in enumerate(tiles):
                nl.store(out[i, j], tile)
        return out

    assert_same(run(kernel, X), X)
    assert addresses(nki.jit(kernel), X) == [(0, 0), (0, 50_000), (0, 100_000)] * 4


def test_an_address_may_follow_a_loop_variable():
    def kernel(x):
        for i in nl.affine_range(3):
            tile = nl.ones((8, 16), F32, buffer=ncc.psum.mod_alloc(base_bank=i % 2))
            nl.store(x[0, i], tile + 1)

    assert addresses(nki.jit(kernel), X) == [(0, 0), (0, 2048), (0, 0)]


def test_a_return_in_a_loop_comes_after_its_last_pass():
    factor = 3

    def kernel(x, shift=1):
        out = nl.ndarray(x.shape, F32, buffer=nl.shared_hbm)
        for i in nl.affine_range(4):
            for j in range(3):
                nl.store(out[i, j], nl.load(x[i, j]) * factor + shift)
                return out

    assert_same(run(kernel, X), X * 3 + 1)
    assert_same(run(lambda x: nki.jit(kernel)(x, 2), X), X * 3 + 2)
    with refused("bad-result", "move the return") as caught:
        run(lambda x: kernel(x), X)
    assert caught.value.stack[0].line == line_of(kernel, "affine_range")


def test_the_current_compilers_restrictions_do_not_apply():
    def kernel(x, **options):
        out, tile = nl.ndarray((8, 8), F32, buffer=nl.hbm), nl.load(x[0, 0])
        squares = (nl.power(tile, 2) / tile[:, 0] for _ in range(1))
        nl.store(out, nl.matmul(next(squares), nl.transpose(tile.astype(nl.bfloat16))))
        return out, stored(nl.transpose(nl.ones((64, 64), nl.bfloat16)))

    with warnings.catch_warnings(record=True) as record:
        warnings.simplefilter("always")
        run(kernel, X)
        neuron_mlir.compile(neuron_mlir.trace(nki.jit(kernel), (X,)))
    assert record == []


def test_a_kernel_printed_in_the_current_api_gives_the_same_bits():
    assert_same(reprinted(placed, X)(X), placed(X))
    assert_same(reprinted(numbered[nl.nc(2) * 2, 3], X)[2](X), NUMBERED)


def test_a_kernel_can_be_pickled_and_copied():
    for twin in pickle.loads(pickle.dumps(numbered[4, 3])), copy.deepcopy(numbered[4, 3]):
        assert_same(twin(X), NUMBERED)


@nki.jit
def in_pieces(x, width):
    for i in nl.affine_range(x.shape[1] // width):
        nl.store(x[:, nl.ds(i * width, width)], nl.load(x[:, nl.ds(i * width, width)]) * 2)


def test_a_sweep_and_a_job_of_ranks():
    table = neuron_mlir.sweep(in_pieces, (X[0, 0],), {"width": [1, 16]})
    assert [trial.choice["width"] for trial in table] == [16, 1]
    neuron_mlir.simulate_ranks(in_pieces, [(x := X[0, 0].copy(), 8), (y := X[0, 1].copy(), 4)])
    assert_same(np.stack([x, y]), X[0, :2] * 2)


def test_the_private_names_of_the_types():
    from neuronxcc.nki.compiler.backends.neuron.indexing import TileIndex
    from neuronxcc.nki.compiler.backends.neuron.tensor import local_tile

    assert local_tile is nki.tensor and isinstance(nl.arange(2), TileIndex)


def test_the_two_apis_do_not_mix():
    with refused("legacy-api", "one API"):
        current.jit(lambda x: nl.load(x))(X)


@current.jit
def copied(x):
    out = current.language.ndarray(x.shape, x.dtype, current.language.shared_hbm)
    current.isa.dma_copy(out, x)
    return out


@pytest.mark.parametrize("api", [nki, current])
@pytest.mark.parametrize(("kernel", "want"), [(placed, X * 2), (copied, X)])
def test_a_benchmark_gives_the_estimate(api, kernel, want, capsys):
    timed = api.benchmark(warmup=1, iters=5)(api.baremetal(kernel))
    assert_same(timed(X), want)
    estimate = neuron_mlir.compile(neuron_mlir.trace(timed, (X,))).estimate()
    latency = timed.benchmark_result.nc_latency.get_latency_percentile(99)
    assert latency == pytest.approx((estimate.seconds + estimate.launch_seconds) * 1e6)
    assert timed.benchmark_result.full_results["latency"]["50"] == latency
    assert f"{latency:.1f} us" in capsys.readouterr().out


def test_the_outermost_decorator_decides(capsys):
    timed = nki.jit(mode="benchmark")(numbered)
    assert_same(nki.simulate_kernel(timed[4, 3], X), NUMBERED)
    assert (timed.benchmark_result, capsys.readouterr().out) == (None, "")
    timed[4, 3](X)
    assert timed.benchmark_result.nc_latency.get_latency_percentile(50) > 0


def test_a_profile_saves_its_files_but_keeps_the_vendors(tmp_path):
    profiled = nki.profile(lambda x: stored(nl.load(x)), working_directory=tmp_path / "out")
    profiled(X)
    program = (tmp_path / "out" / "file.neff").rename(tmp_path / "k.nprog")
    assert_same(neuron_mlir.load(program).run(X), X)
    saved = (tmp_path / "out" / "profile.ntff").read_bytes()
    (theirs := tmp_path / "out" / "file.neff").write_bytes(b"\x02 from a compiler")
    profiled(X)
    assert theirs.read_bytes() == b"\x02 from a compiler"
    assert (tmp_path / "out" / "profile.ntff").read_bytes() == saved


@pytest.mark.parametrize("twice", [False, True])
def test_a_return_in_a_loop_may_be_a_choice_or_under_a_directive(twice):
    def chooses(x):
        out = nl.ndarray(x.shape, F32, buffer=nl.shared_hbm)
        for i in nl.affine_range(4):
            nl.store(out[i], nl.load(x[i]))
            if twice:
                return out, out
            return (out,)

    def directs(x):
        out = nl.ndarray(x.shape, F32, buffer=nl.shared_hbm)
        for i in nl.affine_range(4):
            with ncc.no_reorder():
                nl.store(out[i], nl.load(x[i]))
                return out

    assert_same(run(chooses, X)[0], X)
    assert_same(run(directs, X), X)


def test_two_cores_share_a_tensor_of_zeros():
    def kernel(x):
        out, i = nl.zeros(x.shape, F32, buffer=nl.shared_hbm), nl.program_id(0)
        nl.store(out[i], nl.load(x[i]))
        return out

    assert_same(run(nki.jit(kernel)[nl.nc(2)], X), np.concatenate([X[:2], np.zeros_like(X[2:])]))
