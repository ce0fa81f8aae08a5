"""The few names that kernel scripts take from the vendor's packages, with the CPU as the device."""

from collections.abc import Callable, Iterable
from typing import NoReturn

from neuron_mlir.diagnostics import caller, one_of
from neuron_mlir.nki.unknown_names import UnknownName


def only(module: str, known: Iterable[str]) -> Callable[[str], NoReturn]:
    """A module `__getattr__`."""

    def lookup(name: str) -> NoReturn:
        message = f"{module} is not installed, and neuron-mlir's stand-in has no {name!r}"
        raise UnknownName(f"{message}; use {one_of(known)}", "unknown-name", caller())

    return lookup
