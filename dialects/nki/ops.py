"""The ops that have something of their own at this level. Declarations make the others."""

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.instructions.collectives import Collective
from neuron_mlir.dialects.instructions.cores import Exchange
from neuron_mlir.dialects.instructions.matmul import Matmul, MatmulMx, MatmulSparse
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.nki.base import NkiOp
from neuron_mlir.wire.enums import CollectiveType


@irdl_op_definition
class MatmulOp(NkiOp, Matmul):
    """`nki.nc_matmul %psum, %stationary, %moving, accumulate = false`

    `shape-split` records what it reads from SBUF, [K, M, N], and writes to PSUM, [M, N].
    """

    name = "nki.nc_matmul"
    sbuf_shape = opt_prop_def(DenseArrayBase)
    psum_shape = opt_prop_def(DenseArrayBase)

    def verify_operands(self, refs: Refs) -> None:
        if self.perf_mode:  # where the pair lies depends on the chip, which check-double-row knows
            self.verify_tile(refs)
        else:
            super().verify_operands(refs)


@irdl_op_definition
class MatmulMxOp(NkiOp, MatmulMx):
    """`nki.nc_matmul_mx %psum, %stationary, %moving, %stationary_scale, %moving_scale`"""

    name = "nki.nc_matmul_mx"
    sbuf_shape = opt_prop_def(DenseArrayBase)
    psum_shape = opt_prop_def(DenseArrayBase)


@irdl_op_definition
class MatmulSparseOp(NkiOp, MatmulSparse):
    """`nki.nc_matmul_sparse %psum, %stationary, %moving, %tags, compress_ratio = 2`"""

    name = "nki.nc_matmul_sparse"
    sbuf_shape = opt_prop_def(DenseArrayBase)
    psum_shape = opt_prop_def(DenseArrayBase)


@irdl_op_definition
class SendRecvOp(NkiOp, Exchange):
    """`nki.sendrecv %dst, %src, pipe = 0`"""

    name = "nki.sendrecv"


def _collective(kind: CollectiveType) -> type[NkiOp]:
    """It is named as in `nki.collectives`."""
    mnemonic = "collective_" * kind.name.startswith("permute") + kind.name
    members = {
        "name": f"nki.{mnemonic}",
        "ctype": property(lambda op: kind),
        "__module__": __name__,
    }
    title = kind.name.title().replace("_", "")
    return irdl_op_definition(type(f"{title}Op", (NkiOp, Collective), members))


_NOT_IN_THE_API = (CollectiveType.invalid, CollectiveType.permute_reduce)
COLLECTIVES = tuple(_collective(kind) for kind in CollectiveType if kind not in _NOT_IN_THE_API)
