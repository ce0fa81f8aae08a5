"""The float ops of `arith` and `math` keep MLIR's meaning, at the edges of every type too."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from linalg_support import ELEMENTS, FP8, Function, converted
from support import BF16, F16, F32, normal, refused

from neuron_mlir.dialects import nki
from neuron_mlir.passes.linalg import floats

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def each(function, count=1):
    return np.frompyfunc(function, count, 1)


def fused(x, y, z):
    """In float64, with a last bit that tells whether anything was dropped."""
    if not (np.isfinite([x, y, z]).all() and x * y and z):
        return x * y + z
    exact = Fraction(x) * Fraction(y) + Fraction(z)
    near = np.float64(float(exact))
    if Fraction(near) == exact or near.view(np.int64) % 2:
        return near
    return np.nextafter(near, np.inf if exact > Fraction(near) else -np.inf)


def ordered(function, sign):
    return each(lambda x, y: x if x == y and math.copysign(1, x) == sign else function(x, y), 2)


EXACT = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.maximumf": ordered(np.maximum, 1),
    "arith.minimumf": ordered(np.minimum, -1),
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.remf": np.fmod,
    "math.absf": np.abs,
    "math.roundeven": np.rint,
    "math.round": each(lambda x: np.copysign(np.floor(abs(x) + 0.5), x)),
    "math.fma": each(fused, 3),
} | {f"math.{name}": getattr(np, name) for name in ("floor", "ceil", "trunc", "copysign", "sqrt")}
CLOSE = {
    "math.rsqrt": each(lambda x: 1 / np.sqrt(x)),
    "math.erf": each(math.erf),
    "math.powf": np.power,
} | {
    f"math.a{name}": getattr(np, f"arc{name}")
    for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}
OTHERS = ("math.erfc", "math.fpowi", "math.isnan", "math.isinf", "math.isfinite")
CLOSE |= {name: getattr(np, name[5:]) for name in floats.OPS.keys() - {*EXACT, *CLOSE, *OTHERS}}


def any_bits(dtype, shape, seed=0):
    size = np.dtype(dtype).itemsize
    values = np.random.default_rng(seed).integers(0, 1 << 8 * size, shape, f"u{size}").view(dtype)
    return np.where(np.isnan(values), dtype(np.nan), values)  # no signalling ones


def edges(dtype):
    limits = ml_dtypes.finfo(dtype)
    least, normal, most = map(float, (limits.smallest_subnormal, limits.tiny, limits.max))
    sizes = [0, least, 3 * least, normal - least, normal, most / 3, most, np.inf, np.nan]
    sizes += [0.49999997, 0.5, 1, 1.5, 2, 2.5, 3, 41, 89, 1e-6, 8388607.5, 1e10, 1e-30]
    return np.concatenate([sizes, np.negative(sizes)]).astype(dtype)


def operands(dtype, count):
    """Every pair of edges, then numbers near 1, and then any."""
    grid = [*np.meshgrid(edges(dtype), edges(dtype))]
    grid.append(np.random.default_rng(0).permuted(grid[0], axis=1))
    return [
        np.hstack([x, (3 * normal(x.shape, seed=n)).astype(dtype), any_bits(dtype, x.shape, n)])
        for n, x in enumerate(grid[:count])
    ]


def rounded(values, dtype):
    """Once: ml_dtypes goes through float32, so that step keeps a sticky bit."""
    values = np.asarray(values, np.float64)
    if dtype is F32:
        return values.astype(F32)
    near = values.astype(F32)
    bits = near.view(np.int32) - (np.abs(near) > np.abs(values)) | (np.abs(near - values) > 0)
    return bits.view(F32).astype(dtype)


def applied(f, name, inputs, want, rest=""):
    names = ", ".join(["%a", "%b", "%c"][: len(inputs)])
    line = f"%r = {name} {names} {rest or ': ' + inputs[0].element}"
    return f.generic(f"{','.join('ij' for _ in inputs)}->ij", inputs, line, want)


def assert_within(got, want, steps=0, what="", inputs=(), zeros_have_signs=True):
    """So many values of the type apart at most. Zeros, infinities and NaN have to be right."""
    assert got.dtype == want.dtype
    a, b = (x.view(f"i{x.itemsize}").astype(np.int64) for x in (got, want))
    got, want = got.astype(np.float64), want.astype(np.float64)
    is_right = np.abs(a - b) <= np.where(np.isfinite(want) & (want != 0), steps, 0)
    is_right = np.where(np.isnan(want), np.isnan(got), is_right & ~np.isnan(got))
    wrong = ~(is_right | ((got == want) & (not zeros_have_signs)))
    shown = [x[wrong][:4] for x in (*inputs, got, want)]
    assert not wrong.any(), f"{what}: {wrong.sum()} wrong; inputs, got and want are {shown}"


def check(names, arrays, arch="trn2"):
    f, dtype, wants = Function(), arrays[0].dtype.type, []
    inputs = [f.argument(array) for array in arrays]
    for name in names:
        function = (EXACT | CLOSE)[name]
        want = function(*(x.astype(np.float64) for x in arrays[: function.nin]))
        wants.append(applied(f, name, inputs[: function.nin], rounded(want, dtype)))
    for name, got, want in zip(names, f.run(*wants, arch=arch), wants, strict=True):
        steps = 0 if name in EXACT else 4 if dtype is F32 else 1
        assert_within(got, want.array, steps, name, arrays, not name.endswith("numf"))


@pytest.mark.parametrize("name", sorted(EXACT | CLOSE))
def test_float32(name):
    check([name], operands(F32, 3))


@pytest.mark.parametrize(
    ("dtype", "arch"),
    [
        (F32, "trn1"),
        (F32, "trn3"),
        (BF16, "trn1"),
        (F16, "trn2"),
        *zip(FP8, ("trn1", "trn2", "trn3", "trn2"), strict=True),
    ],
)
def test_every_type_and_chip(dtype, arch):
    check(sorted(EXACT | CLOSE), operands(dtype, 3), arch)


def test_erfc_keeps_its_digits_in_the_tail():
    f, x = (
        Function(),
        np.append(np.linspace(-5, 9, 509), [np.inf, -np.inf, np.nan]).astype(F32)[None],
    )
    want = applied(f, "math.erfc", [f.argument(x)], np.vectorize(math.erfc)(x).astype(F32))
    np.testing.assert_allclose(*f.run(want), want.array, rtol=1e-5)


def test_quotients_next_to_a_tie_and_subnormal_ones():
    rng, shape = np.random.default_rng(0), (128, 256)
    y = rng.integers(1 << 22, 1 << 23, shape) * 2 + 1
    # x / y is within 1 / 2y of halfway between two floats.
    x = each(lambda y, side: side * pow(2, -25, int(y)) % int(y), 2)(y, rng.choice([-1, 1], shape))
    small = rng.integers(1, 200, (2, *shape))
    pairs = [
        (x.astype(F32), y),
        (x.astype(F32) * 2.0 ** rng.integers(-149, -120, shape), y * 2.0**-20),
        (small[0] * small[1], small[1]),
        (small[0] * 2.0**-149, small[1]),
        (any_bits(F32, shape), any_bits(F32, shape, 1)),
    ]
    check(["arith.divf"], [np.hstack(side).astype(F32) for side in zip(*pairs, strict=True)])


def test_division_by_a_constant_and_by_a_column():
    f, (x,) = Function(), operands(F32, 1)
    given, column = f.argument(x), f.argument(edges(F32))
    wants = [
        f.generic(
            "ij,i->ij", [given, column], "%r = arith.divf %a, %b : f32", (x.T / column.array).T
        )
    ]
    for value in F32([41, -3, 0.25, 2.0**127, 1e-45, 3e38, -0.0, np.inf]):
        constant = f.op(f"arith.constant dense<{value.view(np.uint32):#x}> : RESULT", x)
        wants.append(f.named("div", [given, constant], x / value))
        wants.append(f.named("div", [constant, given], value / x))
    wants.append(f.named("reciprocal", [given], 1 / x))
    for got, want in zip(f.run(*wants), wants, strict=True):
        assert_within(got, want.array, inputs=[x])


def test_a_fused_product_is_not_rounded():
    x, y = (normal((40, 64), seed=seed) for seed in range(2))
    tiny = [x * F32(2.0**-70), y * F32(2.0**-62), y * F32(2.0**-135)]
    ties = [np.rint(x * 4096), np.rint(y * 4096), x * F32(1e-30)]
    check(["math.fma"], [np.hstack(side) for side in zip((x, y, -x * y), tiny, ties, strict=True)])


def test_angles_of_every_size_and_next_to_a_zero():
    nearest_to_a_right_angle = 16367173 * 2.0**72
    multiples = np.arange(1, 1025).reshape(64, -1) ** 2 * math.pi / 2
    x = np.hstack([any_bits(F32, (64, 256)), multiples, np.full((64, 1), nearest_to_a_right_angle)])
    check(["math.sin", "math.cos", "math.tan"], [x.astype(F32)])


def test_whole_roots_and_logarithms_are_exact():
    f, n = Function(), np.arange(277.0).reshape(1, -1)
    cases = {
        "log2": (2 ** (n - 149), n - 149),
        "log10": (10 ** (n % 11), n % 11),
        "cbrt": ((n % 256) ** 3, n % 256),
    }
    wants = [applied(f, f"math.{op}", [f.argument(F32(x))], F32(y)) for op, (x, y) in cases.items()]
    for got, want in zip(f.run(*wants), wants, strict=True):
        assert_within(got, want.array)


def test_a_large_odd_power_keeps_its_sign():
    f, counts = Function(), np.int32([0, 1, -1, 2, -3, 2**24 + 1, 2**31 - 1, -(2**31)])
    x, n = np.meshgrid(F32([0, -0.0, 1, -1, 2, -2, -np.inf, np.nan]), counts)
    inputs, want = [f.argument(x), f.argument(n)], F32(x.astype(np.float64) ** n)
    assert_within(*f.run(applied(f, "math.fpowi", inputs, want, ": f32, i32")), want)


@pytest.mark.parametrize("dtype", [BF16, F16, *FP8])
def test_conversions_overflow_and_round_once(dtype):
    f, type = Function(), ELEMENTS[dtype]
    every = np.hstack([edges(dtype), any_bits(dtype, 2000)]).reshape(1, -1)
    most = float(ml_dtypes.finfo(dtype).max)
    limit = most + (most - float(np.nextafter(dtype(most), dtype(0)))) / 2
    beside = np.nextafter(F32(limit), F32([0, limit, np.inf]))
    x = np.concatenate([beside, -beside, edges(F32), edges(dtype).astype(F32)]).reshape(1, -1)
    n = np.int32([[0, -1, 2**24 + 2**16 + 1, -(2**30) - 2**22 - 1, 65519, 2**31 - 1, -(2**31)]])
    cases = [
        ("truncf", x, x.astype(dtype)),
        ("extf", every, every.astype(F32)),
        ("sitofp", n, rounded(n, dtype)),
        ("uitofp", n, rounded(n.view(np.uint32), dtype)),
    ]
    wants = [
        applied(
            f,
            f"arith.{op}",
            [given := f.argument(a)],
            b,
            f": {given.element} to {ELEMENTS[b.dtype.type]}",
        )
        for op, a, b in cases
    ]
    for value in ("1.0e+30", "-0.0"):
        body = f"%k = arith.constant {value} : f32\n%r = arith.truncf %k : f32 to {type}"
        wants.append(f.generic("ij->ij", [given], body, np.full(n.shape, value, F32).astype(dtype)))
    for got, want in zip(f.run(*wants, arch="trn3"), wants, strict=True):
        assert_within(got, want.array, what=f.lines[int(want.name[1:])])


@pytest.mark.parametrize("dtype", [F32, BF16, ml_dtypes.float8_e5m2])
def test_reductions_of_zeros_and_infinities(dtype, chip):
    f, wants = Function(), []
    rows = [[0, 0, 0], [-0.0] * 3, [0, -0.0, -0.0], [-0.0, -0.0, 0], [-0.0, 0, -0.0]]
    x = np.array([*rows, [np.inf, 1, 2], [-np.inf] * 3, [-1, np.nan, 0], [-1, -0.0, -2]], dtype)
    given = f.argument(x)
    for name in ("addf", "mulf", "maximumf", "minimumf"):
        for start in np.array([0, -0.0, np.inf, -np.inf], dtype):
            want = starts = np.full(len(x), start)
            for column in x.T:
                want = EXACT[f"arith.{name}"](F32(want), F32(column)).astype(F32).astype(dtype)
            bits = start.view(f"u{x.itemsize}")
            constant = f.op(f"arith.constant dense<{bits:#x}> : RESULT", starts)
            for init in (constant, f.argument(starts)):
                op = f"reduce {{ arith.{name} }}"
                wants.append(f.named(op, [given], want, init, "dimensions = [1]"))
    for got, want in zip(f.run(*wants, arch=chip), wants, strict=True):
        assert_within(got, want.array, what=f.lines[int(want.name[1:])])


@pytest.mark.parametrize("name", ["arith.maximumf", "arith.minimumf"])
def test_an_extreme_with_a_constant(name):
    f, x, wants = Function(), edges(F32).reshape(1, -1), []
    for value in F32([0, -0.0, 2, np.inf, -np.inf, np.nan]):
        constant = f.op(f"arith.constant dense<{value.view(np.uint32):#x}> : RESULT", x)
        wants.append(applied(f, name, [constant, f.argument(x)], F32(EXACT[name](value, x))))
    for got, want in zip(f.run(*wants), wants, strict=True):
        assert_within(got, want.array, inputs=[x])


def instructions(f, result):
    return sum(isinstance(op, nki.NkiOp) for op in converted(f.text([result])).walk())


@pytest.mark.parametrize("name", sorted(floats.SHORT_FORMS))
def test_fastmath_gives_a_short_form(name):
    f, function = Function(), (EXACT | CLOSE)[name]
    arrays = [30 * normal((8, 64), seed=seed) for seed in range(function.nin)]
    inputs, want = [f.argument(x) for x in arrays], F32(function(*map(np.float64, arrays)))
    short = applied(f, name, inputs, want, f"fastmath<{floats.SHORT_FORMS[name][0]}> : f32")
    assert instructions(f, short) < 0.7 * instructions(f, applied(f, name, inputs, want))
    np.testing.assert_allclose(*f.run(short), want, rtol=1e-4)
    f.arguments[0].array[0, : len(edges(F32))] = edges(F32)
    f.run(short)  # which fails on a warning


@pytest.mark.parametrize(("searched", "is_softmax"), [("ij", True), ("ji", False)])
def test_only_a_true_softmax_divides_by_a_reciprocal(searched, is_softmax):
    f, x = Function(), normal((40, 40))
    given, rows = f.argument(x), np.einsum(f"{searched}->ij", x).max(1)
    lowest, zero = f.op("arith.constant dense<0xFF800000> : RESULT", rows), f.constant(0.0, rows)
    peak = f.generic(f"{searched}->i", [given], "%r = arith.maximumf %a, %out : f32", rows, lowest)
    body = "%d = arith.subf %a, %b : f32\n%r = math.exp %d : f32"
    weights = f.generic("ij,i->ij", [given, peak], body, np.exp(x - rows[:, None]))
    sums = weights.array.sum(1)
    total = f.generic("ij->i", [weights], "%r = arith.addf %a, %out : f32", sums, zero)
    shares = weights.array / sums[:, None]
    result = f.generic("ij,i->ij", [weights, total], "%r = arith.divf %a, %b : f32", shares)
    assert (instructions(f, result) <= 12) == is_softmax
    np.testing.assert_allclose(*f.run(result), shares, rtol=1e-6)


def test_division_by_a_row_s_value_does_the_divisor_s_part_once():
    def count(width):
        f, x = Function(), normal((8, width))
        inputs = [f.argument(x), f.argument(x[:, 0])]
        return instructions(f, f.generic("ij,i->ij", inputs, "%r = arith.divf %a, %b : f32", x))

    assert count(1024) - count(512) < 45


def test_arithmetic_on_scales_is_refused():
    scales, wide = "tensor<4xf8E8M0FNU>", "tensor<4xf32>"
    text = f"""func.func @f(%x: {scales}, %y: {wide}) -> {wide} {{
      %z = linalg.copy ins(%x : {scales}) outs(%y : {wide}) -> {wide}
      return %z : {wide} }}"""
    with refused("unsupported", "arith.extf on f8E8M0FNU"):
        converted(text)
