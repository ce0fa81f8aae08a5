"""Calls that run here but that the vendor's API refuses, and our own kernels, which have none."""

import io
import re
import runpy
import warnings

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from linalg_support import converted
from support import ROOT, refused, stored, warned

import neuron_mlir
from neuron_mlir.dialects.neuron import buffer_of
from neuron_mlir.dialects.neuron.cores import only_program
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.nki.kernel import Kernel
from neuron_mlir.numerics.casts import numpy_dtype
from neuron_mlir.passes.nki.python import NkiPythonTarget

pytestmark = pytest.mark.filterwarnings("error")

X = np.ones((8, 4), np.float32)


def traced(statement):
    source = "def kernel(x):\n t, p = nl.load(x), nl.zeros((8, 4), nl.float32, nl.psum)\n "
    exec(source + statement, names := {"nl": nl, "nisa": nisa, "np": np})
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        neuron_mlir.trace(names["kernel"], (X,))
    return [each.message for each in seen]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("return nl.ndarray((8, 4), nl.float32, nl.hbm)", "nl.shared_hbm"),
        ("return nl.ndarray((8, 4), nl.float32, nl.private_hbm)[:2]", "nl.shared_hbm"),
        ("nl.ndarray((8, 4), nl.float32, 'psum')", "write nl.psum"),
        ("nl.ones((8, 4), nl.float32, nl.shared_hbm)", "initial value"),
        ("nl.rand((8, 4), nl.float32, nl.shared_hbm)", "initial value"),
        ("nl.zeros((8,), nl.float32)", "(8, 1)"),
        ("nisa.memset(t.view(nl.int32), value=1.0)", "pass an int"),
        ("nisa.dma_copy(t, x, dge_mode=1)", "nisa.dge_mode.swdge"),
        ("nisa.tensor_copy(t, p, engine=5)", "nisa.engine.vector"),
        ("nisa.activation(t, nl.exp, t, reduce_cmd=1)", "nisa.reduce_cmd."),
        ("nisa.dma_copy(t, x, dst_rmw_op=nl.add)", "dma_compute"),
        ("nisa.dma_copy(t, x, unique_indices=True)", "unique_indices"),
        ("nisa.dma_copy(t, x, nisa.oob_mode.error)", "by keyword"),
        ("nisa.dma_compute(t, [t, x], [1.0, 1.0], nl.add)", "by keyword"),
        ("nisa.affine_select(t, [[1, 4]], 0, 1, t, 0.0)", "offset="),
        ("nisa.register_move(nisa.register_alloc(), imm=1)", "src="),
        ("nisa.tensor_copy_dynamic_dst(t, p)", "removed tensor_copy_dynamic_dst"),
        ("nisa.reciprocal(t, t, dtype=nl.float16)", "removed dtype"),
        ("r = nisa.register_alloc(0); x[r, r]", "one dynamic offset"),
        ("x.select(0, nisa.register_alloc(0)).view(nl.int32)", ".view first"),
        ("t.reshape(8, 2, 2)", "pass a tuple"),
        ("nl.fori_loop(0, nl.ones((1, 1), nl.int32), lambda i: None)", "register_load"),
        ("nl.fori_loop(0, 2, lambda i: t)", "returns a value"),
        ("nl.while_loop(0, lambda r: r)", "register_alloc"),
        ("nl.mod(t, 2)", "no nl.mod"),
        ("nl.fmod(t, t)", "nl.fmod"),
        ("nl.power(t, 2)", "exponent"),
        ("nl.less(t, t[:, :1])", "broadcast"),
        ("nl.where(t, t, 0.0)", "no constant"),
        ("nl.where(t[:, :1], t, t)", "broadcast"),
        ("nl.matmul(t, t[:4])", "transpose_x=True"),
        ("nl.matmul(t, p, transpose_x=True)", "PSUM"),
        ("nl.rsqrt(p)", "nisa.activation"),
        ("nl.random_seed(7)", "nl.full((1, 1), 7"),
        ("nl.load(t)", "nl.copy"),
        ("nl.store(x, x)", "nisa.dma_copy"),
        ("nl.broadcast_to(x[:1], (8, 4))", "nl.load"),
        ("nl.device_print('p', p)", "PSUM"),
        ("nl.shared_constant(np.ones(2, bool))", "takes no bool"),
        ("nl.shared_constant(np.ones(2), nl.float32)", "no argument dtype"),
    ],
)
def test_one_warning_names_the_line_and_the_portable_spelling(statement, words):
    (warning,) = traced(statement)
    assert (warning.code, warning.stack[0].line) == ("not-portable", 3)
    assert words in warning.message


@pytest.mark.parametrize(
    "statement",
    [
        "nisa.dma_copy(t, x, dge_mode=0), nisa.dma_copy(t, x, dge_mode=3)",
        "nisa.dma_copy(t, x, None, nisa.oob_mode.error)",
        "nisa.scalar_tensor_tensor(t, t, nl.add, 1.0, nl.add, t, dtype=nl.float32)",
        "nisa.memset(t, 1), nl.is_hbm('hbm'), nl.add(1, t), nl.power(t, t)",
        "nl.softmax(t), nl.var(t, 1), nl.rms_norm(p, t, 1, 4), nl.mean(p, 1), nl.all(t, 1)",
        "nl.sin(t), nl.tan(t), nl.floor(p), nl.trunc(t), nl.where(t, t, p)",
        "nl.rand((8, 4), t.dtype), nl.dropout(t, 0.5), nl.broadcast_to(t[:1], (8, 4))",
        "nl.matmul(t, t, transpose_x=True), nl.transpose(p), nl.load_transpose2d(x)",
        "i = nl.load(x, nl.int32); nl.add(i, 2.0), nl.abs(i), nl.sum(i, 1), nl.copy(i, nl.bool_)",
    ],
)
def test_what_nki_library_does_and_what_we_expand_to_draw_none(statement):
    assert not traced(statement)


def test_the_option_of_jit_that_is_gone():
    with warned("not-portable", "(?s)NEURON_PLATFORM_TARGET_OVERRIDE"):
        nki.jit(platform_target="trn2")


@pytest.mark.parametrize("name", ["affine_range", "sequential_range", "static_range"])
def test_a_bad_call_of_a_range_names_that_range(name):
    with refused("bad-argument", name):
        traced(f"nl.{name}(2, unroll=True)")


def test_an_old_name_comes_with_its_successor():
    with refused("legacy-api", r"nki\.simulate\(kernel\)"):
        _ = nki.simulate_kernel


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_our_examples_are_portable(path, monkeypatch):
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn3")
    assert runpy.run_path(str(path), run_name="__main__")


def test_the_kernel_of_the_readme_is_portable(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = re.search(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text())[1]
    (file := tmp_path / "my_kernel.py").write_text(source)
    assert runpy.run_path(str(file))["square"]


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("square", [(128, 8)]),
        ("matmul", [(128, 128), (128, 512)]),
        ("attention", [(128, 512), (128, 512), (512, 128)]),
        ("scan", [(128, 8), (128, 8), (128, 2)]),
    ],
)
def test_the_kernels_that_we_time_are_portable(name, shapes):
    kernel = runpy.run_path(str(ROOT / "benchmarks/speed/workloads.py"))[name]
    assert neuron_mlir.trace(kernel, [np.ones(shape, np.float32) for shape in shapes])


def printed_kernel(module, folder):
    NkiPythonTarget().emit(make_context(), module, source := io.StringIO())
    (file := folder / "printed.py").write_text(source.getvalue())
    return next(v for v in runpy.run_path(str(file)).values() if isinstance(v, Kernel))


@pytest.mark.parametrize("name", ["mlp", "attention"])
def test_linalg_prints_as_portable_python(name, tmp_path):
    module = converted((ROOT / f"examples/linalg/{name}.mlir").read_text())
    buffers = map(buffer_of, only_program(module)[0].args)
    arrays = [np.ones(buffer.shape, numpy_dtype(buffer.dtype)) for buffer in buffers]
    assert neuron_mlir.trace(printed_kernel(module, tmp_path), arrays)


def test_printing_makes_a_kernel_portable(tmp_path):
    def kernel(x):
        t, column = nl.load(x), nl.full((8,), 2.0, nl.int32, "sbuf")
        flags = nl.load(nl.shared_constant(np.eye(8, 4, dtype=bool)))
        nl.fori_loop(0, 2, lambda i: nisa.tensor_tensor(t, t, t, nl.add))
        parts = [nl.mod(t, 3), nl.where(flags, t, 0.0), column]
        return [*map(stored, parts), nl.ones((2, 2), nl.float32, nl.hbm)]

    with warnings.catch_warnings(action="ignore"):
        module, want = neuron_mlir.trace(kernel, (X,)), nki.jit(kernel)(X)
    np.testing.assert_equal(printed_kernel(module, tmp_path)(X), want)
