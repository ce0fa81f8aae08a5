"""Comparisons, integer ops and casts in a body, and each op that a reduction combines with."""

import numpy as np
import pytest
from linalg_support import ELEMENTS, Function
from support import BF16, F16, F32, assert_same

from neuron_mlir.passes.linalg import integers, reductions

EDGES = [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-6, -1e-6, 30, -80, np.inf, -np.inf, np.nan]
X = np.concatenate([F32(EDGES), np.random.default_rng(0).normal(0, 4, 112).astype(F32)])


def mapped(f, line, inputs, want):
    spec = f"{','.join('ij' for _ in inputs)}->ij"
    return f.generic(spec, inputs, line, want)


def pairs(values):
    return np.meshgrid(values, values[:40])


def test_float_comparisons():
    f = Function()
    x, y = pairs(X)
    inputs, unordered = [f.argument(x), f.argument(y)], np.isnan(x) | np.isnan(y)
    tests = {"eq": x == y, "gt": x > y, "ge": x >= y, "lt": x < y, "le": x <= y, "ne": x != y}
    wants = {"ord": ~unordered, "uno": unordered, "true": x != np.nan, "false": x == np.nan}
    wants |= {f"o{name}": holds & ~unordered for name, holds in tests.items()}
    wants |= {f"u{name}": holds | unordered for name, holds in tests.items()}
    require(
        f, [mapped(f, f"%r = arith.cmpf {p}, %a, %b : f32", inputs, w) for p, w in wants.items()]
    )


def test_classes_of_floats():
    x = (f := Function()).argument(X.astype(BF16).reshape(8, -1))
    tests = (np.isnan, np.isinf, np.isfinite)
    require(f, [mapped(f, f"%r = math.{t.__name__} %a : bf16", [x], t(x.array)) for t in tests])


def test_a_quotient_is_right_to_its_last_bit_before_it_is_rounded():
    f = Function()
    x, y = np.meshgrid(*[np.concatenate([np.arange(-41, 84, 2, dtype=F32), X[:40]])] * 2)
    inputs, by_41 = [f.argument(x), f.argument(y)], f.constant(41.0, x)
    with np.errstate(all="ignore"):
        quotient, share = f.named("div", inputs, x / y), f.named("div", [inputs[0], by_41], x / 41)
        assert (np.floor(x * (1 / y)) < np.floor(x / y)).any()
    steps = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "roundeven": np.rint}
    wants = [
        f.generic("ij->ji", [q], f"%r = math.{name} %a : f32", step(q.array).T)
        for name, step in steps.items()
        for q in (quotient, share)
    ]
    require(f, wants)


def require(f, wants, arch="trn2"):
    for got, want in zip(f.run(*wants, arch=arch), wants, strict=True):
        assert got.dtype == want.array.dtype
        np.testing.assert_array_equal(got, want.array, f.lines[int(want.name[1:])])


def whole_numbers(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = [0, 1, -1, low, low + 1, high, high - 1, 2**24 + 1, 2**24]
    drawn = np.random.default_rng(0).integers(low, high, 40, dtype)
    return np.concatenate([np.array(edges).astype(dtype), drawn])


def unsigned(x):
    return x.view(f"u{x.itemsize}")


@pytest.mark.parametrize(
    ("dtype", "arch"), [(np.int8, "trn2"), (np.int16, "trn3"), (np.int32, "trn1")]
)
def test_integers(dtype, arch):
    f, type = Function(), ELEMENTS[dtype]
    x, y = pairs(whole_numbers(dtype))
    ux, uy, n = unsigned(x), unsigned(y), y & (8 * x.itemsize - 1)
    a, b, count = map(f.argument, (x, y, n))
    binary = {"addi": x + y, "subi": x - y, "muli": x * y, "andi": x & y, "ori": x | y}
    binary |= {"xori": x ^ y, "maxsi": np.maximum(x, y), "minsi": np.minimum(x, y)}
    binary |= {"maxui": np.maximum(ux, uy), "minui": np.minimum(ux, uy)}
    binary |= {"shli": x << n, "shrsi": x >> n, "shrui": ux >> unsigned(n)}
    wants = [
        mapped(
            f, f"%r = arith.{op} %a, %b : {type}", [a, count if "sh" in op else b], w.view(dtype)
        )
        for op, w in binary.items()
    ]
    tests = {"eq": x == y, "ne": x != y}
    for sign, p, q in (("s", x, y), ("u", ux, uy)):
        tests |= {f"{sign}lt": p < q, f"{sign}le": p <= q, f"{sign}gt": p > q, f"{sign}ge": p >= q}
    wants += [
        mapped(f, f"%r = arith.cmpi {p}, %a, %b : {type}", [a, b], w) for p, w in tests.items()
    ]
    wants.append(mapped(f, f"%r = math.absi %a : {type}", [a], np.abs(x)))
    constant = f"%k = arith.constant -101 : {type}\n%m = arith.muli %k, %a : {type}\n"
    wants.append(mapped(f, f"{constant}%r = arith.andi %m, %k : {type}", [a], x * -101 & -101))
    wants.append(mapped(f, f"%r = math.ipowi %a, %b : {type}", [a, count], x**n))
    widening = (
        f"%i = arith.index_castui %b : {type} to index\n%r = arith.index_cast %i : index to {type}"
    )
    wants.append(mapped(f, widening, [a, count], n))
    require(f, wants, arch)
    casts = {"extsi", "extui", "trunci", "index_cast", "index_castui", "absi", "ipowi"}
    assert {name.partition(".")[2] for name in integers.OPS} == {*binary, *casts, *DIVISIONS}


DIVISIONS = {
    "divui": np.floor_divide,
    "remui": np.remainder,
    "ceildivui": lambda x, y: -(-x // y),
    "divsi": lambda x, y: (x - np.fmod(x, y)) // y,
    "remsi": np.fmod,
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda x, y: -(-x // y),
}


@pytest.mark.parametrize(("dtype", "arch"), [(np.int8, "trn1"), (np.int32, "trn2")])
def test_integer_divisions(dtype, arch):
    f, type, values = Function(), ELEMENTS[dtype], whole_numbers(dtype)
    divisors = values >> (np.arange(len(values)) % (8 * values.itemsize)).astype(dtype)
    x, y = np.meshgrid(values, np.setdiff1d([*values[:9], *divisors], dtype(0)))
    x = np.concatenate(
        [x, x // 2 // y * y, x // 2 // y * y - 1], axis=1
    )  # just at and below a step
    inputs, wants = [f.argument(x), f.argument(y := np.tile(y, 3))], []
    for op, function in DIVISIONS.items():
        for divisor, name in ((y, "%b"), (np.full_like(y, -7), "%k"))[: 1 + op.startswith("div")]:
            wide = ((unsigned(v) if "ui" in op else v).astype(np.int64) for v in (x, divisor))
            line = f"%k = arith.constant -7 : {type}\n%r = arith.{op} %a, {name} : {type}"
            wants.append(mapped(f, line, inputs, function(*wide).astype(dtype)))
    require(f, wants, arch)


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_a_constant_may_be_shifted_or_compared(dtype, chip):
    f, type, bits = Function(), ELEMENTS[dtype], 8 * np.dtype(dtype).itemsize
    n, x = np.arange(bits, dtype=dtype).reshape(1, -1), whole_numbers(dtype).reshape(1, -1)
    k, wants = np.full_like(n, -7), []
    shifts = {"shli": k << n, "shrsi": k >> n, "shrui": (unsigned(k) >> unsigned(n)).view(dtype)}
    for op, want in shifts.items():
        line = f"%k = arith.constant -7 : {type}\n%r = arith.{op} %k, %a : {type}"
        wants.append(mapped(f, line, [f.argument(n)], want))
    for value in x[0, :9]:
        for test, want in (
            ("eq", x == value),
            ("slt", x < value),
            ("ugt", unsigned(x) > unsigned(value)),
        ):
            line = f"%k = arith.constant {value} : {type}\n%r = arith.cmpi {test}, %a, %k : {type}"
            wants.append(mapped(f, line, [f.argument(x)], want))
    require(f, wants, chip)


def test_integers_of_one_bit(chip):
    f, (x, y) = Function(), np.meshgrid([False, True], [False, True])
    ops = {"addi": x ^ y, "subi": x ^ y, "muli": x & y, "xori": x ^ y, "maxsi": x & y}
    ops |= {"maxui": x | y, "minsi": x | y, "cmpi slt,": x > y, "cmpi ult,": x < y}
    inputs = [f.argument(x), f.argument(y)]
    require(
        f, [mapped(f, f"%r = arith.{op} %a, %b : i1", inputs, w) for op, w in ops.items()], chip
    )


def test_casts(chip):
    f, x = Function(), np.tile(X[np.isfinite(X)], (2, 1))
    i32, i8 = (np.tile(whole_numbers(dtype), (2, 1)) for dtype in (np.int32, np.int8))
    cases = [
        ("truncf", x, x.astype(BF16)),
        ("extf", x.astype(F16), x.astype(F16).astype(F32)),
        ("fptosi", x * 1000, (x * 1000).astype(np.int32)),
        ("fptosi", x, x.astype(np.int8)),
        ("fptoui", np.abs(x) * 3, (np.abs(x) * 3).astype(np.uint8).view(np.int8)),
        ("fptosi", F32([[-(2**31), 2**31 - 128, -0.9]]), np.int32([[-(2**31), 2**31 - 128, 0]])),
        ("fptoui", F32([[2**31, 2**32 - 256, -0.9]]), np.int32([[-(2**31), -256, 0]])),
        ("bitcast", x, x.view(np.int32)),
        ("sitofp", i32, i32.astype(F32)),
        ("uitofp", i32, unsigned(i32).astype(F32)),
        ("uitofp", x > 0, (x > 0).astype(F32)),
        ("sitofp", x > 0, -(x > 0).astype(F32)),
        ("extsi", i8, i8.astype(np.int16)),
        ("extui", i8, unsigned(i8).astype(np.int32)),
        ("extsi", x > 0, -(x > 0).astype(np.int8)),
        ("trunci", i32, i32.astype(np.int8)),
        ("trunci", i32, i32 % 2 == 1),
    ]
    line = "%r = arith.{} %a : {} to {}".format
    wants = [
        mapped(f, line(op, *(ELEMENTS[v.dtype.type] for v in (a, b))), [f.argument(a)], b)
        for op, a, b in cases
    ]
    require(f, wants, chip)


def test_narrow_floats_round_after_every_op():
    f = Function()
    x, y = (array.astype(BF16) for array in pairs(X[16:]))
    body = "%p = arith.mulf %a, %b : bf16\n%r = arith.subf %p, %a : bf16"
    want = mapped(f, body, [f.argument(x), f.argument(y)], x * y - x)
    assert_same(*f.run(want), want.array)


def test_a_causal_mask_from_indices():
    f, x = Function(), np.ones((130, 520), F32)
    body = """
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %three = arith.constant 3 : index
    %limit = arith.muli %i, %three : index
    %seen = arith.cmpi ule, %j, %limit : index
    %wide = arith.index_cast %j : index to i64
    %power = math.fpowi %a, %wide : f32, i64
    %tiny = arith.constant 0.25 : f64
    %quarter = arith.truncf %tiny : f64 to f32
    %r = arith.select %seen, %power, %quarter : f32"""
    i, j = np.indices(x.shape)
    require(f, [mapped(f, body, [f.argument(-x)], F32(np.where(j <= 3 * i, (-1) ** j, 0.25)))])


FOLDS = {
    "addf": np.add,
    "subf": np.subtract,
    "mulf": np.multiply,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "maxui": np.maximum,
    "minui": np.minimum,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
}


@pytest.mark.parametrize("name", [name.partition(".")[2] for name in reductions.COMBINERS])
def test_reductions(name):
    f, rng, wants = Function(), np.random.default_rng(0), []
    numbers = rng.choice(F32([-1, 1] if name == "mulf" else range(-99, 99)), (3, 521))
    numbers[1, 1] = numbers[2] = np.nan if "num" in name else 1
    wide = rng.integers(-(2**31), 2**31, numbers.shape, np.int32) | 0x10101
    wide[0] >>= 16
    for x in [numbers] if name.endswith("f") else [wide, wide.astype(np.int8)]:
        given, seen = f.argument(x), unsigned(x) if name.endswith("ui") else x
        for axes, rows in (([1], seen), ([0], seen.T), ([0, 1], seen.reshape(-1))):
            init = f.argument(rows[..., 0].view(x.dtype).copy())
            want = FOLDS[name].reduce(np.concatenate([rows[..., :1], rows], -1), -1, seen.dtype)
            rest = f"dimensions = {axes}"
            wants.append(
                f.named(f"reduce {{ arith.{name} }}", [given], want.view(x.dtype), init, rest)
            )
    require(f, wants, "trn1" if len(name) % 2 else "trn2")


def test_any_and_all_and_two_results_at_once():
    f, x = Function(), np.random.default_rng(0).random((200, 3)) < 0.5
    mask, no, yes = f.argument(x), f.constant("false", x[:, 0]), f.constant("true", x[:, 0])
    f.lines.append(f"""%both:2 = linalg.reduce
      ins({mask.name}, {mask.name} : {mask.type}, {mask.type})
      outs({no.name}, {yes.name} : {no.type}, {no.type}) dimensions = [1]
      (%a: i1, %b: i1, %any: i1, %all: i1) {{
        %p = arith.ori %a, %any : i1
        %q = arith.andi %all, %b : i1
        linalg.yield %p, %q : i1, i1
      }}""")
    wants = [no._replace(name=f"%both#{n}") for n in range(2)]
    np.testing.assert_array_equal(f.run(*wants), [x.any(1), x.all(1)])
