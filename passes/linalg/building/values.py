"""Tensors, the scalars in their ops' bodies, and the element-wise ops that work on both."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects import arith, builtin
from xdsl.dialects.builtin import (
    AffineMapAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    LocationAttr,
    TensorType,
    UnregisteredOp,
)
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.buffers import ELEMENT_TYPES
from neuron_mlir.dialects.reader import make_context
from neuron_mlir.numerics.casts import numpy_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape

ELEMENTS: Mapping[str, Attribute] = {
    **{dtype.value: element for dtype, element in ELEMENT_TYPES.items() if dtype.is_float},
    **{f"{sign}int{n}": builtin.IntegerType(n) for sign in ("", "u") for n in (8, 16, 32, 64)},
    "bool": builtin.i1,
    "float64": builtin.f64,
}
"""By their names in NumPy. In linalg an op has a sign, and a type does not."""

_KNOWN = make_context()
_place: ContextVar[tuple[Block, LocationAttr]] = ContextVar("place")

Walk = Sequence[AffineExpr | int]
"""For each axis of an operand, its index in terms of the loops."""


@dataclass(frozen=True, eq=False)
class Value:
    """Its operators append ops. Both sides have one dtype, or one is a number."""

    ssa: SSAValue
    dtype: str

    @property
    def shape(self) -> Shape:
        return self.ssa.type.get_shape() if isinstance(self.ssa.type, TensorType) else ()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_tensor(self) -> bool:
        return isinstance(self.ssa.type, TensorType)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def is_signed(self) -> bool:
        return self.dtype.startswith("int")

    def __add__(self, other: "Operand") -> "Value":
        return binary("add", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return binary("sub", self, other)

    def __rsub__(self, other: "Operand") -> "Value":
        return binary("sub", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return binary("mul", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        """Integers round toward zero."""
        return binary("div", self, other)

    def __rtruediv__(self, other: "Operand") -> "Value":
        return binary("div", other, self)

    def __mod__(self, other: "Operand") -> "Value":
        """With the sign of the dividend."""
        return binary("rem", self, other)

    def __and__(self, other: "Operand") -> "Value":
        return binary("and", self, other)

    def __or__(self, other: "Operand") -> "Value":
        return binary("or", self, other)

    def __xor__(self, other: "Operand") -> "Value":
        return binary("xor", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Value":
        return apply("arith.negf", self) if self.is_float else 0 - self

    def __invert__(self) -> "Value":
        return self ^ -1

    def __abs__(self) -> "Value":
        return (
            apply("math.absf", self)
            if self.is_float
            else apply("math.absi", self)
            if self.is_signed
            else self
        )

    def __lt__(self, other: "Operand") -> "Value":
        return compare("lt", self, other)

    def __le__(self, other: "Operand") -> "Value":
        return compare("le", self, other)

    def __gt__(self, other: "Operand") -> "Value":
        return compare("gt", self, other)

    def __ge__(self, other: "Operand") -> "Value":
        return compare("ge", self, other)

    def __getitem__(self, places: "Operand | Sequence[Operand]") -> "Value":
        """One element, in the body of an op."""
        listed = places if isinstance(places, Sequence) else [places]
        integers = (each if isinstance(each, Value) else scalar(each, "int32") for each in listed)
        signed = (each if each.is_signed else each.to("int32") for each in integers)
        found = [emit("arith.index_cast", [each.ssa], [IndexType()]).results[0] for each in signed]
        return Value(
            emit("tensor.extract", [self.ssa, *found], [ELEMENTS[self.dtype]]).results[0],
            self.dtype,
        )

    def to(self, dtype: str) -> "Value":
        """A float loses its fraction, and whatever is not zero is true."""
        source, target = ELEMENTS[self.dtype], element_of(dtype)
        if source == target:
            return Value(self.ssa, dtype)
        if dtype == "bool":
            return compare("ne", self, 0)
        sign, widths = "s" if self.is_signed else "u", (bits_in(self.dtype), bits_in(dtype))
        if not self.is_float:
            name = (
                f"{sign}itofp"
                if "float" in dtype
                else f"ext{sign}i"
                if widths[0] < widths[1]
                else "trunci"
            )
        elif "float" not in dtype:
            name = "fptosi" if dtype.startswith("int") else "fptoui"
        elif widths[0] == widths[1]:
            return self.to("float32").to(dtype)
        else:
            name = "extf" if widths[0] < widths[1] else "truncf"
        return apply(f"arith.{name}", self, dtype=dtype)


Operand = Value | float


def element_of(dtype: str) -> Attribute:
    if dtype not in ELEMENTS:
        raise Error(f"the chip has no {dtype}, nor anything that could stand for it", "bad-dtype")
    return ELEMENTS[dtype]


def bits_in(dtype: str) -> int:
    width: int = ELEMENTS[dtype].bitwidth  # type: ignore[attr-defined]
    return width


def tensor_type(shape: Sequence[int], dtype: str) -> Attribute:
    return TensorType(element_of(dtype), shape)


@contextmanager
def writing(block: Block | None = None, location: LocationAttr | None = None) -> Iterator[None]:
    """Ops go at the end of that block, with that location. What is left out stays as it is."""
    token = _place.set((block or _place.get()[0], location or _place.get()[1]))
    try:
        yield
    finally:
        _place.reset(token)


def emit(
    name: str,
    operands: Sequence[SSAValue] = (),
    types: Sequence[Attribute] = (),
    regions: Sequence[Region] = (),
    **properties: Attribute,
) -> Operation:
    block, location = _place.get()
    kind = _KNOWN.get_optional_op(name) or UnregisteredOp.with_name(name)
    op = kind.create(
        operands=operands,
        result_types=types,
        properties=properties,
        regions=regions,
        location=location,
    )
    block.add_op(op)
    return op


def region(
    types: Sequence[Attribute],
    dtypes: Sequence[str],
    end: str,
    body: Callable[..., Value | Sequence[Value]],
) -> tuple[Region, Sequence[Value]]:
    """A block whose last op, of the name `end`, takes what `body` makes of its arguments."""
    with writing(block := Block(arg_types=types)):
        made = body(*map(Value, block.args, dtypes))
        results = [made] if isinstance(made, Value) else made
        emit(end, [each.ssa for each in results])
    return Region(block), results


def number(value: float, dtype: str) -> IntegerAttr[Any] | FloatAttr[Any]:
    element: Any = element_of(dtype)
    if "float" in dtype:
        with np.errstate(over="ignore"):
            held = np.array(value, np.float64 if dtype == "float64" else numpy_dtype(DType(dtype)))
        return FloatAttr(float(held), element)
    return IntegerAttr(int(bool(value) if dtype == "bool" else value), element, truncate_bits=True)


def scalar(value: float, dtype: str) -> Value:
    return Value(
        emit("arith.constant", (), [element_of(dtype)], value=number(value, dtype)).results[0],
        dtype,
    )


def empty(shape: Sequence[int], dtype: str) -> Value:
    return Value(emit("tensor.empty", (), [tensor_type(shape, dtype)]).results[0], dtype)


def loops(count: int) -> list[AffineExpr]:
    return list(map(AffineExpr.dimension, range(count)))


def generic(
    count: int,
    inputs: Sequence[tuple[Value, Walk]],
    outputs: Sequence[tuple[Value, Walk]],
    body: Callable[..., Value | Sequence[Value]],
) -> list[Value]:
    """`linalg.generic` with so many loops. It reduces those that its first output does not walk."""
    if not all(value.size for value, _ in inputs):
        return [value for value, _ in outputs]
    dtypes = [value.dtype for value, _ in (*inputs, *outputs)]
    return _generic(
        count,
        inputs,
        outputs,
        region(list(map(element_of, dtypes)), dtypes, "linalg.yield", body)[0],
    )


def _generic(
    count: int,
    inputs: Sequence[tuple[Value, Walk]],
    outputs: Sequence[tuple[Value, Walk]],
    body: Region,
) -> list[Value]:
    sides = (*inputs, *outputs)
    exprs = (
        tuple(AffineExpr.constant(e) if isinstance(e, int) else e for e in walk)
        for _, walk in sides
    )
    kinds = (
        IteratorType.PARALLEL if loop in outputs[0][1] else IteratorType.REDUCTION
        for loop in loops(count)
    )
    op = emit(
        GenericOp.name,
        [value.ssa for value, _ in sides],
        [value.ssa.type for value, _ in outputs],
        [body],
        indexing_maps=builtin.ArrayAttr(AffineMapAttr(AffineMap(count, 0, each)) for each in exprs),
        iterator_types=builtin.ArrayAttr(map(IteratorTypeAttr, kinds)),
        operandSegmentSizes=builtin.DenseArrayBase.from_list(
            builtin.i32, [len(inputs), len(outputs)]
        ),
    )
    return [
        Value(result, value.dtype) for result, (value, _) in zip(op.results, outputs, strict=True)
    ]


def mapped(
    shape: Sequence[int], inputs: Sequence[tuple[Value, Walk]], body: Callable[..., Value]
) -> Value:
    """A new tensor, each element of which `body` makes from one element of each input."""
    dtypes = [value.dtype for value, _ in inputs]
    made, (result,) = region(list(map(element_of, dtypes)), dtypes, "linalg.yield", body)
    made.block.insert_arg(result.ssa.type, len(inputs))
    return _generic(len(shape), inputs, [(empty(shape, result.dtype), loops(len(shape)))], made)[0]


def broadcasting(value: Value, walk: Walk) -> tuple[Value, Walk]:
    """The value as an input, whose axes of one entry repeat. It takes the end of the walk."""
    last = walk[len(walk) - value.rank :]
    return value, [0 if size == 1 else each for size, each in zip(value.shape, last, strict=True)]


def pointwise(body: Callable[..., Value], *operands: Any) -> Value:
    """The tensors among the operands broadcast, and `body` gets an element of each."""
    tensors = {each: None for each in operands if isinstance(each, Value) and each.is_tensor}
    if not tensors:
        return body(*operands)
    shape = np.broadcast_shapes(*(each.shape for each in tensors))

    def on_elements(*elements: Value) -> Value:
        seen = dict(zip(tensors, elements, strict=True))
        return body(
            *(seen.get(each, each) if isinstance(each, Value) else each for each in operands)
        )

    return mapped(shape, [broadcasting(each, loops(len(shape))) for each in tensors], on_elements)


def dtype_among(*operands: Operand) -> str:
    return next(each.dtype for each in operands if isinstance(each, Value))


def apply(
    name: str,
    *operands: Operand,
    dtype: str | None = None,
    fast: FastMathFlag | None = None,
    **properties: Attribute,
) -> Value:
    """An op of `arith` or `math`. Numbers, and the result, take the dtype of the last value."""
    own = dtype_among(*operands[::-1])
    if fast and "float" in own:
        properties["fastmath"] = arith.FastMathFlagsAttr([fast])

    def on_scalars(*given: Operand) -> Value:
        values = [(each if isinstance(each, Value) else scalar(each, own)).ssa for each in given]
        return Value(
            emit(name, values, [element_of(dtype or own)], (), **properties).results[0],
            dtype or own,
        )

    return pointwise(on_scalars, *operands)


_BINARY = {
    "add": ("addf", "addi", "addi", "ori"),
    "sub": ("subf", "subi", "subi", "xori"),
    "mul": ("mulf", "muli", "muli", "andi"),
    "div": ("divf", "divsi", "divui", "divui"),
    "rem": ("remf", "remsi", "remui", "remui"),
    "max": ("maximumf", "maxsi", "maxui", "ori"),
    "min": ("minimumf", "minsi", "minui", "andi"),
    "shr": ("", "shrsi", "shrui", "shrui"),
    **{name: ("", *[f"{name}i"] * 3) for name in ("and", "or", "xor", "shl")},
}
"""The op for floats, for signed and unsigned integers, and for booleans."""


def binary(kind: str, x: Operand, y: Operand, fast: FastMathFlag | None = None) -> Value:
    dtype = dtype_among(x, y)
    column = 0 if "float" in dtype else "iub".index(dtype[0]) + 1
    if not (name := _BINARY[kind][column]):
        raise Error(f"there is no bitwise {kind} of {dtype}", "bad-dtype")
    return apply(f"arith.{name}", x, y, fast=fast)


def compare(test: str, x: Operand, y: Operand) -> Value:
    """`test` is eq, ne, lt, le, gt or ge. Only ne holds for a NaN."""
    if "float" in (dtype := dtype_among(x, y)):
        name, code = (
            "arith.cmpf",
            arith.CMPF_COMPARISON_OPERATIONS.index("une" if test == "ne" else f"o{test}"),
        )
    else:
        sign = "" if test in ("eq", "ne") else "s" if dtype.startswith("int") else "u"
        name, code = "arith.cmpi", arith.CMPI_COMPARISON_OPERATIONS.index(sign + test)
    return apply(name, x, y, dtype="bool", predicate=IntegerAttr(code, 64))
