"""Whether a launch suits the number of cores that the environment gives a logical core."""

import os

from neuron_mlir.arch import Feature
from neuron_mlir.dialects.instructions.collectives import Collective
from neuron_mlir.dialects.neuron import LoopOp
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.portability import RELEASE_NOTES, REPORTS, Restriction
from neuron_mlir.sources import Stack
from neuron_mlir.tracing.trace import Trace

_VARIABLE = "NEURON_LOGICAL_NC_CONFIG"


def check_configuration(trace: Trace, home: Stack) -> None:
    """A kernel of one core can leave the second idle, unless it has a loop or a collective."""
    configured = os.environ.get(_VARIABLE)
    if configured == "1" and trace.cores == 2:
        problem = f"the kernel is launched on two cores, but {_VARIABLE} is 1"
        trace.warn_of(Restriction(problem, RELEASE_NOTES, "set it to 2, or launch on one"), home)
    if configured != "2" or trace.cores == 2 or not trace.arch.has(Feature.CORE_PAIRS):
        return
    needing_both = (op for op in trace.block.ops if isinstance(op, LoopOp | Collective))
    if op := next(needing_both, None):
        what = "a dynamic loop" if isinstance(op, LoopOp) else "a collective"
        problem = f"{_VARIABLE} is 2, so {what} must run on both cores, but the launch is on one"
        instead = "launch it as kernel[2](...), or set the variable to 1"
        trace.warn_of(Restriction(problem, REPORTS, instead), stack_of(op))
