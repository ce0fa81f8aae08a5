"""The view model. Random chains of views must select the elements that NumPy selects."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import F32, assert_same, normal, on_tiles, refused, run, stored, warned

import neuron_mlir
from neuron_mlir import KernelWarning


def in_kernel(body):
    seen = []
    neuron_mlir.trace(lambda: seen.append(body()))
    return seen[0]


def tile(*shape, dtype=nl.float32):
    return nl.ndarray(shape, dtype)


def random_view(draw, tensor, array, first):
    """One step of a chain, on a tensor and on its NumPy twin. Axes before `first` are spared."""
    axis = draw(st.integers(first, array.ndim - 1))
    size, before = array.shape[axis], (slice(None),) * axis
    step = draw(st.sampled_from(["slice", "slice", "select", "permute", "split", "broadcast"]))
    if step == "slice":
        key = (*before, draw(st.slices(size).filter(lambda s: range(size)[s])), ...)
        return tensor[key], array[key]
    if step == "select" and array.ndim > 2:
        index = draw(st.integers(-size, size - 1))
        return tensor.select(axis, index), array[(*before, index)]
    if step == "permute":
        order = (*range(first), *draw(st.permutations(range(first, array.ndim))))
        return tensor.permute(order), array.transpose(order)
    if step == "split":
        outer = draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0]))
        shape = (*array.shape[:axis], outer, size // outer, *array.shape[axis + 1 :])
        return tensor.reshape_dim(axis, (outer, -1)), array.reshape(shape)
    return tensor.expand_dim(axis).broadcast(axis, 2), np.stack([array] * 2, axis)


@pytest.mark.parametrize("on_chip", [False, True])
@settings(max_examples=60)
@given(data=st.data())
def test_chains_of_views_match_numpy(on_chip, data):
    source, wanted = np.arange(6 * 4 * 12 * 6, dtype=F32).reshape(6, 4, 12, 6), []

    def kernel(x):
        tensor, array = nl.load(x) if on_chip else x, source
        for _ in range(data.draw(st.integers(1, 5))):
            tensor, array = random_view(data.draw, tensor, array, first=int(on_chip))
            assert tensor.shape == array.shape
        wanted.append(array)
        nisa.dma_copy(out := nl.ndarray(tensor.shape, x.dtype, nl.shared_hbm), tensor)
        return out

    assert_same(run(kernel, source), wanted[0])


@pytest.mark.parametrize(
    ("key", "on_chip", "in_hbm"),
    [
        (np.s_[0], (1, 64, 64), (64, 64)),
        (np.s_[:, 0], (64, 64), (64, 64)),
        (np.s_[:, 0, 10], (64, 1), (64,)),
        (np.s_[0, 0, 10], (1, 1), (1,)),
        (np.s_[..., -1], (64, 64), (64, 64)),
        (np.s_[nl.ds(32, 8), ::3, None], (8, 22, 1, 64), (8, 22, 1, 64)),
    ],
)
def test_integer_indices_keep_the_partition_axis(key, on_chip, in_hbm):
    shape = (64, 64, 64)
    assert in_kernel(lambda: nl.ndarray(shape, nl.int8)[key].shape) == on_chip
    assert in_kernel(lambda: nl.ndarray(shape, nl.int8, nl.hbm)[key].shape) == in_hbm


def test_ap_addresses_the_flattened_storage():
    x = normal((64, 24))
    got = on_tiles(lambda t: nl.copy(t.ap([[24, 32], (0, 2), [5, 4]], offset=32 * 24 + 3)), x)
    assert_same(got, np.stack([x[32:, 3:23:5]] * 2, axis=1))


def test_ap_on_a_view_keeps_or_adds_to_its_offset():
    x = normal((4, 24))
    assert_same(on_tiles(lambda t: t[:, 8:10].ap([[24, 4], [1, 6]]), x), x[:, 8:14])
    with pytest.warns(KernelWarning, match="ambiguous-offset"):
        assert_same(on_tiles(lambda t: t[:, 8:].ap([[24, 4], [1, 6]], offset=2), x), x[:, 10:16])


@pytest.mark.parametrize("rows", [1, 4])
def test_ap_with_the_first_stride_of_a_view_walks_that_view(rows):
    x = normal((4, 4, 12))
    got = on_tiles(lambda t: nl.copy(t[:, 1:, 4:8].ap([[12, rows], [4, 2], [-1, 3]], 7)), x)
    assert_same(got, x[:rows, 2:, 7:4:-1])
    with refused("bad-view", "does not follow the rows"):
        on_tiles(lambda t: t[:, 1:, 4:8].ap([[12, rows], [1, 6]]), x)


@pytest.mark.parametrize("view", [lambda t: t[:, 8:], lambda t: t.ap([[8, 4], [1, 8]], offset=1)])
def test_a_view_outside_its_tensor_is_an_error_only_when_used(view):
    assert in_kernel(lambda: view(tile(4, 8)).shape[0]) == 4
    with refused("out-of-bounds", "the view is made here"):
        in_kernel(lambda: nisa.memset(view(tile(4, 8)), 0))


def test_a_tensor_is_true_like_any_object():
    assert in_kernel(lambda: bool(tile(4, 8).base_tensor))
    for value in (lambda: tile(4, 8)[0, 0], lambda: nl.equal(tile(4, 8), 0)):
        with pytest.warns(KernelWarning, match="always-true"):
            assert in_kernel(lambda value=value: bool(value()))


def test_views_reinterpret_bits():
    x = normal((4, 6))
    assert_same(on_tiles(lambda t: t[:, 2:].view(nl.uint8), x), x[:, 2:].view(np.uint8))
    assert_same(on_tiles(lambda t: t.view(nl.uint8).view(nl.int32), x), x.view(np.int32))
    high_halves = on_tiles(lambda t: t.ap([[12, 4], [2, 6]], offset=1, dtype=nl.uint16), x)
    assert_same(high_halves, x.view(np.uint16)[:, 1::2])


def test_reshape_flatten_and_rearrange():
    x = normal((4, 24))
    pattern = ("p", ("h", "w")), ("p", "w", "h"), {"h": 4}
    assert_same(on_tiles(lambda t: t.rearrange(*pattern), x), x.reshape(4, 4, 6).swapaxes(1, 2))
    merged = on_tiles(lambda t: t.reshape((4, 2, 3, 4))[..., ::2].flatten_dims(1, 3), x)
    assert_same(merged, x[:, ::2])
    assert_same(
        on_tiles(lambda t: t.expand_dim(1).squeeze_dim(1).slice(1, 2, 9, 3), x), x[:, 2:9:3]
    )


def test_a_kernel_may_return_a_view_of_its_output():
    x = normal((4, 6))
    flat, column = run(lambda a: (stored(nl.load(a)).reshape((24,)), a[:, 2]), x)
    assert_same(flat, x.reshape(24))
    assert_same(column, x[:, 2])


def test_queries():
    def queries():
        t = tile(8, 4, 6)
        part = t[2:, 1:3]
        assert (part.strides, part.offset, part.ndim, part.size) == ((24, 6, 1), 54, 3, 72)
        assert part.get_pattern() == [[24, 6], [6, 2], [1, 6]]
        assert (str(t.dtype), t.buffer, isinstance(part, nl.ndarray)) == ("float32", nl.sbuf, True)
        return part.is_contiguous(), t[..., :3].is_contiguous()

    assert in_kernel(queries) == (True, False)


def test_a_slice_past_the_end_is_clamped_with_one_warning():
    with warned("clamped-slice", "4:20 of dimension 1.* cut short to 4") as warnings:
        shapes = in_kernel(lambda: {tile(2, 8)[:, 4:20].shape for _ in range(3)})
    assert (shapes, len(warnings), warnings[0].filename) == ({(2, 4)}, 1, __file__)


@pytest.mark.parametrize(
    ("code", "text", "view"),
    [
        ("out-of-bounds", "index 8 is outside dimension 1", lambda t: t[:, 8]),
        ("out-of-bounds", "is empty", lambda t: t[:, 8:]),
        ("out-of-bounds", "2:9:1 is not a slice", lambda t: t.slice(1, 2, 9)),
        ("out-of-bounds", "reaches element 8", lambda t: t.ap([[8, 4], [1, 8]], offset=1)),
        ("out-of-bounds", "reaches partition 4", lambda t: t.ap([[8, 5], [1, 8]])),
        ("partition-stride", "8 elements per partition, not 4", lambda t: t.ap([[4, 4], [1, 4]])),
        ("bad-view", "too many indices", lambda t: t[0, 0, 0]),
        ("bad-view", "keeps its 4 partitions", lambda t: t.reshape((8, 4))),
        ("bad-view", "32 elements cannot take", lambda t: t.reshape((4, 7))),
        ("bad-view", "without copying", lambda t: t.reshape(4, 2, 4)[..., :3].reshape(4, 6)),
        ("bad-view", "cannot be moved", lambda t: t.permute((1, 0))),
        ("bad-view", "cannot be broadcast", lambda t: t[0].broadcast(0, 4)),
        ("bad-view", "cannot broadcast to 3", lambda t: t.broadcast(1, 3)),
        ("bad-view", "contiguous last dimension", lambda t: t[:, ::2].view(nl.uint8)),
        ("bad-view", "whole number of float32", lambda t: t.view(nl.int8)[:, :6].view(nl.float32)),
        ("bad-view", "positive counts", lambda t: t.ap([[8, 4], [1, 0]])),
        ("bad-argument", "integer", lambda t: t[:, 0.5]),
        ("bad-argument", "integers known while tracing", lambda t: t[:, : 8 / 2]),
        ("bad-view", "vector_offset", lambda t: t.ap([[8, 4], [1, 2]], vector_offset=t)),
    ],
)
def test_refusals(code, text, view):
    with refused(code, text):
        in_kernel(lambda: nisa.memset(view(tile(4, 8)), 0))
