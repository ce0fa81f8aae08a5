"""Functions of JAX, and files of StableHLO, through the bundles and against JAX."""

import re

import numpy as np
import pytest
from support import CHIPS, F32, line_of, normal, refused

import neuron_mlir
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing import stablehlo
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.passes.stablehlo import elementwise, ops
from neuron_mlir.tools import run

jax = pytest.importorskip("jax")
cases = pytest.importorskip("jax_cases")


def assert_close(got, want, name=""):
    assert got.dtype == want.dtype, name
    error = 1e-4 * (want.dtype == F32)
    np.testing.assert_allclose(
        got.astype(float), np.asarray(want, float), error, error, err_msg=name
    )


def test_every_op_agrees_with_jax():
    used = set()
    for seed, family in enumerate(cases.FAMILIES):
        calls = list(family(cases.Draw(seed)))
        inputs = [given for _, _, *given in calls]

        def together(inputs, calls=calls):
            return [f(*given) for (_, f, *_), given in zip(calls, inputs, strict=True)]

        lowered = jax.jit(together).lower(inputs)
        used |= set(re.findall(r'"(\w+\.\w+)"\(', stablehlo.generic_text(lowered.compiler_ir())))
        program = neuron_mlir.compile(
            neuron_mlir.from_jax(together, (inputs,), arch=CHIPS[seed % 3])
        )
        results = iter(program.run(*map(np.asarray, jax.tree.leaves(inputs)), check=True))
        for (name, *_), wanted in zip(calls, lowered.compile()(inputs), strict=True):
            for want in jax.tree.leaves(wanted):
                assert_close(next(results), want, name)
    unused = {*elementwise.OPS, *ops.OPS} - used
    assert unused <= set(re.findall(r"\w+\.\w+", OF_OTHERS))


OF_OTHERS = """sdy.mesh @mesh = <["x"=1]>
func.func @main(%x: tensor<2x2xf32>, %c: tensor<i1>)
    -> (tensor<3x2x2xf32>, tensor<i32>, tensor<2x2xi1>) {
  %d = stablehlo.dot %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %e = "stablehlo.if"(%c) ({
    %t = stablehlo.tan %d : tensor<2x2xf32>
    stablehlo.return %t : tensor<2x2xf32>
  }, {
    %t = chlo.tan %x : tensor<2x2xf32> -> tensor<2x2xf32>
    stablehlo.return %t : tensor<2x2xf32>
  }) : (tensor<i1>) -> tensor<2x2xf32>
  %l = stablehlo.logistic %e : tensor<2x2xf32>
  %m = sdy.sharding_constraint %l <@mesh, [{}, {}]> : tensor<2x2xf32>
  %s = stablehlo.custom_call @Sharding(%m) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %b = stablehlo.broadcast %s, sizes = [3] : (tensor<2x2xf32>) -> tensor<3x2x2xf32>
  %n = stablehlo.get_dimension_size %b, dim = 0 : (tensor<3x2x2xf32>) -> tensor<i32>
  %i = chlo.is_inf %x : tensor<2x2xf32> -> tensor<2x2xi1>
  return %b, %n, %i : tensor<3x2x2xf32>, tensor<i32>, tensor<2x2xi1>
}"""


def test_the_ops_that_only_other_front_ends_print():
    program = neuron_mlir.compile(read_module(make_context(), OF_OTHERS.encode(), "f.mlir"))
    x = normal((2, 2)) / 4
    for flag, want in ((True, x @ x), (False, x)):
        spread, count, is_infinite = program.run(x, np.array(flag))
        assert_close(spread, np.stack([1 / (1 + np.exp(-np.tan(want)))] * 3))
        assert count == 3 and not is_infinite.any()


def layer(weights, x):
    return {"y": jax.nn.gelu(x @ weights["w"] + weights["b"]), "unused": None}


ARGUMENTS = {"w": normal((40, 30)), "b": normal((30,)), "spare": normal((1,))}, normal((7, 40))


def test_trees_become_their_leaves_and_shapes_are_enough():
    shapes = jax.eval_shape(lambda *trees: trees, *ARGUMENTS)
    program = neuron_mlir.compile(neuron_mlir.from_jax(layer, shapes))
    assert_close(program.run(*jax.tree.leaves(ARGUMENTS)), layer(*ARGUMENTS)["y"])
    assert {line["line"] for line in program.estimate().as_dict()["lines"]} >= {
        line_of(layer, "gelu")
    }


def test_a_program_takes_the_numbers_that_jax_takes():
    args = np.arange(4.0), np.array([3, 1]), 2.0
    program = neuron_mlir.compile(neuron_mlir.from_jax(lambda x, i, scale: x[i] * scale, args))
    assert program.run(*args).tolist() == [6, 2]
    with refused("unsupported", "key_data"):
        neuron_mlir.from_jax(jax.random.uniform, (jax.random.key(0),))


def test_neuron_run_takes_the_usual_printed_form(tmp_path, capsys):
    text = jax.jit(layer, keep_unused=True).lower(*ARGUMENTS).as_text()
    (file := tmp_path / "layer.mlir").write_text(text)
    np.savez(inputs := tmp_path / "in.npz", *jax.tree.leaves(ARGUMENTS))
    np.save(want := tmp_path / "want.npy", layer(*ARGUMENTS)["y"])
    assert run.main([str(file), "-i", str(inputs), "--expect", str(want), "--atol", "1e-4"]) == 0
    assert "1 array matches" in capsys.readouterr().out


def test_faults_in_the_usual_form_have_their_lines(monkeypatch):
    with refused("syntax", "f.mlir:4: "):
        read_module(make_context(), OF_OTHERS.replace("dot %x,", "dot %y,").encode(), "f.mlir")
    monkeypatch.setattr(stablehlo, "find_spec", lambda name: None)
    with refused("syntax", "f.mlir:1: .*pip install jax"):
        read_module(make_context(), OF_OTHERS.encode(), "f.mlir")


def test_an_op_that_we_lack_is_named_at_its_line():
    def factor(x):
        return jax.numpy.linalg.cholesky(x)

    with refused("unsupported", f"test_from_jax.py:{line_of(factor, 'cholesky')}: .*potrf"):
        neuron_mlir.from_jax(factor, (np.eye(3, dtype=F32),))


def test_weights_do_not_go_through_text(monkeypatch):
    weights, sizes, print_ = normal((300, 300)), [], stablehlo.generic_text
    spy = "neuron_mlir.frameworks.jax_import.generic_text"
    monkeypatch.setattr(spy, lambda module: sizes.append(len(text := print_(module))) or text)
    module = neuron_mlir.from_jax(lambda x: x @ weights, (weights[:2],))
    assert_close(neuron_mlir.compile(module).run(weights[:2]), weights[:2] @ weights)
    assert 0 < sum(sizes) < weights.size
