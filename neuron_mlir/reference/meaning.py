"""What it is to give an instruction a meaning."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.families import members_of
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


@cache
def meanings() -> dict[type[nki.NkiOp], _Run]:
    return {
        kind: meaning.run
        for meaning in members_of("neuron_mlir.reference")
        if isinstance(meaning, Meaning)
        for kind in nki.OPS.ops.values()
        if issubclass(kind, meaning.declarations)
    }
