"""The work of a chain of ops grows as its length does, and a splat stays one number."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest
from linalg_support import Function, converted, typed
from support import F32, assert_same, refused, small_integers

import neuron_mlir
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module


def window(f, x, starts, shape):
    (row, column), (rows, columns) = starts, shape
    text = f"tensor.extract_slice {x.name}{list(starts)} {list(shape)} [1, 1] : {x.type} to RESULT"
    return f.op(text, x.array[row : row + rows, column : column + columns])


def added(f, x, y):
    return f.named("add", [x, y], x.array + y.array)


def pooled(f, x):
    """The maximum of each 3 x 3 window."""
    want = np.lib.stride_tricks.sliding_window_view(x.array, (3, 3)).max((2, 3))
    maps = [f"affine_map<(i, j, a, b) -> ({walk})>" for walk in ("i + a, j + b", "a, b", "i, j")]
    inputs, init = [x, f.empty(np.zeros((3, 3), F32))], f.constant(-1e9, want)
    text = f"""linalg.generic {{indexing_maps = [{", ".join(maps)}],
        iterator_types = ["parallel", "parallel", "reduction", "reduction"]}}
        ins({typed(inputs)}) outs({typed([init])}) {{
      ^bb0(%a: f32, %b: f32, %out: f32):
        %r = arith.maximumf %a, %out : f32
        linalg.yield %r : f32
      }} -> RESULT"""
    return f.op(text, want)


def shifted(f, x):
    shape = [n - 1 for n in x.array.shape]
    return added(f, window(f, x, (0, 1), shape), window(f, x, (1, 0), shape))


def mirrored(f, x):
    flipped = f.named("transpose", [x], x.array.T, rest="permutation = [1, 0]")
    return added(f, shifted(f, x), window(f, flipped, (0, 0), [n - 1 for n in x.array.shape]))


def centred(f, x):
    """Less the maximum of each row, and then that of each column."""
    for kept, axis in (("i", 1), ("j", 0)):
        peaks = x.array.max(axis, keepdims=True)
        start, body = f.constant(-1e9, peaks.ravel()), "%r = arith.maximumf %a, %out : f32"
        peak = f.generic(f"ij->{kept}", [x], body, peaks.ravel(), start)
        x = f.generic(f"ij,{kept}->ij", [x, peak], "%r = arith.subf %a, %b : f32", x.array - peaks)
    return x


def reshaped(f, x):
    line = f.op(f"tensor.collapse_shape {x.name} [[0, 1]] : {x.type} into RESULT", x.array.ravel())
    shape = f"output_shape {list(x.array.shape)}"
    same = f.op(
        f"tensor.expand_shape {line.name} [[0, 1]] {shape} : {line.type} into RESULT", x.array
    )
    return added(f, x, same)


def inserted(f, piece, x, row):
    want = x.array.copy()
    want[row] = piece.array
    place = f"[{row}, 0] {list(piece.array.shape)} [1, 1] : {piece.type} into RESULT"
    return f.op(f"tensor.insert_slice {piece.name} into {x.name}{place}", want)


def patched(f, x):
    """The next row is replaced by the sum of the two before it."""
    row, shape = sum("insert_slice" in line for line in f.lines) + 2, (1, x.array.shape[1])
    return inserted(f, added(f, *(window(f, x, (row - n, 0), shape) for n in (1, 2))), x, row)


LAYERS = [patched, pooled, shifted, mirrored, centred, reshaped, lambda f, x: added(f, x, x)]


def stacked(layer, depth, size):
    f = Function()
    x = f.argument(small_integers((size, size)))
    for _ in range(depth):
        x = layer(f, x)
    return f, x


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("size", [120, 250])
def test_each_layer_costs_the_same(layer, size):
    counts = []
    for depth in (4, 8, 16):
        f, x = stacked(layer, depth, size)
        counts.append(sum(isinstance(op, nki.NkiOp) for op in converted(f.text([x])).walk()))
    assert counts[2] - counts[1] <= 2.5 * (counts[1] - counts[0])


@pytest.mark.parametrize("layer", LAYERS)
def test_stored_layers_give_the_same_numbers(layer):
    f, x = stacked(layer, 9, 150)
    assert_same(*f.run(x), x.array)


def test_a_chain_that_is_read_at_every_link():
    def count(length):
        f = Function()
        links = [f.argument(small_integers((8, 200)))]
        for _ in range(length):
            links.append(added(f, links[-1], links[0]))
        total = window(f, links[-1], (0, 0), (8, 120))
        for start, link in enumerate(reversed(links)):
            total = added(f, total, window(f, link, (0, start), (8, 120)))
        assert_same(*f.run(total), total.array)
        return sum(isinstance(op, nki.NkiOp) for op in converted(f.text([total])).walk())

    assert count(80) <= 2.2 * count(40)


def test_an_empty_tensor_is_filled_from_its_own_rows():
    f = Function()
    row, x = f.argument(small_integers((1, 9))), f.empty(np.zeros((8, 9), F32))
    for number in range(8):
        piece = added(f, row, window(f, x, (number - 2, 0), (1, 9))) if number > 1 else row
        x = inserted(f, piece, x, number)
    assert_same(*f.run(x), x.array)


def test_a_large_splat_is_filled_in():
    f = Function()
    x = f.argument(small_integers((300, 300)))
    want = f.named("mul", [x, f.constant(-2.5, x.array)], x.array * -2.5)
    assert_same(*f.run(want), want.array)


def test_a_splat_is_one_element_of_a_stored_program(tmp_path):
    text = """func.func @k(%out: memref<2x8xf32>) {
      %c = neuron.constant splat "00002040" : memref<1024x1024xf32, "hbm">
      nki.dma_copy %out, %c[1000:1002, 8:16]
      return }"""
    module = read_module(make_context(), text.encode(), "k.mlir")
    neuron_mlir.compile(module).save(path := tmp_path / "k.nprog")
    with zipfile.ZipFile(path) as archive:
        assert sum(member.file_size for member in archive.infolist()) < 10_000
    neuron_mlir.load(path).run(out := np.zeros((2, 8), F32))
    assert (out == 2.5).all()


@pytest.mark.parametrize(
    ("shape", "words"), [("100000x100000", "bytes of"), ("1000000000x2", "at least")]
)
def test_a_huge_tensor_is_refused_at_once(shape, words):
    type = f"tensor<{shape}xf32>"
    text = f"""func.func @f(%x: {type}) -> {type} {{
      %k = arith.constant dense<3.0> : {type}
      %y = linalg.div ins(%x, %k : {type}, {type}) outs(%k : {type}) -> {type}
      return %y : {type} }}"""
    with refused("limit", words):
        converted(text)


def test_an_infinity_that_xdsl_has_misread_is_refused():
    f = Function()
    x = f.argument(small_integers((2, 2)))
    text = f.text([added(f, x, f.op("arith.constant dense<0xFF800000> : RESULT", x.array))])
    code = f"""if True:
        import neuron_mlir, xdsl.context, xdsl.parser
        from xdsl.dialects import arith, builtin, func, linalg, tensor
        ctx = xdsl.context.Context()
        for dialect in (arith.Arith, builtin.Builtin, func.Func, linalg.Linalg, tensor.Tensor):
            ctx.load_dialect(dialect)
        neuron_mlir.compile(xdsl.parser.Parser(ctx, {text!r}).parse_module())"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "4286578688, which may be a misread infinity" in run.stderr
