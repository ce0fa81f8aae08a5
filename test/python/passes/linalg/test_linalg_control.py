"""Calls, branches, loops and computed places, as front ends print them."""

import numpy as np
import pytest
from linalg_support import converted, run_linalg
from support import F32, assert_same, refused, small_integers

import neuron_mlir
from neuron_mlir.dialects.neuron import LoopOp

X, T, ROW = small_integers((150, 6)), "tensor<150x6xf32>", "tensor<1x6xf32>"
DOUBLE = f"""func.func private @double(%a: {T}) -> {T} {{
  %b = linalg.add ins(%a, %a : {T}, {T}) outs(%a : {T}) -> {T}
  return %b : {T} }}"""


def function(body, result=T):
    return f"""{DOUBLE}
    func.func @f(%x: {T}, %n: i32) -> {result} {{
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %c3 = arith.constant 3 : i32
      %at = arith.index_cast %n : i32 to index
      %none = func.call @double(%x) : ({T}) -> {T}
      {body}
      return %r : {result} }}"""


def run(body, n, result=T):
    return run_linalg(function(body, result), X, np.array(n, np.int32))[0]


def counted(stop):
    return f"""%r = scf.for %i = %c0 to {stop} step %c1 iter_args(%y = %x) -> ({T}) : i32 {{
      %z = func.call @double(%y) : ({T}) -> {T}
      %j = arith.index_cast %i : i32 to index
      %row = tensor.extract_slice %none[%j, 0] [1, 6] [1, 1] : {T} to {ROW}
      %w = tensor.insert_slice %row into %z[%j, 0] [1, 6] [1, 1] : {ROW} into {T}
      scf.yield %w : {T} }}"""


@pytest.mark.parametrize(("stop", "n"), [("%c3", 3), ("%n", 3), ("%n", 0), ("%n", -2)])
def test_a_loop_unrolls_only_if_its_length_is_known(stop, n):
    want = X.copy()
    for i in range(n):
        want *= 2
        want[i] = 2 * X[i]
    assert_same(run(counted(stop), n), want)
    loops = [op for op in converted(function(counted(stop))).walk() if type(op) is LoopOp]
    assert len(loops) == (stop == "%n")


@pytest.mark.parametrize("n", [0, 149, 4000])
def test_a_branch_guards_its_slices_and_assertions(n):
    body = f"""%most = arith.constant 150 : i32
      %fits = arith.cmpi slt, %n, %most : i32
      %r = scf.if %fits -> ({ROW}) {{
        cf.assert %fits, "never"
        %row = tensor.extract_slice %x[%at, 0] [1, 6] [1, 1] : {T} to {ROW}
        scf.yield %row : {ROW}
      }} else {{
        %ones = arith.constant dense<1.0> : {ROW}
        scf.yield %ones : {ROW} }}"""
    assert_same(run(body, n, ROW), X[n : n + 1] if n < 150 else np.ones((1, 6), F32))


def test_an_assertion_stops_the_run():
    body = f"""%ok = arith.cmpi sgt, %n, %c0 : i32
      cf.assert %ok, "n must be positive"
      %r = func.call @double(%x) : ({T}) -> {T}"""
    assert_same(run(body, 1), 2 * X)
    with refused("assertion", "f.mlir:11: .*n must be positive"):
        run(body, 0)


@pytest.mark.parametrize("n", [0, 125])
def test_slices_with_steps_at_a_computed_place(n):
    part = "tensor<3x2xf32>"
    body = f"""%p = tensor.extract_slice %none[%at, 1] [3, 2] [4, 3] : {T} to {part}
      %r = tensor.insert_slice %p into %x[%at, 0] [3, 2] [2, 5] : {part} into {T}"""
    want = X.copy()
    want[n : n + 6 : 2, ::5] = 2 * X[n : n + 12 : 4, 1::3]
    assert_same(run(body, n), want)


def test_gather_and_scatter():
    picks, rows = "tensor<3x1xindex>", "tensor<3x6xf32>"
    body = f"""%from = arith.constant dense<[[140], [2], [2]]> : {picks}
      %seven = arith.constant 7 : index
      %zero = arith.constant 0 : index
      %to = tensor.from_elements %at, %seven, %zero : {picks}
      %g = tensor.gather %none[%from] gather_dims([0]) : ({T}, {picks}) -> {rows}
      %r = tensor.scatter %g into %x[%to] scatter_dims([0]) unique
        : ({rows}, {T}, {picks}) -> {T}"""
    want = X.copy()
    want[[149, 7, 0]] = 2 * X[[140, 2, 2]]
    assert_same(run(body, 149), want)


def test_a_map_that_divides_and_a_generated_tensor():
    body = f"""%g = tensor.generate {{
      ^bb0(%i: index, %j: index):
        %k = affine.apply affine_map<(i) -> (i mod 4)>(%i)
        %v = tensor.extract %x[%k, %j] : {T}
        tensor.yield %v : f32
      }} : {T}
      %r = linalg.generic {{iterator_types = ["parallel", "parallel"], indexing_maps = [
          affine_map<(i, j) -> (i floordiv 2, 5 - j)>, affine_map<(i, j) -> (i, j)>]}}
          ins(%g : {T}) outs(%x : {T}) {{
      ^bb0(%a: f32, %b: f32):
        linalg.yield %a : f32
      }} -> {T}"""
    assert_same(run(body, 0), X[np.arange(150) // 2 % 4, ::-1])


def test_recursion_is_refused():
    again = DOUBLE.replace("return", f"%c = func.call @double(%b) : ({T}) -> {T}\nreturn")
    with refused("unsupported", "calls itself"):
        converted(function(counted("%c3")).replace(DOUBLE, again))


def adding(element):
    type = f"tensor<2x{element}>"
    return converted(f"""func.func @f(%x: {type}) -> {type} {{
      %y = linalg.add ins(%x, %x : {type}, {type}) outs(%x : {type}) -> {type}
      return %y : {type} }}""")


def test_wide_and_unsigned_arrays_cross_the_boundary(tmp_path):
    neuron_mlir.compile(adding("i64")).save(path := tmp_path / "f.nprog")
    assert_same(neuron_mlir.load(path).run(np.array([-3, 9])), np.array([-6, 18]))
    with refused("bad-argument", "2147483648"):
        neuron_mlir.load(path).run(np.array([0, 2**31]))
    with refused("out-of-bounds", "f.mlir:2: .*32 bits"):
        neuron_mlir.load(path).run(np.array([0, 2**30]))
    assert_same(neuron_mlir.compile(adding("i8")).run(np.uint8([200, 1])), np.int8([-112, 2]))
    with pytest.warns(neuron_mlir.KernelWarning, match="narrowed") as caught:
        program = neuron_mlir.compile(adding("f64"))
    assert len(caught) == 1
    assert_same(program.run(np.array([0.1, 2])), np.float64(F32([0.2, 4])))
