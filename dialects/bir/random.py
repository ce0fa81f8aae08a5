"""Random numbers."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from neuron_mlir.chip.random import DROPOUT, RAND2, RAND_GET_STATE, RAND_SET_STATE, RNG
from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import forms


@irdl_op_definition
class RngOp(BirOp, forms.Rng):
    """`bir.rng %dst, engine = vector`"""

    name = "bir.rng"
    SLOTS: ClassVar = slots(RNG, dst="dst")


@irdl_op_definition
class Rand2Op(BirOp, forms.Rand2):
    """`bir.rand2 %dst, min = -1.0, max = 1.0`"""

    name = "bir.rand2"
    SLOTS: ClassVar = slots(RAND2, dst="dst")


@irdl_op_definition
class DropoutOp(BirOp, forms.Dropout):
    """`bir.dropout %dst, %x, prob = 0.1`"""

    name = "bir.dropout"
    SLOTS: ClassVar = slots(DROPOUT, dst="dst", data="src")


@irdl_op_definition
class RandGetStateOp(BirOp, forms.RandGetState):
    """`bir.rand_get_state %dst, engine = gpsimd`"""

    name = "bir.rand_get_state"
    SLOTS: ClassVar = slots(RAND_GET_STATE, dst="dst")


@irdl_op_definition
class RandSetStateOp(BirOp, forms.RandSetState):
    """`bir.rand_set_state %seeds, engine = gpsimd`"""

    name = "bir.rand_set_state"
    SLOTS: ClassVar = slots(RAND_SET_STATE, src_seeds="src")


@irdl_op_definition
class SetRngSeedOp(BirOp, forms.SetRngSeed):
    """`bir.set_rng_seed %seed`"""

    name = "bir.set_rng_seed"
    DENSE: ClassVar = ("src_seeds",)
