"""Tracing, compiling, running, saving and loading."""

import dataclasses
import json
import subprocess
import sys
import zipfile

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, assert_same, normal, refused, run, stored

import neuron_mlir
from neuron_mlir import KernelWarning
from neuron_mlir.chip.tensor_scalar import TENSOR_SCALAR_ARITH
from neuron_mlir.driver.options import RunOptions, using_options
from neuron_mlir.wire.codec import bundles

X = normal((8, 16))


@nki.jit
def every_other(a, scale=2.0):
    return stored(nl.multiply(nl.load(a)[:, ::2], scale))


def compiled(kernel=every_other, *args, **kwargs):
    return neuron_mlir.compile(neuron_mlir.trace(kernel, args or (X,), kwargs))


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member] = change(members[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            if data is not None:
                archive.writestr(name, data)


def edit_bundles(path, engine, change):
    """`change` alters each bundle of an engine in place."""

    def change_all(stream):
        edited = list(map(bytearray, bundles(stream)))
        for bundle in edited:
            change(bundle)
        return b"".join(edited)

    rewrite(path, f"core0/{engine}.bin", change_all)


@pytest.fixture
def saved(tmp_path):
    compiled().save(path := tmp_path / "k.nprog")
    return path


def test_every_way_to_call_gives_the_same():
    program = compiled(scale=3.0)
    calls = every_other(X, 3.0), nki.simulate(every_other[1])(scale=3.0, a=X)
    for got in (*calls, program.run(X), program.run(a=X), program.run(X, schedule=5)):
        assert_same(got, 3 * X[:, ::2])
    assert (program.name, program.arch, program.argument_names) == ("every_other", "trn2", ("a",))


def test_compile_leaves_the_module_as_it_was():
    module = neuron_mlir.trace(every_other, (X,))
    before = str(module)
    neuron_mlir.compile(module)
    assert str(module) == before
    assert "nki.tensor_scalar" in before


def test_jit_options_are_accepted_and_kernels_inline():
    outer = nki.jit(mode="trace", debug_kernel=True)(lambda a: every_other(every_other(a)))
    assert_same(outer(X), 4 * X[:, ::4])


def test_results_nest_as_the_kernel_returns_them(tmp_path):
    def kernel(a):
        return {"rows": [a[0], a[1]], "info": (None, 3, "text")}

    compiled(kernel).save(tmp_path / "k.nprog")
    got = neuron_mlir.load(tmp_path / "k.nprog").run(X)
    assert got["info"] == (None, 3, "text")
    assert isinstance(got["rows"], list)
    assert_same(np.stack(got["rows"]), X[:2])
    assert run(lambda: None) is None


def test_arrays_are_found_inside_containers():
    @dataclasses.dataclass(frozen=True)
    class Layer:
        weight: np.ndarray
        gain: float

    class Config(nl.NKIObject):
        layers: list

    def kernel(config, **named):
        weight, gain = config.layers[0].weight, config.layers[0].gain
        return stored(nl.multiply(nl.add(nl.load(weight), nl.load(named["b"])), gain))

    config = Config([Layer(X, 2.0)])
    assert_same(run(kernel, config, b=X + 1), 2 * (X + (X + 1)))
    assert compiled(kernel, config, b=X).argument_names == ("config.layers[0].weight", "b")
    assert config.layers[0].weight is X


def clear_first_row(a):
    nl.store(a[0], nl.zeros((1, a.shape[1]), a.dtype))


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, lambda x: x.astype(">f4")])
def test_arguments_are_updated_in_place_in_any_layout(layout):
    x = layout(X)
    assert_same(every_other(x), 2 * X[:, ::2])
    nki.simulate(clear_first_row)(x)
    assert_same(x.astype(F32), np.concatenate([0 * X[:1], X[1:]]))


def copy_and_clear(a, b, c):
    nl.store(a, nl.load(c))
    clear_first_row(b)


@pytest.mark.parametrize("rows", [np.s_[:4], np.s_[3:7], np.s_[6::-2]])
def test_a_written_argument_cannot_share_memory(rows):
    first, x = np.zeros((4, 16), F32), X.copy()
    args = first, x[:4], x[rows]
    for call in nki.simulate(copy_and_clear), compiled(copy_and_clear, *args).run:
        with refused("bad-argument", "writes 'b', which shares memory with 'c'") as caught:
            call(*args)
        assert caught.value.stack[0].file == __file__
        assert not first.any()
        assert_same(x, X)


def test_arguments_may_share_what_is_only_read_or_interleave():
    assert_same(run(lambda a, b: stored(nl.add(nl.load(a), nl.load(b))), X, X), 2 * X)
    x, want = X.copy(), X.copy()
    nki.simulate(copy_and_clear)(x[::2], x[1::2], X[:4])
    want[::2], want[1] = X[:4], 0
    assert_same(x, want)


def test_a_read_only_array_is_fine_until_the_kernel_writes_it():
    x = np.broadcast_to(X[0], X.shape)
    assert_same(every_other(x), 2 * x[:, ::2])
    with pytest.warns(KernelWarning, match="'a', but that array is read-only"):
        nki.simulate(clear_first_row)(x)


@pytest.mark.parametrize(
    ("args", "named", "text"),
    [
        ((), {}, r"takes 1 array \(a\), but 'a' is missing"),
        ((X, X), {}, "2 were given"),
        ((X,), {"a": X}, "given twice"),
        ((X,), {"b": X}, "'b' is not one of them"),
        ((X.T,), {}, r"must be float32\[8, 16\], but is float32\[16, 8\]"),
        ((X.astype(BF16),), {}, "but is bfloat16"),
        ((X.tolist(),), {}, "a list, not a NumPy array"),
    ],
)
def test_wrong_arguments(args, named, text):
    with refused("bad-argument", text):
        compiled().run(*args, **named)


def test_a_saved_program_runs_in_a_process_that_never_saw_the_kernel(tmp_path, chip):
    def kernel(a):
        nisa.nc_transpose(flipped := nl.ndarray((40, 40), F32, nl.psum), nl.load(a))
        return stored(nl.exp(flipped))

    x = normal((40, 40))
    program = compiled(kernel, x)
    program.save(tmp_path / "k.nprog")
    np.save(tmp_path / "x.npy", x)
    script = (
        "import neuron_mlir, numpy as np, sys\n"
        "np.save('y.npy', neuron_mlir.load('k.nprog').run(np.load('x.npy')))\n"
        "assert 'xdsl' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_same(np.load(tmp_path / "y.npy"), program.run(x))
    np.testing.assert_allclose(program.run(x), np.exp(x.T), rtol=1e-6)


def test_saving_is_reproducible_and_the_debug_section_optional(saved, tmp_path):
    neuron_mlir.load(saved).save(tmp_path / "again.nprog")
    assert (tmp_path / "again.nprog").read_bytes() == saved.read_bytes()
    rewrite(saved, "debug.json", lambda _: None)
    assert_same(neuron_mlir.load(saved).run(X), 2 * X[:, ::2])


def set_source_step(step):
    def change(bundle):
        if bundle[0] == TENSOR_SCALAR_ARITH.code:
            assert bundle[20:22] == b"\2\0"
            bundle[20:22] = step.to_bytes(2, "little", signed=True)

    return change


def test_changing_one_stride_in_the_bytes_changes_the_result(saved):
    edit_bundles(saved, "DVE", set_source_step(1))
    assert_same(neuron_mlir.load(saved).run(X), 2 * X[:, :8])


def test_a_stride_that_leaves_the_partition_is_reported_at_the_kernels_line(saved):
    edit_bundles(saved, "DVE", set_source_step(-30_000))
    with refused("out-of-bounds", r"test_program.py:\d+: .*\(DVE bundle 1\)"):
        neuron_mlir.load(saved).run(X)


def drop_wait(bundle):
    bundle[4] = 0


def test_a_missing_wait_gives_a_wrong_answer(tmp_path):
    def kernel(a):
        tile = nl.load(a)
        copy = stored(tile)
        return stored(nl.exp(tile)), copy

    compiled(kernel).save(path := tmp_path / "k")
    edit_bundles(path, "Activation", drop_wait)
    assert np.isnan(neuron_mlir.load(path).run(X, check=False)[0]).all()


def test_a_missing_wait_within_one_engine_gives_a_wrong_answer(tmp_path):
    compiled(lambda a: stored(nl.add(nl.ones(a.shape, a.dtype), 1.0))).save(path := tmp_path / "k")
    assert (neuron_mlir.load(path).run(X) == 2).all()
    edit_bundles(path, "DVE", drop_wait)
    assert np.isnan(neuron_mlir.load(path).run(X, check=False)).all()


@pytest.mark.parametrize("schedule", [None, 0])
def test_a_wait_that_cannot_be_met_is_a_deadlock(saved, schedule):
    def raise_wait(bundle):
        bundle[8] += bundle[4] != 0

    edit_bundles(saved, "DVE", raise_wait)
    with refused("deadlock", "DVE bundle 1 waits for semaphore 8 >= 17, which stays at 16"):
        neuron_mlir.load(saved).run(X, schedule=schedule)


def test_ending_with_a_transfer_in_flight_is_reported(saved):
    rewrite(saved, "core0/SP.bin", lambda stream: stream[:-128])
    with refused("unawaited-dma"):
        neuron_mlir.load(saved).run(X)


def test_invalid_bytes_do_not_run(saved):
    def spoil(bundle):
        bundle[13] = 1

    edit_bundles(saved, "DVE", spoil)
    with refused("invalid-bundle", "byte 13 = 0x1 is reserved"):
        neuron_mlir.load(saved).run(X)


def with_manifest(**changes):
    return "manifest.json", lambda text: json.dumps(json.loads(text) | changes)


@pytest.mark.parametrize(
    ("damage", "text"),
    [
        (("manifest.json", lambda text: text[:-5]), "not a valid"),
        (("manifest.json", lambda text: None), "lacks 'manifest.json'"),
        (("core0/PE.bin", lambda stream: stream[:-1]), "middle of a bundle"),
        (with_manifest(version=99), "version 99, and this release reads"),
        (with_manifest(arguments=[7]), "variable that it lacks"),
        (with_manifest(structure=4), "does not describe"),
        (with_manifest(variables="x"), "not a valid"),
    ],
)
def test_damaged_programs_are_refused_by_name(saved, damage, text):
    rewrite(saved, *damage)
    with refused("bad-program", f"k.nprog: error: .*{text}"):
        neuron_mlir.load(saved)


def test_files_that_cannot_be_used(saved, tmp_path):
    with refused("file", "cannot read this: No such file"):
        neuron_mlir.load(tmp_path / "missing.nprog")
    with refused("file", "cannot write this"):
        compiled().save(tmp_path / "missing" / "k.nprog")
    saved.write_bytes(saved.read_bytes()[:200])
    with refused("bad-program"):
        neuron_mlir.load(saved)


def test_a_schedule_is_any_whole_number():
    program = compiled()
    assert_same(program.run(X, schedule=np.int64(3)), X[:, ::2] * 2)
    with refused("bad-argument"):
        program.run(X, schedule="fast")
    with refused("bad-argument"):
        neuron_mlir.simulate_ranks(program, [(X,)], schedule=1.5)


def test_a_dump_escapes_a_name_that_is_not_unicode(tmp_path):
    def kernel(a):
        nisa.dma_copy(nl.ndarray(a.shape, a.dtype, name="odd\udc80"), a)

    with using_options(RunOptions(dump=tmp_path)):
        nki.jit(kernel)(X)
    assert r'"odd\\udc80"' in (tmp_path / "kernel.isa.mlir").read_text()


@pytest.mark.parametrize("use_reference", [False, True])
def test_each_of_two_cores_says_that_it_printed(use_reference, capsys):
    def kernel():
        nl.device_print("id", nl.full((1, 1), 5 + nl.program_id(0), F32))

    with using_options(RunOptions(use_reference)):
        nki.jit(kernel)[2]()
    expected = "id (core 0): float32[1, 1]\n[[5]]\nid (core 1): float32[1, 1]\n[[6]]\n"
    assert capsys.readouterr().out == expected
