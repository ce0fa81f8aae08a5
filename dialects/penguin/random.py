"""Random numbers."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class RngOp(PenguinOp, forms.Rng):
    """`penguin.rng %dst, engine = vector`"""

    name = "penguin.rng"


@irdl_op_definition
class Rand2Op(PenguinOp, forms.Rand2):
    """`penguin.rand2 %dst, min = -1.0, max = 1.0`"""

    name = "penguin.rand2"


@irdl_op_definition
class DropoutOp(PenguinOp, forms.Dropout):
    """`penguin.dropout %dst, %x, prob = 0.1`"""

    name = "penguin.dropout"


@irdl_op_definition
class RandGetStateOp(PenguinOp, forms.RandGetState):
    """`penguin.rand_get_state %dst, engine = gpsimd`"""

    name = "penguin.rand_get_state"


@irdl_op_definition
class RandSetStateOp(PenguinOp, forms.RandSetState):
    """`penguin.rand_set_state %seeds, engine = gpsimd`"""

    name = "penguin.rand_set_state"


@irdl_op_definition
class SetRngSeedOp(PenguinOp, forms.SetRngSeed):
    """`penguin.set_rng_seed %seed`"""

    name = "penguin.set_rng_seed"
