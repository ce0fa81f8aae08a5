"""The arrays and tensors that a kernel is called with."""

import io
import subprocess
import sys
import zipfile

import nki
import nki.language as nl
import numpy as np
import pytest
from support import BF16, assert_same, normal, program_of, refused, run, stored

import neuron_mlir
from neuron_mlir.numerics.arrays import load_arrays


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def doubled(a):
    return stored(nl.multiply(nl.load(a), 2))


def double_in_place(a):
    nl.store(a, nl.multiply(nl.load(a), 2))


@pytest.mark.parametrize(
    "layout", [np.transpose, lambda a: a[::-1, 1::3], lambda a: a.astype(">f4")]
)
def test_any_layout_is_read_and_updated_in_place(chip, layout):
    array = layout(normal((8, 12)))
    before = array.astype(np.float32)
    assert_same(run(doubled, array), before * 2)
    run(double_in_place, array)
    np.testing.assert_array_equal(array, before * 2)


def test_a_read_only_array_is_read_but_not_written():
    array = np.broadcast_to(row := normal((1, 4)), (3, 4))
    assert_same(run(doubled, array), array * 2)
    with pytest.warns(neuron_mlir.KernelWarning, match="read-only"):
        run(double_in_place, array)
    assert_same(row, normal((1, 4)))


@pytest.mark.parametrize(
    "name", ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int32", "uint8"]
)
def test_tensors_come_back_as_tensors_and_are_updated_in_place(chip, torch, name):
    values, dtype = torch.arange(24.0).reshape(4, 6) % 7, getattr(torch, name)
    whole = values.to(dtype, copy=True)
    result = run(doubled, whole.T)
    assert (type(result), result.dtype) == (torch.Tensor, dtype)
    assert torch.equal(result.float(), values.T * 2)
    run(double_in_place, whole[1:, ::2])
    values[1:, ::2] *= 2
    assert torch.equal(whole.float(), values)


def test_nested_and_mixed_arguments_and_torch_dtypes(torch):
    def kernel(a, more, dtype):
        total = nl.add(nl.load(a), nl.load(more["weight"]), dtype)
        narrow = nl.copy(total, nl.float8_e4m3)
        return {"total": stored(total), "rest": [stored(narrow), stored(nl.less(total, 3, bool))]}

    weight = torch.nn.Parameter(torch.tensor([[1.0, 239.0]]), requires_grad=False)
    result = run(kernel, np.ones((1, 2), np.float32), {"weight": weight}, torch.bfloat16)
    assert torch.equal(result["total"], torch.tensor([[2, 240]], dtype=torch.bfloat16))
    narrow, mask = result["rest"]
    assert (narrow.dtype, narrow.float().tolist()) == (torch.float8_e4m3fn, [[2, 240]])
    assert torch.equal(mask, torch.tensor([[True, False]]))


def test_a_program_takes_tensors(torch):
    a = torch.ones(2, 3, dtype=torch.bfloat16)
    program = neuron_mlir.compile(neuron_mlir.trace(doubled, (a,)))
    assert torch.equal(program.run(a), a * 2)
    assert torch.equal(program.run(a=a, schedule=2), a * 2)


def test_tensors_that_cannot_be_taken_or_written(torch):
    with refused("bad-dtype", "argument 'a': int64.*convert it to int32") as caught:
        run(doubled, torch.arange(4))
    assert caught.value.stack
    with refused("bad-argument", "on meta"):
        run(doubled, torch.ones(2, 2, device="meta"))
    with pytest.warns(neuron_mlir.KernelWarning, match="read-only"):
        run(double_in_place, torch.ones(1, 2).expand(2, 2))


def test_torch_is_never_imported_for_numpy_arguments():
    code = (
        "import sys, numpy, neuron_mlir.nki as nki\n"
        "nki.simulate(lambda a: a)(numpy.ones(2, 'f4'))\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("dtype", [nl.float4_e2m1fn_x4, nl.float8_e4m3fn_x4])
def test_a_record_named_after_a_packed_type_carries_it(dtype):
    def kernel(weights):
        assert weights.dtype == dtype
        nl.store(weights[0], nl.load(weights[1]))

    words = np.arange(8, dtype=f"u{dtype.size}").reshape(2, 4)
    run(kernel, words.view([(str(dtype), words.dtype)]))
    assert words.tolist() == [[4, 5, 6, 7]] * 2


def test_jax_arrays_come_back_as_jax_arrays():
    jax, x = pytest.importorskip("jax"), normal((4, 8), BF16)
    doubled = nki.jit(lambda x: stored(nl.add(tile := nl.load(x), tile)))
    got = doubled(jax.numpy.asarray(x))
    assert isinstance(got, jax.Array)
    assert_same(np.asarray(got), x + x)
    with refused("bad-argument", "traced by JAX"):
        jax.jit(program_of(doubled, x).run)(x)


def npy(descr, shape):
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + bytes(16)


def damaged_npz(method):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr("x.npy", npy("<f4", (4,)))
    return packed.getvalue()[:50] + b"\xff" * 8 + packed.getvalue()[58:]


ODD_FILES = {
    "truncated": npy("<f4", (4,))[:-1],
    "huge and empty": npy("<f4", (0, 10**30)),
    "a shape of truths": npy("<f4", (True,)),
    "no type": npy((), (4,)),
    "deflate": damaged_npz(zipfile.ZIP_DEFLATED),
    "lzma": damaged_npz(zipfile.ZIP_LZMA),
}


@pytest.mark.parametrize("kind", ODD_FILES)
def test_an_odd_array_file_is_refused(kind, tmp_path):
    (path := tmp_path / "x.npy").write_bytes(npy("<f4", (4,)))
    assert load_arrays(path)[""].tolist() == [0] * 4
    path.write_bytes(ODD_FILES[kind])
    with refused("bad-array-file"):
        load_arrays(path)
