"""The table of rules, and the checks that they share."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from neuron_mlir.arch import ARCHS, Arch, EngineType, Feature
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Instruction, Ref, forms, placement
from neuron_mlir.dialects.neuron.attributes import engine_name
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.wire.opcodes import Opcode

Refs = dict[str, Ref]
Rule = Callable[[Any, Refs, Arch], None]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: defaultdict[type[nki.NkiOp], list[Rule]] = defaultdict(list)

FLOAT32S = (DType.float32, DType.tfloat32)
FLOATS = tuple(dtype for dtype in DType if dtype.is_float)


def rule(*kinds: type[nki.NkiOp]) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        for kind in kinds:
            RULES[kind].append(rule)
        return rule

    return register


def runs_on_pe(op: nki.NkiOp) -> bool:
    if isinstance(op, nki.TransposeOp):
        return placement.transpose_engine(op) is EngineType.PE
    return isinstance(op, forms.Multiply)


def require_generation(arch: Arch, generation: int, what: str, fix: str = "") -> None:
    if arch.generation < generation:
        message = f"{what} needs {ARCHS[generation]} or later, but the target is {arch}"
        raise Error(f"{message}; {fix}" if fix else message, "unsupported-on-target")


def require(arch: Arch, feature: Feature, fix: str = "") -> None:
    require_generation(arch, feature.generation, feature.description, fix)


def require_opcode(op: Instruction, arch: Arch, opcode: Opcode, fix: str = "") -> None:
    require_generation(arch, opcode.generation, op.name, fix)


def require_engine(op: Instruction, what: object, *engines: EngineType) -> None:
    if op.engine and op.engine.data not in engines:
        allowed, asked = one_of(map(engine_name, engines)), engine_name(op.engine.data)
        raise Error(f"{what} runs on the {allowed} engine, not {asked}", "bad-engine")


def require_dtype(refs: Refs, role: str, allowed: tuple[DType, ...], why: str = "") -> None:
    if (ref := refs.get(role)) and ref.dtype not in allowed:
        message = f"{ref.describe(role)} is {ref.dtype}, but must be {one_of(allowed)}{why}"
        raise Error(message, "bad-dtype")


def require_all_columns(op: forms.Multiply, refs: Refs, what: str) -> None:
    """A result that starts on a later partition comes from a column tile, named or not."""
    op.refuse_column_tiling(what)
    if start := refs["dst"].first_partition:
        message = f"{what} cannot work with column tiling"
        raise Error(f"{message}, so dst must start on partition 0, not {start}", "bad-tile")
