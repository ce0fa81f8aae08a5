"""The operands and structural checks of each kind of instruction, shared by the levels.

An op of a dialect is one of these forms, a name, and whatever its level has decided. Roles carry
the names of the `nki.isa` arguments, so that messages speak the author's language.
"""

from neuron_mlir.dialects.neuron.forms.compute import (
    ACTIVATION_TABLE,
    VECTOR_ACCUMULATOR,
    Accumulating,
    Activate,
    CachedScalar,
    Exponential,
    Folding,
    ReadAccumulator,
    Reciprocal,
    Reduce,
    ScalarReduce,
    ScalarScan,
    ScalarTensorTensor,
    Scan,
    TensorScalar,
    TensorTensor,
)
from neuron_mlir.dialects.neuron.forms.cores import SHARED_HBM, Exchange, Meeting
from neuron_mlir.dialects.neuron.forms.gathers import Gather, LocalGather
from neuron_mlir.dialects.neuron.forms.matmul import (
    Matmul,
    MatmulMx,
    MatmulSparse,
    Multiply,
    QuantizeMx,
)
from neuron_mlir.dialects.neuron.forms.movement import (
    Copy,
    Dma,
    DmaTranspose,
    Fill,
    Shuffle,
    Transfer,
    Transpose,
)
from neuron_mlir.dialects.neuron.forms.registers import (
    Assignment,
    RegisterLoad,
    RegisterMove,
    RegisterStore,
    Sequenced,
)
from neuron_mlir.dialects.neuron.forms.search import (
    FindIndex8,
    MatchReplace8,
    Max8,
    NonzeroWithCount,
    ReadIndices,
)
from neuron_mlir.dialects.neuron.forms.selection import (
    AffineSelect,
    CopyPredicated,
    FillPredicated,
    Iota,
    Ramped,
    RangeSelect,
    SelectReduce,
)
from neuron_mlir.dialects.neuron.forms.statistics import BnAggr, BnStats, PartitionReduce

__all__ = [
    "ACTIVATION_TABLE",
    "SHARED_HBM",
    "VECTOR_ACCUMULATOR",
    "Accumulating",
    "Activate",
    "AffineSelect",
    "Assignment",
    "BnAggr",
    "BnStats",
    "CachedScalar",
    "Copy",
    "CopyPredicated",
    "Dma",
    "DmaTranspose",
    "Exchange",
    "Exponential",
    "Fill",
    "FillPredicated",
    "FindIndex8",
    "Folding",
    "Gather",
    "Iota",
    "LocalGather",
    "MatchReplace8",
    "Matmul",
    "MatmulMx",
    "MatmulSparse",
    "Max8",
    "Meeting",
    "Multiply",
    "NonzeroWithCount",
    "PartitionReduce",
    "QuantizeMx",
    "Ramped",
    "RangeSelect",
    "ReadAccumulator",
    "ReadIndices",
    "Reciprocal",
    "Reduce",
    "RegisterLoad",
    "RegisterMove",
    "RegisterStore",
    "ScalarReduce",
    "ScalarScan",
    "ScalarTensorTensor",
    "Scan",
    "SelectReduce",
    "Sequenced",
    "Shuffle",
    "TensorScalar",
    "TensorTensor",
    "Transfer",
    "Transpose",
]
