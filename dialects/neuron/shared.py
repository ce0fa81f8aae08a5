"""HBM buffers that the cores of a program share."""

from xdsl.dialects.builtin import MemRefType, ModuleOp, SymbolNameConstraint, SymbolRefAttr
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, result_def, traits_def
from xdsl.traits import HasParent, Pure, SymbolOpInterface

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron.buffers import dense_buffer_of
from neuron_mlir.dialects.neuron.errors import InvalidIR


@irdl_op_definition
class SharedOp(IRDLOperation):
    """`neuron.shared @out : memref<8x16xf32, "hbm">` declares one, uninitialised, in the module."""

    name = "neuron.shared"
    sym_name = prop_def(SymbolNameConstraint())
    type = prop_def(MemRefType)
    traits = traits_def(SymbolOpInterface(), HasParent(ModuleOp))
    assembly_format = "$sym_name attr-dict `:` $type"


@irdl_op_definition
class GetSharedOp(IRDLOperation):
    """`%out = neuron.get_shared @out : memref<8x16xf32, "hbm">`, once in each core that uses it."""

    name = "neuron.get_shared"
    symbol = prop_def(SymbolRefAttr)
    result = result_def(MemRefType)
    traits = traits_def(Pure())
    assembly_format = "$symbol attr-dict `:` type($result)"

    def verify_(self) -> None:
        if dense_buffer_of(self.result).memory is not Memory.HBM:
            raise InvalidIR(f"cores share only HBM, not {self.result.type}", "wrong-memory")
