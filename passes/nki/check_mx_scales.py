"""check-mx-scales: the dtypes and geometry of MX containers and their scales.

P partitions of F values are [P, F / 4] containers, and have [P / 8, F / 4] scales. The scales stay
in the quadrants of their data: row 4 i + j lies in partition 32 i + j of the scale tile, which
itself starts 0, 4, 8 or 12 partitions into a quadrant.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, Feature
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.rules import require, require_dtype
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import mx
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.base import KernelPass, located
from neuron_mlir.wire.enums import MX_DTYPES


@dataclass(frozen=True)
class CheckMxScalesPass(KernelPass):
    """Refuse an MX instruction whose scales do not lie where the hardware looks for them."""

    name = "check-mx-scales"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in self.ops_of(kernel, "nki", nki.NkiOp):
            try:
                if op.SCALES:
                    require(arch, Feature.MX)
                    check_mx_scales(op, arch)
            except (Error, InvalidIR) as error:
                raise located(error, op) from None


def check_mx_scales(op: nki.NkiOp, arch: Arch) -> None:
    refs = dict(op.refs())
    if isinstance(op, nki.MatmulMxOp):
        for role in op.SCALES:
            require_dtype(refs, role, tuple(MX_DTYPES.values()))
        op.require_whole_rows(refs)
        op.require_all_columns(refs, "an MX matmul")
    else:
        require_dtype(refs, "src", (DType.bfloat16, DType.float16))
        require_dtype(refs, "dst", tuple(mx.FP8_ELEMENTS))
    for data_role, role in op.SCALES.items():
        require_dtype(refs, role, mx.SCALE_DTYPES)
        _check_geometry(refs, data_role, role, arch.core.partitions_per_quadrant)
        if refs[role].offsets != refs[data_role].offsets:
            message = f"{data_role} and {role} are one tensor to the hardware"
            raise Error(f"{message}, so both take the same index or neither does", "bad-view")


def _check_geometry(refs: Refs, data_role: str, role: str, quadrant: int) -> None:
    data, scale, name = refs[data_role].pattern, refs[role], refs[role].describe(role)
    if data.partitions % quadrant:
        message = f"{refs[data_role].describe(data_role)} has {data.partitions} partitions"
        raise Error(f"{message}, but MX data fills quadrants of {quadrant}", "shape-mismatch")
    if scale.pattern.elements != data.elements:
        raise Error(
            f"{name} has {scale.pattern.elements} elements per partition, but needs one for each "
            f"of the {data.elements} containers of {data_role}",
            "shape-mismatch",
        )
    rows, span = data.partitions // mx.BLOCK_PARTITIONS, mx.scale_span(data.partitions)
    if scale.pattern.partitions < span or scale.tile.step != 1:
        spread = f", laid out as partition i * {quadrant} + j over {span} consecutive partitions"
        stepping = "" if scale.tile.step == 1 else f" that are {scale.tile.step} apart"
        raise Error(
            f"{name} has {scale.pattern.partitions} partitions{stepping}, but {data.partitions} "
            f"partitions of {data_role} need {rows} rows of scales{spread * (span > rows)}",
            "scale-layout",
        )
    if (offset := scale.first_partition % quadrant) not in mx.SCALE_OFFSETS:
        message = f"{name} starts {offset} partitions into its quadrant"
        raise Error(f"{message}, but scales start at {one_of(mx.SCALE_OFFSETS)}", "scale-layout")
