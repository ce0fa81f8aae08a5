"""The functions of `neuronxcc.nki.language` and `neuronxcc.nki.isa`, against NumPy."""

import math

import ml_dtypes
import neuronxcc.nki.isa as nisa
import neuronxcc.nki.language as nl
import numpy as np
import pytest
from legacy_support import assert_close, instructions, on_tiles, run, stored, with_tiles
from support import BF16, F16, F32, assert_same, normal, refused, small_integers

X, Y = normal((32, 16)), normal((32, 16), seed=1)
I8, U8, I16, I32, U32 = np.int8, np.uint8, np.int16, np.int32, np.uint32


def test_unary_functions():
    x = np.abs(X) % 1.4 + F32(0.1)
    sigmoid, erf = 1 / (1 + np.exp(-x)), np.vectorize(math.erf)
    shared = "abs arctan ceil cos exp floor log negative reciprocal sign sin sqrt square tan tanh"
    wanted = {name: getattr(np, name)(x) for name in [*shared.split(), "trunc", "logical_not"]} | {
        "erf": erf(x),
        "gelu": x * (1 + erf(x / 2**0.5)) / 2,
        "mish": x * np.tanh(np.log1p(np.exp(x))),
        "relu": x,
        "rsqrt": x**-0.5,
        "sigmoid": sigmoid,
        "silu": x * sigmoid,
        "softplus": np.log1p(np.exp(x)),
    }
    got = on_tiles(lambda t: tuple(getattr(nl, name)(t) for name in wanted), x)
    for each, want in zip(got, wanted.values(), strict=True):
        assert_close(each, want)


@pytest.mark.parametrize("shapes", [(16, 16), (16, 1), (1, 16)])
@pytest.mark.parametrize("rows", [32, 1])
def test_binary_functions_broadcast(shapes, rows):
    names = "add subtract multiply divide maximum minimum power less greater_equal logical_xor"
    x, y = np.abs(X[:, : shapes[0]]) + 1, np.abs(Y[:rows, : shapes[1]]) + 1
    got = on_tiles(lambda a, b: tuple(getattr(nl, name)(b, a) for name in names.split()), x, y)
    for each, name in zip(got, names.split(), strict=True):
        want = getattr(np, name)(y, x)
        assert each.dtype == want.dtype
        assert_close(each, want)


def test_operators():
    def body(a, b):
        shifted = (a << 2 | b) & ~a ^ (b >> 1)
        return shifted, 3 - a * b, -a % 3, a >= b, a == 2, np.int32(2) * abs(a - b)

    a, b = np.abs(small_integers((8, 8), I32)), np.abs(small_integers((8, 8), I32, 1))
    for got, want in zip(on_tiles(body, a, b), body(a, b), strict=True):
        assert_same(got, want)


def test_a_whole_quotient_of_integers_is_exact():
    def body(t):
        return tuple(nl.floor(t / divisor, dtype=I32) for divisor in (41, 47, 55))

    x = np.arange(128 * 64, dtype=I32).reshape(128, 64)
    for got, divisor in zip(on_tiles(body, x), (41, 47, 55), strict=True):
        assert_same(got, x // divisor)


def test_promotion():
    table = [
        *[(F16, BF16, F32), (I32, F16, F16), (I8, U8, I16), (I32, U32, F32), (I8, I16, I16)],
        *[(F16, 1.2, F32), (F16, 2, F16), (I8, 2, I32), (U8, True, U8), (BF16, F16(2), F32)],
        *[(F16, F16(2), F16), (nl.float8_e4m3, nl.float8_e5m2, BF16), (U8, np.uint16, np.uint16)],
    ]

    def side(kind):
        return nl.ones((2, 2), kind) if isinstance(kind, type | np.dtype) else kind

    got = on_tiles(lambda: tuple(side(left) * side(right) for left, right, _ in table))
    for each, (_, right, dtype) in zip(got, table, strict=True):
        value = 1 if isinstance(right, type | np.dtype) else right
        assert_same(each, np.full((2, 2), value, dtype))


def test_dtypes_are_numpys():
    def kernel(x, dtype):
        assert (x.dtype, x.itemsize, np.dtype(dtype).itemsize) == (nl.bfloat16, 2, 4)
        assert nl.ndarray((1, 1), nl.tfloat32).dtype == nl.tfloat32
        return stored(nl.load(x, dtype=dtype))

    assert nl.float32 is np.float32
    assert nl.finfo(nl.bfloat16).min == ml_dtypes.finfo(BF16).min
    assert_same(run(kernel, nl.static_cast(X, nl.bfloat16), F32), X.astype(BF16).astype(F32))


@pytest.mark.parametrize("axis", [(2, 4), (1, 3), -1, [1, 2, 3, 4]])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reductions_over_any_free_axes(axis, keepdims):
    x, names = normal((8, 2, 3, 4, 2)), ("sum", "max", "min", "mean", "prod", "var", "all")
    got = on_tiles(lambda t: tuple(getattr(nl, n)(t, axis, keepdims=keepdims) for n in names), x)
    for each, name in zip(got, names, strict=True):
        want = getattr(np, name)(x, tuple(np.ravel(axis)), keepdims=keepdims)
        assert_close(each, want.reshape(8, 1) if want.ndim == 1 else want)


def test_normalisations_and_choices():
    def body(x, y):
        rows, columns = nl.mgrid[:32, :16]
        return (
            nl.softmax(x, axis=1),
            nl.rms_norm(x, y[0], 1, 16, epsilon=0.5),
            nl.where(x > y, x, 2.0),
            nl.where((rows > 3) & (columns < rows), x, y),
            nl.gather_flattened(x, nisa.iota(15 - columns, U32)),
            x[3].broadcast_to((32, 16)) + y[:, 2].broadcast_to((32, 16)),
        )

    rows, columns = np.mgrid[:32, :16]
    wanted = (
        np.exp(X) / np.exp(X).sum(axis=1, keepdims=True),
        X * Y[0] / np.sqrt((X**2).mean(axis=1, keepdims=True) + 0.5),
        np.where(X > Y, X, 2),
        np.where((rows > 3) & (columns < rows), X, Y),
        X[:, ::-1],
        X[3] + Y[:, 2:3],
    )
    for got, want in zip(on_tiles(body, X, Y), wanted, strict=True):
        assert_close(got, want)


@pytest.mark.parametrize("dtype", [F32, BF16, I32, I8, ml_dtypes.float8_e5m2])
def test_transposes(chip, dtype):
    def kernel(x):
        tile, identity = nl.load(x), nl.load(nl.shared_identity_matrix(40))
        turned = nl.load_transpose2d(x), nl.transpose(tile), nisa.dma_transpose(x)
        turned += nisa.dma_transpose(tile), nisa.nc_matmul(tile, identity, is_transpose=True)
        return [stored(each.astype(dtype)) for each in (*turned, nisa.nc_transpose(tile[:8, :4]))]

    *got, small = run(kernel, x := small_integers((40, 64), dtype))
    for each in got:
        assert_same(each, x.T)
    assert_same(small, x[:8, :4].T)


def test_matmuls(chip):
    def body(a, b):
        deep = nisa.nc_matmul(a, b.reshape((48, 4, 6))[:, :, 1:4])
        return nl.matmul(a, b[:40]), deep, nl.matmul(nl.transpose(a), b)

    a, b = small_integers((48, 40), BF16), small_integers((48, 24))
    plain, deep, from_psum = on_tiles(body, a, b)
    assert_same(plain, a.astype(F32) @ b[:40])
    assert_same(from_psum, a.T.astype(F32) @ b)
    assert_same(deep, from_psum.reshape(40, 4, 6)[:, :, 1:4])


def test_arithmetic_instructions(chip):
    def body(x, y, narrow):
        sums, most = nl.ndarray((32, 2), F32), nl.ndarray((32, 1), F32)
        return (
            nisa.activation(np.exp, x, bias=narrow, scale=narrow),
            nisa.activation(nl.copy, x, bias=y[:, 0], scale=2.0),
            nisa.activation_reduce(nl.square, x, bias=1, reduce_op=np.add, reduce_res=sums[:, 1]),
            sums[:, 1],
            nisa.tensor_scalar(x, np.subtract, narrow, True, nl.maximum, 0.5),
            nisa.tensor_scalar(nl.abs(x), nl.mod, 0.25),
            nisa.tensor_tensor(x, y[:, 0], np.multiply),
            nisa.scalar_tensor_tensor(data=x, op0=np.add, operand0=1, op1=np.multiply, operand1=y),
            nisa.tensor_scalar_reduce(
                data=x, op0=np.multiply, operand0=2.0, reduce_op=np.max, reduce_res=most
            ),
            most,
            nisa.tensor_tensor_scan(nl.ones((32, 16), F32), x, y[:, 0], np.multiply, np.add),
            nisa.tensor_reduce(np.min, x, [1], negate=True),
            nisa.tensor_partition_reduce(np.add, x),
            nisa.reciprocal(x),
            nisa.tensor_copy(x, engine=nisa.scalar_engine),
            nisa.bn_aggr(nisa.bn_stats(x, mask=nl.arange(16)[None, :] < 10)),
        )

    column = (narrow := Y[:, 1:2].astype(BF16)).astype(F32)
    wanted = (
        *(np.exp(X * column + column), 2 * X + Y[:, :1], (X + 1) ** 2),
        ((X + 1) ** 2).sum(axis=1, keepdims=True),
        *(np.maximum(column - X, 0.5), np.abs(X) % 0.25, X * Y[:, :1], (X + 1) * Y, 2 * X),
        *(2 * X.max(axis=1, keepdims=True), X.cumsum(axis=1) + Y[:, :1]),
        *(-X.min(axis=1, keepdims=True), X.sum(axis=0, keepdims=True), 1 / X, X),
        np.stack([X[:, :10].mean(axis=1), X[:, :10].var(axis=1)], axis=1),
    )
    for got, want in zip(on_tiles(body, X, Y, narrow), wanted, strict=True):
        assert_close(got, want)


def test_selects_and_searches():
    def body(x, y):
        (rows, columns), chosen = nl.mgrid[:32, :16], nl.ndarray((32, 16), F32)
        in_psum, late = nl.ndarray((32, 16), F32, buffer=nl.psum), nl.copy(y)
        in_psum[...], top = x, nisa.max8(src=x)
        late[...] = nisa.affine_select(
            rows + 2 > 2 * columns, x, 0, mask=(rows > 4) & (columns > 2)
        )
        nisa.select_reduce(dst=chosen, predicate=x > 0, on_true=x, on_false=y[:, 0])
        nisa.tensor_copy_predicated(src=x, dst=y, predicate=x > 1, mask=columns < 8)
        low = nisa.iota(nl.arange(32)[:, None], F32)
        bounds = {"comp_op0": np.greater_equal, "comp_op1": np.less, "bound0": low}
        return (
            *(nisa.affine_select(columns <= rows, in_psum, -9.0), late, chosen, y, top),
            nisa.nc_find_index8(data=x, vals=top),
            nisa.nc_match_replace8(data=x, vals=top, imm=-5.0),
            nisa.range_select(on_true_tile=x, bound1=low + 4, range_start=3, **bounds),
        )

    (rows, columns), order = np.mgrid[:32, :16], np.argsort(-X)[:, :8]
    top, window = np.take_along_axis(X, order, 1), columns + 3 - rows
    wanted = (
        np.where(columns <= rows, X, -9),
        np.where((rows > 4) & (columns > 2), X * (rows + 2 > 2 * columns), Y),
        *(np.where(X > 0, X, Y[:, :1]), np.where((X > 1) & (columns < 8), X, Y), top, order),
        np.where(top[:, -1:] <= X, -5, X),
        np.where((window >= 0) & (window < 4), X, nl.fp32.min),
    )
    for got, want in zip(on_tiles(body, X, Y), wanted, strict=True):
        assert_close(got, want, 0)


def test_shuffles_gathers_and_segments():
    def body(x, y, index, ids):
        nisa.nc_stream_shuffle(x, y, [*range(1, 32), 255], mask=nl.arange(16)[None, :] < 5)
        nisa.dma_copy(dst=y[:, 8:], src=x[:, 8:], dst_rmw_op=np.add)
        return y, nisa.local_gather(x, index), nisa.sequence_bounds(segment_ids=ids)

    index = np.tile(np.arange(16, dtype=np.uint16)[::-1], 2)[:, None]
    y, gathered, bounds = on_tiles(body, X, Y, index, np.array([[1, 1, 2, 0]], I32))
    want = Y.copy()
    want[:31, :5] = X[1:, :5]
    want[:, 8:] += X[:, 8:]
    assert_same(y, want)
    assert_same(gathered.reshape(32, 16), X[:, ::-1])
    assert bounds.tolist() == [[[0, 0, 2, 4], [2, 2, 3, -1]]]


def test_operands_that_no_engine_could_take_as_they_lie(chip):
    def body(x):
        first, second = (nl.ndarray((128, 8), F32, buffer=nl.psum) for _ in range(2))
        first[...], second[...] = x, x * 2
        x[3:8] = nisa.tensor_tensor(x[64:69], x[32:37], np.add)
        return nisa.tensor_tensor(first, second, np.add), first[7:100:3] * 1, x

    x = normal((128, 8))
    total, strided, moved = on_tiles(body, x)
    assert_same(total, x * 3)
    assert_same(strided, x[7:100:3])
    assert_same(moved, np.vstack([x[:3], x[64:69] + x[32:37], x[8:]]))


def test_a_column_is_a_scalar_operand():
    kernel = with_tiles(lambda x: x / nl.sum(x, axis=1))
    assert instructions(kernel, X).keys() == {
        "dma_copy",
        "tensor_reduce",
        "reciprocal",
        "tensor_scalar",
    }


def test_a_seed_restarts_the_random_numbers():
    def body():
        nl.random_seed(3)
        first, second = nl.rand((8, 64)), nl.rand((8, 64))
        nl.random_seed(nl.full((1, 1), 3, I32))
        return first, second, nl.rand((8, 64))

    first, second, again = on_tiles(body)
    assert_same(again, first)
    assert 0.4 < np.mean(first < second) < 0.6


@pytest.mark.parametrize("name", ["left_shift", "bitwise_or", "right_shift"])
@pytest.mark.parametrize("narrow", [U8, I8])
def test_a_bitwise_operator_works_in_the_wider_dtype_that_it_is_given(name, narrow):
    x, number = np.arange(128).reshape(16, 8).astype(narrow), 256 if name == "bitwise_or" else 4
    got = on_tiles(lambda t: getattr(nl, name)(t, number, dtype=I32), x)
    assert_same(got, getattr(np, name)(x.astype(I32), number))


def test_instructions_do_arithmetic_on_truth_values_without_loss():
    def body(x, y):
        return (
            nisa.tensor_scalar(x > 0, np.multiply, 2.5),
            nisa.tensor_tensor(x > 0, y > 0, np.add),
            nisa.tensor_reduce(np.add, x > 0, axis=1),
            nisa.tensor_tensor(x > 0, y > 0, np.logical_and),
        )

    scaled, added, counted, both = on_tiles(body, X, Y)
    assert_close(scaled, (X > 0) * 2.5)
    assert_close(added, (X > 0) * 1.0 + (Y > 0))
    assert_close(counted, (X > 0).sum(1, keepdims=True))
    assert_same(both, (X > 0) & (Y > 0))


def test_a_dynamic_slice_may_start_ahead_of_its_tensor_only_under_a_mask():
    def halo(x, is_masked):
        tile, inside = nl.zeros((32, 3), F32), nl.arange(3)[None, :] >= 2 * is_masked
        tile[...] = nl.load(x[:, nl.ds(-2, 3)], mask=inside)
        return stored(tile)

    assert_same(run(halo, X, True), np.pad(X[:, :1], [(0, 0), (2, 0)]))
    with refused("out-of-bounds"):
        run(halo, X, False)
