"""Matching the host's arrays to a kernel's arguments."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.arrays import Array, as_dtype, load_arrays, narrowed
from neuron_mlir.sources import SourceLine
from neuron_mlir.wire.image import Interface, Variable


def bind(
    interface: Interface, positional: Sequence[object], named: Mapping[str, object]
) -> list[Array]:
    """An array for each argument, in order. They share memory with those given where they can."""
    wanted = [interface.variables[id] for id in interface.arguments]
    given = enumerate(zip(in_order(interface, positional, named), wanted, strict=True))
    return [_checked(*pair, interface.host_arguments.get(number)) for number, pair in given]


def in_order(
    interface: Interface, positional: Sequence[object], named: Mapping[str, object]
) -> list[object]:
    names = [interface.variables[id].name for id in interface.arguments]
    if len(positional) + len(named) > len(names):  # a model's empty tensors are not arguments
        positional = [each for each in positional if getattr(each, "size", None) != 0]
        named = {name: each for name, each in named.items() if getattr(each, "size", None) != 0}
    rest = names[len(positional) :]
    expected = set(rest)
    if len(positional) > len(names):
        problem = f"{len(positional)} were given"
    elif extra := [name for name in named if name not in expected]:
        problem = f"{extra[0]!r} {'was given twice' if extra[0] in names else 'is not one of them'}"
    elif missing := [name for name in rest if name not in named]:
        problem = f"{missing[0]!r} is missing"
    else:
        return [*positional, *(named[name] for name in rest)]
    takes = f"{len(names)} array{'s' * (len(names) != 1)} ({', '.join(names)})"
    raise Error(f"{interface.name} takes {takes}, but {problem}", "bad-argument")


def _checked(value: object, variable: Variable, host: str | None) -> Array:
    if isinstance(value, np.generic) or (host and isinstance(value, int | float)):
        value = np.asarray(value)
    if not isinstance(value, np.ndarray):
        found = f"a {type(value).__name__}, not a NumPy array"
    elif (array := _as_held(value, variable, host)) is None or value.shape != variable.shape:
        found = f"{value.dtype.name}{list(value.shape)}"
    else:
        return array
    wanted = f"{host or variable.dtype}{list(variable.shape)}"
    raise Error(f"argument {variable.name!r} must be {wanted}, but is {found}", "bad-argument")


def _as_held(value: Array, variable: Variable, host: str | None) -> Array | None:
    if (array := as_dtype(value, variable.dtype)) is not None or host is None:
        return array
    try:
        return narrowed(value, variable.dtype, host)
    except OverflowError as beyond:
        message = (
            f"argument {variable.name!r} holds {beyond}, which does not fit the chip's 32 bits"
        )
        raise Error(message, "bad-argument") from None


def read_arguments(paths: Iterable[str | PathLike[str]]) -> tuple[list[Array], dict[str, Array]]:
    """Arrays by position from `.npy` files and from `np.savez`'s unnamed ones; the rest by name."""
    positional, named = [], {}
    for path in paths:
        for name, array in load_arrays(path).items():
            if not name or name.removeprefix("arr_").isdigit():
                positional.append(array)
            elif name in named:
                message = f"this holds {name!r}, which an earlier file gave already"
                raise Error(message, "bad-argument", (SourceLine(str(path)),))
            else:
                named[name] = array
    return positional, named
