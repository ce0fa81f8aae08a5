"""Things whose values exist only when the kernel runs."""

import numbers
import sys
from typing import Any, ClassVar, NoReturn

from xdsl.ir import Block, Operation, SSAValue

from neuron_mlir.diagnostics import Error, Note
from neuron_mlir.dialects.neuron import RegisterOp
from neuron_mlir.tracing.printing import Printable
from neuron_mlir.tracing.trace import active_trace


class RunTimeValue(Printable):
    """Python cannot compute or branch on it, and says so rather than guess."""

    __slots__ = ()
    _ADVICE: ClassVar[tuple[str, ...]] = ()

    @property
    def definition(self) -> SSAValue:
        """Its register or buffer, wherever that was made."""
        raise NotImplementedError

    @property
    def form(self) -> object:
        """All that tells it from another, but for its definition and its movers."""
        return self.definition.type

    @property
    def movers(self) -> "list[RunTimeValue]":
        """The registers and tiles that say where it lies."""
        return []

    def _has_no_value(self, *args: object, **kwargs: object) -> NoReturn:
        error = Error(
            "the values of tensors and registers exist only when the kernel runs, so Python cannot "
            "compute or branch on them; use an nki.isa or nki.language operation",
            "run-time-value",
        )
        error.notes = tuple(map(Note, self._ADVICE))
        raise error

    def __eq__(self, other: object) -> bool:
        """Kernels compare tensors with None and with each other, which asks for identity."""
        return self._has_no_value() if isinstance(other, numbers.Number) else self is other

    __hash__ = object.__hash__
    __bool__ = __int__ = __float__ = __array__ = __neg__ = __abs__ = __invert__ = _has_no_value
    __lt__ = __le__ = __gt__ = __ge__ = _has_no_value
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _has_no_value
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _has_no_value
    __matmul__ = __pow__ = __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _has_no_value
    __rpow__ = __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = _has_no_value


class VirtualRegister(RunTimeValue):
    """A 32-bit integer, from `nisa.register_alloc`. Each engine that uses it gets a copy."""

    __slots__ = ("_value", "is_loop_index")
    _ADVICE = (
        "to scale or shift a loop's index, give the loop a start and a step, as in "
        "nl.dynamic_range(0, rows, 128), and slice with nl.ds(i, 128)",
        "for other arithmetic, go through a tile with nisa.register_store and nisa.register_load",
    )

    def __init__(self) -> None:
        trace = active_trace()
        trace.add(register := RegisterOp.of(trace.location()))
        self._value = register.result
        self.is_loop_index = False

    def as_value(self) -> SSAValue:
        return in_this_trace(self._value, "register")

    @property
    def definition(self) -> SSAValue:
        return self._value

    def __hash__(self) -> NoReturn:
        """A set or a dict would quietly fail to find the number that it holds."""
        self._has_no_value()

    def __index__(self) -> NoReturn:
        self._has_no_value()

    def __bool__(self) -> bool:  # type: ignore[override]
        """`while register:` is true once, to trace the body of a dynamic loop."""
        return active_trace().front_end.test_of_while(self, sys._getframe(1))

    def _place(self) -> SSAValue:
        return self.as_value()

    def _describe(self) -> str:
        return "VirtualRegister()"


def register(value: Any, role: str) -> SSAValue:
    if not isinstance(value, VirtualRegister):
        message = f"{role} must be a register from nisa.register_alloc"
        raise Error(f"{message}, not a {type(value).__name__}", "bad-argument")
    return value.as_value()


def assigned_register(value: Any) -> SSAValue:
    if isinstance(value, VirtualRegister) and value.is_loop_index:
        message = "dst is the index of a dynamic loop, which only the loop may write"
        raise Error(f"{message}; change a copy from nisa.register_alloc(index)", "run-time-value")
    return register(value, "dst")


def in_this_trace(value: SSAValue, what: str) -> SSAValue:
    owner, trace = value.owner, active_trace()
    home = owner if type(owner) is Block else owner.parent
    if home is trace.block or any(home is loop.body.block for loop in trace.loops):
        return value
    if isinstance(owner, Operation) and trace.block.is_ancestor(owner):
        message = f"this {what} was made in a dynamic loop, and exists only within one iteration"
        raise Error(f"{message}; allocate it before the loop", "run-time-value")
    raise Error(f"this {what} belongs to another call of a kernel", "outside-kernel")
