"""check-double-row: the dtypes and geometry of a matmul that takes two rows at once.

gen2 multiplies uint8 and has the pair as the last dimension. Later chips multiply FP8 and have it
as the first free dimension.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, Feature
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.matmul import pair_first
from neuron_mlir.dialects.instructions.rules import require, require_dtype
from neuron_mlir.dialects.neuron import PerfMode
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.base import KernelPass, located


@dataclass(frozen=True)
class CheckDoubleRowPass(KernelPass):
    """Refuse a double-row matmul that this chip's array cannot take."""

    name = "check-double-row"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in self.ops_of(kernel, "nki", nki.MatmulOp):
            try:
                check_double_row(op, arch)
            except (Error, InvalidIR) as error:
                raise located(error, op) from None


def check_double_row(op: nki.MatmulOp, arch: Arch) -> None:
    if op.perf_mode is None:
        return
    if op.perf_mode.data is PerfMode.double_row_gen3:
        require(arch, Feature.FP8_DOUBLE_ROW)
    if op.is_transpose:
        raise Error("a double-row matmul cannot be in transpose mode", "bad-argument")
    refs, is_fp8 = dict(op.refs()), arch.has(Feature.FP8_DOUBLE_ROW)
    dtypes = tuple(d for d in arch.core.pe.dtypes if d.size == 1) if is_fp8 else (DType.uint8,)
    for role in ("stationary", "moving"):
        ref = refs[role]
        require_dtype(refs, role, dtypes, f" for a double-row matmul on {arch}")
        free = ref.tile.free.shape
        if (free[:1] if is_fp8 else free[-1:]) != (op.depth(role),):
            place = "first free" if is_fp8 else "last"
            raise Error(
                f"{ref.describe(role)} has the shape {ref.shape}, but on {arch} the {place} "
                f"dimension of a double-row operand is the pair, of size {op.depth(role)}",
                "shape-mismatch",
            )
        refs[role] = pair_first(ref, arch)
    op.verify_contraction(refs)
    op.require_all_columns(refs, "a double-row matmul")
