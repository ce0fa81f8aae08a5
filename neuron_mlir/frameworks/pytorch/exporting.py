"""`torch.export`, with the model's lines on its nodes and on its failures."""

import inspect
import re
import sys
import traceback
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from operator import attrgetter
from types import FrameType
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.driver.frameworks import as_tensor, optional
from neuron_mlir.frameworks.pytorch import table
from neuron_mlir.frameworks.pytorch.nodes import own_lines
from neuron_mlir.frameworks.pytorch.results import NUMBER_FROM_DATA, unsupported
from neuron_mlir.sources import SourceLine
from neuron_mlir.tracing.arguments import map_leaves

_HINTS = {
    "data-dependent": f"{NUMBER_FROM_DATA}, and branch with torch.cond",
    "Cache": "give a model of transformers use_cache=False",
}
"""By a word of PyTorch's message."""


def exported(model: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None) -> Any:
    torch = optional("torch")
    if isinstance(model, torch.export.ExportedProgram):
        return model
    if not callable(model) or not isinstance(args, tuple | list):
        raise Error("from_torch takes a model, and its arguments as a tuple", "bad-argument")
    module = model if isinstance(model, torch.nn.Module) else _as_module(model)
    examples = map_leaves((tuple(args), dict(kwargs or {})), "", _fresh)
    try:
        with warnings.catch_warnings(record=True) as caught, _noting_lines(sys._getframe()):
            warnings.filterwarnings("always", "The tensor attribute")
            program = torch.export.export(module, *examples)
    except Error:
        raise
    except Exception as failure:
        raise _as_error(failure) from failure
    for each in caught:
        _require_no_state(str(each.message), program)
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    return program


def decomposed(program: Any) -> Any:
    """In the ops that the table has, as far as PyTorch can decompose it."""
    torch = optional("torch")
    decompositions = torch.export.default_decompositions()
    for name in table.KEPT_WHOLE:
        decompositions.pop(attrgetter(name)(torch.ops.aten), None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # of PyTorch's use of itself
        try:
            return program.run_decompositions(decompositions)
        except Exception as failure:
            raise _as_error(failure) from failure


def _as_module(function: Any) -> Any:
    module = optional("torch").nn.Module()
    module.forward = (
        function
        if inspect.isfunction(function)
        else lambda *args, **kwargs: function(*args, **kwargs)
    )
    return module


def _fresh(value: Any, name: str) -> Any:
    """PyTorch would take one example that stands in two places for one argument."""
    torch = sys.modules["torch"]
    if isinstance(value, np.ndarray):
        return as_tensor(np.empty_like(value))
    if not torch.is_tensor(value) or value.layout is not torch.strided:
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=value.device)


def _lines(frames: Iterable[tuple[FrameType, int]]) -> list[SourceLine]:
    return [SourceLine(frame.f_code.co_filename, line) for frame, line in frames]


def _noting_lines(outside: FrameType) -> Any:
    """PyTorch by itself notes only the lines of functions that are named `forward`."""
    torch = sys.modules["torch"]

    def call(mode: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling() or torch.fx.traceback.has_preserved_node_meta():
            return function(*args, **kwargs or {})
        frames = takewhile(
            lambda each: each[0] is not outside, traceback.walk_stack(sys._getframe())
        )
        text = [f'File "{each.file}", line {each.line}\n' for each in _lines(frames)[::-1]]
        with torch.fx.traceback.preserve_node_meta():
            torch.fx.traceback.set_stack_trace(text)
            return function(*args, **kwargs or {})

    return type("Lines", (torch.overrides.TorchFunctionMode,), {"__torch_function__": call})()


def _as_error(failure: Exception) -> Error:
    reason = str(failure).strip().partition("\n")[0] or type(failure).__name__
    lines = own_lines(_lines(traceback.walk_tb(failure.__traceback__))[::-1])
    error = Error(f"torch.export cannot trace this: {reason}", "unsupported", tuple(lines))
    for word, hint in _HINTS.items():
        if word in reason:
            error.noting(hint)
    return error


def _require_no_state(warning: str, program: Any) -> None:
    """PyTorch only warns of an attribute that was assigned, and keeps its first value for ever."""
    if warning.startswith("The tensor attribute"):
        for name in program.constants.keys() & re.findall(r"self\.([\w.]+)", warning):
            raise unsupported(f"a model that changes its own {name!r}; pass that as an argument")
