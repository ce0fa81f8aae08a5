"""The operands and structural checks of each kind of instruction, shared by the levels.

An op of a dialect is one of these forms, a name, and whatever its level has decided. Roles carry
the names of the `nki.isa` arguments, so that messages speak the author's language.
"""

from neuron_mlir.dialects.neuron.forms.compute import (
    ACTIVATION_TABLE,
    VECTOR_ACCUMULATOR,
    Activate,
    CachedScalar,
    Exponential,
    Folding,
    ReadAccumulator,
    Reciprocal,
    Reduce,
    ScalarReduce,
    ScalarScan,
    Scan,
    TensorScalar,
    TensorTensor,
)
from neuron_mlir.dialects.neuron.forms.cores import SHARED_HBM, Exchange, Meeting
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

__all__ = [
    "ACTIVATION_TABLE",
    "SHARED_HBM",
    "VECTOR_ACCUMULATOR",
    "Activate",
    "Assignment",
    "CachedScalar",
    "Copy",
    "Dma",
    "DmaTranspose",
    "Exchange",
    "Exponential",
    "Fill",
    "Folding",
    "Matmul",
    "MatmulMx",
    "MatmulSparse",
    "Meeting",
    "Multiply",
    "QuantizeMx",
    "ReadAccumulator",
    "Reciprocal",
    "Reduce",
    "RegisterLoad",
    "RegisterMove",
    "RegisterStore",
    "ScalarReduce",
    "ScalarScan",
    "Scan",
    "Sequenced",
    "Shuffle",
    "TensorScalar",
    "TensorTensor",
    "Transfer",
    "Transpose",
]
