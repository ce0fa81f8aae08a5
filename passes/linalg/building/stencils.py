"""Windows that slide over the last axes of a tensor: convolutions and poolings."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from xdsl.ir.affine import AffineExpr

from neuron_mlir.passes.linalg.building.folds import contract
from neuron_mlir.passes.linalg.building.shapes import full, pad, reshape
from neuron_mlir.passes.linalg.building.values import Operand, Value, empty, generic, loops


class Stencil(NamedTuple):
    """Each has an entry for every axis that slides."""

    sizes: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    margins: Sequence[Sequence[int]]
    spreads: Sequence[int] = ()
    """The distance that is put between the tensor's elements."""

    def padded(self, x: Value, value: Operand) -> Value:
        return pad(x, self.margins, value, self.spreads)

    def counts(self, padded: Value) -> list[int]:
        """How many places the window takes along each axis."""
        axes = zip(padded.shape[padded.rank - len(self.sizes) :], *self[:3], strict=True)
        return [(n - (size - 1) * gap - 1) // stride + 1 for n, size, stride, gap in axes]

    def walk(self, places: Sequence[AffineExpr], taps: Sequence[AffineExpr]) -> list[AffineExpr]:
        return [
            p * s + t * d
            for p, t, s, d in zip(places, taps, self.strides, self.dilations, strict=True)
        ]

    def taps(self, padded: Value) -> Iterator[list[range]]:
        """For each point of the window, the slice of the tensor that it sees."""
        outer, counts = (
            [*map(range, padded.shape[: padded.rank - len(self.sizes)])],
            self.counts(padded),
        )
        for tap in product(*map(range, self.sizes)):
            axes = zip(tap, counts, self.strides, self.dilations, strict=True)
            yield [
                *outer,
                *(range(t * gap, t * gap + n * stride, stride) for t, n, stride, gap in axes),
            ]


def convolve(x: Value, weights: Value, stencil: Stencil, groups: int, dtype: str) -> Value:
    """`x` is [batch, channels, ...], and `weights` [features, channels of a group, ...]."""
    x, rank = stencil.padded(x, 0), len(stencil.sizes)
    (batch, channels, *_), features, counts = x.shape, weights.shape[0], stencil.counts(x)
    n, g, f, *rest = loops(2 * rank + 4)
    places, c, taps = rest[:rank], rest[rank], rest[rank + 1 :]
    image = (
        reshape(x, [batch, groups, channels // groups, *x.shape[2:]]),
        [n, g, c, *stencil.walk(places, taps)],
    )
    kernel = reshape(weights, [groups, features // groups, *weights.shape[1:]]), [g, f, c, *taps]
    found = contract(
        2 * rank + 4, image, kernel, [batch, groups, features // groups, *counts], dtype
    )
    return reshape(found, [batch, features, *counts])


def pool(
    inputs: Sequence[Value],
    stencil: Stencil,
    initials: Sequence[Operand],
    body: Callable[..., Value | Sequence[Value]],
) -> list[Value]:
    """As `fold_together`, over each window. The initial values are the padding too."""
    inputs, rank = list(map(stencil.padded, inputs, initials)), len(stencil.sizes)
    count, shape = (
        inputs[0].rank,
        [*inputs[0].shape[: inputs[0].rank - rank], *stencil.counts(inputs[0])],
    )
    every = loops(count + rank)
    walk = [*every[: count - rank], *stencil.walk(every[count - rank : count], every[count:])]
    outputs = [
        (full(shape, initial, x.dtype), every[:count])
        for x, initial in zip(inputs, initials, strict=True)
    ]
    sides = [(empty(stencil.sizes, "float32"), every[count:]), *((x, walk) for x in inputs)]
    return generic(count + rank, sides, outputs, lambda _, *values: body(*values))


def spread_back(parts: Sequence[Value], stencil: Stencil, like: Value) -> Iterator[Value]:
    """Each point's part of what the windows over `like` give, at the places that the point sees."""
    for part, spans in zip(parts, stencil.taps(padded := stencil.padded(like, 0)), strict=True):
        margins = [
            (span[0], size - 1 - span[-1]) for span, size in zip(spans, padded.shape, strict=True)
        ]
        wide = pad(part, margins, 0, [span.step for span in spans])
        yield pad(wide, [(-low, -high) for low, high in stencil.margins], 0)
