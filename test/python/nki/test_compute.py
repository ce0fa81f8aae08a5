"""The Vector, Scalar and GpSimd instructions, against NumPy."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F16, F32, assert_same, normal, on_tiles, run, small_integers

from neuron_mlir import KernelWarning

ARITHMETIC = [
    *("add", "subtract", "multiply", "maximum", "minimum"),
    *("equal", "not_equal", "greater", "greater_equal", "less", "less_equal"),
    *("logical_and", "logical_or", "logical_xor"),
]
BITVEC = ["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]


def into(instruction, *arguments, shape=None, dtype=None, like, buffer=nl.sbuf, **options):
    """Call an instruction on a new tile, and return that."""
    dst = nl.ndarray(shape or like.shape, dtype or like.dtype, buffer)
    instruction(dst, *arguments, **options)
    return dst


@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic_operators(name):
    a, b, column = (small_integers((40, n), seed=seed) for seed, n in enumerate([24, 24, 1]))
    op, function = getattr(nl, name), getattr(np, name)

    def body(x, y, c):
        return (
            into(nisa.tensor_tensor, x, y, op, like=x),
            into(nisa.tensor_scalar, x, op, c, reverse0=True, like=x),
            into(nisa.tensor_scalar, x, nl.subtract, 1.0, op1=op, operand1=c, like=x),
            into(nisa.tensor_scalar, x, nl.abs, None, op1=op, operand1=2, reverse1=True, like=x),
            op(x, y, nl.float32),
        )

    wanted = function(a, b), function(column, a), function(a - 1, column), function(2, abs(a))
    for got, want in zip(on_tiles(body, a, b, column), (*wanted, wanted[0]), strict=True):
        assert_same(got, want.astype(F32))


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32])
@pytest.mark.parametrize("name", BITVEC)
def test_bitvec_operators_work_on_raw_bits(name, dtype):
    rng, unsigned = np.random.default_rng(0), f"u{np.dtype(dtype).itemsize}"
    a = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (8, 16), dtype)
    b, op = rng.integers(0, 8, (8, 16), dtype), getattr(nl, name)
    got = on_tiles(lambda x, y: (op(x, y), op(x, 3), nl.invert(x)), a, b)
    function = getattr(np, name)
    assert_same(got[0], function(a.view(unsigned), b.view(unsigned)).view(dtype))
    assert_same(got[1], function(a.view(unsigned), 3).view(dtype))
    assert_same(got[2], ~a)


def test_32_bit_integers_are_exact_unless_sent_to_the_vector_engine(chip):
    a, b = np.array([[2**24 + 1, -(2**31), 46341]], np.int32), np.array([[2, 7, 3]], np.int32)

    def body(x, y):
        on_vector = into(nisa.tensor_tensor, x, y, nl.add, engine=nisa.vector_engine, like=x)
        return nl.add(x, y), nl.multiply(x, y), on_vector

    with pytest.warns(KernelWarning, match="rounded-integer"):
        total, product, rounded = on_tiles(body, a, b)
    assert_same(total, a + b)
    assert_same(product, a * b)
    assert_same(rounded, (a.astype(F32) + b.astype(F32)).astype(np.int32))


def test_every_instruction_rounds_to_its_dtype():
    a, b = normal((16, 64), BF16), normal((16, 64), F16)
    got = on_tiles(lambda x, y: nl.subtract(nl.add(x, y, nl.bfloat16), x), a, b)
    total = (a.astype(F32) + b.astype(F32)).astype(BF16)
    assert_same(got, (total.astype(F32) - a.astype(F32)).astype(BF16))


def test_operands_pair_up_in_order_whatever_their_shapes():
    a, b = normal((8, 4, 6)), normal((8, 24))
    got = on_tiles(
        lambda x, y: into(nisa.tensor_tensor, x.permute((0, 2, 1)), y, nl.add, like=y), a, b
    )
    assert_same(got, a.swapaxes(1, 2).reshape(8, 24) + b)


def test_operators_of_other_engines():
    a, b = abs(normal((8, 16))) + 0.5, normal((8, 16), seed=1)

    def body(x, y):
        scalar = {"op1": nl.add, "operand1": 1.0, "engine": nisa.scalar_engine}
        return (
            into(nisa.tensor_tensor, x, y, nl.power, like=x),
            into(nisa.tensor_scalar, x, nl.rsqrt, 0.0, like=x),
            into(nisa.tensor_scalar, x, nl.multiply, 2.0, **scalar, like=x),
            into(nisa.tensor_scalar, x, nl.add, 1.0, op1=nl.reciprocal, like=x),
            into(nisa.reciprocal, x, like=x, buffer=nl.psum),
            nl.power(2.0, y),
        )

    wanted = a**b, a**-0.5, 2 * a + 1, 1 / (a + 1), 1 / a, 2**b
    np.testing.assert_allclose(on_tiles(body, a, b), wanted, rtol=3e-7)


def test_trn3_operators():
    a, b = normal((8, 16)), normal((8, 16), seed=1)

    def body(x, y):
        chained = into(nisa.tensor_scalar, x, nl.relu, None, op1=nl.square, like=x)
        return nl.abs_max(x, y), nl.abs_min(x, y), chained

    smaller, larger = np.take_along_axis(np.stack([a, b]), np.argsort(np.abs([a, b]), 0), 0)
    wanted = larger, smaller, np.maximum(a, 0) ** 2
    np.testing.assert_array_equal(on_tiles(body, a, b, arch="trn3"), wanted)


def test_division_warns_and_multiplies_by_the_reciprocal():
    a, b = normal((8, 16)), normal((8, 16), seed=1)

    def body(x, y):
        return nl.divide(x, y), nl.divide(x, y[:, 0]), nl.divide(x, 4), nl.divide(3, x)

    with pytest.warns(KernelWarning, match="cannot divide"):
        got = on_tiles(body, a, b)
    np.testing.assert_allclose(got, [a / b, a / b[:, :1], a / 4, 3 / a], rtol=3e-7)


def test_language_arithmetic_broadcasts_and_promotes():
    a, column, row = normal((64, 24), BF16), normal((64, 1)), normal((1, 24), BF16)

    def body(x, c, r):
        return nl.subtract(c, x), nl.maximum(x, r), nl.add(x[:32], x[32:]), nl.negative(x)

    got = on_tiles(body, a, column, row)
    assert_same(got[0], column - a.astype(F32))
    assert_same(got[1], np.maximum(a, row))
    assert_same(got[2], (a[:32].astype(F32) + a[32:].astype(F32)).astype(BF16))
    assert_same(got[3], -a)


@pytest.mark.parametrize(
    ("left", "right", "common"),
    [
        (np.uint8, np.int8, np.int16),
        (np.uint16, np.int8, np.int32),
        (np.uint16, np.int16, np.int32),
        (np.uint8, np.int16, np.int16),
        (np.uint8, np.bool_, np.uint8),
        (np.uint8, BF16, BF16),
        (np.int16, BF16, F32),
        (F16, BF16, F32),
    ],
)
def test_promotion_keeps_the_values_of_both_sides(left, right, common):
    largest = 2047 if left is F16 else np.iinfo(left).max
    a, b = np.array([[largest, 0]], left), np.array([[0, -1]]).astype(right)
    for got in on_tiles(lambda x, y: (nl.add(x, y), nl.add(y, x)), a, b):
        assert_same(got, a.astype(common) + b.astype(common))


@pytest.mark.parametrize(
    ("name", "left", "right", "common"),
    [("add", np.uint32, np.int32, np.int32), ("bitwise_or", np.uint8, np.int8, np.uint8)],
)
def test_mixed_signs_that_cannot_widen_ignore_the_order(name, left, right, common):
    op, a, b = getattr(nl, name), np.array([[4]], left), np.array([[-8]], right)
    for got in on_tiles(lambda x, y: (op(x, y), op(y, x)), a, b):
        assert_same(got, np.array([[-4]]).astype(common))


def test_a_fractional_constant_makes_integers_float():
    x = np.array([[-3, 0, 1]], np.int32)
    high, low = on_tiles(lambda t: (nl.abs_max(t, 1.5), nl.abs_min(t, 1.5)), x, arch="trn3")
    assert_same(high, np.array([[-3, 1.5, 1.5]], F32))
    assert_same(low, np.array([[1.5, 0, 1]], F32))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32])
def test_a_shift_past_the_width_gives_zero(dtype):
    x = np.array([[1, 100, -1]]).astype(dtype)
    count = 1 << 8 * x.itemsize
    for got in on_tiles(lambda t: (nl.left_shift(t, count), nl.right_shift(t, count + 1)), x):
        assert_same(got, np.zeros_like(x))


def test_language_sine_takes_any_angle():
    x = np.linspace(-40, 40, 256, dtype=F32).reshape(4, 64)
    np.testing.assert_allclose(on_tiles(nl.sin, x), np.sin(x), atol=5e-6)


@pytest.mark.parametrize(
    "name", ["add", "subtract", "multiply", "maximum", "minimum", "logical_and", "logical_xor"]
)
@pytest.mark.parametrize("axis", [3, (2, 3), [1, 2, 3], -1])
def test_reduce(name, axis):
    x = small_integers((5, 2, 3, 2))
    kept = 4 - len(np.atleast_1d(axis))
    want = getattr(np, name).reduce(x.reshape(*x.shape[:kept], -1), axis=-1).astype(F32)
    want = want.reshape(5, -1)

    def body(t):
        op = getattr(nl, name)
        return into(nisa.tensor_reduce, op, t, axis, negate=True, shape=want.shape, like=t)

    assert_same(on_tiles(body, x), -want)


def test_language_reductions(chip):
    x, bits = small_integers((5, 4, 1, 8)), np.arange(40, dtype=np.uint16).reshape(5, 8)

    def body(t, b):
        folded = into(nisa.tensor_reduce, nl.bitwise_xor, b, 1, shape=(5, 1), like=b)
        unit = nl.sum(t[..., 0], axis=2)
        return nl.sum(t, [2, 3]), nl.max(t, (1, 2, 3)), nl.mean(t, 3, keepdims=True), unit, folded

    wanted = (
        x.sum(axis=(2, 3)),
        x.max(axis=(1, 2, 3))[:, None],
        x.mean(axis=3, keepdims=True),
        x[..., 0, 0],
        np.bitwise_xor.reduce(bits, axis=1, keepdims=True),
    )
    for got, want in zip(on_tiles(body, x, bits), wanted, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("reverse0", [False, True])
@pytest.mark.parametrize("reverse1", [False, True])
def test_scan(reverse0, reverse1):
    a, b, start = (small_integers((6, n), seed=seed) for seed, n in enumerate([9, 9, 1]))
    state, want = start[:, 0], np.empty_like(a)
    for i in range(9):
        step = state - a[:, i] if reverse0 else a[:, i] - state
        want[:, i] = state = b[:, i] - step if reverse1 else step - b[:, i]
    options = nl.subtract, nl.subtract, reverse0, reverse1
    got = on_tiles(lambda *t: into(nisa.tensor_tensor_scan, *t, *options, like=t[0]), a, b, start)
    assert_same(got, want)


def test_activation_scales_biases_and_accumulates_across_instructions(chip):
    x, scale, bias = (
        small_integers((70, 2, 8)),
        small_integers((70, 1)),
        small_integers((70, 1), BF16),
    )
    command = nisa.reduce_cmd

    def body(t, s, b):
        sums, out = nl.zeros((70, 4), nl.float32), nl.empty_like(t)
        nisa.activation(out, nl.relu, t, b, s, nl.add, sums[:, 0], command.reset_reduce)
        nisa.activation(nl.empty_like(t), nl.tanh, t)
        nisa.activation(nl.empty_like(t), nl.square, t, reduce_cmd=command.reduce)
        nisa.activation(nl.empty_like(t), nl.gelu, t, reduce_res=sums[:, 1])
        nisa.activation(nl.empty_like(t), nl.abs, t, reduce_cmd=1, reduce_res=sums[:, 2])
        nisa.activation_reduce(nl.empty_like(t), nl.copy, t, nl.add, sums[:, 3], scale=2.0)
        return out, sums

    out, sums = on_tiles(body, x, scale, bias)
    want = np.maximum(x * scale[..., None] + bias.astype(F32)[..., None], 0)
    first, squares, doubled = (v.sum(axis=(1, 2)) for v in (want, x * x, 2 * x))
    assert_same(out, want)
    assert_same(sums, np.stack([first, first + squares, 0 * first, doubled], axis=1))


@pytest.mark.parametrize(
    ("dtype", "value"), [(F32, -np.inf), (BF16, 0.1), (np.int32, 2**24 + 1), (np.int8, -7.0)]
)
@pytest.mark.parametrize("buffer", ["sbuf", "shared_hbm"])
def test_constants(dtype, value, buffer):
    got = on_tiles(lambda: nl.load(nl.full((3, 700), value, dtype, getattr(nl, buffer))))
    assert_same(got, np.full((3, 700), value).astype(dtype))


@pytest.mark.parametrize(("sources", "destinations"), [(32, 32), (128, 128), (1, 5), (64, 40)])
def test_shuffle(sources, destinations, chip):
    x, old = normal((sources, 6)), normal((128, 6), seed=1)
    mask = [255 if lane % 5 == 4 else lane * 7 % min(sources, 32) for lane in range(32)]
    want = old.copy()
    for row in range(destinations):
        if mask[row % 32] != 255:
            want[row] = x[row // 32 * 32 + mask[row % 32]]

    def body(src, dst):
        nisa.nc_stream_shuffle(dst[:destinations], src, mask)
        return dst

    assert_same(on_tiles(body, x, old), want)


@pytest.mark.parametrize("shape", [(1, 4, 6), (100, 4, 1), (1, 1, 6)])
@pytest.mark.parametrize("buffer", ["sbuf", "psum"])
def test_broadcast_to(shape, buffer, chip):
    x = normal(shape)

    def body(t):
        placed = into(nisa.tensor_copy, t, like=t, buffer=getattr(nl, buffer))
        return nl.broadcast_to(placed, (100, 4, 6), nl.bfloat16)

    assert_same(on_tiles(body, x), np.broadcast_to(x, (100, 4, 6)).astype(BF16))


@pytest.mark.parametrize("mode", ["unknown", "none", "swdge", "hwdge"])
def test_dma_needs_only_equal_counts(mode):
    x, options = normal((6, 40)), {"dge_mode": getattr(nisa.dge_mode, mode)}

    def kernel(a):
        tile, moved = nl.ndarray((10, 24), a.dtype), nl.ndarray((40, 24), a.dtype)
        out = nl.ndarray((240,), a.dtype, nl.shared_hbm)
        nisa.dma_copy(tile, a[::-1], **options)
        nisa.dma_copy(moved[3:33:3], tile, **options)
        nisa.dma_copy(out, moved[30:0:-3], **options)
        return out

    assert_same(run(kernel, x), x[::-1].reshape(10, 24)[::-1].reshape(240))
