"""Printing IR as NKI Python, and tracing that again, changes nothing."""

import ast
import io
import runpy

import ml_dtypes
import nki
import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from linalg_support import converted
from support import BF16, ROOT, assert_same, in_hbm, normal, small_integers, stored, tile

import neuron_mlir
from neuron_mlir import dialects
from neuron_mlir.dialects.neuron import Ref, buffer_of
from neuron_mlir.dialects.neuron.cores import only_program, programs_of
from neuron_mlir.dialects.neuron.kernels import arch_of
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.nki import kernel as front_end
from neuron_mlir.nki import ranks
from neuron_mlir.numerics.casts import numpy_dtype
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.passes.nki.python import NkiPythonTarget

NKI = dialects.all_dialects()["nki"]()


def printed(module):
    NkiPythonTarget().emit(make_context(), module, source := io.StringIO())
    return source.getvalue()


def traced_again(module):
    cores = only_program(module)
    exec(printed(module), space := {})
    (kernel,) = (value for value in space.values() if isinstance(value, front_end.Kernel))
    arrays = [np.empty(b.shape, numpy_dtype(b.dtype)) for b in map(buffer_of, cores[0].args)]
    return neuron_mlir.trace(kernel[len(cores)], arrays, arch=arch_of(module).name)


@pytest.fixture
def both_ways(monkeypatch):
    """Every call of a kernel also runs its printed form, which must leave the same bits."""
    launch, sources = front_end.launch, []

    def outcome(hbm):
        return [(a.dtype, a.shape, a.tobytes()) for a in hbm.outputs().values()], [*hbm.printed()]

    def twice(module, arrays, named, **options):
        sources.append(printed(module))
        again = launch(traced_again(module), [array.copy() for array in arrays], named)
        hbm = launch(module, arrays, named)
        assert outcome(hbm) == outcome(again)
        return hbm

    def traced_twice(*args, **options):
        module, arrays = front_end.traced(*args, **options)
        sources.append(printed(module))
        return traced_again(module), arrays

    def ranks_twice(*args, **options):
        with monkeypatch.context() as patch:
            patch.setattr(ranks, "traced", traced_twice)
            again = ranks.simulate_ranks(*args, **options)
        np.testing.assert_equal(results := ranks.simulate_ranks(*args, **options), again)
        return results

    monkeypatch.setattr(front_end, "launch", twice)
    monkeypatch.setattr(neuron_mlir, "simulate_ranks", ranks_twice)
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn3")
    return sources


EXAMPLES = [p for p in sorted((ROOT / "examples").glob("*.py")) if "@nki.jit" in p.read_text()]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples(example, both_ways):
    runpy.run_path(str(example), run_name="__main__")
    assert both_ways


@pytest.mark.parametrize("name", ["mlp", "attention"])
def test_the_linalg_examples(name):
    path = ROOT / f"examples/linalg/{name}.mlir"
    module = converted(path.read_text())
    buffers = map(buffer_of, only_program(module)[0].args)
    arrays = [normal(buffer.shape, numpy_dtype(buffer.dtype)) for buffer in buffers]
    results = (neuron_mlir.compile(m).run(*arrays) for m in (module, traced_again(module)))
    assert_same(*results)


def instructions(module):
    return [op for op in module.walk() if op.dialect_name() == "nki"]


def meaning(part):
    return part.tile if isinstance(part, Ref) else str(part).replace("_gen3", "")


def test_every_op_keeps_its_operands_and_properties():
    """The dialect's own tests show each op with its settings."""
    missing = {op for op in NKI.operations if not op.STATE or "share" not in op.STATE[0].name()}
    for path in sorted((ROOT / "test/lit/dialects").glob("*.mlir")):
        if "invalid" in path.name or "loops" in path.name:  # loops have a test of their own
            continue
        text = path.read_text().replace(", first_index = 512", "")  # the compiler's own
        for kernel, *others in programs_of(read_module(make_context(), text.encode(), path.name)):
            if others or not instructions(kernel):
                continue
            module = type(kernel.parent_op())([kernel.clone()], kernel.parent_op().attributes)
            for old, new in zip(
                instructions(module), instructions(traced_again(module)), strict=True
            ):
                assert type(new) is type(old)
                for name in old.parts().keys() - {"registers", "sbuf_shape", "psum_shape"}:
                    assert meaning(new.parts()[name]) == meaning(old.parts()[name]), (old, name)
                missing.discard(type(old))
    assert not missing


def test_loops_registers_and_dynamic_views(both_ways):
    @nki.jit
    def kernel(x, counts):
        out, n = nl.zeros(x.shape, x.dtype, nl.shared_hbm), nl.load(counts)
        nisa.register_load(stop := nisa.register_alloc(), n[0:1, 0:1])
        for i in nl.dynamic_range(1, stop, 2):
            for j in nl.dynamic_range(2):
                nl.store(out[i, j], nl.exp(nl.load(x[i][nl.ds(n[0:1, 1:2], 1)])))
        total = nl.zeros((1, 8), nl.float32)
        while stop:
            nisa.tensor_tensor(total, total, nl.load(x[0, 0:1])[:, nl.ds(stop, 8)], nl.add)
            nisa.tensor_scalar(n[0:1, 0:1], n[0:1, 0:1], nl.subtract, 1)
            nisa.register_load(stop, n[0:1, 0:1])
        return out, stored(total)

    out, _ = kernel(x := normal((6, 2, 16)), np.array([[5, 1]], np.int32))
    np.testing.assert_array_equal(out[3, 0], np.exp(x[3, 1]))
    assert "nl.fori_loop" in both_ways[0] and "nl.while_loop" in both_ways[0]


def test_indices_constants_prints_and_nested_results(both_ways, capsys):
    @nki.jit
    def kernel(table, rows):
        index = nl.load(rows)
        picked = tile(32, 8)
        source = table.ap([[16, 32], [1, 8]], 4, vector_offset=index, indirect_dim=0)
        nisa.dma_copy(picked, source, oob_mode=nisa.oob_mode.skip)
        columns = nl.load(nl.shared_constant(np.arange(32, dtype=np.uint16).reshape(32, 1) % 7))
        nisa.tensor_copy(some := tile(32, 4), picked[:, 1:].indirect(columns, 4))
        nl.device_print('some "x"\n', some[0:1])
        scale = nl.load(nl.shared_constant(normal((32, 32), BF16)))
        eye = nl.add(nl.shared_identity_matrix(32, nl.bfloat16), scale)
        return {"a": [stored(some)[::2], None], 3: (stored(eye),), "b": float("inf")}

    result = kernel(normal((50, 16)), np.arange(32, dtype=np.int32)[::-1].reshape(32, 1))
    assert "3: (" in both_ways[0] and "None], 3" in both_ways[0] and result["b"] == np.inf


def test_two_cores(both_ways):
    @nki.jit
    def kernel(x):
        me, between, out = (
            nl.program_id(0),
            *(nl.ndarray(x.shape, x.dtype, "shared_hbm") for _ in "ab"),
        )
        nisa.sendrecv(nl.load(x[me]), theirs := tile(4, 8), 1 - me, 1 - me, 0)
        nl.store(between[me], nl.multiply(theirs, me + 2))
        nisa.core_barrier(between, (0, 1))
        nl.store(out[me], nl.load(between[1 - me]))
        return out

    x = small_integers((2, 4, 8))
    np.testing.assert_array_equal(kernel[2](x), x * np.float32([3, 2]).reshape(2, 1, 1))
    assert "launched as kernel[2]" in both_ways[0]


def test_ranks(both_ways):
    def kernel(x):
        own = x.ap([[1, 3]], scalar_offset=ncc.rank_id())
        first, second = in_hbm(own), in_hbm(own)
        ncc.all_reduce([first, second], [first, second], ncc.ReplicaGroup([[0, 1]]), nl.add)
        return in_hbm(second)

    x = small_integers((2, 3))
    for out in neuron_mlir.simulate_ranks(kernel, [(x,), (x,)]):
        assert_same(out, x.sum(0))
    assert both_ways[0].count("ncc.all_reduce") == 1 and "register_move" not in both_ways[0]
    assert both_ways[0].count("name=") == 2  # the vendor needs a collective's tensors named


@pytest.mark.parametrize(
    "name",
    ['"); raise SystemExit #', "x\nimport os", "'''\"\"\"\\", "nl", "float", "if", "9", "é\0"],
)
def test_names_stay_text(name):
    def kernel(**arrays):
        nisa.dma_copy(named := nl.ndarray((1, 4), nl.float32, name=name), arrays[name])
        nisa.tensor_scalar(named, named, nl.minimum, float("inf"))
        nl.device_print(name, named)
        return {name: stored(named)}

    kernel.__name__, kernel.__code__ = name, kernel.__code__.replace(co_filename=name.strip("\0"))
    module = neuron_mlir.trace(kernel, (), {name: (x := normal((1, 4)))})
    kinds = [type(node) for node in ast.parse(printed(module)).body]
    assert kinds == [ast.Import] * 3 + [ast.FunctionDef]
    again = traced_again(module)
    assert name in [op.label.data for op in again.walk() if getattr(op, "label", None)]
    np.testing.assert_array_equal(neuron_mlir.compile(again).run(x)[name], x)


def test_a_dtype_that_nki_language_has_no_name_for():
    x = small_integers((8, 16), ml_dtypes.float8_e3m4)
    module = neuron_mlir.trace(lambda x: stored(nl.load(x)), [x])
    assert_same(neuron_mlir.compile(traced_again(module)).run(x), x)
