"""The table of rules, and the checks that they share."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from neuron_mlir.arch import ARCHS, Arch, EngineType, Feature
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Instruction, Ref, forms, placement
from neuron_mlir.dialects.neuron.attributes import engine_name
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.wire.enums import TAG_DTYPES
from neuron_mlir.wire.opcode import Opcode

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


def require_tag(refs: Refs, role: str, tags: Iterable[int]) -> None:
    """`require_dtype`, from the list in a wire rule."""
    require_dtype(refs, role, tuple(TAG_DTYPES[tag] for tag in tags))


def require_size(op: Instruction, refs: Refs, role: str, sizes: range) -> None:
    if (size := refs[role].pattern.elements) not in sizes:
        message = f"{refs[role].describe(role)} has {size} elements per partition"
        code = "tile-too-large" if size > sizes[-1] else "shape-mismatch"
        raise Error(f"{message}, but {op.name} takes {sizes[0]} to {sizes[-1]}", code)


def require_common_starts(refs: Refs, arch: Arch, what: str) -> None:
    """A bundle has one count of partitions, which must suit its shorter operands too."""
    active = max(ref.pattern.partitions for ref in refs.values())
    starts = arch.core.start_partitions(active)
    for role, ref in refs.items():
        if ref.first_partition not in starts:
            message = f"{ref.describe(role)} starts on partition {ref.first_partition}"
            need = f"{what} over {active} partitions must start on {one_of(starts)}"
            raise Error(f"{message}, but {need}", "start-partition")


def require_all_columns(op: forms.Multiply, refs: Refs, what: str) -> None:
    """A result that starts on a later partition comes from a column tile, named or not."""
    op.refuse_column_tiling(what)
    if start := refs["dst"].first_partition:
        message = f"{what} cannot work with column tiling"
        raise Error(f"{message}, so dst must start on partition 0, not {start}", "bad-tile")
