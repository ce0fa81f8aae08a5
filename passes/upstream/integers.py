"""Integers: folded where they are constant, and otherwise kept in registers, in 32 bits.

Scaling and shifting a register costs nothing, since it ends up in a stride and an offset. All other
arithmetic at run time goes through tiles of one element. An `i32` wraps, as in MLIR. An `index`
or an `i64` that leaves 32 bits stops the run.
"""

import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import ceil, floor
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
from neuron_mlir.dialects.neuron import AluOp, Ref, integer
from neuron_mlir.passes.upstream.builder import Builder, unsupported
from neuron_mlir.passes.upstream.cells import Cells
from neuron_mlir.wire.fields import I32

_REGISTER_BITS, _INDEX_BITS = 32, 64


class Scaled(NamedTuple):
    """The number `register * scale + shift`."""

    register: SSAValue
    scale: int = 1
    shift: int = 0
    is_natural: bool = False
    """Whether the register is known not to be negative."""
    is_wide: bool = False
    """Whether it is of 64 bits, so that scaling and shifting it must not wrap."""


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
_GROWING = ("addi", "subi", "muli")
_BITWISE = ("andi", "ori", "xori", "eq", "ne")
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
        self._builder, self._cells = builder, Cells(builder)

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
            test, a, b = map(self._settled, operands)
            return self.apply("addi", b, self.apply("muli", test, self.apply("subi", a, b)))
        if _AS_SIGNED.get(name, name) not in _OPERATORS:
            return None
        a, b = operands
        if isinstance(a, int) and isinstance(b, int):
            if name in _AS_SIGNED:
                name, a, b = _AS_SIGNED[name], a % (1 << given), b % (1 << given)
            elif given == 1:  # with a sign, true is -1
                a, b = -a, -b
            return wrapped(cast(int, self.apply(name, a, b)), bits)
        if given < _REGISTER_BITS and name not in _BITWISE:
            raise unsupported(f"{op.name} on {given} bits at run time; extend them to i32 first")
        return self._wide(name, a, b) if given > _REGISTER_BITS else self._narrow(name, a, b)

    def _narrow(self, name: str, a: Number, b: Number) -> Number:
        return self._unsigned(name, a, b) if name in _AS_SIGNED else self.apply(name, a, b)

    def _wide(self, name: str, a: Number, b: Number) -> Number:
        """An operator of 64 bits, on numbers that are held to 32."""
        if name == "shli":
            if not isinstance(b, int):
                raise unsupported("a shift of 64 bits to the left by a count of run time")
            name, b = "muli", 1 << b % _INDEX_BITS
        if isinstance(a, int) and isinstance(b, int):
            return self.apply(name, a, b)
        if name in _GROWING:
            if isinstance(a, Scaled) and isinstance(b, int):
                return self.apply(name, self._widened(a), b)
            if isinstance(a, int) and name != "subi":
                return self._wide(name, b, a)
            alu = cast(AluOp, _OPERATORS[name][1])
            result = self._cells.apply_checked(alu, self._in_tile(a), self._in_tile(b))
            return Scaled(self._builder.load(result))
        a, b = self._settled(a), self._settled(b)
        if name in ("shrui", "divui", "ceildivui"):
            self._cells.require_within(self._in_tile(a), 0, I32.high)
        if name.startswith("shr"):
            b = self.apply("minsi", b, _REGISTER_BITS - 1)
        return self._narrow(name, a, b)

    def _widened(self, number: Scaled) -> Scaled:
        """What has wrapped so far stays wrapped."""
        if not number.is_wide and (number.scale, number.shift) != (1, 0):
            number = Scaled(self.copy(number))
        return number._replace(is_wide=True)

    def _settled(self, number: Number) -> Number:
        """Known to fit 32 bits."""
        if isinstance(number, int):
            return _fitting(number)
        return Scaled(self.copy(number)) if number.is_wide else number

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
        return self._combined(alu, a, b)

    def evaluate(self, map: AffineMap, operands: Sequence[Number]) -> list[Number]:
        def value(expression: AffineExpr) -> Number:
            match expression:
                case AffineBinaryOpExpr(kind, left, right):
                    return self._wide(_AFFINE[kind], value(left), value(right))
                case AffineDimExpr(position):
                    return operands[position]
                case AffineSymExpr(position):
                    return operands[map.num_dims + position]
            assert isinstance(expression, AffineConstantExpr)
            return expression.value

        return [value(expression) for expression in map.results]

    def move(self, register: SSAValue, number: Number) -> SSAValue:
        if isinstance(number, int):
            self._builder.emit(nki.RegisterMoveOp, register, value=integer(_fitting(number)))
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
        if wanted == _REGISTER_BITS < given:
            return number._replace(is_wide=False)
        if is_unsigned and given == _REGISTER_BITS < wanted:
            self._cells.require_within(self._in_tile(number), 0, I32.high)
        is_masked = is_unsigned and 1 < given < _REGISTER_BITS
        return self.apply("andi", number, (1 << given) - 1) if is_masked else number

    def _unsigned(self, name: str, a: Number, b: Number) -> Number:
        if name == "shrui":
            return self._combined(AluOp.right_shift, a, b)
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
        if isinstance(number, int):
            return self._cells.of(_fitting(number))
        cell, scale, shift = self._cells.of(number.register), number.scale, number.shift
        if number.is_wide:
            low, high = sorted(Fraction(end - shift, scale) for end in (I32.low, I32.high))
            self._cells.require_within(cell, ceil(low), floor(high))
        if scale != 1:
            cell = self._cells.apply(AluOp.multiply, cell, wrapped(scale, _REGISTER_BITS))
        return self._cells.apply(AluOp.add, cell, wrapped(shift, _REGISTER_BITS)) if shift else cell

    def _combined(self, alu: AluOp, a: Number, b: Number) -> Scaled:
        return Scaled(
            self._builder.load(self._cells.apply(alu, self._in_tile(a), self._in_tile(b)))
        )


def _fitting(number: int) -> int:
    if not I32.low <= number <= I32.high:
        raise Error(
            f"integers have 32 bits at run time, which cannot hold {number}", "bad-argument"
        )
    return number
