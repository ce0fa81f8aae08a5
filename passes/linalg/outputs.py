"""What a function or the body of a loop computes, and the calls that run as a whole."""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.func import FuncOp

from neuron_mlir.passes.linalg.terms import Argument, Call, Check, Term


class Outputs(NamedTuple):
    arguments: list[Argument]
    results: list[Term]
    updates: dict[Argument, Term]
    checks: list[Check]
    """Each is one number."""


@dataclass(frozen=True, eq=False)
class KernelCall(Call):
    kernel: FuncOp


@dataclass(frozen=True, eq=False)
class Loop(Call):
    """It repeats while its first input is not zero.

    The inputs are the arguments of its body, which updates the first few.
    """

    body: Outputs
