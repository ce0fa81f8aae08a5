"""What diagnostics say beyond their message, and how a command shows them."""

import json
import warnings

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import checked, line_of, normal, refused, run, stored, tile, warned

import neuron_mlir
from neuron_mlir.sources import SourceLine
from neuron_mlir.tools import run as neuron_run

X = normal((64, 16))


def three_faults(x):
    a = nl.load(x)
    for band in range(4):
        for _ in range(2):
            nisa.memset(a[nl.ds(8 * band, 8)], 0.0)
    nisa.tensor_tensor(a, a, a[:, :1], nl.add)
    nisa.memset(tile(256, 4), 0.0)
    return stored(a)


def test_independent_faults_are_reported_together_and_once_each():
    with refused("start-partition", "in the iteration where band = 1\n") as caught:
        run(three_faults, X)
    others = [(error.code, error.stack[-1].line) for error in caught.value.others]
    assert [code for code, _ in others] == ["shape-mismatch", "too-many-partitions"]
    assert caught.value.others[0].stack[0].line == line_of(three_faults, "tensor_tensor")


@pytest.mark.filterwarnings("error")
def test_a_denied_warning_joins_the_faults_around_it():
    def kernel(x):
        nisa.memset(nl.ndarray((64, 4), nl.float32)[1:8], 0.0)
        nl.load(x[:, 4:99])
        nisa.memset(nl.ndarray((64, 4), nl.float32)[::2], 0.0)

    with refused("start-partition") as caught:
        run(kernel, X)
    assert [error.code for error in caught.value.others] == ["clamped-slice", "partition-stride"]


def test_compile_reports_several_faults_too():
    def kernel(x):
        nisa.memset(tile(64, 4)[1:8], 0.0)
        nisa.memset(tile(64, 4)[::2], 0.0)

    module = neuron_mlir.trace(kernel, (X,))
    with refused("start-partition", r"(?s).*\[partition-stride\]"):
        neuron_mlir.compile(module)


def test_a_fault_comes_before_the_assertion_that_it_causes():
    def kernel(x):
        nisa.memset(tile(64, 4)[1:8], 0.0)
        raise AssertionError

    with refused("start-partition"):
        run(kernel, X)


def test_the_iteration_spans_calls():
    def columns(a, row):
        for column, width in enumerate([8, 16]):
            a.reshape((64, 16 if row + column < 3 else width + 1))

    def kernel(x):
        for row in range(3):
            columns(nl.load(x), row)

    with refused("bad-view", "where row = 2, column = 1, width = 16$"):
        run(kernel, X)


def test_a_dynamic_offset_gives_its_value_and_pass():
    def kernel(x, rows):
        for i in nl.dynamic_range(4):
            nl.load(x[nl.ds(nl.load(rows[nl.ds(i, 1)]), 1)])

    rows = np.array([[0], [63], [700], [1]], np.int32)
    with refused(
        "out-of-bounds", r"(?s)'x' is 700, but its view has room for 0 to 63.*in iteration 3 of"
    ):
        nki.jit(kernel)(X, rows)


@pytest.mark.parametrize(
    ("reloads", "text"),
    [(False, "leaves the condition as it was"), (True, "limit is 20 iterations")],
)
def test_a_loop_that_does_not_end(reloads, text, monkeypatch):
    monkeypatch.setenv("NEURON_MLIR_MAX_PASSES", "20")

    def kernel(x):
        going = nisa.register_alloc(count := nl.full((1, 1), 5, nl.int32))
        while going:
            nisa.tensor_scalar(count, count, nl.subtract, 2)
            if reloads:
                nisa.register_load(going, count)

    with refused("runaway-loop", text) as caught:
        nki.jit(kernel)(X)
    assert caught.value.stack[0].line == line_of(kernel, "while")


def test_a_loop_may_load_the_same_condition_for_many_passes():
    def kernel(x):
        count, going = nl.zeros((1, 1), nl.int32), nisa.register_alloc(1)
        while going:
            nisa.tensor_scalar(count, count, nl.add, 1)
            nisa.register_load(going, nl.less(count, 9, nl.int32))
        return stored(count)

    assert run(kernel, X).item() == 9


def write_the_index(x):
    for i in nl.dynamic_range(4):
        nisa.register_move(i, 0)


def wide_stationary(x):
    nisa.nc_matmul(tile(128, 16, buffer=nl.psum), tile(64, 256), nl.load(x))


def loop_in_order(x):
    with nl.no_reorder():
        nl.fori_loop(0, 4, lambda i: None)


@pytest.mark.parametrize(
    ("kernel", "code", "text"),
    [
        (write_the_index, "run-time-value", "only the loop may write"),
        (loop_in_order, "run-time-value", "cannot stand inside nl.no_reorder"),
        (lambda x: nisa.register_alloc(1) * 128, "run-time-value", "a start and a step"),
        (lambda x: nl.load(x[64:128]), "out-of-bounds", r"(?s)is empty.*'x', float32\[64, 16\]"),
        (lambda x: nl.exp(nl.load(x)[:, 16:]), "out-of-bounds", "is empty"),
        (lambda x: nisa.tensor_tensor(x, x, x, nl.mod), "bad-operator", r"call nl.mod\("),
        (wide_stationary, "tile-too-large", "free size of 256, but the array has 128"),
        (lambda x: nisa.memset(tile(4, 4), vaule=0), "bad-argument", "did you mean value"),
        (lambda x: nisa.memset(shape=(4, 4), value=0), "bad-argument", "NKI 0.2 removed it"),
        (lambda x: nisa.tensor_copy(x), "bad-argument", r"(?s)dst first.*tensor_copy\(dst, src,"),
        (lambda x: x.reshape(shpe=(4,)), "bad-argument", "did you mean shape"),
        (lambda x: nl.ndarray((4, 4), x.dtype, bufer=0), "bad-argument", "did you mean buffer"),
    ],
)
def test_misuse(kernel, code, text):
    with refused(code, text):
        run(kernel, X)


@pytest.mark.parametrize("execute", [run, checked])
def test_a_bad_index_names_its_tensor(execute):
    def kernel(table, rows):
        nisa.dma_copy(tile(2, 16), table.vector_select(0, nl.load(rows)))

    with refused("out-of-bounds", "index 1 is 64, but 'table' has room for 0 to 63"):
        execute(kernel, X, np.array([[0], [64]], np.int32))


def test_a_tile_goes_by_the_variable_that_holds_it():
    def kernel(x):
        pair = [nl.ndarray((8, 8), nl.float32) for _ in range(2)]
        grown, table = [], {}
        grown.append(nl.ndarray((8, 8), nl.float32))
        table[0] = nl.ndarray((8, 8), nl.float32)
        terse=nl.ndarray((8, 8), nl.float32)  # fmt: skip
        nisa.memset(pair[1][1:], 0)
        nisa.memset(grown[0][1:], 0)
        nisa.memset(table[0][1:], 0)
        nisa.memset(terse[1:], 0)
        nisa.memset(
            dst=nl.ndarray((8, 8), nl.float32)[1:],
            value=0,
        )

    with refused("start-partition") as caught:
        run(kernel, X)
    subjects = [e.message.partition(" starts")[0] for e in (caught.value, *caught.value.others)]
    assert subjects == ["dst 'pair'", "dst 'grown'", "dst 'table'", "dst 'terse'", "dst"]


def test_plain_python_shows_a_warning_and_its_place_once():
    def kernel(x):
        for step in range(1):
            nl.load(x[:, step:99])

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(3):
            neuron_mlir.trace(kernel, (X,))
    (shown,) = caught
    text = warnings.formatwarning(shown.message, shown.category, shown.filename, shown.lineno)
    assert text.startswith(f"{__file__}:{line_of(kernel, 'load')}: KernelWarning: the slice 0:99")
    assert (text.count(__file__), text.count("nl.load"), text.count("step = 0")) == (1, 1, 1)


def test_a_line_is_not_quoted_twice_running():
    here = (SourceLine(__file__, 1),)
    lines = str(neuron_mlir.Error("fault", "code", here).noting("also", here)).splitlines()
    assert lines[3:] == [f"{__file__}:1: note: also"]


def test_two_cores_warn_once():
    with warned("clamped-slice") as caught:
        nki.jit(lambda x: nisa.memset(nl.load(x[:, 8:32]), 0))[2](X)
    assert len(caught) == 1


def test_a_huge_nest_of_loops_is_refused_from_its_first_iterations():
    traced = []

    def kernel(x, size):
        a = nl.load(x)
        for _outer in nl.affine_range(size):
            for _middle in range(size):
                for _inner in range(size):
                    traced.append(nisa.memset(a, 0.0))

    with refused("limit", "about 1,000,000,000 instructions") as caught:
        neuron_mlir.trace(kernel, (X, 1000))
    assert caught.value.stack[0].line == line_of(kernel, "_outer") and len(traced) < 10_000


@pytest.mark.filterwarnings(r"ignore:.*\[large-program\]")
@pytest.mark.parametrize("shape", ["early exit", "branch", "triangle"])
def test_a_loop_that_only_looks_huge_is_traced(shape, monkeypatch):
    monkeypatch.setattr("neuron_mlir.tracing.growth._STRIDE", 16)
    monkeypatch.setenv("NEURON_MLIR_MAX_INSTRUCTIONS", "250")

    def kernel(x):
        a = nl.load(x)
        for i in range(10**6 if shape == "early exit" else 0):
            if i == 200:
                break
            nisa.memset(a, 0.0)
        for i in range(1000 if shape == "branch" else 0):
            if i < 2:
                for _j in range(100):
                    nisa.memset(a, 0.0)
        for i in range(20 if shape == "triangle" else 0):
            for _j in range(20 - i):
                nisa.memset(a, 0.0)

    assert len(list(neuron_mlir.trace(kernel, (X,)).walk())) > 200


def test_the_limit_names_the_loop_that_made_the_most(monkeypatch):
    monkeypatch.setenv("NEURON_MLIR_MAX_INSTRUCTIONS", "100")

    def kernel(x):
        a, left = nl.load(x), 90
        while left := left - 1:
            nisa.memset(a, 0.0)
        for _ in range(50):
            nisa.memset(a, 1.0)

    with refused("limit", "this loop makes 89 of the kernel's 101") as caught:
        run(kernel, X)
    assert caught.value.stack[0].line == line_of(kernel, "while")


def test_a_huge_tensor_is_refused_before_it_is_allocated():
    def kernel(x):
        out = nl.ndarray((1 << 27, 16), x.dtype, nl.shared_hbm, name="huge")
        nisa.dma_copy(out[:64], x)
        return out

    with refused("limit", "'huge' is float32.*NEURON_MLIR_MAX_TENSOR_BYTES"):
        run(kernel, X)


def test_a_kernel_with_barriers_can_be_called_twice():
    @nki.jit
    def swap(x):
        halves, out = (nl.ndarray(x.shape, x.dtype, nl.shared_hbm) for _ in range(2))
        own, other = (nl.ds(32 * core, 32) for core in (nl.program_id(0), 1 - nl.program_id(0)))
        nisa.dma_copy(halves[own], x[own])
        nisa.core_barrier(halves, (0, 1))
        nisa.dma_copy(out[own], halves[other])
        nisa.core_barrier(out, (0, 1))
        return out

    for kernel in swap, nki.jit(lambda x: swap(swap(swap(x)))):
        program = neuron_mlir.compile(neuron_mlir.trace(kernel[2], (X,)))
        for x in X, X + 1:
            np.testing.assert_array_equal(program.run(x, check=True), np.roll(x, 32, axis=0))


SCRIPT = """\
import nki, nki.isa as nisa, nki.language as nl, numpy as np, sys

@nki.jit
def kernel(x):
    größe = nl.load(x[:, 4:99])
    for i in range(int(sys.argv[1])):
        nisa.memset(größe[i : i + 1], 0.0)

kernel(np.ones((8, 8), np.float32))
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "my kernel.py").write_text(SCRIPT, "utf-8-sig", newline="\r\n")
    return str(path)


@pytest.mark.filterwarnings("default")
def test_json_has_an_object_for_each_diagnostic(script, capsys):
    assert neuron_run.main(["--format", "json", script, "2"]) == 1
    warning, error = map(json.loads, capsys.readouterr().err.splitlines())
    assert (warning["severity"], warning["code"], warning["line"]) == (
        "warning",
        "clamped-slice",
        5,
    )
    assert error["message"].startswith("dst 'größe' starts on partition 1")
    assert (error["file"], error["line"]) == (script, 7)
    assert error["source"] == "        nisa.memset(größe[i : i + 1], 0.0)"
    assert [note["message"] for note in error["notes"]] == ["in the iteration where i = 1"]


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(
    ("flags", "status", "text"),
    [
        ([], 0, ":5: warning: "),
        (["--allow", "clamped-slice"], 0, ""),
        (["--allow", "spill"], 0, ":5: warning: "),
        (["--deny", "clamped-slice"], 1, ":5: error: "),
        (["--deny", "all", "--allow", "clamped-slice"], 0, ""),
    ],
)
def test_a_warning_is_silenced_or_made_an_error(script, flags, status, text, capsys):
    assert neuron_run.main([*flags, script, "1"]) == status
    printed = capsys.readouterr().err
    assert text in printed and bool(text) == bool(printed)


def test_a_tile_from_a_helper_goes_by_the_callers_variable():
    def cleared():
        fresh = nl.ndarray((8, 8), nl.float32)
        nisa.memset(fresh, 0.0)
        return fresh

    def pair():
        left, right = None, None
        left = cleared()
        right = cleared()
        return left, right

    def kernel(x):
        scores = cleared()
        keys, values = pair()
        nisa.memset(scores[1:], 0)
        nisa.memset(keys[1:], 0)
        nisa.memset(values[1:], 0)
        nisa.memset(cleared()[1:], 0)

    with refused("start-partition") as caught:
        run(kernel, X)
    subjects = [e.message.partition(" starts")[0] for e in (caught.value, *caught.value.others)]
    assert subjects == ["dst 'scores'", "dst 'keys'", "dst 'values'", "dst 'fresh'"]


def test_a_line_of_two_statements_names_no_tile():
    def kernel(x):
        first = nl.load(x); second = nl.load(x)  # fmt: skip  # noqa: E702
        nisa.tensor_copy(second[1:], first[:-1])

    with refused("start-partition", "dst starts"):
        run(kernel, X)


def test_a_message_shows_all_of_a_statement():
    def kernel(x):
        nisa.memset(
            dst=nl.load(x)[1:8],
            value=0.0,
        )

    with refused("start-partition") as caught:
        run(kernel, X)
    quoted = [line.partition(" | ")[2] for line in str(caught.value).splitlines()[1:5]]
    assert quoted == ["nisa.memset(", "    dst=nl.load(x)[1:8],", "    value=0.0,", ")"]
