"""transpose-via-identity: a transpose on the Tensor engine is `data.T @ identity`."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.neuron import (
    Buffer,
    DgeMode,
    DgeModeAttr,
    EngineAttr,
    IdentityOp,
    Ref,
    Tile,
    TileAttr,
    buffer_type,
)
from neuron_mlir.dialects.neuron.attributes import flag
from neuron_mlir.dialects.neuron.loops import outside_loops
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.base import KernelPass, insert_before, new_buffer, replace


@dataclass(frozen=True)
class TransposeViaIdentityPass(KernelPass):
    """Turn Tensor engine transposes into matmuls against one identity per dtype.

    The data is the stationary operand. An identity is loaded just before its first use, or the
    loops around that, so it takes up SBUF only from there to its last.
    """

    name = "transpose-via-identity"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        identities: dict[DType, Ref] = {}
        for op in self.ops_of(kernel, "penguin", penguin.TransposeOp):
            if op.engine is None:
                raise self.not_ready(op, "has no engine", "select-engines")
            if op.engine.data is not EngineType.PE:
                continue
            data = op.ref("data")
            if data.dtype not in identities:
                identities[data.dtype] = _load_identity(outside_loops(op), data.dtype, arch)
            # Both operands must lie on the same partitions, so take that block of the diagonal.
            first, rows = data.first_partition, data.pattern.partitions
            block = Tile(first, rows, View(data.dtype, first, (rows,), (1,)))
            matmul = penguin.MatmulOp.of(
                op.location,
                dst=op.ref("dst"),
                stationary=data,
                moving=identities[data.dtype].with_tile(block),
                is_transpose=flag(True),
                engine=op.engine,
                **op.orderings,
            )
            replace(op, [matmul])


def _load_identity(before: Operation, dtype: DType, arch: Arch) -> Ref:
    edge = arch.core.pe.dimensions.num_rows
    in_hbm = Buffer(Memory.HBM, dtype, (edge, edge))
    constant = IdentityOp.create(result_types=[buffer_type(in_hbm)], location=before.location)
    constant.result.name_hint = "eye"
    insert_before(before, [constant])
    tile = new_buffer(before, in_hbm._replace(memory=Memory.SBUF), "identity")
    load = penguin.DmaOp.of(
        before.location,
        dst=tile,
        src=Ref(constant.result, TileAttr.from_view(in_hbm.whole, in_hbm)),
        dge_mode=DgeModeAttr.of(DgeMode.none),
        engine=EngineAttr.of(DgeMode.none.engines[0]),
    )
    insert_before(before, [load])
    return tile
