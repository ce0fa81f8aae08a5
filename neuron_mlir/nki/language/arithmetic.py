"""Operators that return a new tile."""

from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.nki import isa, operands
from neuron_mlir.nki.isa.compute import as_two_sources
from neuron_mlir.nki.language import tiles
from neuron_mlir.nki.language.tiles import stretched, tile_like
from neuron_mlir.nki.operands import Operator
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.numerics.views import Shape

_FRACTIONAL = ("add", "subtract", "multiply", "power", "maximum", "minimum", "abs_max", "abs_min")
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
_SHIFTS = ("left_shift", "right_shift")
_TESTS = ("equal", "not_equal", "greater", "greater_equal", "less", "less_equal")


def _binary(name: str) -> Operator:
    def apply(x: Any, y: Any, dtype: Any = None) -> NkiTensor:
        """Either side may be a constant, and dimensions of size 1 broadcast."""
        if name == "power":  # GpSimd cannot reach PSUM
            x, y = (tiles.in_sbuf(v) if _is_tile(v) else v for v in (x, y))
        combine = _combine if _is_tile(x) and _is_tile(y) else _with_constant
        result = combine(operator, x, y, dtype)
        result.is_test_result = name in _TESTS
        return result

    apply.__qualname__ = name
    return (operator := Operator(name, apply))


def _with_constant(operator: Operator, x: Any, y: Any, dtype: Any) -> NkiTensor:
    if not (_is_tile(x) or _is_tile(y)):
        raise Error(f"{operator} needs a tile on at least one side", "bad-argument")
    name, (tile, constant) = operator.name, (x, y) if _is_tile(x) else (y, x)
    constant = operands.number(constant, f"an operand of {operator}")
    if name in _SHIFTS and isinstance(constant, int):
        constant = _shift_constant(operator, constant, tile.dtype, is_count=tile is x)
    is_fraction = name == "divide" or (name in _FRACTIONAL and constant % 1 != 0)
    if dtype is None and tile.dtype.is_integer and is_fraction:
        dtype = DType.float32
    result = tile_like(tile, dtype)
    isa.tensor_scalar(result, tile, operator, constant, reverse0=tile is not x)
    return result


def _is_tile(value: object) -> bool:
    return isinstance(value, NkiTensor)


def _shift_constant(operator: Operator, constant: int, dtype: DType, *, is_count: bool) -> int:
    """The instruction keeps only as many bits of its constant as the tile's elements have."""
    width = 8 * dtype.size
    if is_count:
        if constant < 0:
            raise Error(f"{operator} needs a count of 0 or more, not {constant}", "bad-argument")
        return min(constant, width)
    if not -(1 << width - 1) <= constant < 1 << width:
        message = f"{operator} by {dtype} counts shifts {width} bits, which cannot hold {constant}"
        raise Error(message, "bad-argument")
    return constant


def _combine(operator: Operator, x: NkiTensor, y: NkiTensor, dtype: Any) -> NkiTensor:
    shape = common_shape(operator, x, y)
    result = NkiTensor(shape, _result_dtype(operator, x.dtype, y.dtype) if dtype is None else dtype)
    isa.tensor_tensor(result, *as_two_sources(spread(x, shape), spread(y, shape)), operator)
    return result


def common_shape(operation: object, *sources: NkiTensor) -> Shape:
    shapes = [_of_rank(tile.shape, max(each.ndim for each in sources)) for tile in sources]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        message = f"{operation} cannot broadcast the shapes {' and '.join(map(str, shapes))}"
        raise Error(message, "shape-mismatch") from None


def spread(x: NkiTensor, shape: Shape) -> NkiTensor:
    """`x` as an operand of the `common_shape`."""
    return stretched(x.reshape(_of_rank(x.shape, len(shape))), shape)


def _of_rank(shape: Shape, rank: int) -> Shape:
    """Dimension 0 is the partition axis of every operand, so a shorter shape grows after it."""
    return (*shape[:1], *[1] * (rank - len(shape)), *shape[1:])


def _result_dtype(operator: Operator, left: DType, right: DType) -> DType:
    if operator.name in _SHIFTS:
        return left
    common = promote(left, right)
    if operator.name in _BITWISE and common not in (left, right):
        return left.bits  # these cannot widen
    return DType.float32 if operator.name == "divide" and common.is_integer else common


def promote(left: DType, right: DType) -> DType:
    """A type that holds the values of both, or failing that int32 or float32."""
    wider = (DType.int16, DType.int32) if left.is_integer and right.is_integer else (DType.float32,)
    fitting = (t for t in (left, right, *wider) if _holds(t, left) and _holds(t, right))
    return next(fitting, wider[-1])


def _holds(wide: DType, narrow: DType) -> bool:
    if narrow in (wide, DType.bool_):
        return True
    if wide.is_integer and narrow.kind not in (wide.kind, Kind.UNSIGNED):
        return False
    if wide is DType.tfloat32 and narrow.is_integer:  # it has the significand of float16
        wide = DType.float16
    return wide.size > narrow.size


def _activation(name: str) -> Operator:
    def apply(x: NkiTensor, dtype: Any = None) -> NkiTensor:
        isa.activation(result := tile_like(x, dtype), operator, x)
        return result

    apply.__qualname__ = name
    return (operator := Operator(name, apply))


def _reciprocal(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    isa.reciprocal(result := tile_like(x, dtype), x)
    return result


def _invert(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    isa.tensor_scalar(result := tile_like(x), x, invert)
    return tiles.converted(result, dtype)


def _negative(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    return multiply(operands.tensor(x, "x"), -1, dtype)


def _logical_not(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    return equal(operands.tensor(x, "x"), 0, dtype)


add = _binary("add")
subtract = _binary("subtract")
multiply = _binary("multiply")
divide = _binary("divide")
power = _binary("power")
maximum = _binary("maximum")
minimum = _binary("minimum")
abs_max = _binary("abs_max")
abs_min = _binary("abs_min")
equal = _binary("equal")
not_equal = _binary("not_equal")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
less = _binary("less")
less_equal = _binary("less_equal")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
bitwise_and = _binary("bitwise_and")
bitwise_or = _binary("bitwise_or")
bitwise_xor = _binary("bitwise_xor")
left_shift = _binary("left_shift")
right_shift = _binary("right_shift")

abs = _activation("abs")
arctan = _activation("arctan")
erf = _activation("erf")
erf_dx = _activation("erf_dx")
exp = _activation("exp")
gelu = _activation("gelu")
gelu_apprx_sigmoid = _activation("gelu_apprx_sigmoid")
gelu_apprx_sigmoid_dx = _activation("gelu_apprx_sigmoid_dx")
gelu_apprx_tanh = _activation("gelu_apprx_tanh")
gelu_dx = _activation("gelu_dx")
log = _activation("log")
mish = _activation("mish")
relu = _activation("relu")
rsqrt = _activation("rsqrt")
sigmoid = _activation("sigmoid")
sign = _activation("sign")
silu = _activation("silu")
silu_dx = _activation("silu_dx")
softplus = _activation("softplus")
sqrt = _activation("sqrt")
square = _activation("square")
tanh = _activation("tanh")

copy = Operator("copy", tiles.copy)
invert = Operator("invert", _invert)
logical_not = Operator("logical_not", _logical_not)
negative = Operator("negative", _negative)
reciprocal = Operator("reciprocal", _reciprocal)

average = Operator("average")
bypass = Operator("bypass")
prelu = Operator("prelu")
