"""The term of each value, while a function is read.

Memrefs are followed as values too. Each is a view of an allocation, which holds one term at a time.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType, ShapedType
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.views import View
from neuron_mlir.parsing.linalg import element_type, shape_of
from neuron_mlir.passes.linalg import arrangements, scalars, terms
from neuron_mlir.passes.linalg.operators import BOOL, I32, both, cast
from neuron_mlir.passes.linalg.scalars import unsupported
from neuron_mlir.passes.linalg.terms import Check, Term


@dataclass(eq=False)
class Allocation:
    contents: Term


class Place(NamedTuple):
    allocation: Allocation
    view: View


Meaning = Term | Place


def layout_of(value: SSAValue) -> View:
    """That of a value by itself. The layout in a memref's type is of no concern here."""
    if min(shape := shape_of(value), default=1) < 1:
        raise unsupported(f"{value.type}; each size must be static and at least 1")
    view = View.dense(scalars.held_as(element_type(value)), shape)
    Limit.tensor_bytes.require(view.size * view.dtype.size, f"the bytes of {value.type} number")
    return view


class Environment:
    def __init__(self) -> None:
        self.meanings: dict[SSAValue, Meaning] = {}
        self.allocations: list[Allocation] = []
        self.checks: list[Check] = []
        self.calling: list[FuncOp] = []
        self.conditions: list[Term] = []
        """Those of the branches around the op that is being read."""
        self.capture: Callable[[Term], Term] = lambda term: term
        """How the body of a dynamic loop sees a term, which may be from outside it."""

    def meaning(self, value: SSAValue) -> Meaning:
        if value not in self.meanings:
            raise InvalidIR("this uses a value before its definition")
        return self.meanings[value]

    def term(self, value: SSAValue) -> Term:
        return self.read(self.meaning(value))

    def read(self, meaning: Meaning) -> Term:
        if isinstance(meaning, Term):
            return self.capture(meaning)
        return arrangements.viewed(self.capture(meaning.allocation.contents), meaning.view)

    def define(self, value: SSAValue, term: Term) -> None:
        if isinstance(value.type, ShapedType) and layout_of(value) != View.dense(
            term.dtype, term.shape
        ):
            raise InvalidIR(f"this gives {term.dtype}{list(term.shape)}, not a {value.type}")
        if isinstance(value.type, MemRefType):
            self.allocations.append(allocation := Allocation(term))
            self.meanings[value] = Place(allocation, layout_of(value))
        else:
            self.meanings[value] = term

    def write(self, place: Place, term: Term) -> None:
        place.allocation.contents = arrangements.updated(
            place.allocation.contents, place.view, term
        )

    def require(self, fails: Term, message: str) -> None:
        for condition in self.conditions:
            fails = both(fails, condition.spread(fails.shape)).at(fails.location)
        if fails.constant != 0:
            self.checks.append(Check(fails, message))


def needed_checks(checks: Iterable[Check], roots: Iterable[Term]) -> list[Check]:
    """These, and those of every node that they or the roots need, each as one number."""
    nodes = terms.reachable([*roots, *(check.fails for check in checks)])
    implied = (node.check for node in nodes if node.check)
    return [Check(_anywhere(check.fails), check.message) for check in (*checks, *implied)]


def _anywhere(fails: Term) -> Term:
    folded = terms.reduce(AluOp.maximum, BOOL, fails, sorted(fails.axes)) if fails.axes else fails
    return cast(folded.spread(()), I32).at(fails.location)
