"""The tiler's choices, the options that override them, and named convolutions."""

from collections import Counter

import numpy as np
import pytest
from linalg_support import Function, converted
from numpy.lib.stride_tricks import sliding_window_view
from support import BF16, F32, assert_same, refused, small_integers

import neuron_mlir
from neuron_mlir.arch import Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import AllocOp, buffer_of
from neuron_mlir.numerics.views import fold


def windows(x, strides=(2, 1), dilations=(1, 2)):
    """Of 3 x 2 over the last two axes."""
    spans = (2 * dilations[0] + 1, dilations[1] + 1)
    every = sliding_window_view(x, spans, (-2, -1))
    return every[..., :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


SIZES = {"n": 2, "c": 5, "f": 7, "g": 3, "m": 2, "h": 11, "w": 9}
STEPS = "{strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}"


@pytest.mark.parametrize(
    ("name", "result"),
    {
        "conv_2d_nchw_fchw": "nfhw",
        "conv_2d_nhwc_hwcf": "nhwf",
        "conv_2d_nhwc_fhwc": "nhwf",
        "conv_2d_ngchw_gfchw": "ngfhw",
        "conv_2d_nhwgc_gfhwc": "nhwgf",
        "depthwise_conv_2d_nchw_chw": "nchw",
        "depthwise_conv_2d_nhwc_hwcm": "nhwcm",
    }.items(),
)
def test_named_convolutions(name, result):
    *_, image, taps = name.split("_")
    f, taps = Function(), taps.replace("h", "i").replace("w", "j")
    x, w = (
        small_integers([(SIZES | {"i": 3, "j": 2})[a] for a in s], seed=len(s))
        for s in (image, taps)
    )
    outer = image.replace("h", "").replace("w", "")
    want = np.einsum(
        f"{outer}hwij,{taps}->{result}", windows(np.einsum(f"{image}->{outer}hw", x)), w
    )
    y = f.named(f"{name} {STEPS}", [f.argument(x), f.argument(w)], want, f.constant(0.0, want))
    assert_same(*f.run(y), want)


@pytest.mark.parametrize("kind", ["sum", "max", "min"])
def test_named_poolings(kind):
    f, x = Function(), small_integers((2, 11, 9, 5))
    want = getattr(windows(x.transpose(0, 3, 1, 2)), kind)((-2, -1)).transpose(0, 2, 3, 1)
    start = f.constant({"sum": 0.0, "max": -99.0, "min": 99.0}[kind], want)
    inputs = [f.argument(x), f.empty(np.zeros((3, 2), F32))]
    assert_same(*f.run(f.named(f"pooling_nhwc_{kind} {STEPS}", inputs, want, start)), want)


def instructions(module):
    return [op for op in module.walk() if isinstance(op, nki.NkiOp)]


def in_hbm(module):
    return sum(
        type(op) is AllocOp and buffer_of(op.result).memory is Memory.HBM for op in module.walk()
    )


def convolution(factors):
    image, taps, result = "tensor<200x9x9xf32>", "tensor<130x200x3x3xf32>", "tensor<130x7x7xf32>"
    walks = ("c, h + i, w + j", "f, c, i, j", "f, h, w")
    maps = ", ".join(f"affine_map<(f, h, w, c, i, j) -> ({walk})>" for walk in walks)
    kinds = ", ".join(['"parallel"'] * 3 + ['"reduction"'] * 3)
    return converted(f"""func.func @f(%x: {image}, %w: {taps}, %z: {result}) -> {result} {{
      %y = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins(%x, %w : {image}, {taps}) outs(%z : {result}) {{
      ^bb0(%a: f32, %b: f32, %sum: f32):
        %p = arith.mulf {factors} : f32
        %r = arith.addf %sum, %p : f32
        linalg.yield %r : f32
      }} -> {result}
      return %y : {result} }}""")


def test_a_convolution_is_matmuls_over_views_whichever_factor_comes_first():
    module = convolution("%a, %b")
    assert str(module) == str(convolution("%b, %a"))
    assert Counter(map(type, instructions(module)))[nki.MatmulOp] == 2 * 2 * 9
    transfers = [op for op in instructions(module) if type(op) is nki.DmaCopyOp]
    runs = [fold(ref.tile.free.dims)[-1] for op in transfers for _, ref in op.refs()]
    assert all(stride == 1 and count >= 9 for count, stride in runs)


def layers(depth, rows=300, width=260):
    """Products with constant weights, each followed by a maximum with its own transpose."""
    f = Function()
    x = f.argument(small_integers((rows, width)))
    shift = np.roll(np.eye(width, dtype=F32), 1, 0)
    weights = f.op(f'arith.constant dense<"0x{shift.tobytes().hex()}"> : RESULT', shift)
    for _ in range(depth):
        y = f.named("matmul", [x, weights], x.array @ shift, f.constant(0.0, x.array))
        peaks = y.array.max(0)
        peak = f.generic(
            "ij->j", [y], "%r = arith.maximumf %a, %out : f32", peaks, f.constant(-99.0, peaks)
        )
        x = f.generic("ij,j->ij", [y, peak], "%r = arith.subf %b, %a : f32", peaks - y.array)
    return f, x


@pytest.mark.parametrize(
    "options",
    [
        {"partition_axis": "first"},
        {"partition_axis": "last"},
        {"stationary": "first"},
        {"width": 100},
        {"row_blocks": 2},
        {"resident_bytes": 3000},
        {"arrange_constants": False},
        {"fuse": False},
    ],
    ids=str,
)
def test_an_option_changes_the_code_and_not_the_result(options):
    f, y = layers(2)
    module, (name, value) = converted(f.text([y]), **options), *options.items()
    other = {name: "last" if value == "first" else "first"} if isinstance(value, str) else {}
    assert str(module) != str(converted(f.text([y]), **other))
    assert_same(neuron_mlir.compile(module).run(f.arguments[0].array, check=True), y.array)


@pytest.mark.parametrize("options", [{"width": 1}, {"width": 513}, {"row_blocks": 5}])
def test_an_option_out_of_range(options):
    with refused("usage"):
        converted("module {}", **options)


def test_scratch_tensors_reuse_their_addresses():
    def scratch(depth):
        f, y = layers(depth)
        return in_hbm(converted(f.text([y]), fuse=False))

    assert scratch(8) == scratch(3) > 1


def test_a_large_matmul_is_blocked():
    f, x = Function(), np.broadcast_to(BF16(0), (2048, 2048))
    y = f.named("matmul_transpose_a", [f.argument(x), f.argument(x)], x, f.constant(0.0, x))
    module = converted(f.text([y]), resident_bytes=50_000)
    (core,) = neuron_mlir.compile(module).estimate().as_dict()["cores"]
    assert in_hbm(module) == 1 and core["dma_bytes"] <= 7 * x.size * 2
    assert core["tensor_share_of_peak"] > 0.8
