"""`--check-lowering`: the bundles must give what the reference executor gives."""

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.machine import Hbm
from neuron_mlir.numerics.comparison import first_difference


def require_same(machine: Hbm, reference: Hbm) -> None:
    expected = reference.outputs()
    for name, got in machine.outputs().items():
        if difference := first_difference(got, expected.get(name, np.empty(0))):
            raise Error(
                f"the bundles and the reference executor disagree on {name}: {difference}. Either "
                "it depends on unwritten data or on tiles placed over each other, or this is a "
                "fault in neuron-mlir",
                "lowering-mismatch",
            )
