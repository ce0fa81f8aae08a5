"""The ops of `tensor` and `memref` that make, reshape, slice and join."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr
from xdsl.ir import Operation, SSAValue

from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import name_of
from neuron_mlir.numerics.views import Shape, View, reshaped
from neuron_mlir.parsing.linalg import integers_in
from neuron_mlir.passes.linalg import arrangements, lookups
from neuron_mlir.passes.linalg.bodies import Body
from neuron_mlir.passes.linalg.environment import Environment, Place, layout_of
from neuron_mlir.passes.linalg.operators import I32, bitcast
from neuron_mlir.passes.linalg.scalars import unsupported
from neuron_mlir.passes.linalg.terms import Term, constant, ramp


class _Slice(NamedTuple):
    starts: list[Term]
    shape: Shape
    steps: Shape


def _number(op: Operation, value: float = 0) -> Term:
    return constant(value, I32, (), op.location)


def _undefined(env: Environment, op: Operation) -> Term:
    view = layout_of(op.results[0])
    return arrangements.undefined(_number(op).filled(0, view.dtype), view.shape)


def _in_shape(term: Term, shape: Shape, op: Operation) -> Term:
    if prod(term.shape) != prod(shape):
        raise InvalidIR(f"{name_of(op)} cannot make {list(shape)} elements of {list(term.shape)}")
    return arrangements.viewed(term.at(op.location), View.dense(term.dtype, shape))


def _reshape(env: Environment, op: Operation) -> Term | None:
    shape = layout_of(op.results[0]).shape
    if isinstance(source := env.meaning(op.operands[0]), Term):
        return _in_shape(env.read(source), shape, op)
    is_possible = source.view.size == prod(shape)
    return _alias(env, op, source, reshaped(source.view, shape) if is_possible else None)


def _cast(env: Environment, op: Operation) -> None:
    """Only the types differ, and the result's may say less."""
    env.meanings[op.results[0]] = env.meaning(op.operands[0])


def _copy_of(env: Environment, op: Operation) -> Term:
    """A kernel's types have signs, and those of linalg do not."""
    term, dtype = env.term(op.operands[0]), layout_of(op.results[0]).dtype
    is_twin = dtype.is_integer and term.dtype.is_integer and dtype.size == term.dtype.size
    return bitcast(term, dtype) if is_twin else term


def _alias(env: Environment, op: Operation, source: Place, view: View | None) -> Term | None:
    if view is None:
        raise InvalidIR(f"{name_of(op)} cannot give a {op.results[0].type} without copying")
    env.meanings[op.results[0]] = source._replace(view=view)
    return None


def _mixed(
    env: Environment, op: Operation, names: Sequence[str], given: Sequence[SSAValue]
) -> list[list[Term]]:
    """Lists of numbers, in which the operands fill the gaps."""
    lists, values = [integers_in(op, f"static_{name}") for name in names], iter(given)
    if sum(each.count(DYNAMIC_INDEX) for each in lists) != len(given):
        raise InvalidIR(f"{name_of(op)} needs an operand for each dynamic number")
    return [
        [env.term(next(values)) if n == DYNAMIC_INDEX else _number(op, n) for n in each]
        for each in lists
    ]


def _known(op: Operation, numbers: Sequence[Term], what: str) -> Shape:
    if any(each.constant is None for each in numbers):
        raise unsupported(f"{name_of(op)} with {what} that depends on data")
    return tuple(int(each.constant or 0) for each in numbers)


def _slice_of(env: Environment, op: Operation, whole: Shape, operands: int) -> _Slice:
    starts, sizes, steps = _mixed(env, op, ("offsets", "sizes", "strides"), op.operands[operands:])
    if {len(starts), len(sizes), len(steps)} != {len(whole)}:
        raise InvalidIR(f"{name_of(op)} needs an offset, a size and a stride for each dimension")
    found = _Slice(starts, _known(op, sizes, "a size"), _known(op, steps, "a stride"))
    for start, count, step, size in zip(*found, whole, strict=True):
        reach = (count - 1) * step
        first = max(-reach, 0) if start.constant is None else start.constant
        is_outside = not (0 <= first < size and 0 <= first + reach < size)
        if count < 1 or (is_outside and not env.conditions):
            raise InvalidIR(f"{name_of(op)} leaves a dimension of {size}", "out-of-bounds")
    return found


def _extract_slice(env: Environment, op: Operation) -> Term:
    source = env.term(op.operands[0]).at(op.location)
    part = lookups.window(source, *_slice_of(env, op, source.shape, 1))
    return _in_shape(part, layout_of(op.results[0]).shape, op)


def _subview(env: Environment, op: Operation) -> Term | None:
    source = _place(env, op.operands[0])
    starts, shape, steps = _slice_of(env, op, source.view.shape, 1)
    strides = source.view.strides
    shift = sum(map(int.__mul__, _known(op, starts, "an offset"), strides))
    box = source.view.with_dims(zip(shape, map(int.__mul__, steps, strides), strict=True), shift)
    wanted = layout_of(op.results[0]).shape
    return _alias(env, op, source, reshaped(box, wanted) if box.size == prod(wanted) else None)


def _place(env: Environment, value: SSAValue) -> Place:
    if not isinstance(place := env.meaning(value), Place):
        raise InvalidIR(f"this needs a memref, not a {value.type}")
    return place


def _insert_slice(env: Environment, op: Operation) -> Term:
    piece, base = map(env.term, op.operands[:2])
    starts, shape, steps = _slice_of(env, op, base.shape, 2)
    if min(steps, default=1) < 1:
        raise unsupported(f"{name_of(op)} with a stride below 1")
    return lookups.inserted(base.at(op.location), _in_shape(piece, shape, op), starts, steps)


def _insert(env: Environment, op: Operation) -> Term:
    element, base, *places = (env.term(value).at(op.location) for value in op.operands)
    ones = (1,) * len(base.shape)
    return lookups.inserted(base, element.spread(ones), places, ones)


def _store(env: Environment, op: Operation) -> None:
    env.write(_place(env, op.operands[1]), _insert(env, op))


def _copy(env: Environment, op: Operation) -> None:
    source, target = env.term(op.operands[0]), _place(env, op.operands[1])
    if (source.dtype, source.shape) != (target.view.dtype, target.view.shape):
        raise InvalidIR("a copy needs one shape and element type", "shape-mismatch")
    env.write(target, source.at(op.location))


def _gather(env: Environment, op: Operation) -> Term:
    source, picks = (env.term(value).at(op.location) for value in op.operands)
    found = lookups.gathered(source, picks, _listed_axes(op, "gather_dims", source, picks))
    return _in_shape(found, layout_of(op.results[0]).shape, op)


def _scatter(env: Environment, op: Operation) -> Term:
    pieces, base, picks = (env.term(value).at(op.location) for value in op.operands)
    dims = _listed_axes(op, "scatter_dims", base, picks)
    sizes = (prod(picks.shape[:-1]), *(1 if a in dims else n for a, n in enumerate(base.shape)))
    return lookups.scattered(base, _in_shape(pieces, sizes, op), picks, dims)


def _listed_axes(op: Operation, name: str, tensor: Term, picks: Term) -> Shape:
    dims = integers_in(op, name)
    if picks.shape[-1:] != (len(dims),) or not set(dims) <= set(range(len(tensor.shape))):
        raise InvalidIR(f"{name} are axes, one for each entry of an index", "bad-axis")
    return dims


def _concat(env: Environment, op: Operation) -> Term:
    parts = [env.term(value).at(op.location) for value in op.operands]
    return arrangements.concatenated(parts, axis_in(op, "dim", len(parts[0].shape)))


def _from_elements(env: Environment, op: Operation) -> Term:
    parts = [env.term(value).spread((1,)) for value in op.operands]
    return _in_shape(arrangements.concatenated(parts, 0), layout_of(op.results[0]).shape, op)


def _generated(env: Environment, op: Operation) -> Term:
    """What the region of `tensor.generate` or `tensor.pad` yields at each place."""
    like, block = _undefined(env, op), op.regions[0].block
    body = Body(env, like.shape)
    body.terms.update((place, ramp(place.index, like)) for place in block.args)
    return body.run(block)[0]


def _pad(env: Environment, op: Operation) -> Term:
    source, filler = env.term(op.operands[0]).at(op.location), _generated(env, op)
    low, high = (
        _known(op, side, "padding") for side in _mixed(env, op, ("low", "high"), op.operands[1:])
    )
    if min(low + high, default=0) < 0:
        raise unsupported("padding of a negative size")
    if tuple(map(sum, zip(low, source.shape, high, strict=False))) != filler.shape:
        raise InvalidIR(f"this padding does not give a {op.results[0].type}", "shape-mismatch")
    box = tuple(range(start, start + n) for start, n in zip(low, source.shape, strict=True))
    return arrangements.joined(filler, [(box, source)])


def _splat(env: Environment, op: Operation) -> Term:
    return env.term(op.operands[0]).spread(layout_of(op.results[0]).shape)


def _dim(env: Environment, op: Operation) -> Term:
    shape, (axis,) = (
        env.term(op.operands[0]).shape,
        _known(op, [env.term(op.operands[1])], "an axis"),
    )
    if not 0 <= axis < len(shape):
        raise InvalidIR(f"there is no axis {axis} among {len(shape)}", "bad-axis")
    return _number(op, shape[axis])


def axis_in(op: Operation, name: str, rank: int) -> int:
    found = op.properties.get(name)
    if not isinstance(found, IntegerAttr) or not 0 <= found.value.data < rank:
        raise InvalidIR(f"the {name} of {name_of(op)} must be one of its {rank} axes", "bad-axis")
    return found.value.data


HANDLERS: Mapping[str, Callable[[Environment, Operation], Term | None]] = {
    **{
        f"{dialect}.{name}": handler
        for dialect in ("tensor", "memref")
        for name, handler in (
            ("cast", _cast),
            ("collapse_shape", _reshape),
            ("expand_shape", _reshape),
            ("dim", _dim),
        )
    },
    "tensor.empty": _undefined,
    "tensor.reshape": _reshape,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.insert": _insert,
    "tensor.gather": _gather,
    "tensor.scatter": _scatter,
    "tensor.concat": _concat,
    "tensor.from_elements": _from_elements,
    "tensor.generate": _generated,
    "tensor.pad": _pad,
    "tensor.splat": _splat,
    "memref.alloc": _undefined,
    "memref.alloca": _undefined,
    "memref.dealloc": lambda env, op: None,
    "memref.subview": _subview,
    "memref.store": _store,
    "memref.copy": _copy,
    "bufferization.alloc_tensor": _undefined,
    "bufferization.to_buffer": _copy_of,
    "bufferization.to_tensor": _copy_of,
    "builtin.unrealized_conversion_cast": _copy_of,
}
