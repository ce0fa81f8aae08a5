"""The arguments of API calls, as operands and attributes."""

import functools
import numbers
import pkgutil
import sys
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import numpy as np
from xdsl.ir import Attribute

from neuron_mlir.diagnostics import Error, is_internal, one_of
from neuron_mlir.dialects.neuron import ActivationAttr, AluOpAttr, Ref
from neuron_mlir.dialects.neuron.attributes import immediate, integer
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.portability import Restriction
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace
from neuron_mlir.tracing.views import whole_number

Check = Callable[..., Iterable[Restriction]]
"""From the arguments of a call to the vendor's restrictions that it breaks."""

_P = ParamSpec("_P")
_R = TypeVar("_R")


class Operator:
    """A name such as `nl.add`: pass it as an instruction's `op`, or call it on tiles."""

    def __init__(
        self,
        name: str,
        function: Callable[..., NkiTensor] | None = None,
        check: Check | None = None,
    ) -> None:
        self.__name__ = self.name = name
        self._function, self._check = function, check
        if function is not None:
            self.__doc__, self.__wrapped__ = function.__doc__, function
            function.__qualname__ = function.__qualname__.lstrip("_")  # a bad call reports it

    def __call__(self, *args: Any, **kwargs: Any) -> NkiTensor:
        if self._function is None:
            raise Error(f"{self} can be passed as an op, but not called", "bad-operator")
        result = self._function(*args, **kwargs)
        if self._check:
            _warn_caller(self._check(*args, **kwargs))
        return result

    def __repr__(self) -> str:
        return f"nl.{self.name}"

    def __reduce__(self) -> tuple[object, ...]:
        """By its name in `nki.language`, which for a reduction is not that of its operation."""
        home = "neuron_mlir.nki.language"
        names = (name for name, each in vars(sys.modules[home]).items() if each is self)
        return pkgutil.resolve_name, (f"{home}:{next(names, self.name)}",)


def as_operator(function: Callable[..., NkiTensor]) -> Operator:
    return Operator(function.__name__, function)


def restricted(check: Check) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """For a function that is no operator, what the `check` of one does."""

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(function)
        def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            result = function(*args, **kwargs)
            _warn_caller(check(*args, **kwargs))
            return result

        return call

    return decorate


def _warn_caller(restrictions: Iterable[Restriction]) -> None:
    """The calls that our own expansions make are not the author's concern."""
    if not is_internal(sys._getframe(2).f_globals):
        for restriction in restrictions:
            active_trace().warn_of(restriction)


def tensor(value: Any, role: str) -> NkiTensor:
    if isinstance(value, NkiTensor):
        return value
    hint = "; arrays reach a kernel through its arguments" if isinstance(value, np.ndarray) else ""
    raise Error(f"{role} must be a tensor, not {_describe(value)}{hint}", "bad-argument")


def ref(value: Any, role: str) -> Ref:
    return tensor(value, role).as_ref()


def refs(**tensors: Any) -> dict[str, Ref]:
    return {role: ref(value, role) for role, value in tensors.items()}


def optional_ref(value: Any, role: str) -> Ref | None:
    return None if value is None else ref(value, role)


def number(value: Any, role: str) -> float:
    """A Python int or float, from any scalar that stands for one."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise Error(f"{role} must be a number, not {_describe(value)}", "bad-argument")


def whole(value: Any, role: str) -> Attribute:
    """An integer that is known while tracing."""
    if (found := whole_number(value, role)).bit_length() >= 64:
        raise Error(f"{role} is {found}, which no field of an instruction holds", "bad-argument")
    return integer(found)


def scalar(value: Any, role: str) -> Ref | Attribute | None:
    """A constant or a column, if given."""
    return None if value is None else required_scalar(value, role)


def required_scalar(value: Any, role: str) -> Ref | Attribute:
    return value.as_ref() if isinstance(value, NkiTensor) else immediate(number(value, role))


def element(value: Any, dtype: DType, role: str) -> Attribute:
    """A constant to be stored in a tile of `dtype`."""
    value = number(value, role)
    is_exact = not dtype.is_float and float(value).is_integer()  # float32 would round it
    return immediate(int(value) if is_exact else float(value))


def operator_name(op: Any, role: str) -> str:
    if isinstance(op, Operator):
        return op.name
    raise Error(f"{role} must be an operator such as nl.add, not {_describe(op)}", "bad-operator")


def alu(op: Any, role: str) -> AluOpAttr:
    if (name := operator_name(op, role)) not in AluOp.__members__:
        hint = ""
        if name in Activation.__members__:
            hint = "; use nisa.activation"
        elif op._function:
            hint = f"; call nl.{name}(...) on the tiles, which takes several instructions"
        raise Error(f"the ALU cannot apply nl.{name} as {role}{hint}", "bad-operator")
    return AluOpAttr.of(AluOp[name])


def activation(op: Any) -> ActivationAttr:
    name = operator_name(op, "op")
    if (name := "copy" if name == AluOp.bypass else name) not in Activation.__members__:
        message = f"nl.{name} is not an activation function; those are {one_of(Activation)}"
        raise Error(message, "bad-operator")
    return ActivationAttr.of(Activation[name])


def _describe(value: object) -> str:
    return "None" if value is None else f"a {type(value).__name__}"
