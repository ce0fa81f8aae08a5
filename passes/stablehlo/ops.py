"""StableHLO's ops that move, contract and reduce, each as a function that writes linalg."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from math import prod
from operator import and_
from typing import Any, NamedTuple

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, DenseResourceAttr

from neuron_mlir.numerics.views import Shape
from neuron_mlir.passes.linalg.building import control, folds, indexing, shapes, stencils
from neuron_mlir.passes.linalg.building.functions import (
    bitcast,
    clamp,
    equal,
    extremes,
    is_nan,
    where,
)
from neuron_mlir.passes.linalg.building.stencils import Stencil
from neuron_mlir.passes.linalg.building.values import (
    Value,
    binary,
    bits_in,
    emit,
    loops,
    pointwise,
    scalar,
    tensor_type,
)
from neuron_mlir.passes.stablehlo import elementwise
from neuron_mlir.passes.stablehlo.attributes import pairs, unsupported
from neuron_mlir.passes.stablehlo.elementwise import compared, ordered

Region = Callable[..., list[Value]]


class Op(NamedTuple):
    """All of an op but its operands. The shape and the dtype are those of its first result."""

    shape: Shape
    dtype: str
    settings: Mapping[str, Any]
    regions: Sequence[Region]
    """Each converts its ops, given values for its arguments."""
    combiner: str
    """The name of the only op that its last region has, if that takes just the two arguments."""

    def listed(self, name: str, default: Sequence[int] = ()) -> list[int]:
        return list(self.settings.get(name) or default)


def _constant(op: Op) -> Value:
    value = op.settings["value"]
    if not isinstance(value, DenseIntOrFPElementsAttr | DenseResourceAttr):
        raise unsupported(f"a constant given as {value.name}")
    type = tensor_type(op.shape, op.dtype)
    signless = value.new([type if each == value.type else each for each in value.parameters])
    return Value(emit("arith.constant", (), [type], value=signless).results[0], op.dtype)


def _convert(op: Op, x: Value) -> Value:
    """A float that an integer cannot hold saturates, and NaN gives 0, as in XLA."""
    if not x.is_float or "int" not in op.dtype:
        return x.to(op.dtype)
    (low, high), wide = extremes(op.dtype), x.to("float32")
    inside = (wide > low - 1) & (wide < high + 1)
    return where(
        inside,
        where(inside, wide, 0).to(op.dtype),
        where(wide > 0, high, (wide < 0).to(op.dtype) * low),
    )


def _bitcast(op: Op, x: Value) -> Value:
    old, new = bits_in(x.dtype), bits_in(op.dtype)
    if old == new:
        return bitcast(x, op.dtype)
    wide, bits = f"uint{max(old, new)}", bitcast(x, f"uint{old}")
    if old > new:
        shifts = (shapes.iota(op.shape, x.rank) * new).to(wide)
        return bitcast(
            binary("shr", shapes.reshape(bits, [*x.shape, 1]), shifts).to(f"uint{new}"), op.dtype
        )
    parts = binary("shl", bits.to(wide), (shapes.iota(x.shape, x.rank - 1) * old).to(wide))
    return bitcast(
        shapes.reshape(folds.fold(parts, [x.rank - 1], Value.__or__, 0), op.shape), op.dtype
    )


def _reduce_precision(op: Op, x: Value) -> Value:
    exponent, dropped = op.settings["exponent_bits"], 23 - op.settings["mantissa_bits"]
    bits = bitcast(x.to("float32"), "uint32")
    if dropped > 0:
        bits = (bits + (binary("shr", bits, dropped) & 1) + ((1 << dropped - 1) - 1)) & -(
            1 << dropped
        )
    found = bitcast(bits, "float32")
    if exponent < 8:
        most = 1 << exponent - 1
        found = where(
            abs(found) >= 2.0**most,
            found * math.inf,
            where(abs(found) < 2.0 ** (2 - most), found * 0, found),
        )
    return where(is_nan(x), x, found.to(x.dtype))


def _slice(op: Op, x: Value) -> Value:
    return shapes.sliced(
        x, list(map(range, *map(op.listed, ("start_indices", "limit_indices", "strides"))))
    )


def _pad(op: Op, x: Value, value: Value) -> Value:
    margins = list(zip(op.listed("edge_padding_low"), op.listed("edge_padding_high"), strict=True))
    return shapes.pad(x, margins, value, [gap + 1 for gap in op.listed("interior_padding")])


def _start(place: Value, room: int) -> Value:
    """As near as a slice can start that has so much room to move."""
    return clamp(place.to("int64" if bits_in(place.dtype) < 32 else place.dtype), 0, room).to(
        "int32"
    )


def _dynamic_slice(op: Op, x: Value, *starts: Value) -> Value:
    firsts = [
        _start(start[()], n - size)
        for start, n, size in zip(starts, x.shape, op.shape, strict=True)
    ]
    rooms = [n > size for n, size in zip(x.shape, op.shape, strict=True)]
    return shapes.generate(
        op.shape,
        lambda *at: x[[i + s if room else i for i, s, room in zip(at, firsts, rooms, strict=True)]],
    )


def _dynamic_update_slice(op: Op, x: Value, piece: Value, *starts: Value) -> Value:
    axes = zip(starts, x.shape, piece.shape, strict=True)
    return shapes.insert(
        x, piece, [_start(s[()], n - size) if n > size else 0 for s, n, size in axes], [1] * x.rank
    )


def _listed_start(picks: Value, batch: Sequence[Value], vector: int, number: int) -> Value:
    return picks[[*batch[:vector], number, *batch[vector:]] if vector < picks.rank else batch]


def _gather(op: Op, x: Value, picks: Value) -> Value:
    offsets, vector, sizes = (
        op.listed("offset_dims"),
        op.settings.get("index_vector_dim", 0),
        op.listed("slice_sizes"),
    )
    batching = op.listed("operand_batching_dims")
    sliding = [a for a in range(x.rank) if a not in (*op.listed("collapsed_slice_dims"), *batching)]

    def element(*at: Value) -> Value:
        batch = [place for axis, place in enumerate(at) if axis not in offsets]
        places: dict[int, Value | int] = dict(
            zip(sliding, (at[axis] for axis in offsets), strict=True)
        )
        for axis, other in zip(batching, op.listed("start_indices_batching_dims"), strict=True):
            places[axis] = batch[other - (other > vector)]
        for number, axis in enumerate(op.listed("start_index_map")):
            if room := x.shape[axis] - sizes[axis]:
                places[axis] = _start(
                    _listed_start(picks, batch, vector, number), room
                ) + places.get(axis, 0)
        return x[[places.get(axis, 0) for axis in range(x.rank)]]

    return shapes.generate(op.shape, element)


def _scatter(op: Op, x: Value, picks: Value, updates: Value, *more: Value) -> Value:
    """The axes that an index or a window moves along become one, and so do those of the updates."""
    if more or op.combiner not in _NEUTRALS:
        raise unsupported("a scatter that does more than set, add, multiply or take an extreme")
    vector, batching = op.settings.get("index_vector_dim", 0), op.listed("input_batching_dims")
    listed, windows = op.listed("scatter_dims_to_operand_dims"), op.listed("update_window_dims")
    window_of = dict(
        zip(
            (a for a in range(x.rank) if a not in (*op.listed("inserted_window_dims"), *batching)),
            windows,
            strict=True,
        )
    )
    batches = [axis for axis in range(updates.rank) if axis not in windows]
    paired = {
        a: batches[b - (b > vector)]
        for a, b in zip(batching, op.listed("scatter_indices_batching_dims"), strict=True)
    }
    paired |= {
        a: w for a, w in window_of.items() if a not in listed and x.shape[a] == updates.shape[w]
    }
    moving = [axis for axis in range(x.rank) if axis not in paired]
    counted = [axis for axis in range(updates.rank) if axis not in paired.values()]

    def flat_place(*at: Value) -> Value:
        flat, tests = scalar(0, "int32"), []
        for axis in moving:
            place: Value | int = at[window_of[axis]] if axis in window_of else 0
            if axis in listed:
                start = _listed_start(
                    picks, [at[b] for b in batches], vector, listed.index(axis)
                ).to("int32")
                room = x.shape[axis] - (updates.shape[window_of[axis]] if axis in window_of else 1)
                tests.append(start.to("uint32") <= room)
                place = start + place
            flat = flat * x.shape[axis] + place
        return where(reduce(and_, tests), flat, -1) if tests else flat

    def canonical(value: Value, first: Sequence[int], others: Sequence[int]) -> Value:
        front = shapes.transpose(value, [*first, *others])
        return shapes.reshape(front, [prod(front.shape[: len(first)]), *front.shape[len(first) :]])

    sizes = [1 if a in windows and a in paired.values() else n for a, n in enumerate(updates.shape)]
    places, pieces = (
        canonical(v, counted, [*paired.values()])
        for v in (shapes.generate(sizes, flat_place), updates)
    )
    combine = elementwise.OPS.get(op.combiner)
    found = indexing.scatter(
        canonical(x, moving, [*paired]), places, pieces, 0, combine, _NEUTRALS[op.combiner](x.dtype)
    )
    order = [*moving, *paired]
    return shapes.from_front(shapes.reshape(found, [x.shape[axis] for axis in order]), order)


_NEUTRALS: Mapping[str, Callable[[str], float]] = {
    **dict.fromkeys(("set", "stablehlo.add", "stablehlo.or", "stablehlo.xor"), lambda dtype: 0),
    "stablehlo.and": lambda dtype: -1,
    "stablehlo.multiply": lambda dtype: 1,
    "stablehlo.maximum": lambda dtype: extremes(dtype)[0],
    "stablehlo.minimum": lambda dtype: extremes(dtype)[1],
}


def _dot_general(op: Op, a: Value, b: Value) -> Value:
    count = len(op.shape) + len(op.listed("lhs_contracting_dimensions"))
    every, batch = loops(count), len(op.listed("lhs_batching_dimensions"))
    free, sides = iter(every[batch:]), []
    for side, x in (("lhs", a), ("rhs", b)):
        known = dict(zip(op.listed(f"{side}_batching_dimensions"), every, strict=False))
        known |= zip(
            op.listed(f"{side}_contracting_dimensions"), every[len(op.shape) :], strict=True
        )
        sides.append((x, [known[axis] if axis in known else next(free) for axis in range(x.rank)]))
    return folds.contract(count, sides[0], sides[1], op.shape, op.dtype).to(op.dtype)


def _dot(op: Op, a: Value, b: Value) -> Value:
    return _dot_general(
        op._replace(
            settings={"lhs_contracting_dimensions": [a.rank - 1], "rhs_contracting_dimensions": [0]}
        ),
        a,
        b,
    )


def _convolution(op: Op, x: Value, weights: Value) -> Value:
    layouts = [
        re.findall(r"\w+", each)
        for each in re.findall(r"\[(.*?)\]", op.settings["dimension_numbers"])
    ]
    spatial, ones = list(map(str, range(x.rank - 2))), [1] * (x.rank - 2)
    image, kernel, result = (
        [layout.index(axis) for axis in (*lead, *spatial)]
        for layout, lead in zip(layouts, ("bf", "oi", "bf"), strict=True)
    )
    x, weights = shapes.transpose(x, image), shapes.transpose(weights, kernel)
    weights = shapes.flip(
        weights, [2 + a for a, flips in enumerate(op.listed("window_reversal")) if flips]
    )
    if (
        groups := op.settings.get("batch_group_count", 1)
    ) > 1:  # those of the batch become channels
        split = shapes.reshape(x, [groups, x.shape[0] // groups, *x.shape[1:]])
        x = shapes.reshape(
            shapes.to_front(split, [1]), [split.shape[1], groups * x.shape[1], *x.shape[2:]]
        )
    strides, dilations = (op.listed(name, ones) for name in ("window_strides", "rhs_dilation"))
    margins = pairs(op.listed("padding"), len(ones))
    stencil = Stencil(weights.shape[2:], strides, dilations, margins, op.listed("lhs_dilation"))
    found = stencils.convolve(
        x, weights, stencil, groups * op.settings.get("feature_group_count", 1), op.dtype
    )
    return shapes.from_front(found.to(op.dtype), result)


def _reducer(op: Op, count: int) -> Region:
    """StableHLO's body takes what it has so far first, and linalg's last."""
    return lambda *values: op.regions[0](*values[count:], *values[:count])


def _reduce(op: Op, *operands: Value) -> list[Value]:
    inputs, initials = operands[: (count := len(operands) // 2)], operands[count:]
    if not inputs[0].size:
        return [shapes.broadcast(initial, op.shape) for initial in initials]
    folded = folds.fold_together(inputs, op.listed("dimensions"), initials, _reducer(op, count))
    return [shapes.reshape(each, op.shape) for each in folded]


def _stencil(op: Op, rank: int) -> Stencil:
    names = "window_dimensions", "window_strides", "window_dilations", "base_dilations"
    sizes, strides, dilations, spreads = (op.listed(name, [1] * rank) for name in names)
    return Stencil(sizes, strides, dilations, pairs(op.listed("padding"), rank), spreads)


def _reduce_window(op: Op, *operands: Value) -> list[Value]:
    """JAX writes a cumulative op as a window of the whole length."""
    count, x = len(operands) // 2, operands[0]
    stencil, axis = (
        _stencil(op, x.rank),
        max(range(x.rank), key=op.listed("window_dimensions").__getitem__, default=0),
    )
    if (
        count == 1
        and x.rank
        and op.combiner in _NEUTRALS
        and {*stencil.strides, *stencil.dilations, *stencil.spreads} == {1}
    ):
        size = x.shape[axis]
        for margin, reversed_axes in (((size - 1, 0), []), ((0, size - 1), [axis])):
            if (stencil.sizes, stencil.margins) == (
                shapes.replaced([1] * x.rank, axis, size),
                shapes.replaced([(0, 0)] * x.rank, axis, margin),
            ):
                found = folds.scan(
                    shapes.flip(x, reversed_axes),
                    axis,
                    lambda a, b: op.regions[0](a, b)[0],
                    operands[1],
                )
                return [shapes.flip(found, reversed_axes)]
    return stencils.pool(operands[:count], stencil, operands[count:], _reducer(op, count))


def _select_and_scatter(op: Op, x: Value, source: Value, initial: Value) -> Value:
    if op.combiner != "stablehlo.add":
        raise unsupported("a select_and_scatter that does not add")
    keeps, stencil = op.regions[0], _stencil(op, x.rank)
    padded, is_inside = (
        stencil.padded(x, 0),
        stencil.padded(shapes.full(x.shape, True, "bool"), False),
    )
    taps = list(stencil.taps(padded))
    best, chosen = shapes.sliced(padded, taps[0]), shapes.full(source.shape, -1, "float32")
    for number, spans in enumerate(taps):
        rival = shapes.sliced(padded, spans)
        wins = shapes.sliced(is_inside, spans) & (
            (chosen < 0) | ~pointwise(lambda *pair: keeps(*pair)[0], best, rival)
        )
        best, chosen = where(wins, rival, best), where(wins, number, chosen)
    parts = [where(equal(chosen, number), source, 0) for number in range(len(taps))]
    return reduce(Value.__add__, stencils.spread_back(parts, stencil, x), initial)


def _sort(op: Op, *operands: Value) -> list[Value]:
    axis = op.settings.get("dimension", -1) % operands[0].rank
    order = indexing.order_of(operands, axis, lambda *pairs: op.regions[0](*pairs)[0])
    return [indexing.take_along(x, order, axis) for x in operands]


def _top_k(op: Op, x: Value) -> list[Value]:
    places = indexing.top(
        ordered(x) if x.is_float else x, op.settings["k"], x.rank - 1, is_largest=True
    )
    return [indexing.take_along(x, places, x.rank - 1), places]


def _case(op: Op, number: Value) -> list[Value]:
    def from_branch(first: int) -> list[Value]:
        if first == len(op.regions) - 1:
            return op.regions[first]()
        return control.branch(
            equal(number, first), op.regions[first], lambda: from_branch(first + 1)
        )

    return from_branch(0)


def _custom_call(op: Op, *operands: Value) -> Sequence[Value]:
    if (target := op.settings.get("call_target_name")) not in (
        "Sharding",
        "annotate_device_placement",
    ):
        raise unsupported(f"the custom call {target}")
    return operands


OPS: Mapping[str, Callable[..., Value | Sequence[Value]]] = {
    "stablehlo.bitcast_convert": _bitcast,
    "stablehlo.broadcast": lambda op, x: shapes.broadcast(x, op.shape),
    "stablehlo.broadcast_in_dim": lambda op, x: shapes.broadcast(
        x, op.shape, op.listed("broadcast_dimensions")
    ),
    "stablehlo.case": _case,
    "stablehlo.compare": lambda op, x, y: compared(
        x, y, op.settings["comparison_direction"], op.settings.get("compare_type", "")
    ),
    "stablehlo.concatenate": lambda op, *parts: shapes.concatenate(parts, op.settings["dimension"]),
    "stablehlo.constant": _constant,
    "stablehlo.convert": _convert,
    "stablehlo.convolution": _convolution,
    "stablehlo.custom_call": _custom_call,
    "stablehlo.dot": _dot,
    "stablehlo.dot_general": _dot_general,
    "stablehlo.dynamic_slice": _dynamic_slice,
    "stablehlo.dynamic_update_slice": _dynamic_update_slice,
    "stablehlo.gather": _gather,
    "stablehlo.get_dimension_size": lambda op, x: shapes.full(
        (), x.shape[op.settings["dimension"]], op.dtype
    ),
    "stablehlo.if": lambda op, condition: control.branch(condition, *op.regions),
    "stablehlo.iota": lambda op: shapes.iota(op.shape, op.settings["iota_dimension"]).to(op.dtype),
    "stablehlo.optimization_barrier": lambda op, *operands: operands,
    "stablehlo.pad": _pad,
    "stablehlo.reduce": _reduce,
    "stablehlo.reduce_precision": _reduce_precision,
    "stablehlo.reduce_window": _reduce_window,
    "stablehlo.reshape": lambda op, x: shapes.reshape(x, op.shape),
    "stablehlo.reverse": lambda op, x: shapes.flip(x, op.listed("dimensions")),
    "stablehlo.scatter": _scatter,
    "stablehlo.select_and_scatter": _select_and_scatter,
    "stablehlo.slice": _slice,
    "stablehlo.sort": _sort,
    "stablehlo.transpose": lambda op, x: shapes.transpose(x, op.listed("permutation")),
    "stablehlo.while": lambda op, *state: control.repeat(
        state, lambda *now: op.regions[0](*now)[0], op.regions[1]
    ),
    "chlo.top_k": _top_k,
    "sdy.sharding_constraint": lambda op, x: x,
}
