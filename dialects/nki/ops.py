"""The ops that have something of their own at this level. Declarations make the others."""

from xdsl.dialects.builtin import DenseArrayBase, UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.instructions.activation import Activate, Activate2
from neuron_mlir.dialects.instructions.collectives import Collective
from neuron_mlir.dialects.instructions.cores import Exchange
from neuron_mlir.dialects.instructions.folds import Exponential, ScalarReduce
from neuron_mlir.dialects.instructions.matmul import Matmul, MatmulMx, MatmulSparse
from neuron_mlir.dialects.instructions.search import MatchReplace8
from neuron_mlir.dialects.instructions.selection import RangeSelect, SelectReduce
from neuron_mlir.dialects.neuron.instruction import Refs, Role, Shape
from neuron_mlir.dialects.nki.base import NkiOp
from neuron_mlir.wire.enums import CollectiveType


@irdl_op_definition
class ActivationOp(NkiOp, Activate):
    """`nki.activation %dst, %x, op = exp, reduce_cmd = reset_reduce, reduce_res = %sum`

    `reduce_res` takes the accumulator as this instruction leaves it.
    """

    name = "nki.activation"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))


@irdl_op_definition
class Activate2Op(NkiOp, Activate2):
    """`nki.activate2 %dst, %x, op = gelu, op0 = subtract, imm0 = %mean`"""

    name = "nki.activate2"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))


@irdl_op_definition
class TensorScalarReduceOp(NkiOp, ScalarReduce):
    """`nki.tensor_scalar_reduce %dst, %x, reduce_cmd = reduce, op0 = bypass, op1 = add`

    `reduce_res` takes the accumulator as this instruction leaves it, negated with `negate`.
    """

    name = "nki.tensor_scalar_reduce"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))
    negate = opt_prop_def(UnitAttr)


@irdl_op_definition
class ExponentialOp(NkiOp, Exponential):
    """`nki.exponential %dst, %x, reduce_cmd = reset_reduce, max_value = %m, reduce_res = %sum`"""

    name = "nki.exponential"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))


@irdl_op_definition
class RangeSelectOp(NkiOp, RangeSelect):
    """`nki.range_select %dst, %x, %low, %high, comp_op0 = greater, comp_op1 = less`"""

    name = "nki.range_select"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))


@irdl_op_definition
class SelectReduceOp(NkiOp, SelectReduce):
    """`nki.select_reduce %dst, %predicate, %x, reduce_cmd = reduce, on_false = -1.0`"""

    name = "nki.select_reduce"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))


@irdl_op_definition
class MatchReplace8Op(NkiOp, MatchReplace8):
    """`nki.match_replace8 %dst, %data, %vals, imm = -inf, dst_idx = %found`

    `dst_idx` takes the index that each value replaced.
    """

    name = "nki.match_replace8"
    dst_idx = opt_prop_def(Role(writes=True, shape=Shape.OWN))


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
