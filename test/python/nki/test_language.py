"""The `nki.language` functions that take several instructions, against NumPy."""

import ast
import inspect
import os
from pathlib import Path

import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import (
    BF16,
    F16,
    F32,
    assert_same,
    normal,
    on_tiles,
    refused,
    run,
    small_integers,
    stored,
)

FP8 = ml_dtypes.float8_e5m2


def wide(array):
    return np.array(array, float)


def sb(*shape, dtype=nl.float32):
    return nl.zeros(shape or (8, 8), dtype)


@pytest.mark.parametrize("dtype", [F32, BF16, F16])
@pytest.mark.parametrize("name", ["floor", "ceil", "trunc"])
def test_rounding(chip, name, dtype):
    edges = [0, 1e-30, 0.49999997, 0.5, 1, 1.5, 2.5, 2**23 - 0.5, 2**23 + 1, 2**31, 1.5e14, 3e38]
    edges = np.array([*edges, np.inf, np.nan, 0.99999994, 2**22 + 0.5])
    with np.errstate(over="ignore"):
        x = np.vstack([edges, -edges, normal((30, 16)) * 40]).astype(dtype)
    assert_same(on_tiles(getattr(nl, name), x), getattr(np, name)(wide(x)).astype(dtype))


def test_rounding_into_and_from_integers(chip):
    x, big = normal((4, 2, 8)) * 9, np.array([[2**31 - 1, -(2**24) - 1]], np.int32)
    assert_same(on_tiles(lambda t: nl.floor(t, nl.int32), x), np.floor(x).astype(np.int32))
    assert_same(on_tiles(nl.ceil, big), big)


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_trigonometry_is_accurate_even_at_zeros_and_poles(chip, name):
    x = np.vstack([normal((16, 64)) * 200, normal((16, 64)), np.arange(-32, 32) * np.pi / 2])
    x = x.astype(F32)
    np.testing.assert_allclose(on_tiles(getattr(nl, name), x), getattr(np, name)(wide(x)), 2e-5)


@pytest.mark.parametrize("name", ["mod", "fmod"])
def test_remainders_are_exact(chip, name):
    x = normal((64, 256)) * np.logspace(-3, 7, 256, dtype=F32)
    y = normal((64, 256), seed=1) + np.copysign(F32(0.05), normal((64, 256), seed=1))
    x[0], x[1], x[2, :3], y[2, 3:5] = y[0] * 3, -y[1], (0, np.inf, np.nan), (0, np.inf)
    x[2, 4] = 5
    with np.errstate(invalid="ignore"):
        assert_same(on_tiles(getattr(nl, name), x, y), getattr(np, name)(x, y))


@pytest.mark.parametrize("name", ["mod", "fmod"])
def test_remainders_of_integers_constants_and_columns(chip, name):
    ours, theirs = getattr(nl, name), getattr(np, name)
    x = np.random.default_rng(0).integers(-(2**24), 2**24, (8, 64), np.int32)
    y = np.array([[1], [-1], [3], [-7], [41], [1000], [-65537], [2**24]], np.int32)
    got = on_tiles(lambda a, b: (ours(a, b), ours(a, -3), ours(100, b), ours(a, 2.5)), x, y)
    want = theirs(x, y), theirs(x, -3), theirs(100, y), theirs(x, 2.5).astype(F32)
    for pair in zip(got, want, strict=True):
        assert_same(*pair)


@pytest.mark.parametrize(("axis", "shape"), [(2, (8, 3)), ((1, 2), (8, 1))])
def test_all(chip, axis, shape):
    x = small_integers((8, 3, 2)) / 4
    want = np.all(x, axis).reshape(shape)
    assert 0 < want.sum() < want.size
    assert_same(on_tiles(lambda t: nl.all(t, axis), x), want.astype(F32))
    assert_same(on_tiles(lambda t: nl.all(t, axis, nl.uint8), x), want.astype(np.uint8))


@pytest.mark.parametrize("axis", [-1, (1, 2)])
def test_var_keeps_its_axes_and_survives_a_large_mean(chip, axis):
    x = normal((16, 3, 40)) + 1000
    want = np.var(wide(x), axis, keepdims=True).astype(F32)
    np.testing.assert_allclose(on_tiles(lambda t: nl.var(t, axis), x), want, 1e-4, strict=True)


@pytest.mark.parametrize(("dtype", "rtol"), [(F32, 2e-5), (BF16, 2**-8)])
@pytest.mark.parametrize("axis", [-1, (1, 2)])
def test_softmax(chip, axis, dtype, rtol):
    x = (normal((16, 3, 40)) * 5 + 200).astype(dtype)
    x[0, 0, :5] = -np.inf
    got, powers = on_tiles(lambda t: nl.softmax(t, axis), x), np.exp(wide(x))
    assert got.dtype == dtype
    np.testing.assert_allclose(wide(got), powers / powers.sum(axis, keepdims=True), rtol)


@pytest.mark.parametrize("rows", [1, 32])
def test_rms_norm(chip, rows):
    x, w = normal((32, 96)), normal((rows, 96), BF16)
    want = x / np.sqrt((wide(x) ** 2).sum(1, keepdims=True) / 80 + 0.25) * wide(w)

    def body(x, w):
        coarse = nl.rms_norm(x, w, 1, 80, 0.25, compute_dtype=nl.bfloat16)
        return nl.rms_norm(x, w, 1, 80, 0.25), coarse

    fine, coarse = on_tiles(body, x, w)
    np.testing.assert_allclose(fine, want.astype(F32), 1e-5, strict=True)
    np.testing.assert_allclose(coarse, want, 2e-2)
    assert not np.allclose(coarse, want, 1e-4)


@pytest.mark.parametrize("dtype", [F32, BF16, F16, FP8, np.int8, np.int16, np.int32])
@pytest.mark.parametrize("shape", [(128, 128), (5, 77), (3, 1)])
def test_transpose(chip, shape, dtype):
    x = small_integers(shape, dtype)
    plain, cast = on_tiles(lambda t: (nl.transpose(t), nl.transpose(t, nl.float32)), x)
    assert_same(plain, x.T)
    assert_same(cast, x.T.astype(F32))


@pytest.mark.parametrize("dtype", [F32, BF16, FP8])
def test_matmul(chip, dtype):
    x, y = small_integers((100, 48), dtype), small_integers((48, 512), dtype)

    def body(x, xt, y, yt):
        products = nl.matmul(x, y), nl.matmul(xt, y, True), nl.matmul(x, nl.transpose(yt))
        assert all(product.buffer is nl.psum for product in products)
        return products

    want = (wide(x) @ wide(y)).astype(F32)
    plain, flipped, chained = on_tiles(body, x, x.T, y, y.T[:64])
    assert_same(plain, want)
    assert_same(flipped, want)
    assert_same(chained, want[:, :64])


def test_operands_in_psum_and_on_later_partitions(chip):
    x = small_integers((128, 64))

    def body(t):
        product = nl.matmul(t[:32, :64], t[64:, :8])
        return nl.floor(product), nl.mod(product, t[64:96, :8]), nl.softmax(product), nl.cos(t[96:])

    product = x[:32] @ x[64:, :8]
    with np.errstate(invalid="ignore"):
        powers, rest = np.exp(wide(product)), np.mod(product, x[64:96, :8])
    want = product, rest, powers / powers.sum(1, keepdims=True), np.cos(x[96:])
    for pair in zip(on_tiles(body, x), want, strict=True):
        np.testing.assert_allclose(*pair, 1e-5, 1e-30)


@pytest.mark.parametrize(("dtype", "cast"), [(F32, BF16), (BF16, None), (np.uint8, None)])
def test_load_transpose2d(chip, dtype, cast):
    x = np.abs(normal((2100, 130)) * 20).astype(dtype)
    got = run(lambda a: stored(nl.load_transpose2d(a[4:, 2:], cast)), x)
    assert_same(got, x[4:, 2:].T.astype(cast or dtype))


def test_no_reorder_and_the_stray_names(chip):
    def body(t):
        with nl.no_reorder():
            for _ in nl.range(1, 7, 2):
                t = nl.add(t, t)
        return t, nl.greater(t, 0, nl.bool)

    x = normal((4, 4))
    doubled, positive = on_tiles(body, x)
    assert_same(doubled, x * 8)
    assert_same(positive, x > 0)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("prod", (2,)),
        ("min", ((1, 2),)),
        ("expand_dims", (2,)),
        ("logical_not", ()),
        ("negative", ()),
    ],
)
def test_functions_named_after_numpy_s(name, arguments):
    x = small_integers((6, 2, 3))
    got = on_tiles(lambda t: getattr(nl, name)(t, *arguments), x)
    want = getattr(np, name)(x, *arguments)
    assert_same(got, want.reshape(-1, 1) if want.ndim == 1 else want.astype(F32))


@pytest.mark.parametrize("name", ["affine_range", "sequential_range", "static_range"])
def test_static_loops_count_as_python_s(name):
    def body(t):
        for column in getattr(nl, name)(1, 8, 3):
            nisa.tensor_tensor(t[:, column], t[:, column], t[:, 0], nl.add)
        return t

    x = normal((4, 8))
    assert_same(on_tiles(body, x), x + x[:, :1] * np.isin(np.arange(8), [1, 4, 7]))


def test_questions_about_memories_and_the_chip():
    buffers = nl.sbuf, nl.psum, nl.hbm, nl.shared_hbm, nl.private_hbm
    questions = nl.is_sbuf, nl.is_psum, nl.is_on_chip, nl.is_hbm
    answers = [[int(asks(buffer)) for buffer in buffers] for asks in questions]
    assert answers == [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [1, 1, 0, 0, 0], [0, 0, 1, 1, 1]]
    assert run(nisa.get_nc_sub_version) == 0


def test_documented_defaults():
    def kernel(a):
        tile = nl.load(a)
        same = nl.broadcast_to(tile, tile.shape, nl.float32) is tile
        return str(nl.zeros_like(a).buffer), str(nl.empty_like(a).buffer), same

    assert run(kernel, normal((4, 4))) == ("sbuf", "shared_hbm", True)


@pytest.mark.parametrize(
    ("code", "text", "mistake"),
    [
        ("bad-argument", "x must be a tensor", lambda: nl.floor(1.5)),
        ("bad-argument", "x must be a tensor", lambda: nl.tan(1.5)),
        ("bad-argument", "at least one side", lambda: nl.mod(5, 3)),
        ("bad-argument", "nl.reciprocal has no argument", lambda: nl.reciprocal(sb(), mask=1)),
        ("bad-argument", "cannot be 0", lambda: nl.rms_norm(sb(), sb(), 1, 0)),
        ("bad-operator", "not an activation", lambda: nisa.activation(sb(), nl.cos, sb())),
        ("bad-operator", "cannot apply nl.mod", lambda: nisa.tensor_scalar(sb(), sb(), nl.mod, 2)),
        ("bad-axis", "partition axis", lambda: nl.softmax(sb(), 0)),
        ("shape-mismatch", "x @ y is not defined", lambda: nl.matmul(sb(8, 4), sb(8, 4))),
        ("shape-mismatch", "two dimensions", lambda: nl.transpose(sb(2, 2, 2))),
        ("too-many-partitions", "200 partitions", lambda: nl.transpose(sb(2, 200))),
        ("wrong-memory", "use nl.transpose", lambda: nl.load_transpose2d(sb())),
    ],
)
def test_mistake(code, text, mistake):
    with refused(code, text) as caught:
        run(lambda: [mistake()].clear())
    assert caught.value.stack[0] == (__file__, mistake.__code__.co_firstlineno)


@pytest.mark.skipif("NKI_REFS" not in os.environ, reason="needs a clone of aws-neuron-sdk")
@pytest.mark.parametrize(("folder", "module"), [("language", nl), ("isa", nisa)])
def test_names_and_parameters_are_the_documented_ones(folder, module):
    stub = Path(os.environ["NKI_REFS"], f"aws-neuron-sdk/nki/api/nki/{folder}/__init__.py")
    owners = {"NkiTensor": nl.NkiTensor, "_TileSize": nl.tile_size}

    def check(owner, nodes):
        for node in nodes:
            if isinstance(node, ast.AnnAssign):
                assert hasattr(owner, node.target.id)
            elif isinstance(node, ast.ClassDef) and node.name in owners:
                check(owners[node.name], node.body)
            elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                ours = getattr(owner, node.name)
                if callable(ours):
                    documented = [argument.arg for argument in node.args.args]
                    parameters = list(inspect.signature(ours).parameters)
                    assert parameters[: len(documented)] == documented, node.name

    check(module, ast.parse(stub.read_text()).body)


def test_an_operand_may_be_an_array_of_no_dimensions():
    x = normal((4, 4))
    got = run(lambda x, y: stored(nl.add(nl.load(x), y)), x, np.array(2, np.float32))
    assert_same(got, x + 2)
