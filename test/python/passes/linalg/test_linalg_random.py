"""Random functions of linalg equal NumPy. Their values are small whole numbers, so exactly."""

import random
from math import prod

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from linalg_support import Function
from support import CHIPS, F32, assert_same

SIZES = (1, 2, 3, 5, 17, 33, 127, 128, 129, 200, 513, 700)
MOST_ELEMENTS = 120_000
BINARY = {"addf": np.add, "subf": np.subtract, "maximumf": np.maximum, "minimumf": np.minimum}


class RandomFunction(Function):
    def __init__(self, seed):
        super().__init__()
        self.rng, self.numbers, self.values = random.Random(seed), np.random.default_rng(seed), []
        self.values.append(self.operand(self.grown((), self.rng.randint(1, 4))))
        steps = [self.elementwise, self.contract, self.contract, self.reduce, self.normalise]
        steps += [self.transpose, self.reshape, self.slice, self.insert]
        for _ in range(self.rng.randint(1, 6)):
            x = self.rng.choice(self.values[-2:])
            self.values.append(self.rng.choice(steps)(x, "ijklm"[: x.array.ndim]))
        self.results = [self.elementwise(self.values[-1], "ijklm"[: self.values[-1].array.ndim])]
        self.results += self.rng.sample(self.values, self.rng.randint(0, 2))

    def grown(self, shape, count):
        for _ in range(count):
            shape += (
                self.rng.choice([n for n in SIZES if n == 1 or n * prod(shape) <= MOST_ELEMENTS]),
            )
        return shape

    def operand(self, shape):
        """An earlier value of that shape, or else a new argument."""
        alike = [v for v in self.values if v.array.shape == tuple(shape)]
        if alike and self.rng.random() < 0.7:
            return self.rng.choice(alike)
        return self.argument(self.numbers.integers(-2, 3, shape).astype(F32))

    def some(self, letters):
        return "".join(self.rng.sample(letters, self.rng.randint(0, len(letters))))

    def clamped(self, x):
        """Keeps the sums of later products exact."""
        low, high = (self.constant(limit, x.array) for limit in (-7.0, 7.0))
        x = self.named("max", [x, low], np.maximum(x.array, low.array))
        return self.named("min", [x, high], np.minimum(x.array, high.array))

    def elementwise(self, x, axes, other=None, walk=None):
        if other is None:
            walk = self.some(axes)
            other = self.operand([x.array.shape[axes.index(a)] for a in walk])
        order, name = "".join(self.rng.sample(axes, len(axes))), self.rng.choice(list(BINARY))
        spread = np.einsum(f"{axes},{walk}->{axes}", np.ones_like(x.array), other.array)
        want = np.einsum(f"{axes}->{order}", BINARY[name](x.array, spread))
        body = f"%r = arith.{name} %a, %b : f32"
        return self.generic(f"{axes},{walk}->{order}", [x, other], body, want)

    def contract(self, x, axes):
        sizes, shared = dict(zip(axes, x.array.shape, strict=True)), self.some(axes)
        kept = [a for a in axes if a not in shared or self.rng.random() < 0.3]
        room = tuple(max(([sizes[a] for a in each] for each in (kept, shared)), key=prod))
        new = "n" * (len(kept) < 4 and self.rng.random() < 0.8)
        sizes["n"] = self.grown(room, 1)[-1]
        walk, order = (
            "".join(self.rng.sample([*s, *new], len(s) + len(new))) for s in (shared, kept)
        )
        pair = [
            (self.clamped(x), axes),
            (self.clamped(self.operand([sizes[a] for a in walk])), walk),
        ]
        inputs, walks = zip(*self.rng.sample(pair, 2), strict=True)
        spec = f"{','.join(walks)}->{order}"
        product = np.einsum(spec, *(v.array for v in inputs), optimize=True)
        init = self.rng.choice([self.operand(product.shape), self.constant(0.0, product)])
        body = "%p = arith.mulf %a, %b : f32\n%r = arith.addf %out, %p : f32"
        return self.clamped(self.generic(spec, inputs, body, product + init.array, init))

    def folded(self, x, axes, kept):
        name = self.rng.choice(["addf", "maximumf", "minimumf"])
        order = [axes.index(a) for a in (*kept, *(a for a in axes if a not in kept))]
        moved = x.array.transpose(order)
        want = BINARY[name].reduce(moved.reshape(*moved.shape[: len(kept)], -1), axis=-1)
        init, body = self.constant(1.0, want), f"%r = arith.{name} %a, %out : f32"
        return self.generic(f"{axes}->{kept}", [x], body, BINARY[name](want, init.array), init)

    def reduce(self, x, axes):
        return self.clamped(self.folded(x, axes, self.some(axes)))

    def normalise(self, x, axes):
        kept = self.some(axes)
        return self.elementwise(x, axes, self.clamped(self.folded(x, axes, kept)), kept)

    def transpose(self, x, axes):
        order = self.rng.sample(range(len(axes)), len(axes))
        return self.named("transpose", [x], x.array.transpose(order), rest=f"permutation = {order}")

    def reshape(self, x, axes):
        if len(axes) < 2:
            return x
        first, shape = self.rng.randrange(len(axes) - 1), x.array.shape
        groups = [[n, n + 1] if n == first else [n] for n in range(len(axes)) if n != first + 1]
        flat = x.array.reshape(*shape[:first], -1, *shape[first + 2 :])
        flat = self.op(f"tensor.collapse_shape {x.name} {groups} : {x.type} into RESULT", flat)
        if self.rng.random() < 0.5:
            return flat
        shape = [*shape[:first], shape[first + 1], shape[first], *shape[first + 2 :]]
        text = f"tensor.expand_shape {flat.name} {groups} output_shape {shape} : {flat.type}"
        return self.op(f"{text} into RESULT", x.array.reshape(shape))

    def box(self, x):
        spans = [
            range(self.rng.randrange(-(-n // 2)), n, self.rng.randint(1, 2)) for n in x.array.shape
        ]
        lists = [s.start for s in spans], [len(s) for s in spans], [s.step for s in spans]
        return tuple(slice(s.start, s.stop, s.step) for s in spans), " ".join(map(str, lists))

    def slice(self, x, axes):
        key, text = self.box(x)
        return self.op(f"tensor.extract_slice {x.name}{text} : {x.type} to RESULT", x.array[key])

    def insert(self, x, axes):
        (key, text), want = self.box(x), x.array.copy()
        want[key] = (piece := self.operand(want[key].shape)).array
        text = f"tensor.insert_slice {piece.name} into {x.name}{text} : {piece.type} into RESULT"
        return self.op(text, want)


def check(seed):
    function = RandomFunction(seed)
    got = function.run(*function.results, arch=CHIPS[seed % len(CHIPS)])
    for array, result in zip(got, function.results, strict=True):
        assert_same(array, result.array)


@settings(max_examples=18)
@given(st.integers(0, 2**32))
def test_the_bundles_equal_numpy(seed):
    check(seed)
