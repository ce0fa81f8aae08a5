"""How a kernel's tensors nest in its return value, as JSON.

A number is the index of a result. `{"tuple": [...]}`, `{"list": [...]}` and
`{"dict": [[key, item], ...]}` nest, and `{"value": x}` is a constant such as None.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error


def default_structure(results: int) -> Any:
    """None, one array or a tuple, as a Python function would return them."""
    if results == 0:
        return {"value": None}
    return 0 if results == 1 else {"tuple": list(range(results))}


def describe(value: object, index_of: Callable[[object], int | None]) -> Any:
    """The structure of `value`. `index_of` numbers its tensors, and gives None for all else."""
    if (index := index_of(value)) is not None:
        return index
    if isinstance(value, tuple | list):
        kind = "tuple" if isinstance(value, tuple) else "list"
        return {kind: [describe(item, index_of) for item in value]}
    if isinstance(value, dict):
        return {"dict": [[describe(x, index_of) for x in pair] for pair in value.items()]}
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return {"value": value}
    raise Error(
        f"a kernel cannot return a {type(value).__name__}; return tensors, numbers or strings, "
        "alone or in tuples, lists and dicts",
        "bad-result",
    )


def build(structure: Any, results: Sequence[object]) -> Any:
    """The value that `structure` describes. Raises ValueError if it is malformed."""
    match structure:
        case int(index) if 0 <= index < len(results):
            return results[index]
        case {"tuple": [*items]}:
            return tuple(build(item, results) for item in items)
        case {"list": [*items]}:
            return [build(item, results) for item in items]
        case {"dict": [*pairs]}:
            return {build(key, results): build(item, results) for key, item in pairs}
        case {"value": value}:
            return value
    raise ValueError(f"{structure!r} does not describe {len(results)} results")
