"""Restrictions on matmuls, transposes and MX scales."""

from neuron_mlir.arch import Arch, Feature
from neuron_mlir.dialects import nki
from neuron_mlir.passes.nki.restrictions.operands import Restrictions, is_pinned
from neuron_mlir.passes.nki.rules.base import FLOAT32S, Refs
from neuron_mlir.portability import API_REFERENCE, Restriction


def double_row(op: nki.MatmulOp, refs: Refs, arch: Arch) -> Restrictions:
    if op.perf_mode and not arch.has(Feature.FP8_DOUBLE_ROW):
        problem = f"the vendor offers no perf_mode on {arch}"
        yield Restriction(problem, API_REFERENCE, "accumulate two plain matmuls in bfloat16")


def indirect_factors(op: nki.MatmulOp, refs: Refs, arch: Arch) -> Restrictions:
    for role in ("stationary", "moving"):
        if (ref := refs[role]).offsets and (ref.dtype in FLOAT32S or not ref.dtype.is_float):
            yield Restriction(
                f"{ref.describe(role)} is {ref.dtype}, but an indirect operand of a matmul is a "
                "float of 8 or 16 bits",
                API_REFERENCE,
                f"gather {role} with nisa.tensor_copy first",
            )


def widening_transpose(op: nki.TransposeOp, refs: Refs, arch: Arch) -> Restrictions:
    """Without the transpose mode, the result is a matmul's, so nki-library makes it float32."""
    dst, data = refs["dst"], refs["data"]
    if dst.dtype is not data.dtype and arch.has(Feature.TRANSPOSE_MODE):
        problem = f"on {arch} a transpose keeps its dtype, but this turns {data.dtype}"
        instead = "give dst the dtype of data, and convert it with nisa.tensor_copy"
        yield Restriction(f"{problem} into {dst.dtype}", API_REFERENCE, instead)


def scale_quadrants(op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
    for data_role, role in op.SCALES.items():
        pair = refs[data_role], refs[role]
        data, scale = (ref.first_partition // arch.core.partitions_per_quadrant for ref in pair)
        if data != scale and all(is_pinned(ref, arch) for ref in pair):
            yield Restriction(
                f"{refs[role].describe(role)} starts in quadrant {scale} and {data_role} in "
                f"quadrant {data}, but scales lie in the quadrants of their data",
                "the NKI guide to MX matmuls",
                f"put {role} on the partitions of {data_role}",
            )
