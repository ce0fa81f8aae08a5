"""The instructions that fold into the Vector engine's accumulator, against NumPy."""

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
    lowered,
    normal,
    on_tiles,
    refused,
    run,
    small_integers,
)

CONTINUE, LOAD = nisa.reduce_cmd.reduce, nisa.reduce_cmd.load_reduce
X, COLUMN = small_integers((100, 24)), small_integers((100, 1), seed=1)
FOLDS = {
    nl.add: (np.add, 0),
    nl.subtract: (np.subtract, 0),
    nl.multiply: (np.multiply, 1),
    nl.maximum: (np.maximum, -np.inf),
    nl.minimum: (np.minimum, np.inf),
}


def running(fold, values, state):
    states = [state := fold(column, state) for column in values.T]
    return np.stack(states, axis=1).astype(F32)


def tile(*shape, dtype=nl.float32, buffer=nl.sbuf):
    return nl.ndarray(shape, dtype, buffer)


@pytest.mark.parametrize("op1", FOLDS, ids=str)
@pytest.mark.parametrize(("op0", "first"), [(nl.add, np.add), (nl.greater, np.greater)], ids=str)
def test_scan_from_the_identity(op0, first, op1, chip):
    def body(x):
        nisa.tensor_scalar_cumulative(result := tile(100, 8), x[:, :8], op0, op1, 1.0)
        return result

    fold, identity = FOLDS[op1]
    assert_same(on_tiles(body, X), running(fold, first(X[:, :8], 1).astype(F32), F32(identity)))


@pytest.mark.parametrize("buffer", [nl.sbuf, nl.psum])
@pytest.mark.parametrize("is_inline", [True, False])
def test_scan_from_a_seed_in_either_memory(is_inline, buffer):
    def body(x, column):
        source, result = (tile(100, 24, buffer=buffer) for _ in range(2))
        nisa.tensor_copy(source, x)
        imm = 3.0 if is_inline else column
        nisa.tensor_scalar_cumulative(result, source, nl.multiply, nl.add, imm, imm, LOAD)
        return result

    imm = F32(3) if is_inline else COLUMN
    assert_same(on_tiles(body, X, COLUMN), (X * imm).cumsum(axis=1) + imm)


@pytest.mark.parametrize("dtype", [BF16, F16, ml_dtypes.float8_e5m2, np.int8, np.int16])
@pytest.mark.parametrize("channels", [1, 128])
def test_the_accumulator_is_float32_whatever_the_operands(dtype, channels):
    x = np.ones((channels, 3000), dtype)

    def body(x):
        nisa.tensor_scalar_cumulative(result := tile(*x.shape), x, nl.abs, nl.add, None)
        return result

    assert_same(on_tiles(body, x), x.astype(F32).cumsum(axis=1))


@pytest.mark.parametrize("op", [op for op in FOLDS if op is not nl.subtract], ids=str)
@pytest.mark.parametrize("negate", [False, True])
def test_reduce_writes_every_element_and_the_fold(op, negate, chip):
    def body(x, column):
        result, total = tile(100, 8), tile(100, 1)
        options = {"reduce_res_negate": negate}
        nisa.tensor_scalar_reduce(result, x[:, :8], nl.subtract, column, op, total, **options)
        return result, total

    result, total = on_tiles(body, X, COLUMN)
    assert_same(result, X[:, :8] - COLUMN)
    assert_same(total, FOLDS[op][0].reduce(result, axis=1, keepdims=True) * F32(1 - 2 * negate))


def test_exponential_sums_across_instructions():
    x = normal((100, 24))

    def body(x, peak):
        result, total = tile(100, 24), tile(100, 1)
        nisa.exponential(result[:, :8], x[:, :8], peak, reduce_cmd=LOAD, reduce_init=2.0)
        nisa.exponential(result[:, 8:16], x[:, 8:16], peak)
        nisa.exponential(result[:, 16:], x[:, 16:], peak, total, CONTINUE)
        return result, total

    result, total = on_tiles(body, x, COLUMN, arch="trn3")
    want = np.exp(x.astype(float) - COLUMN)
    np.testing.assert_allclose(result, want, rtol=1e-6)
    np.testing.assert_allclose(total[:, 0], 2 + want[:, :8].sum(1) + want[:, 16:].sum(1), rtol=1e-6)


def overwrite_beside_a_live_group(x):
    """The compiler puts a memset of its own ahead of the third matmul."""
    sums = tile(8, 16, buffer=nl.psum)
    for start, flag in ((0, False), (8, False), (8, False), (0, True)):
        nisa.nc_matmul(sums[:, nl.ds(start, 8)], x[:, :8], x[:, :8], accumulate=flag)


NEARBY = {
    "nothing": (lambda x: None, 0),
    "scalar engine": (lambda x: nisa.activation(tile(*x.shape), nl.exp, x, x[:, :1]), 0),
    "gpsimd": (lambda x: nisa.memset(tile(8, 8), 0, engine=nisa.gpsimd_engine), 0),
    "dma": (lambda x: nisa.dma_copy(tile(*x.shape), x), 0),
    "tensor_tensor": (lambda x: nl.add(x, x), 2),
    "reduce": (lambda x: nl.sum(x, axis=1), 2),
    "transpose": (lambda x: nisa.nc_transpose(tile(8, 8), x[:8, :8]), 2),
    "matmuls": (overwrite_beside_a_live_group, 2),
}


@pytest.mark.parametrize(("work", "saves"), NEARBY.values(), ids=NEARBY)
def test_a_chain_survives_other_work(work, saves, chip):
    def kernel(x):
        x, result, command = nl.load(x), tile(100, 24), nisa.reduce_cmd.reset_reduce
        for start in range(0, 24, 8):
            part = nl.ds(start, 8)
            nisa.tensor_scalar_cumulative(
                result[:, part], x[:, part], nl.add, nl.add, 0, None, command
            )
            command = CONTINUE
            work(x)
        nl.store(out := tile(100, 24, buffer=nl.shared_hbm), result)
        return out

    assert_same(run(kernel, X), X.cumsum(axis=1))
    assert [op.name for op in lowered(kernel, X, to="bir")].count("bir.read_accumulator") == saves


def test_a_chain_survives_the_staging_of_its_own_operands():
    x = small_integers((8, 3, 3, 3, 3))

    def body(x):
        view, result, total = x[:, :2, :2, :2, :2], nl.zeros(x.shape, nl.float32), tile(8, 1)
        target = result[:, :2, :2, :2, :2]
        nisa.tensor_scalar_cumulative(target, view, nl.add, nl.add, 0)
        nisa.tensor_scalar_reduce(
            target, view, nl.multiply, 2, nl.add, total, reduce_cmd=CONTINUE, reduce_res_negate=True
        )
        return total

    assert_same(on_tiles(body, x), -3 * x[:, :2, :2, :2, :2].reshape(8, -1).sum(1, keepdims=True))


@pytest.mark.parametrize(("lanes", "text"), [(0, "0 are defined"), (32, "uses 64 lanes")])
def test_folding_onto_an_undefined_accumulator(lanes, text):
    def kernel():
        x = nl.zeros((64, 8), nl.float32)
        if lanes:
            nisa.tensor_scalar_cumulative(x[:lanes], x[:lanes], nl.add, nl.add, 0)
        nisa.tensor_scalar_cumulative(x, x, nl.add, nl.add, 0, reduce_cmd=CONTINUE)

    for attempt in (run, lambda kernel: lowered(kernel, to="bir")):
        with refused("undefined-accumulator", text) as caught:
            attempt(kernel)
        assert caught.value.stack[0].line == kernel.__code__.co_firstlineno + 4


def scan(src="float32", dst="float32", op0=nl.add, op1=nl.add, imm0=1.0, **options):
    imm0 = tile(8, 1, dtype=imm0) if isinstance(imm0, str) else imm0
    nisa.tensor_scalar_cumulative(
        tile(8, 4, dtype=dst), tile(8, 4, dtype=src), op0, op1, imm0, **options
    )


def exponential():
    nisa.exponential(tile(8, 4), tile(8, 4))


def reduce(op=nl.add, **options):
    nisa.tensor_scalar_reduce(tile(8, 4), tile(8, 4), nl.add, 1.0, op, **options)


@pytest.mark.parametrize(
    ("kernel", "options", "code", "text"),
    [
        (scan, {"op0": nl.bitwise_and}, "bad-operator", "takes arithmetic"),
        (scan, {"op0": nl.power}, "bad-operator", "lacks power"),
        (scan, {"op1": nl.greater}, "bad-operator", "add, subtract, multiply, maximum or minimum"),
        (scan, {"src": "int32"}, "bad-dtype", "no 32-bit integers"),
        (scan, {"dst": "uint32"}, "bad-dtype", "no 32-bit integers"),
        (scan, {"imm0": "bfloat16"}, "bad-dtype", "must be float32"),
        (scan, {"imm0": None}, "bad-operator", "needs operand0"),
        (scan, {"imm1": 2.0}, "bad-accumulate", "imm1 .* goes with reduce_cmd load_reduce"),
        (scan, {"reduce_cmd": LOAD}, "bad-accumulate", "each needs the other"),
        (scan, {"reduce_cmd": nisa.reduce_cmd.idle}, "bad-accumulate", "not idle"),
        (scan, {"reduce_cmd": nisa.reduce_cmd.reset}, "bad-accumulate", "not reset"),
        (reduce, {"reverse0": True}, "bad-operator", "cannot reverse"),
        (reduce, {"op": nl.subtract}, "bad-operator", "not subtract"),
        (exponential, {}, "unsupported-on-target", "trn3"),
    ],
)
def test_refusals(kernel, options, code, text):
    with refused(code, text):
        run(kernel, **options)
