"""From an exception in a kernel to an error about its use of the API, if that is what it is."""

import inspect
import re
import traceback
from difflib import get_close_matches

from neuron_mlir.diagnostics import Error, is_internal
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.nki import isa, language, legacy
from neuron_mlir.tracing.source_loops import visited
from neuron_mlir.tracing.tensor import NkiTensor

_BAD_CALL = re.compile(r"(?:NkiTensor\.)?(\w+)\(\) (?:got|missing|takes) ")
_UNKNOWN_KEYWORD = re.compile(r"unexpected keyword argument '(\w+)'")


def as_error(failure: Exception) -> Error | None:
    """The error, at the kernel's line. The kernel's own exceptions are not ours."""
    everywhere = reversed(list(traceback.walk_tb(failure.__traceback__)))
    frames = [(frame, line) for frame, line in everywhere if not is_internal(frame.f_globals)]
    if isinstance(failure, Error):
        if failure.code == "limit" or failure.others:
            return failure
        error = failure
    elif isinstance(failure, InvalidIR):
        error = Error(str(failure), failure.code)
    elif isinstance(failure, TypeError) and (bad_call := _bad_call(str(failure))):
        error = bad_call
    else:
        return None
    error.stack = visited(frames) or error.stack
    return error


def _bad_call(text: str) -> Error | None:
    if (call := _BAD_CALL.match(text)) is None:
        return None
    name = "ndarray" if call[1] == "__init__" else call[1]
    for prefix, home, names in (
        ("nisa", isa, isa.__all__),
        ("nl", language, language.__all__),
        ("tensor", NkiTensor, vars(NkiTensor)),
    ):
        if name in names and (home is NkiTensor) == text.startswith(f"NkiTensor.{name}"):
            parameters = inspect.signature(getattr(home, name)).parameters.values()
            text = text.replace("NkiTensor.__init__", name)
            return _explained(f"{prefix}.{name}", text, [p for p in parameters if p.name != "self"])
    return None


def _explained(function: str, text: str, parameters: list[inspect.Parameter]) -> Error:
    names = [parameter.name for parameter in parameters]
    if keyword := _UNKNOWN_KEYWORD.search(text):
        if history := legacy.removal(function, keyword[1]):
            text = f"{function} has no argument {keyword[1]!r}: {history}"
        elif close := get_close_matches(keyword[1], names, n=1):
            text = f"{function} has no argument {keyword[1]!r}; did you mean {close[0]}?"
    elif "missing" in text and names[0] == "dst":
        text += "; since NKI 0.2, an instruction takes dst first and returns no tile"
    shown = (p.name if p.default is p.empty else f"{p.name}=..." for p in parameters)
    return Error(text, "bad-argument").noting(f"the call is {function}({', '.join(shown)})")
