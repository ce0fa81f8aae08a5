"""Ops of the Vector, Scalar and GpSimd engines."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def

from neuron_mlir.chip.activation import (
    ACTIVATE,
    ACTIVATE2,
    ACTIVATION_READ_ACCUMULATOR,
    ACTIVATION_TABLE_LOAD,
)
from neuron_mlir.chip.compute import (
    RECIPROCAL,
    SCALAR_TENSOR_TENSOR_ARITH,
    TENSOR_REDUCE_ARITH,
    TENSOR_TENSOR_ARITH,
    TENSOR_TENSOR_SCAN,
)
from neuron_mlir.chip.matmul import QUANTIZE_MX
from neuron_mlir.chip.tensor_scalar import (
    EXPONENTIAL,
    TENSOR_SCALAR_ARITH,
    TENSOR_SCALAR_CACHE_CUMULATIVE,
    TENSOR_SCALAR_CACHE_REDUCE,
)
from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import Ref, forms
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.wire.activation_tables import ALL_SETS


@irdl_op_definition
class TensorTensorOp(BirOp, forms.TensorTensor):
    """`bir.tensor_tensor %dst, %a, %b, op = add, exact, engine = gpsimd`"""

    name = "bir.tensor_tensor"
    SLOTS: ClassVar = slots(TENSOR_TENSOR_ARITH, dst="dst", data1="src0", data2="src1")
    exact = opt_prop_def(UnitAttr)


@irdl_op_definition
class TensorScalarOp(BirOp, forms.TensorScalar):
    """`bir.tensor_scalar %dst, %x, op0 = multiply, operand0 = 2.0, engine = vector`"""

    name = "bir.tensor_scalar"
    SLOTS: ClassVar = slots(TENSOR_SCALAR_ARITH, dst="dst", data="src")


@irdl_op_definition
class TensorTensorScanOp(BirOp, forms.Scan):
    """`bir.tensor_tensor_scan %dst, %a, %b, op0 = multiply, op1 = add`"""

    name = "bir.tensor_tensor_scan"
    SLOTS: ClassVar = slots(TENSOR_TENSOR_SCAN, dst="dst", data0="src0", data1="src1")


@irdl_op_definition
class TensorReduceOp(BirOp, forms.Reduce):
    """`bir.tensor_reduce %dst, %x, op = add, axes = 1`"""

    name = "bir.tensor_reduce"
    SLOTS: ClassVar = slots(TENSOR_REDUCE_ARITH, dst="dst", data="src")


@irdl_op_definition
class ReciprocalOp(BirOp, forms.Reciprocal):
    """`bir.reciprocal %dst, %x`"""

    name = "bir.reciprocal"
    SLOTS: ClassVar = slots(RECIPROCAL, dst="dst", data="src")


@irdl_op_definition
class ActivationOp(BirOp, forms.Activate):
    """`bir.activation %dst, %x, op = exp`: the resident table must hold `op`."""

    name = "bir.activation"
    SLOTS: ClassVar = slots(ACTIVATE, dst="dst", data="src")


@irdl_op_definition
class ReadAccumulatorOp(BirOp, forms.ReadAccumulator):
    """`bir.read_accumulator %sum, engine = scalar`"""

    name = "bir.read_accumulator"
    SLOTS: ClassVar = slots(ACTIVATION_READ_ACCUMULATOR, dst="dst")


@irdl_op_definition
class LoadActivationTableOp(BirOp):
    """`bir.load_activation_table set = 6`: makes that set of the catalogue the resident one."""

    name = "bir.load_activation_table"
    ENGINES: ClassVar = ACTIVATION_TABLE_LOAD.engines
    STATE: ClassVar = (forms.ACTIVATION_TABLE,)
    set = prop_def(IntegerAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if self.set.value.data not in ALL_SETS:
            raise InvalidIR(f"activation sets are 0 to {max(ALL_SETS)}, not {self.set.value.data}")


@irdl_op_definition
class TensorScalarCumulativeOp(BirOp, forms.ScalarScan):
    """`bir.tensor_scalar_cumulative %dst, %x, reduce_cmd = reduce, op0 = bypass, op1 = add`"""

    name = "bir.tensor_scalar_cumulative"
    SLOTS: ClassVar = slots(TENSOR_SCALAR_CACHE_CUMULATIVE, dst="dst", data="src")


@irdl_op_definition
class TensorScalarReduceOp(BirOp, forms.ScalarReduce):
    """`bir.tensor_scalar_reduce %dst, %x, reduce_cmd = reduce, op0 = bypass, op1 = add`"""

    name = "bir.tensor_scalar_reduce"
    SLOTS: ClassVar = slots(TENSOR_SCALAR_CACHE_REDUCE, dst="dst", data="src")


@irdl_op_definition
class ExponentialOp(BirOp, forms.Exponential):
    """`bir.exponential %dst, %x, max_value = %m`"""

    name = "bir.exponential"
    SLOTS: ClassVar = slots(EXPONENTIAL, dst="dst", data="src")


@irdl_op_definition
class QuantizeMxOp(BirOp, forms.QuantizeMx):
    """`bir.quantize_mx %dst, %src, %dst_scale`"""

    name = "bir.quantize_mx"
    SLOTS: ClassVar = slots(QUANTIZE_MX, dst="dst", src="src")


@irdl_op_definition
class ScalarTensorTensorOp(BirOp, forms.ScalarTensorTensor):
    """`bir.scalar_tensor_tensor %dst, %x, %y, op0 = multiply, operand0 = 2.0, op1 = add`"""

    name = "bir.scalar_tensor_tensor"
    SLOTS: ClassVar = slots(SCALAR_TENSOR_TENSOR_ARITH, dst="dst", data="src0", operand1="src1")


@irdl_op_definition
class Activate2Op(BirOp, forms.Activate2):
    """`bir.activate2 %dst, %x, op = gelu, op0 = subtract, imm0 = %mean`"""

    name = "bir.activate2"
    SLOTS: ClassVar = slots(ACTIVATE2, dst="dst", data="src")
