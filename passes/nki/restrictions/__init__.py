"""What we run although the vendor's toolchain refuses it, by the kind of instruction.

Each check is a pure function of an op's operands, its properties and the chip, and takes an op that
`verify-target` has let through. docs/portability-instructions.md lists them.
"""

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import nki
from neuron_mlir.passes.nki.restrictions import aliases, collectives, compute, matmul, movement
from neuron_mlir.passes.nki.restrictions.operands import Check, Dtypes, Rank
from neuron_mlir.passes.nki.rules.base import Refs
from neuron_mlir.portability import Restriction

_CHECKS: dict[type[nki.NkiOp], tuple[Check, ...]] = {
    nki.DmaCopyOp: (movement.named_engine, movement.indexed_copy, movement.partition_steps),
    nki.DmaTransposeOp: (movement.indexed_transpose, movement.partition_steps),
    nki.SendRecvOp: (movement.exchange, movement.partition_steps),
    nki.RegisterLoadOp: (Rank("src", 2),),
    nki.RegisterStoreOp: (Rank("dst", 2),),
    nki.MatmulOp: (matmul.double_row, matmul.indirect_factors),
    nki.MatmulMxOp: (matmul.scale_quadrants,),
    nki.QuantizeMxOp: (matmul.scale_quadrants,),
    nki.TransposeOp: (matmul.widening_transpose,),
    nki.TensorScalarOp: (
        Dtypes(("operand0", "operand1"), without=compute.TFLOAT32),
        compute.indirect_address_arithmetic,
    ),
    nki.ScalarTensorTensorOp: (compute.bitwise_operators,),
    nki.TensorScalarCumulativeOp: (
        Dtypes(("dst", "data", "operand0", "initial"), without=compute.TFLOAT32),
    ),
    nki.TensorScalarReduceOp: (Dtypes(("operand0", "initial"), without=compute.TFLOAT32),),
    nki.ActivationOp: (Dtypes(("scale", "bias"), without=compute.TFLOAT32), compute.constant_bias),
    nki.ExponentialOp: (
        Dtypes(("dst",), without=compute.NOT_FROM_EXPONENTIAL),
        Dtypes(("data", "max_value", "initial"), without=compute.NOT_INTO_EXPONENTIAL),
        Dtypes(("reduce_res",), without=compute.UNLISTED_FP8),
        Rank("dst", 4),
        Rank("data", 4),
    ),
    nki.TensorPartitionReduceOp: (compute.partition_fold,),
    nki.TensorCopyPredicatedOp: (Dtypes(("predicate",), without=compute.SIGNED),),
    nki.MemsetPredicatedOp: (Dtypes(("predicate",), without=compute.SIGNED),),
    nki.SelectReduceOp: (
        Dtypes(("predicate",), without=compute.WORDS),
        Dtypes(("on_true",), without=compute.TFLOAT32),
    ),
    nki.RangeSelectOp: (Dtypes(("bound0", "bound1"), without=compute.TFLOAT32),),
    nki.IotaOp: (compute.long_pattern,),
    nki.AffineSelectOp: (compute.long_pattern,),
    nki.GatherOp: (Dtypes(("indices",), without=compute.OTHER_INDICES),),
    nki.Max8Op: (Rank("src", 3), Rank("dst", 2)),
    nki.FindIndex8Op: (Rank("data", 3), Rank("vals", 3), Rank("dst", 2)),
    nki.TopkOp: (Rank("src", 2), Rank("val_dst", 2), Rank("idx_dst", 2)),
    nki.Rand2Op: (
        Dtypes(("dst",), without=compute.UNLISTED_FP8),
        Dtypes(("min", "max"), without=compute.TFLOAT32),
        compute.empty_interval,
    ),
    nki.DropoutOp: (compute.probability,),
    nki.SetRngSeedOp: (Rank("src_seeds", 2),),
    nki.RandGetStateOp: (Rank("dst", 2),),
    nki.RandSetStateOp: (Rank("src_seeds", 2),),
    **dict.fromkeys(nki.COLLECTIVES, (collectives.whole_buffers, collectives.flat_tiles)),
}

_ALIAS_CHECKS: tuple[Check, ...] = (
    aliases.offsets_on_trn1,
    aliases.scatter_into_psum,
    aliases.index_partitions,
)


def restrictions_of(op: nki.NkiOp, refs: Refs, arch: Arch) -> list[Restriction]:
    checks = _CHECKS.get(type(op), ())
    if any(ref.alias for ref in refs.values()):
        checks += _ALIAS_CHECKS
    return [restriction for check in checks for restriction in check(op, refs, arch)]
