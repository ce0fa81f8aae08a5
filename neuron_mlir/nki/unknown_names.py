"""What happens when a kernel reaches for a name that NKI does not have."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import NoReturn

from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.nki import legacy


class UnknownName(Error, AttributeError):
    """Also an AttributeError, so that `hasattr` and `getattr` with a default work."""


def fallback(module: str, known: Iterable[str]) -> Callable[[str], NoReturn]:
    """A module `__getattr__`."""

    def lookup(name: str) -> NoReturn:
        if name in legacy.NAMES and module.startswith("nki"):
            legacy.refuse(f"{module}.{name}")
        close = get_close_matches(name, list(known), n=1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise UnknownName(f"{module} has no {name!r}{hint}", "unknown-name", caller())

    return lookup
