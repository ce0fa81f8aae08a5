"""The Scalar engine's second activation instruction, against NumPy."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import (
    BF16,
    F32,
    assert_same,
    normal,
    on_tiles,
    refused,
    run,
    scrambled,
    small_integers,
    tile,
)

COMMANDS = nisa.reduce_cmd
X, COLUMN = small_integers((40, 32)), normal((40, 1), BF16)
C = COLUMN.astype(F32)


@pytest.mark.parametrize(
    ("op0", "op1", "options", "want"),
    [
        (nl.multiply, nl.add, {}, X * F32(0.1) + C),
        (nl.multiply, nl.subtract, {"reverse1": True}, C - X * F32(0.1)),
        (nl.multiply, nl.bypass, {}, X * F32(0.1)),
        (nl.add, nl.bypass, {}, X + F32(0.1)),
        (nl.subtract, nl.bypass, {"reverse0": True}, F32(0.1) - X),
        (nl.bypass, nl.bypass, {}, X),
    ],
)
def test_each_pair_of_operators_then_the_function(op0, op1, options, want):
    def body(x, column):
        nisa.activate2(scrambled(x), nl.prelu, scrambled(x), 0.1, column, op0, op1, 0.25, **options)
        return x

    assert_same(on_tiles(body, X, COLUMN, arch="trn3"), np.where(want < 0, want / 4, want))


@pytest.mark.parametrize(
    ("op", "fold"),
    [
        (nl.add, np.sum),
        (nl.maximum, np.max),
        (nl.minimum, np.min),
        (nl.abs_max, lambda x, axis: np.float32([max(row, key=abs) for row in x])),
        (nl.abs_min, lambda x, axis: np.float32([min(row, key=abs) for row in x])),
    ],
)
def test_the_accumulator_carries_on(op, fold):
    def body(x):
        total, stages = tile(40, 1), (0.25, None, nl.subtract, nl.bypass)
        for part, command in ((x[:, :3], COMMANDS.reset_reduce), (x[:, 3:5], COMMANDS.reduce)):
            nisa.activate2(part, nl.copy, part, *stages, reduce_op=op, reduce_cmd=command)
        nisa.activate2(x, nl.gelu, x, *stages, reduce_res=total)
        return total

    assert_same(on_tiles(body, X, arch="trn3")[:, 0], fold(X[:, :5] - 0.25, axis=1))


def test_it_shares_the_accumulator_and_the_tables_with_activation():
    def body(x):
        out, total = tile(40, 32), tile(40, 1)
        nisa.activation_reduce(out, nl.exp, x)
        nisa.activate2(
            out,
            nl.sigmoid,
            x,
            0,
            0,
            nl.bypass,
            nl.bypass,
            reduce_res=total,
            reduce_cmd=COMMANDS.reduce,
        )
        return total

    want = (np.exp(X) + 1 / (1 + np.exp(-X))).sum(axis=1)
    np.testing.assert_allclose(on_tiles(body, X, arch="trn3")[:, 0], want, rtol=1e-5)


def call(op0=nl.multiply, op1=nl.add, dtypes=("float32", "float32"), **options):
    columns = (dtype and tile(8, 1, dtype=dtype) for dtype in dtypes)
    nisa.activate2(tile(8, 4), nl.exp, tile(8, 4), *columns, op0, op1, **options)


@pytest.mark.parametrize(
    ("options", "code", "text"),
    [
        ({"arch": "trn2"}, "unsupported-on-target", "needs trn3"),
        ({"op0": nl.add}, "bad-operator", "cannot add, then add"),
        ({"op0": nl.bypass}, "bad-operator", "cannot bypass, then add"),
        ({"op1": nl.bypass, "reverse1": True}, "bad-operator", "reverse1 needs an op1"),
        ({"reduce_op": nl.multiply}, "bad-operator", "not multiply"),
        ({"dtypes": ("float32", "bfloat16")}, "bad-dtype", "share one dtype"),
        ({"dtypes": ("float32", None)}, "bad-argument", "imm1 must be a number"),
    ],
)
def test_refusals(options, code, text):
    with refused(code, text):
        run(call, **{"arch": "trn3"} | options)
