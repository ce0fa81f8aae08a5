"""`depends_on`, `no_reorder` and `with_schedule` reach the IR, and the waits of the bundles."""

import io
import runpy

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import line_of, normal, refused, run, stored, tile

import neuron_mlir
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.machine import dma
from neuron_mlir.machine.execution import Execution
from neuron_mlir.passes.nki.python import NkiPythonTarget

X = normal((64, 512))


@pytest.fixture
def history(monkeypatch):
    """Runs a kernel, and says of two lines whether the first was over before the second began."""
    events, issue, finish = [], Execution._start, Execution._finish

    def line(core, engine, index):
        return [each.line for each in core.core.program.source(engine.type, index)[:1]]

    def on_start(self, engine, index, step):
        opcode = step.instruction.opcode
        if opcode.slots or opcode in dma.STARTERS:
            events.extend(("start", n) for n in line(self, engine, index))
        return issue(self, engine, index, step)

    def on_finish(self, work):
        finish(self, work)
        events.extend(("end", n) for n in line(self, work.engine, work.index))

    monkeypatch.setattr(Execution, "_start", on_start)
    monkeypatch.setattr(Execution, "_finish", on_finish)

    def always_ordered(kernel, first, second):
        lines, orders = [line_of(kernel.func, text) for text in (first, second)], []
        for seed in range(12):
            events.clear()
            run(kernel, X, schedule=seed)
            end = max(n for n, event in enumerate(events) if event == ("end", lines[0]))
            orders.append(end < events.index(("start", lines[1])))
        return all(orders)

    return always_ordered


@nki.jit
def named(x):
    t, a, b, c = nl.load(x), tile(64, 512), tile(64, 512), tile(64, 512)
    nisa.activation(a, nl.exp, t, name="exp")
    nisa.reciprocal(b, t, "recip")
    nisa.activation(c, nl.tanh, t, name="tanh")
    nisa.tensor_tensor(a, a, b, nl.add, name="sum")
    return stored(a), stored(c)


@pytest.mark.parametrize(
    ("waiter", "awaited"), [("recip", "exp"), ("exp", "recip"), ("exp", "tanh"), ("tanh", "sum")]
)
def test_with_schedule(waiter, awaited, history):
    scheduled = named.with_schedule([(waiter, [awaited])])
    assert not history(named, f'"{awaited}"', f'"{waiter}"')
    assert history(scheduled, f'"{awaited}"', f'"{waiter}"')
    np.testing.assert_allclose(scheduled[1](X)[1], np.tanh(X), rtol=1e-6)


def test_depends_on_holds_a_load_back_and_survives_a_transpose(history):
    @nki.jit
    def kernel(x):
        flipped = nisa.nc_transpose(psum := tile(64, 64, buffer=nl.psum), nl.load(x[:, :64]))
        nisa.dma_copy(late := tile(64, 512), x).depends_on(flipped)
        return stored(psum), stored(late)

    assert history(kernel, "nc_transpose", "depends_on")
    assert "after = [0]" in str(neuron_mlir.trace(kernel, (X,)))


def test_no_reorder_covers_the_functions_that_it_calls(history):
    @nki.jit
    def kernel(x):
        def second():
            nisa.memset(tile(64, 512), 1.0, engine=nisa.gpsimd_engine)

        t = nl.load(x)
        with nl.no_reorder():
            nisa.activation(t, nl.exp, t)
            second()
        return stored(t)

    assert history(kernel, "nl.exp", "memset")


@pytest.mark.parametrize(
    ("edges", "code", "text"),
    [
        ([("exp", "sum")], "bad-ordering", "cannot run before it"),
        ([("exp", "tanh"), ("tanh", "exp")], "bad-ordering", "cannot run before it"),
        ([("exp", "exp")], "bad-ordering", "cannot run before it"),
        ([("exp", "recp")], "bad-ordering", "did you mean recip"),
        (["exp", "sum"], "bad-argument", "list of pairs"),
    ],
)
def test_refusals(edges, code, text):
    with refused(code, text):
        named.with_schedule(edges)(X)


def test_a_name_must_be_of_one_instruction():
    def kernel():
        for name in ("a", "a", "b"):
            nisa.memset(tile(1, 1), 0.0, name=name)

    with refused("bad-ordering", "2 instructions"):
        nki.jit(kernel).with_schedule([("b", "a")])()


@pytest.mark.filterwarnings("error")
def test_an_ordering_may_enter_a_loop_but_not_leave_one():
    def kernel(leaves):
        t = nl.ndarray((1, 1), nl.float32)
        before = nisa.memset(t, 0.0)
        for _ in nl.dynamic_range(2):
            inside = nisa.memset(t, 1.0).depends_on(before)
        nisa.memset(t, 2.0).depends_on(inside if leaves else before)

    run(kernel, False)
    with pytest.warns(neuron_mlir.KernelWarning, match="out of a dynamic loop"):
        run(kernel, True)


def test_printed_python_keeps_the_orderings(tmp_path):
    scheduled = named.with_schedule([("exp", "recip"), ("sum", "tanh")])
    NkiPythonTarget().emit(
        make_context(), neuron_mlir.trace(scheduled, (X,)), text := io.StringIO()
    )
    (path := tmp_path / "printed.py").write_text(text.getvalue())
    again = neuron_mlir.trace(runpy.run_path(str(path))["named"], (X,))
    waits = [op.name for op in again.walk() if "after" in op.properties]
    assert waits == ["nki.activation", "nki.tensor_tensor"]
