"""What it is to give an instruction a meaning."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.neuron.instruction import Refs
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.reference.state import State

_Run = Callable[[Any, Refs, State], None]


class Meaning(NamedTuple):
    declarations: tuple[type[ChipInstruction], ...]
    run: _Run


def means(*declarations: type[ChipInstruction]) -> Callable[[_Run], Meaning]:
    return partial(Meaning, declarations)


def operands(refs: Refs, state: State, *roles: str) -> list[Operand]:
    return [state.operand(refs[role]) for role in roles]
