"""Array tiles, double-row, sparse and MX matmuls and DMA transposes, against NumPy."""

from itertools import pairwise

import gfloat
import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from gfloat import formats
from support import (
    BF16,
    F16,
    F32,
    assert_same,
    lowered,
    normal,
    on_tiles,
    refused,
    run,
    small_integers,
    stored,
)

E4M3, E5M2 = ml_dtypes.float8_e4m3, ml_dtypes.float8_e5m2
DOUBLE_ROW = nisa.matmul_perf_mode.double_row


def psum(*shape, dtype=nl.float32, **options):
    return nl.ndarray(shape, dtype, nl.psum, **options)


def sbuf(*shape, dtype=nl.bfloat16, **options):
    return nl.ndarray(shape, dtype, **options)


def bundles(kernel, *args, arch=None):
    return [op.name.removeprefix("isa.") for op in lowered(kernel, *args, to="isa", arch=arch)]


# Tiles of the array


@pytest.mark.parametrize(("edge", "arch"), [(64, "trn1"), (64, "trn2"), (32, "trn2"), (32, "trn3")])
def test_every_tile_of_the_array_at_once(edge, arch):
    a, b = small_integers((128, 128), BF16), small_integers((128, 40), BF16)

    def body(a, b):
        result = psum(128, 40)
        for row in range(0, 128, edge):
            for column in reversed(range(0, 128, edge)):
                rows, columns = nl.ds(row, edge), nl.ds(column, edge)
                tile = {"tile_position": (row, column), "tile_size": (edge, edge)}
                nisa.nc_matmul(result[columns], a[rows, columns], b[rows], **tile)
        return result

    assert_same(on_tiles(body, a, b, arch=arch), a.astype(F32).T @ b.astype(F32))


def test_a_short_tile_may_name_any_position():
    a = small_integers((32, 32), BF16)

    def body(a):
        nisa.nc_matmul(result := psum(32, 32), a, a, tile_position=(96, 64), tile_size=(32, 32))
        return result

    assert_same(on_tiles(body, a), a.astype(F32).T @ a.astype(F32))


@pytest.mark.parametrize(
    ("position", "size", "code", "text"),
    [
        ((0, 0), (), "bad-tile", "tile_size must be a 2-D tuple"),
        ((0,), (64, 128), "bad-tile", "tile_position must be a 2-D tuple"),
        ((0, 0), (48, 128), "bad-tile", "32, 64 or 128 rows, not 48"),
        ((32, 0), (64, 128), "bad-tile", "lies at 0 or 64, not 32"),
        ((0, 128), (64, 64), "bad-tile", "lies at 0 or 64, not 128"),
        ((0, 0), (32, 128), "bad-tile", "takes 64 rows of the array, but its tile has 32"),
        ((64, 0), (64, 128), "bad-tile", "starts on partition 0, but tile_position puts it on 64"),
        ((0, 0), (64, 32), "unsupported-on-target", "32 rows or columns needs trn2"),
    ],
)
def test_tile_refusals(position, size, code, text):
    def kernel():
        a = sbuf(128, 32)[:64]
        nisa.nc_matmul(psum(32, 32), a, a, tile_position=position, tile_size=size)

    with refused(code, text):
        run(kernel, arch="trn1")


@pytest.mark.parametrize(("change", "loads"), [(False, 1), (True, 2)])
def test_weights_are_loaded_again_only_if_they_changed(change, loads, chip):
    a, b = small_integers((64, 64), BF16), small_integers((64, 96), BF16)

    def kernel(a, b):
        a, b, result = nl.load(a), nl.load(b), psum(64, 96)
        for start in range(0, 96, 32):
            if change and start == 64:
                nisa.tensor_scalar(a[:, 5:6], a[:, 5:6], nl.multiply, 2)
            nisa.nc_matmul(result[:, nl.ds(start, 32)], a, b[:, nl.ds(start, 32)])
        return stored(result)

    want = a.astype(F32).T @ b.astype(F32)
    want[5, 64:] *= 1 + change
    assert_same(run(kernel, a, b), want)
    assert bundles(kernel, a, b).count("ldweights") == loads


def test_float32_weights_take_two_loads_every_time():
    def kernel(a):
        a, result = nl.load(a), psum(8, 8)
        nisa.nc_matmul(result, a, a)
        nisa.nc_matmul(result, a, a)
        return stored(result)

    assert bundles(kernel, normal((8, 8))).count("ldweights") == 4


def test_one_identity_per_dtype_serves_every_transpose():
    def kernel(x, y):
        for tile in map(nl.load, (x, y, x, y, x)):
            nisa.nc_transpose(psum(64, 64, dtype=tile.dtype), tile)

    arrays = normal((64, 64), BF16), normal((64, 64), F16)
    loads = [op for op in lowered(kernel, *arrays, to="penguin") if op.name == "penguin.dma"]
    assert [op.ref("src").shape for op in loads].count((128, 128)) == 2


def test_a_transpose_runs_on_the_tensor_or_vector_engine():
    with refused("bad-engine", "runs on the tensor or vector engine, not scalar"):
        run(lambda: nisa.nc_transpose(sbuf(8, 8), sbuf(8, 8), engine=nisa.scalar_engine))


# Double row


def double_row(a, b, mode=DOUBLE_ROW, **options):
    result = psum(a.size // len(a) // 2, b.size // len(b) // 2)
    nisa.nc_matmul(result, a, b, perf_mode=mode, **options)
    return result


@pytest.mark.parametrize("mode", ["double_row", "double_row_gen3"])
@pytest.mark.parametrize("arch", ["trn2", "trn3"])
@pytest.mark.parametrize("shape", [(128, 128, 512), (5, 1, 3)])
def test_double_row_sums_over_the_pair(shape, arch, mode):
    k, m, n = shape
    a, b = small_integers((k, 2, m), E4M3), small_integers((k, 2, n), E5M2)
    want = np.einsum("kpm,kpn->mn", a.astype(F32), b.astype(F32))
    assert_same(on_tiles(lambda a, b: double_row(a, b, mode), a, b, arch=arch), want)


def test_trn1_doubles_uint8_with_the_pair_last():
    a, b = (np.random.default_rng(n).integers(0, 256, (64, n, 2), np.uint8) for n in (20, 30))
    want = np.einsum("kmp,knp->mn", a.astype(F32), b.astype(F32))
    assert_same(on_tiles(double_row, a, b, arch="trn1"), want)


def test_double_row_operands_of_many_dimensions():
    x = small_integers((16, 2, 4, 4, 4), E4M3)
    flat = x[:, :, :3, :3, :3].reshape(16, 2, -1).astype(F32)
    got = on_tiles(lambda x: double_row(*[x[:, :, :3, :3, :3]] * 2), x)
    assert_same(got, np.einsum("kpm,kpn->mn", flat, flat))


@pytest.mark.parametrize(
    ("arch", "dtype", "shape", "options", "code", "text"),
    [
        ("trn2", "bfloat16", (8, 2, 4), {}, "bad-dtype", "must be float8_e4m3 or float8_e5m2"),
        ("trn2", "uint8", (8, 2, 4), {}, "bad-dtype", "must be float8_e4m3 or float8_e5m2"),
        ("trn1", "float8_e4m3", (8, 4, 2), {}, "bad-dtype", "must be uint8"),
        ("trn2", "float8_e4m3", (8, 4, 2), {}, "shape-mismatch", "the first free dimension"),
        ("trn3", "float8_e4m3", (8, 8), {}, "shape-mismatch", "the first free dimension"),
        ("trn1", "uint8", (8, 2, 4), {}, "shape-mismatch", "the last dimension"),
        ("trn1", "uint8", (8, 4, 2), {"mode": "double_row_gen3"}, "unsupported-on-target", "trn2"),
        ("trn2", "float8_e5m2", (8, 2, 4), {"mode": "triple"}, "bad-argument", "double_row_gen3"),
        ("trn2", "float8_e5m2", (8, 2, 4), {"is_transpose": True}, "bad-argument", "transpose"),
        (
            *("trn2", "float8_e5m2", (8, 2, 4)),
            {"tile_position": (0, 0), "tile_size": (128, 64)},
            *("bad-tile", "column tiling"),
        ),
    ],
)
def test_double_row_refusals(arch, dtype, shape, options, code, text):
    def kernel():
        double_row(*[sbuf(*shape, dtype=dtype)] * 2, **options)

    with refused(code, text):
        run(kernel, arch=arch)


def test_double_row_operands_agree_on_the_contraction():
    def kernel():
        double_row(*(sbuf(k, 2, 4, dtype=nl.float8_e5m2) for k in (8, 16)))

    with refused("shape-mismatch", "sums over partitions"):
        run(kernel)


# Sparse


def pruned(rows, columns, ratio):
    """In each column, one in `ratio` of the rows that are equal modulo 32 keeps its value."""
    dense = small_integers((ratio * rows // 32, 32, columns), BF16)
    rank = np.random.default_rng(ratio).random(dense.shape).argsort(axis=0)
    return np.where(rank < rows // 32, dense, BF16(0)).reshape(-1, columns)


@pytest.mark.parametrize("arch", ["trn2", "trn3"])
@pytest.mark.parametrize(("rows", "columns", "ratio"), [(128, 128, 4), (64, 6, 3), (32, 30, 2)])
def test_sparse_equals_dense(rows, columns, ratio, arch):
    dense, x = pruned(rows, columns, ratio), small_integers((ratio * rows, 50), BF16)

    def body(weights, tags, moving):
        result = psum(columns, 50)
        for _ in range(2):
            nisa.nc_matmul_sparse(result, moving, weights, tags, ratio)
        return result

    arrays = *nisa.compress_sparse(dense, ratio), x.reshape(ratio, rows, 50).swapaxes(0, 1)
    assert_same(on_tiles(body, *arrays, arch=arch), 2 * dense.astype(F32).T @ x.astype(F32))


def sparse(rows=64, columns=8, words=2, ratio=2, dtype="bfloat16", tags="uint16", **options):
    moving, weights = sbuf(rows, 2, 4, dtype=dtype), sbuf(rows, columns, dtype=dtype)
    tag_tile = sbuf(rows, words, dtype=tags)
    nisa.nc_matmul_sparse(psum(columns, 4), moving, weights, tag_tile, ratio, **options)


def test_sparse_loads_tags_then_weights():
    names = [name for name in bundles(sparse) if name.startswith(("ld", "matmul"))]
    assert names == ["ldtags", "ldweights", "matmul_sparse"]


def test_sparse_on_a_row_tile():
    dense, x = pruned(64, 16, 2), small_integers((128, 8), BF16)

    def kernel(arrays):
        tiles = [sbuf(128, *array.shape[1:], dtype=array.dtype)[64:] for array in arrays]
        for tile, array in zip(tiles, arrays, strict=True):
            nisa.dma_copy(tile, array)
        nisa.nc_matmul_sparse(result := psum(16, 8), *tiles, 2, (64, 0), (64, 128))
        return stored(result)

    got = run(kernel, (x.reshape(2, 64, 8).swapaxes(0, 1), *nisa.compress_sparse(dense, 2)))
    assert_same(got, dense.astype(F32).T @ x.astype(F32))


@pytest.mark.parametrize(
    ("options", "code", "text"),
    [
        ({"tile_position": (0, 0), "tile_size": (64,)}, "bad-tile", "tile_size must be a 2-D"),
        ({"tile_position": 0, "tile_size": (64, 128)}, "bad-tile", "tile_position must be a 2-D"),
        ({"tile_position": (0, 0), "tile_size": (64, 64)}, "bad-tile", "column tiling"),
        ({"ratio": 5}, "bad-argument", "2, 3 or 4, not 5"),
        ({"ratio": 4}, "shape-mismatch", r"must be \[K, 4, ...\]"),
        ({"rows": 48}, "shape-mismatch", "32, 64 or 128 partitions"),
        ({"columns": 7}, "shape-mismatch", "even number of columns"),
        ({"words": 3}, "shape-mismatch", "four bits for each weight"),
        ({"tags": "uint8"}, "bad-dtype", "tags are uint16"),
        ({"dtype": "float32"}, "bad-dtype", "for a sparse matmul"),
    ],
)
def test_sparse_refusals(options, code, text):
    with refused(code, text):
        run(sparse, **options)


def test_sparse_needs_trn2():
    with refused("unsupported-on-target", "nc_matmul_sparse needs trn2"):
        run(sparse, arch="trn1")


def test_compression_prunes_nothing():
    with refused("not-sparse", "column 0 has more than 1 nonzero"):
        nisa.compress_sparse(np.ones((64, 2), F32), 2)


# MX

MX_FORMATS = {
    nl.float8_e4m3fn_x4: formats.format_info_ocp_e4m3,
    nl.float8_e5m2_x4: formats.format_info_ocp_e5m2,
    nl.float4_e2m1fn_x4: formats.format_info_ocp_e2m1,
}


def scale_rows(partitions, offset=0):
    return [32 * (i // 4) + i % 4 + offset for i in range(partitions // 8)]


def mx_operand(partitions, width, dtype, offset):
    """Containers, a scale tile, and the [P, F, 4] values that gfloat says they stand for."""
    rng, element = np.random.default_rng([partitions, width]), MX_FORMATS[dtype]
    values = gfloat.round_ndarray(element, rng.uniform(-6, 6, (partitions, width, 4)))
    codes = gfloat.encode_ndarray(element, values).astype(np.uint32)
    containers = (codes << element.k * np.arange(4, dtype=np.uint32)).sum(axis=2)
    scales = rng.integers(120, 135, (128, width), np.uint8)
    factors = gfloat.decode_ndarray(formats.format_info_ocp_e8m0, scales.astype(int))
    factors = factors[scale_rows(partitions, offset)].repeat(8, axis=0)
    return containers.astype(f"u{dtype.size}"), scales, values * factors[..., np.newaxis]


@pytest.mark.parametrize("dtypes", list(pairwise([*MX_FORMATS, nl.float8_e4m3fn_x4])))
@pytest.mark.parametrize(("partitions", "offset"), [(128, 0), (128, 12), (64, 4), (32, 8)])
@pytest.mark.parametrize("step", [1, -2])
def test_mx_matmul_against_gfloat(dtypes, partitions, offset, step):
    left, right = (
        mx_operand(partitions, n, d, offset) for n, d in zip((24, 50), dtypes, strict=True)
    )

    def body(a, a_scale, b, b_scale):
        data = [tile.view(dtype)[:, ::step] for tile, dtype in zip((a, b), dtypes, strict=True)]
        scales = [tile[offset:, ::step] for tile in (a_scale, b_scale)]
        nisa.nc_matmul_mx(result := psum(data[0].shape[1], data[1].shape[1]), *data, *scales)
        return result

    want = np.einsum("kml,knl->mn", left[2][:, ::step], right[2][:, ::step])
    got = on_tiles(body, *left[:2], *right[:2], arch="trn3")
    np.testing.assert_allclose(got, want, atol=1e-6 * np.abs(want).max())


@pytest.mark.parametrize("padded", [0, 1])
def test_zero_padding_hides_what_the_other_mx_operand_holds(padded):
    dtype = nl.float8_e4m3fn_x4
    sides = [mx_operand(64, n, dtype, 0) for n in (24, 50)]
    want = np.einsum("kml,knl->mn", sides[0][2][:32], sides[1][2][:32])
    for side, (data, scales, _) in enumerate(sides):
        data[32:], scales[32:] = (0, 0) if side == padded else (0xFFFFFFFF, 0xFF)

    def body(a, a_scale, b, b_scale):
        nisa.nc_matmul_mx(result := psum(24, 50), a.view(dtype), b.view(dtype), a_scale, b_scale)
        return result

    got = on_tiles(body, *sides[0][:2], *sides[1][:2], arch="trn3")
    np.testing.assert_allclose(got, want, atol=1e-6 * np.abs(want).max())
    sides[padded][0][40, 0], sides[padded][1][33, 0] = 0x38, 127
    assert np.isnan(on_tiles(body, *sides[0][:2], *sides[1][:2], arch="trn3")).any()


@pytest.mark.parametrize("dtype", [nl.float8_e4m3fn_x4, nl.float8_e5m2_x4])
@pytest.mark.parametrize(("partitions", "offset", "step"), [(128, 0, 1), (96, 8, 1), (64, 4, 2)])
def test_quantize_against_gfloat_and_writes_only_its_rows(dtype, partitions, offset, step):
    x, element = normal((partitions, 40), BF16), MX_FORMATS[dtype]

    def body(x):
        data, scales = (
            nl.zeros((partitions, 10 * step), dtype),
            nl.zeros((128, 10 * step), nl.uint8),
        )
        nisa.quantize_mx(data[:, ::step], x, scales[offset:, ::step])
        return nl.copy(data.view(nl.uint32)[:, ::step]), scales

    data, scales = on_tiles(body, x, arch="trn3")
    peaks = np.abs(x.astype(float)).reshape(-1, 8, 10, 4).max(axis=(1, 3))
    exponents = np.floor(np.log2(peaks)) - (element.emax - 1)
    want = np.zeros_like(scales)
    want[scale_rows(partitions, offset), ::step] = exponents + 127
    assert_same(scales, want)
    scaled = x.astype(float) / 2 ** exponents.repeat(8, axis=0).repeat(4, axis=1)
    got = gfloat.decode_ndarray(element, data.view(np.uint8).astype(int))
    assert_same(got, gfloat.round_ndarray(element, scaled))


def mx(
    rows=128, columns=8, scale=(128, 8), offset=0, dtypes=("float8_e5m2_x4", "uint8"), **options
):
    data, scales = sbuf(rows, columns, dtype=dtypes[0]), sbuf(*scale, dtype=dtypes[1])[offset:]
    nisa.nc_matmul_mx(psum(columns, columns), data, data, scales, scales, **options)


@pytest.mark.parametrize(
    ("options", "code", "text"),
    [
        ({"scale": (16, 8)}, "scale-layout", r"16 rows of scales, laid out as partition i \* 32"),
        ({"rows": 32, "scale": (3, 8)}, "scale-layout", "need 4 rows of scales"),
        ({"scale": (128, 32)}, "shape-mismatch", "one for each of the 8 containers"),
        ({"offset": 2}, "scale-layout", "0, 4, 8 or 12"),
        ({"offset": 16}, "scale-layout", "0, 4, 8 or 12"),
        ({"rows": 16}, "shape-mismatch", "32, 64 or 128 partitions"),
        ({"columns": 7, "scale": (128, 7)}, "shape-mismatch", "even number of columns"),
        ({"dtypes": ("float8_e5m2", "uint8")}, "bad-dtype", "must be float8_e4m3fn_x4"),
        ({"dtypes": ("float8_e5m2_x4", "int8")}, "bad-dtype", "float8_e8m0fnu or uint8"),
        ({"tile_position": (0, 0), "tile_size": (128, 64)}, "bad-tile", "column tiling"),
    ],
)
def test_mx_refusals(options, code, text):
    with refused(code, text):
        run(mx, arch="trn3", **options)


@pytest.mark.parametrize(
    ("rows", "src", "dst", "text"),
    [
        (48, "bfloat16", "float8_e5m2_x4", "fills quadrants of 32"),
        (32, "float32", "float8_e5m2_x4", "must be bfloat16 or float16"),
        (32, "bfloat16", "float4_e2m1fn_x4", "must be float8_e4m3fn_x4 or float8_e5m2_x4"),
    ],
)
def test_quantize_refusals(rows, src, dst, text):
    def kernel():
        scales = sbuf(128, 2, dtype=nl.uint8)
        nisa.quantize_mx(sbuf(rows, 2, dtype=dst), sbuf(rows, 8, dtype=src), scales)

    with refused("shape-mismatch" if rows == 48 else "bad-dtype", text):
        run(kernel, arch="trn3")


def test_mx_needs_trn3():
    with refused("unsupported-on-target", "MX arithmetic needs trn3"):
        run(mx, arch="trn2")


# DMA transposes


def transposed(src, **options):
    axes = (src.ndim - 1, *range(1, src.ndim - 1), 0)
    dst = sbuf(*(src.shape[axis] for axis in axes), dtype=src.dtype)
    nisa.dma_transpose(dst, src, **options)
    return stored(dst)


@pytest.mark.parametrize("axes", [(1, 0), (2, 1, 0), (3, 1, 2, 0)])
@pytest.mark.parametrize("dtype", [BF16, F32])
@pytest.mark.parametrize("from_sbuf", [False, True])
@pytest.mark.parametrize("step", [1, 2])
def test_dma_transpose_moves_bits(axes, dtype, from_sbuf, step):
    x = normal((*(20, 6, 8)[: len(axes) - 1], 70), dtype)
    x.flat[0], x.flat[2] = np.nan, -np.inf
    key = (slice(None, None, step),) * len(axes)
    got = run(lambda x: transposed((nl.load(x) if from_sbuf else x)[key], axes=axes), x)
    assert got.tobytes() == x[key].transpose(axes).tobytes()


def test_dma_transpose_in_place():
    x = normal((6, 6, 6, 12), BF16)

    def body(x):
        nisa.dma_transpose(view := x[:, ::2, ::2, ::2], view)
        return x

    want = x.copy()
    want[:, ::2, ::2, ::2] = x[:, ::2, ::2, ::2].transpose(3, 1, 2, 0)
    assert_same(on_tiles(body, x), want)


@pytest.mark.parametrize(
    ("shape", "options", "code", "text"),
    [
        ((4, 4), {"axes": (0, 1)}, "bad-axis", r"2-D transpose takes only the axes \(1, 0\)"),
        ((4, 4, 4), {"axes": (1, 0, 2)}, "bad-axis", r"only the axes \(2, 1, 0\)"),
        ((4, 4, 4, 4), {"axes": (3, 2, 1, 0)}, "bad-axis", r"only the axes \(3, 1, 2, 0\)"),
        ((2,) * 5, {}, "shape-mismatch", "2, 3 or 4 dimensions"),
        ((8, 4), {"dge_mode": nisa.dge_mode.hwdge}, "shape-mismatch", "one block of 16 rows"),
        ((16, 4), {"dge_mode": nisa.dge_mode.swdge}, "bad-argument", "gathers"),
    ],
)
def test_dma_transpose_refusals(shape, options, code, text):
    with refused(code, text):
        run(lambda x: transposed(x, **options), np.zeros(shape, BF16))
