"""The idioms in which front ends such as torch-mlir write linalg."""

import numpy as np
import pytest
from linalg_support import converted, run_linalg
from support import F32, assert_same, refused, small_integers

MATRIX, ROW = "affine_map<(i, j) -> (i, j)>", "affine_map<(i, j) -> (i)>"


def folding_rows(*maps):
    kinds = 'iterator_types = ["parallel", "reduction"]'
    return f"linalg.generic {{indexing_maps = [{', '.join(maps)}], {kinds}}}"


def narrowed(value):
    return f"""%empty = tensor.empty() : tensor<3xi32>
      %narrow = linalg.copy ins({value} : tensor<3xi64>) outs(%empty : tensor<3xi32>)"""


def arg_max(result, type):
    return f"""func.func @f(%x: tensor<3x600xf32>) -> tensor<3x{type}> {{
      %low = arith.constant dense<0xFF800000> : tensor<3xf32>
      %none = tensor.empty() : tensor<3xi64>
      %best:2 = {folding_rows(MATRIX, ROW, ROW)}
          ins(%x : tensor<3x600xf32>) outs(%low, %none : tensor<3xf32>, tensor<3xi64>) {{
      ^bb0(%a: f32, %most: f32, %where: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        %max = arith.maximumf %a, %most : f32
        %wins = arith.cmpf ogt, %a, %most : f32
        %place = arith.select %wins, %here, %where : i64
        linalg.yield %max, %place : f32, i64
      }} -> (tensor<3xf32>, tensor<3xi64>)
      {narrowed("%best#1")}
      return {result} : tensor<3x{type}> }}"""


def test_an_arg_max_keeps_the_meaning_of_its_body():
    x = small_integers((3, 600)) * F32([[1], [2], [3]])
    x[1, 550], x[2, 300], x[2, 400] = 99, np.nan, 99  # this body stops searching at a NaN
    assert_same(*run_linalg(arg_max("%best#0", "f32"), x), x.max(1))
    want = np.int32([x[0].argmax(), 550, x[2, :300].argmax()])
    assert_same(*run_linalg(text := arg_max("%narrow", "i32"), x), want)
    last = np.int32([599 - x[0, ::-1].argmax(), 550, 299 - x[2, 299::-1].argmax()])
    assert_same(*run_linalg(text.replace("ogt", "oge"), x), last)
    with refused("unsupported", "f.mlir:4: .* this reduction"):
        converted(text.replace("ogt", "one"))


def test_a_running_sum_is_a_scan():
    text = f"""func.func @f(%x: memref<3x5xf32>, %sums: memref<3xf32>, %y: memref<3x5xf32>) {{
      {folding_rows(MATRIX, ROW, MATRIX)}
          ins(%x : memref<3x5xf32>) outs(%sums, %y : memref<3xf32>, memref<3x5xf32>) {{
      ^bb0(%a: f32, %sum: f32, %unused: f32):
        %r = arith.addf %a, %sum : f32
        linalg.yield %r, %r : f32, f32
      }}
      return }}"""
    x, start = small_integers((3, 5)), F32([1, 2, 3])
    sums, y = run_linalg(text, x, start, x.copy())
    assert_same(y, x.cumsum(1) + start[:, None])
    assert_same(sums, y[:, -1])
    with refused("unsupported", "follows a reduction"):
        converted(text.replace("%r, %r", "%r, %sum"))


def count_below(limits="[5, -1, 1000]", counted="%below : i1"):
    return f"""func.func @f(%x: tensor<3x600xi32>) -> tensor<3xi32> {{
      %limits = arith.constant dense<{limits}> : tensor<3xi64>
      %zero = arith.constant dense<0> : tensor<3xi64>
      %counts = {folding_rows(MATRIX, ROW, ROW)}
          ins(%x, %limits : tensor<3x600xi32>, tensor<3xi64>) outs(%zero : tensor<3xi64>) {{
      ^bb0(%a: i32, %limit: i64, %count: i64):
        %wide = arith.extsi %a : i32 to i64
        %below = arith.cmpi slt, %wide, %limit : i64
        %minus = arith.extsi %below : i1 to i32
        %one = arith.extui {counted} to i64
        %step = arith.muli %one, %limit : i64
        %r = arith.addi %step, %count : i64
        linalg.yield %r : i64
      }} -> tensor<3xi64>
      {narrowed("%counts")}
      return %narrow : tensor<3xi32> }}"""


def test_tensors_of_i64_inside_a_function():
    x, limits = np.arange(-900, 900, dtype=np.int32).reshape(600, 3).T, np.int32([5, -1, 1000])
    want = (x < limits[:, None]).sum(1, np.int32) * limits
    assert_same(*run_linalg(count_below(), x), want)


def test_what_needs_more_than_32_bits_is_an_error():
    with refused("unsupported", "the constant.* more than 32 bits"):
        converted(count_below(limits="[0, 1, 2147483648]"))
    zeros, large = np.zeros((3, 600), np.int32), count_below(limits="[0, 1, 100000000]")
    assert_same(*run_linalg(large, zeros + 2 * 10**8), np.int32([0, 0, 0]))
    for text in (large, count_below(counted="%minus : i32")):
        with refused("out-of-bounds", "32 bits"):
            run_linalg(text, zeros)


WEIGHTS = """func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = arith.constant dense_resource<weights> : tensor<2xf32>
  %y = linalg.add ins(%x, %w : tensor<2xf32>, tensor<2xf32>) outs(%x : tensor<2xf32>)
  return %y : tensor<2xf32> }"""
BUFFERIZED = """memref.global "private" constant @w : memref<2xf32> = dense_resource<weights>
func.func @f(%x: memref<2xf32>) {
  %w = memref.get_global @w : memref<2xf32>
  linalg.add ins(%x, %w : memref<2xf32>, memref<2xf32>) outs(%x : memref<2xf32>)
  return }"""


@pytest.mark.parametrize("text", [WEIGHTS, BUFFERIZED], ids=["tensor", "memref"])
def test_each_file_has_its_own_resources(text):
    for weights in F32([[1, 2], [-3, 0.5]]):
        blob = f'weights: "0x04000000{weights.tobytes().hex()}"'
        file = f"{text}\n{{-# dialect_resources: {{ builtin: {{ {blob} }} }} #-}}"
        assert_same(*run_linalg(file, F32([10, 20])), F32([10, 20]) + weights)
    with refused("invalid-ir", "do not have the data"):
        converted(text)
