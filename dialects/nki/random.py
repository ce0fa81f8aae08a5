"""Random numbers."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class RngOp(NkiOp, forms.Rng):
    """`nki.rng %dst, engine = vector`"""

    name = "nki.rng"


@irdl_op_definition
class Rand2Op(NkiOp, forms.Rand2):
    """`nki.rand2 %dst, min = -1.0, max = 1.0`"""

    name = "nki.rand2"


@irdl_op_definition
class DropoutOp(NkiOp, forms.Dropout):
    """`nki.dropout %dst, %x, prob = 0.1`"""

    name = "nki.dropout"


@irdl_op_definition
class RandGetStateOp(NkiOp, forms.RandGetState):
    """`nki.rand_get_state %dst, engine = gpsimd`"""

    name = "nki.rand_get_state"


@irdl_op_definition
class RandSetStateOp(NkiOp, forms.RandSetState):
    """`nki.rand_set_state %seeds, engine = gpsimd`"""

    name = "nki.rand_set_state"


@irdl_op_definition
class SetRngSeedOp(NkiOp, forms.SetRngSeed):
    """`nki.set_rng_seed %seed`"""

    name = "nki.set_rng_seed"
