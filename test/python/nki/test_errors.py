"""Faults in a kernel name its line and say what is allowed."""

import linecache
import pickle

import ml_dtypes
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import normal, refused, run

import neuron_mlir

f32, bf16, i32 = nl.float32, nl.bfloat16, nl.int32
GPSIMD, SCALAR, VECTOR = nisa.gpsimd_engine, nisa.scalar_engine, nisa.vector_engine


def sb(p=8, f=8, dtype=f32, **options):
    return nl.ndarray((p, f), dtype, **options)


def ps(p=8, f=8, dtype=f32, **options):
    return nl.ndarray((p, f), dtype, nl.psum, **options)


def hbm():
    return nl.ndarray((8, 8), f32, nl.hbm)


CASES = [
    ("too-many-partitions", "has 129 partitions", lambda: sb(129)),
    ("bad-shape", r"shape \(8, 0\)", lambda: sb(8, 0)),
    ("bad-dtype", "convert it to float32", lambda: sb(dtype=np.float64)),
    ("bad-address", "nearest is 2048", lambda: ps(address=(0, 2000))),
    ("bad-address", "outside SBUF", lambda: sb(64, address=(96, 0))),
    ("bad-address", "not aligned", lambda: nisa.memset(sb(address=(0, 2)), 0)),
    ("bad-address", "212984 usable", lambda: nisa.memset(sb(address=(0, 400_000)), 0)),
    ("start-partition", "partition 1, .* 0, 32, 64 or 96", lambda: nisa.memset(sb()[1:], 0)),
    ("start-partition", "must start on 0 or 64", lambda: nisa.memset(sb(128)[32:96], 0)),
    (
        "start-partition",
        "the same one",
        lambda: nisa.tensor_tensor(sb(), sb(), sb(40)[32:], nl.add),
    ),
    ("start-partition", "same partitions", lambda: nisa.nc_matmul(ps(), sb(), sb(40)[32:])),
    ("start-partition", "over 64", lambda: nisa.nc_stream_shuffle(sb(64), sb(64)[32:], [0] * 32)),
    ("partition-stride", "by 2", lambda: nisa.memset(sb()[::2], 0)),
    (
        "too-many-dimensions",
        "walks 5",
        lambda: nl.copy(nl.ndarray([3] * 6, f32)[:, :2, :2, :2, :2, :2]),
    ),
    ("wrong-memory", "src 'p' of nki.dma_copy is in PSUM", lambda: nl.store(hbm(), ps(name="p"))),
    ("wrong-memory", "must be in PSUM", lambda: nisa.nc_matmul(sb(), sb(), sb())),
    ("wrong-memory", "is in HBM.*dma_copy", lambda: nl.exp(hbm())),
    ("wrong-memory", "both in PSUM", lambda: nisa.tensor_tensor(sb(), ps(), ps(), nl.add)),
    ("wrong-memory", "GpSimd", lambda: nisa.memset(ps(), 0, GPSIMD)),
    ("wrong-memory", "GpSimd", lambda: nisa.tensor_tensor(ps(), sb(), sb(), nl.power)),
    (
        "wrong-memory",
        "from SBUF to PSUM",
        lambda: nisa.nc_transpose(sb(), sb(), nisa.tensor_engine),
    ),
    ("shape-mismatch", "equal counts", lambda: nisa.dma_copy(sb(8, 4), hbm())),
    ("shape-mismatch", "tensor_scalar", lambda: nisa.tensor_tensor(sb(), sb(), sb(8, 1), nl.add)),
    ("shape-mismatch", "needs 8 of 1", lambda: nisa.tensor_scalar(sb(), sb(), nl.add, sb())),
    ("shape-mismatch", "sums over partitions", lambda: nisa.nc_matmul(ps(), sb(), sb(4))),
    ("shape-mismatch", r"stationary\.T @ moving", lambda: nisa.nc_matmul(ps(), sb(8, 4), sb())),
    ("shape-mismatch", "needs 8 of 1", lambda: nisa.tensor_reduce(sb(), nl.add, sb(), 1)),
    ("shape-mismatch", "cannot broadcast", lambda: nl.add(sb(), sb(8, 4))),
    ("tile-too-large", "1 bank of 512", lambda: nisa.nc_matmul(ps(8, 513), sb(), sb(8, 513))),
    ("tile-too-large", "at most 32 x 32", lambda: nisa.nc_transpose(sb(64, 8), sb(8, 64))),
    ("bad-dtype", "go with float32", lambda: nisa.nc_matmul(ps(), sb(), sb(dtype=bf16))),
    ("bad-dtype", "is int32", lambda: nisa.nc_matmul(ps(), sb(dtype=i32), sb(dtype=i32))),
    ("bad-dtype", "only 4-byte", lambda: nisa.memset(ps(dtype=bf16), 0)),
    (
        "bad-dtype",
        "must be float32",
        lambda: nisa.tensor_scalar(sb(), sb(), nl.add, sb(8, 1, bf16)),
    ),
    ("bad-dtype", "bits of integers", lambda: nl.bitwise_and(sb(), sb())),
    ("bad-dtype", "constants are integers", lambda: nl.bitwise_and(sb(dtype=i32), 1.5)),
    ("bad-dtype", "at most move", lambda: nl.exp(sb(dtype=nl.float8_e5m2_x4))),
    ("bad-view", "every other", lambda: nisa.nc_transpose(ps(dtype=nl.int8), sb(dtype=nl.int8))),
    ("mixed-fp8", "choose one", lambda: nl.copy(sb(dtype=nl.float8_e4m3), nl.float8_e4m3fn)),
    ("bad-engine", "vector or gpsimd", lambda: nisa.memset(sb(), 0, SCALAR)),
    ("bad-engine", "gpsimd engine", lambda: nisa.tensor_tensor(sb(), sb(), sb(), nl.power, VECTOR)),
    ("bad-engine", "gpsimd engine", lambda: nisa.dma_copy(sb(), hbm(), dge_mode=1, engine=SCALAR)),
    ("bad-operator", "use nisa.activation", lambda: nisa.tensor_tensor(sb(), sb(), sb(), nl.exp)),
    ("bad-operator", "not an activation", lambda: nisa.activation(sb(), nl.add, sb())),
    ("bad-operator", "nl.mod", lambda: nisa.tensor_tensor(sb(), sb(), sb(), nl.mod)),
    ("bad-operator", "such as nl.add", lambda: nisa.tensor_tensor(sb(), sb(), sb(), np.add)),
    ("bad-operator", "needs operand0", lambda: nisa.tensor_scalar(sb(), sb(), nl.add, None)),
    ("bad-operator", "folds with", lambda: nisa.tensor_reduce(sb(8, 1), nl.less, sb(), 1)),
    ("bad-axis", "partition axis", lambda: nl.sum(sb(), 0)),
    ("bad-axis", "last axes", lambda: nl.sum(nl.ndarray((2, 3, 4), f32), 1)),
    ("bad-mask", "32 entries", lambda: nisa.nc_stream_shuffle(sb(), sb(), [0] * 31)),
    ("bad-argument", "cannot hold 300", lambda: nisa.memset(sb(dtype=nl.uint8), 300)),
    ("bad-argument", "src must be a tensor", lambda: nisa.tensor_copy(sb(), np.zeros((8, 8)))),
    ("bad-argument", "no argument .mask", lambda: nisa.tensor_copy(sb(), sb(), mask=1)),
    ("bad-argument", r"ndarray\(\) missing", lambda: nl.ndarray((8, 8))),
    ("bad-argument", "unexpected keyword", lambda: nl.add(sb(), sb(), mask=1)),
    ("bad-argument", "count of 0 or more", lambda: nl.left_shift(sb(dtype=i32), -1)),
    ("bad-argument", "cannot hold 256", lambda: nl.right_shift(256, sb(dtype=nl.uint8))),
    ("bad-argument", "0 or more, not -8", lambda: nl.ds(4, -8)),
    ("out-of-bounds", "runs past", lambda: nl.ds(-4, 10)),
    ("bad-argument", "step of a range", lambda: nl.affine_range(0, 4, 0)),
    ("bad-argument", "size of 'a'", lambda: hbm().rearrange(("a", "b"), ("b", "a"), {"a": "8"})),
    ("bad-argument", "map names", lambda: hbm().rearrange(("a", "b"), ("b", "a"), [8])),
    ("bad-argument", "tuple of names", lambda: hbm().rearrange(("a", 1), (1, "a"))),
    ("bad-argument", "engine is", lambda: nisa.memset(sb(), 0, "fast")),
    (
        "undefined-accumulator",
        "reset_reduce",
        lambda: nisa.activation(sb(), nl.exp, sb(), reduce_cmd=2),
    ),
    ("unsupported-on-target", "needs trn3", lambda: nl.abs_max(sb(), sb())),
    ("unsupported-on-target", "needs trn3", lambda: nisa.nc_matmul(ps(dtype=bf16), sb(), sb())),
    ("unsupported-on-target", "needs trn3", lambda: nisa.dma_copy(sb(), hbm(), priority=1)),
    (
        "unsupported-on-target",
        "Vector",
        lambda: nisa.tensor_scalar(sb(), sb(), nl.less, 1, engine=SCALAR),
    ),
    ("run-time-value", "cannot compute", lambda: sb() + 1),
    ("run-time-value", "or branch", lambda: 1 if sb() > 0 else 2),
    ("unknown-name", "did you mean tensor_copy", lambda: nisa.tensorcopy),
]
TRN1_CASES = [
    ("unsupported-on-target", "hwdge", lambda: nisa.dma_copy(sb(), hbm(), dge_mode=2)),
    ("unsupported-on-target", "op=nl.copy", lambda: nisa.tensor_copy(sb(), sb(), SCALAR)),
    ("unsupported-on-target", r"\(P, 1\) tile", lambda: nisa.activation(sb(), nl.exp, sb(), 1.0)),
    ("bad-dtype", "is a matmul", lambda: nisa.nc_transpose(ps(), sb(dtype="int16"), 1)),
    ("start-partition", "partition 96", lambda: nisa.nc_matmul(ps(128)[96:104], sb(), sb())),
]


@pytest.mark.parametrize(
    ("arch", "code", "text", "mistake"),
    [*(("trn2", *case) for case in CASES), *(("trn1", *case) for case in TRN1_CASES)],
)
def test_mistake(arch, code, text, mistake):
    def kernel():
        mistake()

    with refused(code, text) as caught:
        run(kernel, arch=arch)
    assert (__file__, mistake.__code__.co_firstlineno) in caught.value.stack
    assert str(caught.value).startswith(f"{__file__}:")


def test_the_text_is_the_line_the_message_the_code_and_the_callers():
    def helper(tile):
        nisa.memset(tile[1:], 0)

    def kernel():
        helper(sb(name="scores"))

    with refused("start-partition") as caught:
        nki.simulate(kernel)()
    first, source, carets, second, _ = str(caught.value).splitlines()
    assert source.endswith("| nisa.memset(tile[1:], 0)")
    assert carets.endswith("| " + "^" * len("nisa.memset(tile[1:], 0)"))
    inner, outer = (line for _, line in caught.value.stack)
    assert "nisa.memset" in linecache.getline(__file__, inner)
    assert first.startswith(f"{__file__}:{inner}: error: dst 'scores' starts on partition 1")
    assert first.endswith(" [start-partition]")
    assert second == f"{__file__}:{outer}: note: called from here"
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_the_kernels_own_exceptions_pass_through():
    def kernel(a):
        assert a.shape[0] == 1, "one row"

    with pytest.raises(AssertionError, match="one row"):
        nki.simulate(kernel)(normal((2, 2)))
    with pytest.raises(TypeError):
        nki.simulate(lambda: len(3))()


@pytest.mark.parametrize(
    ("code", "text", "call"),
    [
        ("bad-result", "returns a tile in SBUF", lambda: nki.simulate(sb)()),
        ("bad-result", "cannot return a set", lambda: nki.simulate(lambda: {1})()),
        ("bad-dtype", "argument 'a': float64", lambda: nki.jit(lambda a: a)(np.zeros(3))),
        (
            "bad-dtype",
            "float8_e4m3fnuz",
            lambda: nki.jit(lambda a: a)(np.zeros(3, ml_dtypes.float8_e4m3fnuz)),
        ),
        ("bad-argument", "missing a required argument", lambda: nki.jit(lambda a: a)()),
        ("bad-argument", "takes a module", lambda: neuron_mlir.compile(sb)),
        ("bad-argument", "launch grid", lambda: nki.jit(sb)["two"]),
        ("outside-kernel", "only inside a kernel", sb),
    ],
)
def test_misuse_from_the_host(code, text, call):
    with refused(code, text) as caught:
        call()
    assert str(caught.value).startswith(f"{__file__}:")


def test_a_tensor_cannot_outlive_its_call():
    kept = []
    nki.simulate(lambda: kept.append(sb()))()
    with refused("outside-kernel", "another call"):
        nki.simulate(lambda: nisa.memset(kept[0], 0) and None)()


def test_missing_names_are_attribute_errors():
    assert not hasattr(nl, "arange")
    assert hasattr(nl, "softmax")
