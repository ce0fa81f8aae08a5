"""For each family of StableHLO's ops, calls with random shapes and data. They use every op."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def size(self, low=2, high=9):
        return int(self.rng.integers(low, high + 1))

    def floats(self, *shape, low=None, high=None):
        made = self.rng.normal(size=shape) if low is None else self.rng.uniform(low, high, shape)
        return made.astype(np.float32)

    def integers(self, *shape, low=-50, high=50, dtype=np.int32):
        return self.rng.integers(low, high, shape, dtype)


def functions(d):
    shape = d.size(), d.size(20, 150)
    any_, unit, above = (
        d.floats(*shape),
        d.floats(*shape, low=-0.999, high=0.999),
        d.floats(*shape, low=1.1, high=9),
    )
    for x, names in (
        (
            any_,
            "abs asinh atan cbrt ceil cos cosh erf erfc exp expm1 floor is_finite logistic",
        ),
        (any_, "neg round sign sin sinh square tanh"),
        (unit, "acos asin atanh erf_inv log1p tan"),
        (above, "acosh log rsqrt sqrt"),
    ):
        yield from ((name, getattr(lax, name), x) for name in names.split())
    yield "to even", lambda x: [jnp.round(jnp.round(x * 2) / 2), jnp.isinf(x / 0)], any_
    yield "fewer bits", lambda x: lax.reduce_precision(x * 3e4, 5, 4), any_


def operators(d):
    shape = d.size(), d.size(20, 150)
    x, y = d.floats(*shape), d.floats(*shape, low=0.3, high=2)
    i, j = d.integers(*shape, low=-(2**31), high=2**31), d.integers(*shape, low=-5, high=40)
    for name in ("add", "sub", "mul", "div", "rem", "max", "min", "eq", "ne", "lt", "ge"):
        yield name, getattr(lax, name), x, y
        yield f"{name} of integers", getattr(lax, name), i, j
    for name in (
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
        "shift_left",
        "shift_right_logical",
        "shift_right_arithmetic",
    ):
        yield name, getattr(lax, name), i, j
    yield (
        "floats",
        lambda x, y: [
            y**x,
            lax.atan2(x, y),
            lax.nextafter(x, y) > x,
            lax.clamp(-1.0, x, y),
            jnp.where(x > 0, x, y),
        ],
        x,
        y,
    )
    yield "bits", lambda i: [lax.population_count(i), lax.clz(i >> 9), ~i, lax.sign(i), abs(i)], i
    yield (
        "unsigned",
        lambda a, b: [a // (b | 1), a > b, a.astype(np.float32), a.max(0), b.astype(np.uint8)],
        i.view(np.uint32),
        j.view(np.uint32),
    )
    yield (
        "casts",
        lambda x: [
            (x * 1e9).astype(np.int32),
            (x * 200).astype(np.uint8),
            x.astype(jnp.bfloat16),
            x.astype(np.float16),
            x > 0,
        ],
        x,
    )
    yield "bit casts", lambda x: [x.view(np.int32), x.view(np.uint8).view(np.uint16)], x
    yield (
        "random",
        lambda key: [jax.random.bits(key, (3, 5)), jax.random.normal(key, (9,))],
        jax.random.PRNGKey(d.size()),
    )


def movement(d):
    a, b, c = d.size(3, 5), d.size(6, 40), d.size(6, 150)
    x, start = d.floats(a, b, c), d.integers(low=-2, high=b + 3)
    yield (
        "reshapes",
        lambda x: [
            (x + 1).transpose(2, 0, 1).reshape(-1, b),
            x[1:, ::2, ::-1],
            jnp.tile(x[0], (2, 3)),
        ],
        x,
    )
    yield (
        "joins",
        lambda x: [jnp.concatenate([x, -x, x[:, :0]], 1), jnp.tril(x), lax.optimization_barrier(x)],
        x,
    )
    yield "pads", lambda x: lax.pad(x, x[0, 0, 0], [(1, -1, 0), (-3, 2, 1), (0, 1, 2)]), x
    yield (
        "dynamic",
        lambda x, n: [
            lax.dynamic_slice(x, (1, n, n), (2, 3, 4)),
            lax.dynamic_update_slice(x, -x[:, :3], (0, n, 0)),
            x[:, n % b],
        ],
        x,
        start,
    )
    weights = d.floats(c, 300)
    yield "closed over", lambda x: x @ weights + np.arange(300), x


def lookups(d):
    a, b, c = d.size(3, 5), d.size(6, 150), d.size(4, 12)
    x, rows = d.floats(a, b, c), d.integers(d.size(2, 140), low=-3, high=b + 3)
    distinct, spots = (
        d.rng.permutation(b + 2)[:5].astype(np.int32),
        d.integers(a, 3, c, low=0, high=b),
    )
    yield (
        "gathers",
        lambda x, i: [
            x[0][i],
            x[:, i],
            x[i % a, :, i % c],
            jnp.take(x * 2, i, 1, mode="fill", fill_value=7),
        ],
        x,
        rows,
    )
    yield (
        "along",
        lambda x, i: [
            jnp.take_along_axis(x, i, 1),
            jnp.put_along_axis(x, i[:, :1], 3.0, 1, inplace=False),
        ],
        x,
        spots,
    )
    yield (
        "sets",
        lambda x, i: [
            x.at[:, i].set(-x[:, :5]),
            x.at[1, 2:4].set(0.0),
            x.at[i % a, i, 1:3].set(5.0),
        ],
        x,
        distinct,
    )
    for kind in ("add", "multiply", "max", "min"):
        yield kind, lambda x, i, kind=kind: getattr(x.at[:, i], kind)(x[:, i] / 2), x, rows
    yield (
        "batched",
        jax.vmap(lambda x, n: lax.dynamic_update_slice(x, x[:2] * 2, (n, 0))),
        x,
        spots[:, 0, 0],
    )


def reductions(d):
    x = d.floats(d.size(2, 4), d.size(5, 140), d.size(5, 40))
    holes = np.where(x < 2, np.round(x * 2), np.nan)
    yield (
        "folds",
        lambda x: [x.sum(1), x.max((0, 2)), x.min(), x.prod(0), (x > 1).any(1), (x > -2).all(2)],
        x,
    )
    yield "searches", lambda x: [x.argmax(1), x.argmin(2), x.argmax(), (x > 0).argmax(0)], holes
    yield (
        "scans",
        lambda x: [
            x.cumsum(1),
            lax.cumprod(x, 0),
            lax.cummax(x, 2),
            lax.cumsum(x, 2, reverse=True),
            (x > 0).cumsum(1),
        ],
        x,
    )
    yield (
        "sorts",
        lambda x: [x.sort(1), x.argsort(0), *lax.top_k(x.T, 2), *lax.top_k(x[..., 0], 3)],
        holes[..., :3],
    )
    yield (
        "products",
        lambda x: [jnp.einsum("abc,adc->bad", x, x[:, :7]), x[0] @ x[1, 0], x[0, 0] @ x[1, 0]],
        x,
    )


def windows(d):
    channels, size = 2 * d.size(1, 4), (d.size(9, 20), d.size(9, 20))
    x, w = d.floats(2, *size, channels), d.floats(3, 2, channels, channels)

    def conv(x, w, strides=(1, 1), padding="SAME", **how):
        return lax.conv_general_dilated(
            x, w, strides, padding, dimension_numbers=("NHWC", "HWIO", "NHWC"), **how
        )

    def pooled(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")

    yield (
        "plain",
        lambda x, w: [conv(x, w), conv(x, w, (2, 3), "VALID"), conv(x, w, rhs_dilation=(2, 3))],
        x,
        w,
    )
    yield (
        "grouped",
        lambda x, w: [
            conv(x, w[:, :, :1], feature_group_count=channels),
            conv(x, w, batch_group_count=2),
        ],
        x,
        w,
    )
    yield (
        "transposed",
        lambda x, w: conv(x, w, padding=[(2, -1), (0, 3)], lhs_dilation=(2, 3)),
        x,
        w,
    )
    yield (
        "pools",
        lambda x: [
            pooled(x),
            lax.reduce_window(
                x, 0.0, lax.add, (1, 2, 3, 1), (1, 1, 2, 1), "VALID", window_dilation=(1, 2, 1, 1)
            ),
        ],
        x,
    )
    yield "gradients", jax.grad(lambda x, w: pooled(conv(x, w, (2, 1))).mean() * 50, (0, 1)), x, w


def control(d):
    x, count = d.floats(d.size(2, 140), 8), d.integers(low=1, high=5)
    yield "scan", lambda x: lax.scan(lambda c, row: (jnp.tanh(c + row), c * 2), x[0], x[:6]), x
    yield (
        "counted",
        lambda x, n: [
            lax.fori_loop(0, m, lambda i, y: y @ x[:2].repeat(4, 0) / 3 + i, x) for m in (n, -n)
        ],
        x,
        count,
    )
    yield (
        "while",
        lambda x: lax.while_loop(
            lambda s: s[0].max() < 90, lambda s: (s[0] * 2 + jnp.exp(x), s[1] + 1), (x, 0)
        ),
        x,
    )
    yield (
        "nested",
        lambda x, n: lax.fori_loop(
            0, n, lambda i, y: lax.fori_loop(0, i, lambda j, z: z + y[j % 2] * x, y / 2), x
        ),
        x,
        count,
    )
    yield (
        "branches",
        lambda x, n: [
            lax.cond(x.sum() > 0, jnp.exp, jnp.negative, x),
            lax.switch(n, [jnp.abs, jnp.tanh, lambda y: y[::-1]], x),
        ],
        x,
        count,
    )


FAMILIES = [functions, operators, movement, lookups, reductions, windows, control]
