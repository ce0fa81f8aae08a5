"""Collectives across ranks, as the runtime plans them when it loads a program.

A `Request` is one op of one group. `schedule_of` gives what each rank then does, as plain data:

    request = Request(OpType.all_reduce, (0, 1, 2, 3), size=1024, dtype=DType.bfloat16)
    for step in schedule_of(request, Topology.of(arch)).parts[0].steps:
        print(step.action, step.peer, step.nbytes)
"""

from neuron_mlir.collectives.planning import schedule_of
from neuron_mlir.collectives.requests import OpType, Request
from neuron_mlir.collectives.schedule import Action, Schedule, Step
from neuron_mlir.collectives.settings import Algorithm, Settings
from neuron_mlir.collectives.topology import Topology

__all__ = [
    "Action",
    "Algorithm",
    "OpType",
    "Request",
    "Schedule",
    "Settings",
    "Step",
    "Topology",
    "schedule_of",
]
