"""`print(tile)` and the debugger, which run the trace so far."""

import subprocess
import sys
import tracemalloc

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, assert_same, refused, run, stored

import neuron_mlir
from neuron_mlir.reference import preview

A = np.array([[1, 2], [3, 4]], F32)
TILE = "NkiTensor(shape=(2, 2), dtype=float32, buffer=sbuf)"


@pytest.fixture
def executed(monkeypatch):
    """The instructions that previews have run."""
    ops, run_ops = [], preview.run_ops

    def recording(some, *others):
        ops.extend(op for op in some if op.dialect_name() == "nki")
        return run_ops(some, *others)

    monkeypatch.setattr(preview, "run_ops", recording)
    return ops


def test_print_shows_each_moment_and_runs_each_instruction_once(chip, capsys, executed):
    def kernel(a):
        tile = nl.load(a)
        print(tile)
        nisa.tensor_scalar(tile, tile, nl.multiply, 1.5)
        print(f"now {tile}")
        print([tile[1:, 1:]])
        nl.store(a, tile)
        return str(a[1]), stored(tile)

    row, result = run(kernel, a := A.copy())
    assert capsys.readouterr().out == (
        f"{TILE}\n[[1, 2],\n [3, 4]]\nnow {TILE}\n[[1.5, 3],\n [4.5, 6]]\n"
        "[NkiTensor(shape=(1, 1), dtype=float32, buffer=sbuf)\n[[6]]]\n"
    )
    assert row.endswith("\n[4.5, 6]")
    assert len(executed) == 3
    assert_same(result, A * 1.5)
    assert_same(a, A * 1.5)


def test_psum_constants_registers_and_dynamic_offsets(chip):
    def kernel(a):
        product = nl.matmul(nl.load(nl.shared_constant(A)), nl.shared_identity_matrix(2, F32), True)
        row, unset = nisa.register_alloc(1), nisa.register_alloc()
        picked = nl.load(a.select(0, row))
        return list(map(str, (product, row, picked, unset, a.select(0, row))))

    product, row, picked, unset, dynamic = run(kernel, A.astype(BF16))
    assert product.endswith("psum)\n[[1, 3],\n [2, 4]]")
    assert row == "VirtualRegister() = 1"
    assert picked.endswith("\n[[3],\n [4]]")
    assert unset.endswith("<values not known: nothing has set it>")
    assert "<values not known: this view is dynamic" in dynamic


def test_messages_do_not_run_the_kernel(executed):
    def kernel(a):
        tile = nl.load(a)
        return f"{tile}", f"{tile!r}", f"{[tile]}"

    assert run(kernel, A) == (TILE, TILE, f"[{TILE}]")
    assert not executed


def test_it_says_why_values_are_not_known():
    seen = []
    neuron_mlir.trace(lambda a: seen.extend([tile := nl.load(a), str(tile)]), (A,))
    assert "<values not known: neuron_mlir.trace takes only the shapes" in seen[1]
    assert str(seen[0]) == f"{TILE} <values not known: its kernel has ended>"

    def kernel(a):
        tile = nl.load(a.select(0, nisa.register_alloc(9)))
        seen.append(str(tile))

    with refused("out-of-bounds"):
        run(kernel, A)
    line = kernel.__code__.co_firstlineno + 1
    assert f"<values not known: neuron.offset at {__file__}:{line} fails: " in seen[2]


def test_a_long_trace_keeps_only_the_tiles_that_can_still_be_printed():
    def kernel():
        first = tile = nl.zeros((128, 512), F32)
        for _ in range(1500):
            tile = nl.add(tile, 1)
        tracemalloc.start()
        texts = str(tile[0, 0]), str(first[0, 0]), str(nl.add(tile, first)[0, 0])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return [text.splitlines()[1] for text in texts], peak

    texts, peak = nki.simulate(kernel)()
    assert texts == ["[[1500]]", "[[0]]", "[[1500]]"]
    assert peak < 1500 * 128 * 512 * 4 / 4


def test_breakpoint(tmp_path):
    (script := tmp_path / "k.py").write_text(
        "import neuron_mlir; neuron_mlir.install_nki()\n"
        "import nki, nki.language as nl\n"
        "@nki.jit\n"
        "def kernel():\n"
        "    tile = nl.full((1, 2), 7, nl.int32)\n"
        "    breakpoint()\n"
        "    tile = nl.add(tile, 1)\n"
        "    pass\n"
        "kernel()\n"
    )
    typed = "p tile\nuntil 8\ntile\nprint(nl.negative(tile))\nc\n"
    done = subprocess.run([sys.executable, script], input=typed, capture_output=True, text=True)
    shown = [line for line in done.stdout.splitlines() if line.startswith("[[")]
    assert (shown, done.stderr) == (["[[7, 7]]", "[[8, 8]]", "[[-8, -8]]"], "")


def test_values_are_known_after_a_dynamic_loop_but_not_in_it():
    def kernel(a):
        tile = nl.load(a)
        for _ in nl.dynamic_range(3):
            nisa.tensor_scalar(tile, tile, nl.multiply, 2)
            inside = str(tile)
        return inside, str(tile[1:, 1:])

    inside, after = run(kernel, A)
    assert "traced once for all its iterations" in inside
    assert after.endswith("[[32]]")
