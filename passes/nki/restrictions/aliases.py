"""Restrictions on operands that have a dynamic offset or an index."""

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import OffsetOp, Ref, forms
from neuron_mlir.passes.nki.restrictions.operands import Restrictions, is_pinned
from neuron_mlir.passes.nki.rules.base import Refs, runs_on_pe
from neuron_mlir.portability import API_REFERENCE, REPORTS, Restriction


def offsets_on_trn1(op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
    is_reported = isinstance(op, forms.TensorScalar) or runs_on_pe(op)
    for role, ref in refs.items() if is_reported and arch.generation == 2 else ():
        if role in ("data", "stationary") and isinstance(ref.alias, OffsetOp):
            problem = f"{ref.describe(role)} of {op.name} has a dynamic offset"
            yield Restriction(
                f"{problem}, on which the vendor's compiler fails for {arch}",
                REPORTS,
                "copy it to a tile of its own with nisa.tensor_copy first",
            )


def scatter_into_psum(op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
    engine, dst = op.engine.data if op.engine else op.ENGINES[0], refs.get("dst")
    if engine is EngineType.ACTIVATION and dst and dst.offsets and dst.memory is Memory.PSUM:
        problem = f"{dst.describe('dst')} is in PSUM, where the Scalar engine cannot scatter"
        instead = "scatter into SBUF, or with nisa.tensor_copy on the Vector engine"
        yield Restriction(problem, API_REFERENCE, instead)


def index_partitions(op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
    for role, ref in refs.items():
        if (index := ref.offsets) is None or role in op.SCALES.values():
            continue
        name, anchor = _beside_result(op, refs) if role == "dst" else (role, ref)
        if anchor is None or index.first_partition == anchor.first_partition:
            continue
        if is_pinned(index, arch) and is_pinned(anchor, arch):
            yield Restriction(
                f"the index of {ref.describe(role)} starts on partition {index.first_partition}, "
                f"but must start where {name} does, on {anchor.first_partition}",
                API_REFERENCE,
                f"put the index of {role} on those partitions",
            )


def _beside_result(op: nki.NkiOp, refs: Refs) -> tuple[str, Ref | None]:
    """What the index of dst lies beside: the first source that could be indirect, or its index."""
    role = op.INDEXABLE[1]
    if refs[role].memory is Memory.SBUF:
        return role, refs[role]
    return f"the index of {role}", refs[role].offsets
