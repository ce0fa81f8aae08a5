"""What every public function does on its way in from the user's Python."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from neuron_mlir.diagnostics import caller
from neuron_mlir.limits import out_of_host_memory

_P = ParamSpec("_P")
_R = TypeVar("_R")


def entry_point(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """`torch.compile` leaves the function to Python, and a lack of memory in it is an `Error`."""

    @functools.wraps(function)
    def enter(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:  # Dynamo cannot resume in here, so it does not compile this frame for each dtype
            dynamo = sys.modules.get("torch._dynamo")
            call: Callable[_P, _R] = dynamo.disable(function) if dynamo else function
            return call(*args, **kwargs)
        except MemoryError as failure:
            error = out_of_host_memory(failure)
        raise error.at(caller())  # out here, the frames that hold the memory are gone

    return enter
