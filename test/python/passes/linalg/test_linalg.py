"""Functions of linalg, through the bundles, against NumPy."""

import numpy as np
import pytest
from linalg_support import Function, converted, run_linalg, type_of
from support import BF16, F32, ROOT, assert_same, normal, refused, small_integers

import neuron_mlir
from neuron_mlir.arch import Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import AllocOp, buffer_of
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.parsing.reader import read_module
from neuron_mlir.tools import run

MLP, ATTENTION = (ROOT / f"examples/linalg/{name}.mlir" for name in ("mlp", "attention"))


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def test_neuron_run_takes_the_mlp(tmp_path, capsys):
    shapes = {"x": (300, 517), "w1": (517, 1000), "b1": (1000,), "w2": (1000, 517), "b2": (517,)}
    arrays = {name: normal(shape) for name, shape in shapes.items()}
    x, w1, b1, w2, b2 = (array.astype(np.float64) for array in arrays.values())
    np.savez(inputs := tmp_path / "in.npz", **arrays)
    np.save(want := tmp_path / "want.npy", np.maximum(x @ w1 + b1, 0) @ w2 + b2)
    assert run.main([str(MLP), "-i", str(inputs), "--expect", str(want), "--check-lowering"]) == 0
    assert "1 array matches" in capsys.readouterr().out


def test_compile_takes_the_attention():
    arrays = [normal((n, 517), BF16, seed) for seed, n in enumerate((300, 1000, 1000))]
    module = read_module(make_context(), ATTENTION.read_bytes(), ATTENTION.name)
    q, k, v = (array.astype(np.float64) for array in arrays)
    want = softmax(q @ k.T / np.sqrt(517)) @ v
    np.testing.assert_allclose(neuron_mlir.compile(module).run(*arrays), want, atol=2e-6)


@pytest.mark.parametrize("example", [MLP, ATTENTION], ids=["mlp", "attention"])
def test_nothing_is_computed_twice_or_sent_to_hbm(example):
    ops = list(converted(example.read_text()).walk())
    in_hbm = [op for op in ops if type(op) is AllocOp and buffer_of(op.result).memory is Memory.HBM]
    assert len(in_hbm) == 1
    shapes = (
        (op.ref("moving").shape, op.ref("dst").shape) for op in ops if type(op) is nki.MatmulOp
    )
    assert (
        sum(depth * rows * columns for (depth, _), (rows, columns) in shapes)
        == 2 * 300 * 517 * 1000
    )


@pytest.mark.parametrize(
    ("name", "spec"),
    {
        "matmul_transpose_a": "km,kn->mn",
        "matmul_transpose_b": "mk,nk->mn",
        "batch_matmul": "bmk,bkn->bmn",
        "batch_matmul_transpose_a": "bkm,bkn->bmn",
        "batch_matmul_transpose_b": "bmk,bnk->bmn",
        "batch_reduce_matmul": "bmk,bkn->mn",
        "mmt4d": "bcmk,dcnk->bdmn",
        "matvec": "mk,k->m",
        "vecmat": "k,kn->n",
        "batch_matvec": "bmk,bk->bm",
        "batch_vecmat": "bk,bkn->bn",
        "dot": "k,k->",
        "matmul indexing_maps = [affine_map<(m, n, k) -> (k)>, affine_map<(m, n, k) -> (n, k)>, "
        "affine_map<(m, n, k) -> (m, n)>]": "k,nk,m->mn",
    }.items(),
    ids=lambda text: text[:24],
)
def test_named_contractions(name, spec):
    sizes, f = {"b": 2, "c": 3, "d": 1, "m": 7, "n": 9, "k": 130}, Function()
    walks = spec.partition("->")[0].split(",")
    a, b, *ones = (small_integers([sizes[x] for x in w], BF16, i) for i, w in enumerate(walks))
    product = np.einsum(spec, a.astype(F32), b.astype(F32), *(np.ones(x.shape, F32) for x in ones))
    inputs, init = [f.argument(a), f.argument(b)], f.argument(small_integers(product.shape))
    want = f.named(name, inputs, product + init.array, init)
    assert_same(*f.run(want), want.array)


def test_integer_matmuls_are_exact(chip):
    f, rng = Function(), np.random.default_rng(0)
    a, b = (rng.integers(100, 128, shape, np.int8) for shape in ((3, 2100), (2100, 5)))
    wide = [rng.integers(-(2**31), 2**31, shape, np.int32) for shape in ((3, 37), (37, 5))]
    zero = f.constant(0, np.zeros((3, 5), np.int32))
    pairs = {
        "matmul": (a, b, a.astype(np.int32) @ b),
        "matmul {cast = #linalg.type_fn<cast_unsigned>}": (-a, b, (256 - a.astype(np.int32)) @ b),
        "matmul ": (*wide, wide[0] @ wide[1]),
    }
    wants = [f.named(n, [f.argument(x), f.argument(y)], z, zero) for n, (x, y, z) in pairs.items()]
    for got, want in zip(f.run(*wants, arch=chip), wants, strict=True):
        assert_same(got, want.array)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_softmax_along_any_axis_with_infinite_masks(axis, chip):
    f, x = Function(), normal((3, 40, 150))
    x[1, ::3, ::2] = -np.inf
    x[1, 0] = x[1, :, 0] = 0
    want = f.named(f"softmax dimension({axis})", [f.argument(x)], softmax(x, axis))
    np.testing.assert_allclose(*f.run(want, arch=chip), want.array, rtol=2e-6)


def test_a_convolution_is_a_generic_with_sums_for_indices():
    x, w = small_integers((21, 20, 24)), small_integers((3, 3, 24, 40))
    text = """
    func.func @f(%x: tensor<21x20x24xf32>, %w: tensor<3x3x24x40xf32>) -> tensor<10x18x40xf32> {
      %zero = arith.constant dense<0.0> : tensor<10x18x40xf32>
      %y = linalg.generic {indexing_maps = [
          affine_map<(h, w, f, i, j, c) -> (h * 2 + i, 19 - w - j, c)>,
          affine_map<(h, w, f, i, j, c) -> (i, j, c, f)>, affine_map<(h, w, f, i, j, c) -> (h, w, f)>],
          iterator_types = ["parallel", "parallel", "parallel", "reduction", "reduction", "reduction"]}
          ins(%x, %w : tensor<21x20x24xf32>, tensor<3x3x24x40xf32>) outs(%zero : tensor<10x18x40xf32>) {
      ^bb0(%a: f32, %b: f32, %sum: f32):
        %p = arith.mulf %a, %b : f32
        %r = arith.addf %sum, %p : f32
        linalg.yield %r : f32
      } -> tensor<10x18x40xf32>
      return %y : tensor<10x18x40xf32>
    }"""  # noqa: E501
    windows = np.lib.stride_tricks.sliding_window_view(x[:, ::-1], (3, 3), (0, 1))[::2]
    assert_same(*run_linalg(text, x, w), np.einsum("hwcij,ijcf->hwf", windows, w))


def on_memrefs(body, *arrays):
    arguments = [
        f"%{n}: {type_of(a.shape, kind='memref')}" for n, a in zip("abc", arrays, strict=False)
    ]
    text = f"func.func @f({', '.join(arguments)}) {{\n{body}\nreturn\n}}"
    scratch = [op for op in converted(text).walk() if type(op) is AllocOp]
    return run_linalg(text, *arrays), sum(
        buffer_of(op.result).memory is Memory.HBM for op in scratch
    )


SQUARE = "memref<200x200xf32>"


def test_an_argument_is_updated_in_place():
    a, b, c = (small_integers((200, 200), seed=seed) for seed in range(3))
    body = f"linalg.matmul ins(%a, %b : {SQUARE}, {SQUARE}) outs(%c : {SQUARE})"
    want, ((got,), scratch) = c + a @ b, on_memrefs(body, a, b, c)
    assert_same(got, want)
    assert scratch == 0


def test_an_update_waits_for_those_who_need_the_old_values():
    a, b = (small_integers((200, 200), seed=seed) for seed in range(2))
    body = f"""
    %old = memref.alloc() : {SQUARE}
    linalg.transpose ins(%a : {SQUARE}) outs(%old : {SQUARE}) permutation = [1, 0]
    memref.copy %b, %a : {SQUARE} to {SQUARE}
    linalg.add ins(%old, %a : {SQUARE}, {SQUARE}) outs(%b : {SQUARE})
    memref.dealloc %old : {SQUARE}"""
    wants, (got, _) = (b.copy(), a.T + b), on_memrefs(body, a, b)
    for pair in zip(got, wants, strict=True):
        assert_same(*pair)


def test_subviews_write_their_part_only():
    want = (a := small_integers((200, 200))).copy()
    top, side = (
        f"memref<100x50xf32, strided<[{s}], offset: {n}>>"
        for s, n in (("200, 1", 0), ("400, 2", 201))
    )
    body = f"""
    %top = memref.subview %a[0, 0] [100, 50] [1, 1] : {SQUARE} to {top}
    %side = memref.subview %a[1, 1] [100, 50] [2, 2] : {SQUARE} to {side}
    linalg.square ins(%top : {top}) outs(%top : {top})
    linalg.sub ins(%side, %top : {side}, {top}) outs(%side : {side})"""
    want[:100, :50] **= 2
    want[1::2, 1:101:2] -= want[:100, :50].copy()
    assert_same(*on_memrefs(body, a)[0], want)


def test_constants_scalars_padding_and_concatenation():
    f = Function()
    x, scale = f.argument(small_integers((2, 3))), f.argument(np.float32(3))
    number = f.op(f"tensor.extract {scale.name}[] : {scale.type}", scale.array)
    table = f.op(
        "arith.constant dense<[[1.0, 0xFF800000, 2.5]]> : RESULT", F32([[1, -np.inf, 2.5]])
    )
    both = np.concatenate([x.array, table.array])
    joined = f.op(
        f"tensor.concat dim(0) {x.name}, {table.name} : ({x.type}, {table.type}) -> RESULT", both
    )
    body = f"{{ ^bb0(%i: index, %j: index): tensor.yield {number.name} : f32 }}"
    padded = np.pad(both, ((1, 0), (2, 1)), constant_values=3)
    padded = f.op(
        f"tensor.pad {joined.name} low[1, 2] high[0, 1] {body} : {joined.type} to RESULT", padded
    )
    bits = np.unpackbits(np.uint8([0x35, 0xC2, 0x0F]), bitorder="little").astype(bool).reshape(4, 6)
    mask = f.op('arith.constant dense<"0x35C20F"> : RESULT', bits)
    want = f.named(
        "select", [mask, padded, f.constant(9.0, padded.array)], np.where(bits, padded.array, 9)
    )
    assert_same(*f.run(want), want.array)


def test_a_long_chain_needs_no_deep_stack():
    f = Function()
    x = one = f.argument(np.ones((2, 2), F32))
    for _ in range(1200):
        x = f.op(f"arith.addf {x.name}, {one.name} : RESULT", x.array + 1)
    assert_same(*f.run(f.named("copy", [x], x.array)), x.array)


def test_more_layers_than_psum_has_banks():
    f = Function()
    x, shift = (
        f.argument(small_integers((130, 130))),
        f.argument(np.roll(np.eye(130, dtype=F32), 1, 0)),
    )
    for _ in range(10):
        x = f.named("matmul", [x, shift], x.array @ shift.array, f.constant(0.0, x.array))
    assert_same(*f.run(x), x.array)


def test_an_impossible_size_is_refused_at_once():
    matrix = "tensor<30000x30000xf32>"
    text = f"""func.func @f(%a: {matrix}) -> {matrix} {{
      %b = linalg.matmul ins(%a, %a : {matrix}, {matrix}) outs(%a : {matrix}) -> {matrix}
      return %b : {matrix} }}"""
    with refused("limit", "at least"):
        converted(text)
