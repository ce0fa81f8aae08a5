"""What was stored in format version 1 gives the same results, and the compiler emits version 2."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import ROOT, assert_same, lowered, stored

import neuron_mlir
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module

X = np.arange(32, dtype=np.float16).reshape(4, 8)
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def opened(name, suffix, tmp_path):
    """As it was stored, and then as this release stores it again."""
    path = ROOT / "test" / "python" / "data" / "version1" / f"{name}.{suffix}"
    if suffix == "nprog":
        program = neuron_mlir.load(path)
    else:
        program = neuron_mlir.compile(read_module(make_context(), path.read_bytes(), path.name))
    program.save(tmp_path / "again.nprog")
    return program, neuron_mlir.load(tmp_path / "again.nprog")


@pytest.mark.parametrize("suffix", ["nprog", "isa.mlir", "bir.mlir"])
def test_version_1(suffix, tmp_path):
    for program in opened("transposes", suffix, tmp_path):
        for row, picked in ((2, X[2:3]), (9, 0 * X[:1])):
            found = program.run(X, CUBE, np.array([[row]], np.int32), check=True)
            for got, want in zip(found, (X.T, X.T.astype("f4"), CUBE.T, picked), strict=True):
                assert_same(got, want)
    for program in opened("product", suffix, tmp_path):
        assert_same(program.run(x := X.astype(np.float32)), x.T @ x)


def fields(kernel, x, arch, name, *wanted):
    ops = [op for op in lowered(kernel, x, to="isa", arch=arch) if op.name == f"isa.{name}"]
    return [tuple(op.field_values().get(field, 0) for field in wanted) for op in ops]


def test_the_compiler_emits_the_forms_of_the_vendor():
    def product(x):
        nisa.nc_matmul(out := nl.ndarray((8, 8), nl.float32, nl.psum), tile := nl.load(x), tile)
        return stored(nl.copy(out))

    def transposed(x):
        out = nl.ndarray((8, 4), x.dtype, nl.psum)
        nisa.nc_transpose(out, nl.load(x), engine=nisa.engine.tensor)
        return stored(nl.copy(out))

    words = X.astype(np.float32)
    assert fields(product, words, "trn1", "ldweights", "fp32_mode", "xbus_sel") == [(1, 2), (2, 2)]
    assert fields(product, X, "trn1", "ldweights", "xbus_sel") == [(0xF,)]
    assert fields(transposed, X, "trn2", "matmul", "transpose_mode", "fp32_mode") == [(1, 0)]
    assert fields(transposed, words, "trn2", "matmul", "transpose_mode", "fp32_mode") == [(1, 3)]
