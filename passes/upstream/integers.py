"""Integers: folded where they are constant, and otherwise kept in registers, in 32 bits.

Scaling and shifting a register costs nothing, since it ends up in a stride and an offset. All other
arithmetic at run time goes through tiles of one element, on which GpSimd is exact.
"""

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import AluOp, AluOpAttr, Buffer, DType, Memory, Ref, integer
from neuron_mlir.passes.upstream.builder import Builder, unsupported
from neuron_mlir.wire.fields import I32

_REGISTER_BITS, _INDEX_BITS = 32, 64


class Scaled(NamedTuple):
    """The number `register * scale + shift`."""

    register: SSAValue
    scale: int = 1
    shift: int = 0
    is_natural: bool = False
    """Whether the register is known not to be negative."""


Number = int | Scaled


def _toward_zero(a: int, b: int) -> int:
    return -(-a // b) if (a < 0) != (b < 0) else a // b


_OPERATORS: dict[str, tuple[Callable[[int, int], int], AluOp | None]] = {
    "addi": (operator.add, AluOp.add),
    "subi": (operator.sub, AluOp.subtract),
    "muli": (operator.mul, AluOp.multiply),
    "andi": (operator.and_, AluOp.bitwise_and),
    "ori": (operator.or_, AluOp.bitwise_or),
    "xori": (operator.xor, AluOp.bitwise_xor),
    "shli": (lambda a, b: a << b % _INDEX_BITS, AluOp.left_shift),
    "shrsi": (lambda a, b: a >> b % _INDEX_BITS, AluOp.arithmetic_right_shift),
    "minsi": (min, AluOp.minimum),
    "maxsi": (max, AluOp.maximum),
    "eq": (operator.eq, AluOp.equal),
    "ne": (operator.ne, AluOp.not_equal),
    "slt": (operator.lt, AluOp.less),
    "sle": (operator.le, AluOp.less_equal),
    "sgt": (operator.gt, AluOp.greater),
    "sge": (operator.ge, AluOp.greater_equal),
    "floordivsi": (operator.floordiv, None),
    "ceildivsi": (lambda a, b: -(-a // b), None),
    "divsi": (_toward_zero, None),
    "remsi": (lambda a, b: a - b * _toward_zero(a, b), None),
    "mod": (operator.mod, None),
}
"""By `arith`'s names: the function on constants, and the operator that does it at run time."""

_AS_SIGNED = {f"{name}ui": f"{name}si" for name in ("div", "ceildiv", "rem", "min", "max", "shr")}
_AS_SIGNED |= {f"u{name}": f"s{name}" for name in ("lt", "le", "gt", "ge")}

_AFFINE = {
    AffineBinaryOpKind.Add: "addi",
    AffineBinaryOpKind.Mul: "muli",
    AffineBinaryOpKind.Mod: "mod",
    AffineBinaryOpKind.FloorDiv: "floordivsi",
    AffineBinaryOpKind.CeilDiv: "ceildivsi",
}
_CASTS = ("index_cast", "index_castui", "extsi", "extui", "trunci")


def width_of(type: Attribute) -> int:
    """In bits, or 0 if it is no integer."""
    return (
        type.bitwidth
        if isinstance(type, IntegerType)
        else _INDEX_BITS * isinstance(type, IndexType)
    )


def wrapped(value: int, bits: int) -> int:
    """Signed, but for a truth value, which is 0 or 1."""
    half = (1 << bits - 1) * (bits > 1)
    return (int(value) + half) % (1 << bits) - half


class Integers:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def of(self, op: Operation, operands: Sequence[Number]) -> Number | None:
        """The result of an `arith` op on integers, or None if it is no such op."""
        name, bits = op.name.removeprefix("arith."), width_of(op.results[0].type)
        if isinstance(op, arith.ConstantOp):
            return wrapped(op.value.value.data, bits) if isinstance(op.value, IntegerAttr) else None
        given = width_of(op.operands[-1].type)
        if isinstance(op, arith.CmpiOp):
            name = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        if name in _CASTS:
            return self._cast(name, operands[0], given, bits)
        if name == "select":
            test, a, b = operands
            return self.apply("addi", b, self.apply("muli", test, self.apply("subi", a, b)))
        if _AS_SIGNED.get(name, name) not in _OPERATORS:
            return None
        a, b = operands
        if isinstance(a, int) and isinstance(b, int):
            if name in _AS_SIGNED:
                name, a, b = _AS_SIGNED[name], a % (1 << given), b % (1 << given)
            return wrapped(cast(int, self.apply(name, a, b)), bits)
        if given < _REGISTER_BITS and name not in ("andi", "ori", "xori", "eq", "ne"):
            raise unsupported(f"{op.name} on {given} bits at run time; extend them to i32 first")
        return self._unsigned(name, a, b) if name in _AS_SIGNED else self.apply(name, a, b)

    def apply(self, name: str, a: Number, b: Number) -> Number:
        function, alu = _OPERATORS[name]
        if alu is None and b == 0:
            raise Error("this divides by zero", "bad-argument")
        match name, a, b:
            case _, int(), int():
                return int(function(a, b))
            case "addi" | "muli", int(), _:
                return self.apply(name, b, a)
            case "addi" | "subi", Scaled(), int():
                return a._replace(shift=function(a.shift, b))
            case "muli", Scaled(), int():
                return a._replace(scale=a.scale * b, shift=a.shift * b) if b else 0
        if alu is None:
            return self._divided(name, a, b)
        return Scaled(self._builder.load(self._combined(alu, self._in_tile(a), self._in_tile(b))))

    def evaluate(self, map: AffineMap, operands: Sequence[Number]) -> list[Number]:
        def value(expression: AffineExpr) -> Number:
            match expression:
                case AffineBinaryOpExpr(kind, left, right):
                    return self.apply(_AFFINE[kind], value(left), value(right))
                case AffineDimExpr(position):
                    return operands[position]
                case AffineSymExpr(position):
                    return operands[map.num_dims + position]
            assert isinstance(expression, AffineConstantExpr)
            return expression.value

        return [value(expression) for expression in map.results]

    def move(self, register: SSAValue, number: Number) -> SSAValue:
        if isinstance(number, int):
            self._builder.emit(nki.RegisterMoveOp, register, value=_constant(number))
        elif (number.scale, number.shift) == (1, 0):
            self._builder.emit(nki.RegisterMoveOp, register, number.register)
        else:
            self._builder.emit(nki.RegisterLoadOp, register, src=self._in_tile(number))
        return register

    def copy(self, number: Number) -> SSAValue:
        """A new register that holds it."""
        return self.move(self._builder.register(), number)

    def _cast(self, name: str, number: Number, given: int, wanted: int) -> Number:
        is_unsigned = name.endswith("ui")
        if given == 1 < wanted and not is_unsigned:
            number = self.apply("muli", number, -1)
        if isinstance(number, int):
            return wrapped(number % (1 << given) if is_unsigned else number, wanted)
        if wanted < min(given, _REGISTER_BITS):
            raise unsupported(f"a cast to {wanted} bits at run time")
        is_masked = is_unsigned and 1 < given < _REGISTER_BITS
        return self.apply("andi", number, (1 << given) - 1) if is_masked else number

    def _unsigned(self, name: str, a: Number, b: Number) -> Number:
        if name == "shrui":
            return Scaled(
                self._builder.load(
                    self._combined(AluOp.right_shift, self._in_tile(a), self._in_tile(b))
                )
            )
        if name in ("divui", "ceildivui", "remui"):
            shift, rest = self._exponent(b), self.apply("mod", a, b)
            if name == "remui":
                return rest
            carry = self.apply("ne", rest, 0) if name == "ceildivui" else 0
            return self.apply("addi", self._unsigned("shrui", a, shift), carry)
        # With their top bits flipped, unsigned numbers compare as signed ones do.
        flipped = (
            self.apply("xori", wrapped(n, _REGISTER_BITS) if isinstance(n, int) else n, I32.low)
            for n in (a, b)
        )
        result = self.apply(_AS_SIGNED[name], *flipped)
        return self.apply("xori", result, I32.low) if name.endswith("ui") else result

    def _divided(self, name: str, a: Number, b: Number) -> Number:
        shift = self._exponent(b)
        mask = (1 << shift) - 1
        if name == "mod":
            return self.apply("andi", a, mask)
        if name == "remsi":
            return self.apply("subi", a, self.apply("muli", self._divided("divsi", a, b), b))
        if name == "divsi":
            a = self.apply("addi", a, self.apply("muli", self.apply("slt", a, 0), mask))
        carry = self.apply("ne", self.apply("andi", a, mask), 0) if name == "ceildivsi" else 0
        return self.apply("addi", self.apply("shrsi", a, shift), carry)

    def _exponent(self, divisor: Number) -> int:
        if not isinstance(divisor, int) or divisor < 1 or divisor.bit_count() > 1:
            raise unsupported("a division at run time, unless by a constant power of two")
        return divisor.bit_length() - 1

    def _in_tile(self, number: Number) -> Ref:
        tile = self._builder.buffer(Buffer(Memory.SBUF, DType.int32, (1, 1)))
        if isinstance(number, int):
            self._builder.emit(nki.MemsetOp, dst=tile, value=_constant(number))
            return tile
        self._builder.emit(nki.RegisterStoreOp, number.register, dst=tile)
        if number.scale != 1:
            tile = self._combined(AluOp.multiply, tile, self._in_tile(number.scale))
        return (
            self._combined(AluOp.add, tile, self._in_tile(number.shift)) if number.shift else tile
        )

    def _combined(self, alu: AluOp, left: Ref, right: Ref) -> Ref:
        result = self._builder.buffer(Buffer(Memory.SBUF, DType.int32, (1, 1)))
        self._builder.emit(
            nki.TensorTensorOp, dst=result, data1=left, data2=right, op=AluOpAttr.of(alu)
        )
        return result


def _constant(number: int) -> IntegerAttr:
    if not I32.low <= number <= I32.high:
        raise Error(
            f"integers have 32 bits at run time, which cannot hold {number}", "bad-argument"
        )
    return integer(number)
