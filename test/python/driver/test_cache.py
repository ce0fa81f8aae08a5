"""A repeated call skips the compiler, and nothing but an equal trace counts as a repeat."""

import runpy
import warnings

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import assert_same, ignore_portability, line_of, normal, refused, stored, tile

from neuron_mlir.driver import cache
from neuron_mlir.driver.options import RunOptions, using_options

X = normal((8, 16))
SETTINGS = {}


@pytest.fixture
def compilations(monkeypatch):
    calls, compile = [], cache.compile_in_place
    monkeypatch.setattr(cache, "compile_in_place", lambda *a: calls.append(1) or compile(*a))
    return calls


@nki.jit
def scaled(x):
    return stored(nl.multiply(nl.load(x[:, : SETTINGS["width"]]), SETTINGS["factor"]))


def test_a_repeat_takes_new_data_and_is_not_compiled(compilations):
    SETTINGS.update(width=16, factor=2.0)
    first, second = scaled(X), nki.simulate(scaled)(X + 1)
    assert_same(first, X * 2)
    assert_same(second, (X + 1) * 2)
    assert len(compilations) == 1


def test_a_changed_global_gives_a_new_program(compilations):
    cases = [(16, 2.0), (16, 3.0), (4, 3.0), (4, 0.0), (4, -0.0)]
    for width, factor in cases * 2:
        SETTINGS.update(width=width, factor=factor)
        assert scaled(X).tobytes() == (X[:, :width] * np.float32(factor)).tobytes()
    assert len(compilations) == len(cases)


def test_a_closure_may_change_nothing_but_which_tile_is_used():
    def kernel(x):
        tiles = [nl.load(x[:, n : n + 8]) for n in (0, 8)]
        return stored(tiles[choice])

    for choice in (0, 1, 0):
        assert_same(nki.jit(kernel)(X), X[:, 8 * choice :][:, :8])


def test_a_constant_array_may_change_in_place():
    table = np.zeros((8, 16), np.float32)
    kernel = nki.jit(lambda: stored(nl.load(nl.shared_constant(table))))
    for value in (1, 2):
        table[3] = value
        assert_same(kernel(), table)


def test_the_chip_is_part_of_the_key(compilations, monkeypatch):
    SETTINGS.update(width=16, factor=2.0)
    for chip in ("trn1", "trn2", "trn1"):
        monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", chip)
        scaled(X)
    assert len(compilations) == 2


def test_equal_kernels_on_other_lines_report_their_own():
    def one(x):
        return nl.ndarray((1,), nl.float32, nl.shared_hbm)

    def other(x):
        return nl.ndarray((1,), nl.float32, nl.shared_hbm)

    other.__name__ = one.__name__
    for kernel in (one, other):
        with refused("unwritten-output") as caught:
            nki.jit(kernel)(X)
        assert caught.value.stack[0].line == line_of(kernel, "return")


EDITED = """\
import nki.language as nl
def kernel(x):
    {0} = nl.ndarray(x.shape, x.dtype)
    {1}(f"{{{0}}}")
    nl.store(x, {0})
"""


def test_a_file_that_is_edited_and_loaded_again_is_read_again(tmp_path, capsys):
    for name, use in (("first", "len"), ("second", "print")):
        (file := tmp_path / "edited.py").write_text(EDITED.format(name, use))
        kernel = nki.jit(runpy.run_path(str(file))["kernel"])
        with using_options(RunOptions(check=True)), refused("uninitialised") as caught:
            kernel(X.copy())
        assert f"tile '{name}'" in str(caught.value)
        assert f"nl.store(x, {name})" in str(caught.value)
    assert "nan" in capsys.readouterr().out


def test_the_compilers_warnings_come_again(compilations):
    @nki.jit
    def spills():
        tiles = [tile(8, 512, buffer=nl.psum) for _ in range(9)]
        for each in tiles:
            nisa.memset(each, 1.0)
        return [stored(each) for each in tiles]

    for action, count in (("ignore", 0), ("always", 1)):
        with warnings.catch_warnings(record=True, action=action) as caught:
            ignore_portability()
            spills()
        assert [warning.message.code for warning in caught] == ["spill"] * count
    assert len(compilations) == 1


def test_the_least_recently_used_program_goes(compilations, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_ENTRIES", 2)
    for width, total in ((1, 1), (2, 2), (1, 2), (3, 3), (1, 3), (2, 4)):
        SETTINGS.update(width=width, factor=1.0)
        scaled(X)
        assert len(compilations) == total


def test_constants_count_against_the_limit(compilations, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_OPS", 100)
    table = np.zeros((32, 512), np.float32)  # 64 KiB, so that one program fits and two do not
    kernel = nki.jit(lambda: stored(nl.load(nl.shared_constant(table))))
    for value, total in ((1, 1), (1, 1), (2, 2), (1, 3)):
        table[0] = value
        assert_same(kernel(), table)
        assert len(compilations) == total
