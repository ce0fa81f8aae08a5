"""What happens when a kernel reaches for a part of NKI that is not here."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import NoReturn

from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.nki import legacy

UNBUILT: dict[str, list[str]] = {}
"""For each module, the documented names that only stand in. The reference page lists them."""


class UnknownName(Error, AttributeError):
    """Also an AttributeError, so that `hasattr` and `getattr` with a default work."""


def not_built(what: str) -> Error:
    return Error(f"{what} is not implemented in neuron-mlir yet", "not-implemented")


def fallback(module: str, unbuilt: str, known: Iterable[str]) -> Callable[[str], type]:
    """A module `__getattr__`. The names in `unbuilt` can be imported, and fail when called."""
    # Classes rather than functions, since some of them appear in annotations.
    stand_ins = {name: _stand_in(module, name) for name in unbuilt.split()}
    UNBUILT[module] = list(stand_ins)

    def lookup(name: str) -> type:
        if name in stand_ins:
            return stand_ins[name]
        if name in legacy.NAMES:
            legacy.refuse(f"{module}.{name}")
        close = get_close_matches(name, [*known, *stand_ins], n=1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise UnknownName(f"{module} has no {name!r}{hint}", "unknown-name", caller())

    return lookup


def _stand_in(module: str, name: str) -> type:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise not_built(f"{module}.{name}")

    return type(name, (), {"__new__": refuse, "__module__": module})
