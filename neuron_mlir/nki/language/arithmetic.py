"""Operators that return a new tile."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.nki import isa
from neuron_mlir.nki.isa.booleans import TESTS, narrowed
from neuron_mlir.nki.isa.compute import as_two_sources
from neuron_mlir.nki.language import integers, restrictions, tiles
from neuron_mlir.nki.language.tiles import stretched, tile_like
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing import operands
from neuron_mlir.tracing.operands import Check, Operator
from neuron_mlir.tracing.tensor import NkiTensor

__all__ = [
    "abs",
    "abs_max",
    "abs_min",
    "add",
    "arctan",
    "average",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bypass",
    "copy",
    "divide",
    "equal",
    "erf",
    "erf_dx",
    "exp",
    "gelu",
    "gelu_apprx_sigmoid",
    "gelu_apprx_sigmoid_dx",
    "gelu_apprx_tanh",
    "gelu_dx",
    "greater",
    "greater_equal",
    "invert",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mish",
    "multiply",
    "negative",
    "not_equal",
    "power",
    "prelu",
    "reciprocal",
    "relu",
    "right_shift",
    "rsqrt",
    "sigmoid",
    "sign",
    "silu",
    "silu_dx",
    "softplus",
    "sqrt",
    "square",
    "subtract",
    "tanh",
]

_FRACTIONAL = ("add", "subtract", "multiply", "power", "maximum", "minimum", "abs_max", "abs_min")
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
_SHIFTS = ("left_shift", "right_shift")
_LOGICAL = ("logical_and", "logical_or", "logical_xor")


def _binary(name: str, check: Check = restrictions.same_shapes) -> Operator:
    def apply(x: Any, y: Any, dtype: Any = None) -> NkiTensor:
        """Either side may be a constant, and dimensions of size 1 broadcast."""
        if not (_is_tile(x) or _is_tile(y)):
            raise Error(f"{operator} needs a tile on at least one side", "bad-argument")
        role = f"an operand of {operator}"
        x, y = (side if _is_tile(side) else operands.number(side, role) for side in (x, y))
        wanted = _result_dtype(name, x, y) if dtype is None else dtype_of(dtype)
        if name == "power":  # GpSimd cannot reach PSUM
            x, y = (tiles.in_sbuf(side) if _is_tile(side) else side for side in (x, y))
        if word := _exact_dtype(name, x, y, wanted):
            result = _exactly(operator, x, y, word, wanted)
        else:
            if name in _LOGICAL:
                x, y = (narrowed(side) if _is_tile(side) else side for side in (x, y))
            combine = _combine if _is_tile(x) and _is_tile(y) else _with_constant
            result = combine(operator, x, y, wanted)
        result.is_test_result = name in TESTS
        return result

    apply.__qualname__ = name
    return (operator := Operator(name, apply, check))


def _exact_dtype(name: str, x: Any, y: Any, wanted: DType) -> DType | None:
    """The 32-bit type in which to compute, if float32 could round and there is an exact way."""
    dtypes = [side.dtype for side in (x, y) if _is_tile(side)]
    if name not in integers.EXACT or not all(dtype.is_integer for dtype in dtypes):
        return None
    word = promote(dtypes[0], dtypes[-1])
    if name in integers.WRAPPING:
        if wanted.is_float or wanted is DType.bool_:  # these hold what would wrap
            return None
        word = wanted if wanted in integers.WORDS else word
    elif word not in integers.WORDS and name not in TESTS and wanted in integers.WORDS:
        word = DType.int32
    carriers = integers.WORDS if name in (*integers.WRAPPING, *TESTS) else (word,)
    constants = [side for side in (x, y) if not _is_tile(side)]
    fits = word in integers.WORDS and all(
        any(integers.holds(carrier, constant) for carrier in carriers) for constant in constants
    )
    return word if fits else None


def _exactly(operator: Operator, x: Any, y: Any, word: DType, wanted: DType) -> NkiTensor:
    shape = common_shape(operator, *filter(_is_tile, (x, y)))

    def as_words(side: Any) -> NkiTensor:
        if not _is_tile(side):
            carrier = next(each for each in (word, *integers.WORDS) if integers.holds(each, side))
            return tiles.full((shape[0], 1), int(side), carrier)
        if side.dtype in integers.WORDS:
            return tiles.in_sbuf(side)
        return tiles.copy(side, word if _holds(word, side.dtype) else DType.int32)

    sources = [spread(as_words(side), shape) for side in (x, y)]
    isa.tensor_tensor(result := NkiTensor(shape, word), *as_two_sources(*sources), operator)
    return tiles.converted(result, wanted)


def _with_constant(operator: Operator, x: Any, y: Any, dtype: DType) -> NkiTensor:
    tile, constant = (x, y) if _is_tile(x) else (y, x)
    if operator.name in _SHIFTS and isinstance(constant, int):
        constant = _shift_constant(operator, constant, tile.dtype, is_count=tile is x)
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


def _combine(operator: Operator, x: NkiTensor, y: NkiTensor, dtype: DType) -> NkiTensor:
    shape = common_shape(operator, x, y)
    result = NkiTensor(shape, dtype)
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


def _result_dtype(name: str, x: Any, y: Any) -> DType:
    if not (_is_tile(x) and _is_tile(y)):
        return _dtype_with_constant(name, *((x.dtype, y) if _is_tile(x) else (y.dtype, x)))
    left: DType = x.dtype
    if name in _SHIFTS:
        return left
    common = promote(left, y.dtype)
    if name in _BITWISE and common not in (left, y.dtype):
        return left.bits  # these cannot widen
    return DType.float32 if name == "divide" and common.is_integer else common


def _dtype_with_constant(name: str, dtype: DType, constant: float) -> DType:
    if dtype.is_integer and (name == "divide" or (name in _FRACTIONAL and constant % 1 != 0)):
        return DType.float32
    return DType.int32 if dtype is DType.bool_ and name in _FRACTIONAL else dtype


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


def _activation(name: str, on_words: Callable[[NkiTensor], NkiTensor] | None = None) -> Operator:
    """`on_words` is its exact form for 32-bit integers in SBUF."""

    def apply(x: NkiTensor, dtype: Any = None) -> NkiTensor:
        dtypes = operands.tensor(x, "x").dtype, dtype_of(tiles.dtype_or(dtype, x))
        if on_words and all(t.is_integer for t in dtypes) and set(dtypes) & set(integers.WORDS):
            return tiles.converted(on_words(tiles.as_words(x)), dtypes[1])
        isa.activation(result := tile_like(x, dtype), operator, x)
        return result

    apply.__qualname__ = name
    return (operator := Operator(name, apply))


def _rsqrt(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    """On GpSimd, which takes a wider range than the Scalar engine does."""
    isa.tensor_scalar(result := tile_like(x, dtype), tiles.in_sbuf(x), rsqrt)
    return result


def _sign_of_words(x: NkiTensor) -> NkiTensor:
    is_nonzero = not_equal(x, 0)
    if x.dtype is DType.uint32:
        return is_nonzero
    return subtract(is_nonzero, left_shift(right_shift(x, 31), 1))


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
power = _binary("power", restrictions.power)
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

abs = _activation("abs", integers.magnitude)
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
relu = _activation("relu", lambda x: tiles.copy(tiles.copy(x, DType.uint32), x.dtype))
sigmoid = _activation("sigmoid")
sign = _activation("sign", _sign_of_words)
silu = _activation("silu")
silu_dx = _activation("silu_dx")
softplus = _activation("softplus")
sqrt = _activation("sqrt")
square = _activation("square", lambda x: multiply(x, x))
tanh = _activation("tanh")

copy = Operator("copy", tiles.copy)
invert = Operator("invert", _invert)
logical_not = Operator("logical_not", _logical_not)
negative = Operator("negative", _negative)
reciprocal = Operator("reciprocal", _reciprocal)
rsqrt = Operator("rsqrt", _rsqrt, restrictions.rsqrt)

average = Operator("average")
bypass = Operator("bypass")
prelu = Operator("prelu")
