"""The `isa` dialect: one op for each bundle of each engine's stream. Everything is decided.

The bundle ops are generated from the wire formats: `isa.matmul` has the fields of MATMUL.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.isa.attributes import DescriptorAttr, SideAttr, UsesAttr
from neuron_mlir.dialects.isa.bundles import BUNDLE_OPS, BundleOp, RawBundleOp
from neuron_mlir.dialects.isa.program import (
    GroupsOp,
    GuardOp,
    ProgramOp,
    QueueOp,
    StreamOp,
    TileOp,
    TransferOp,
)

__all__ = [
    "BUNDLE_OPS",
    "DIALECT",
    "BundleOp",
    "DescriptorAttr",
    "GroupsOp",
    "GuardOp",
    "ProgramOp",
    "QueueOp",
    "RawBundleOp",
    "SideAttr",
    "StreamOp",
    "TileOp",
    "TransferOp",
    "UsesAttr",
]

DIALECT = Dialect(
    "isa",
    [
        ProgramOp,
        StreamOp,
        QueueOp,
        TransferOp,
        GroupsOp,
        TileOp,
        GuardOp,
        RawBundleOp,
        *BUNDLE_OPS.values(),
    ],
    [DescriptorAttr, SideAttr, UsesAttr],
)
