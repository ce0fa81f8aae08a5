"""The dialects: `nki`, `penguin`, `bir` and `isa`, and `neuron` for what they share."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from xdsl.ir import Dialect

LEVELS = ("nki", "penguin", "bir", "isa")
"""From the kernel as written down to bundles."""


def all_dialects() -> dict[str, Callable[[], Dialect]]:
    """A loader for each dialect, as `Context.register_dialect` takes them."""
    return {name: partial(_load, name) for name in ("neuron", *LEVELS)}


def _load(name: str) -> Dialect:
    dialect: Dialect = import_module(f"{__name__}.{name}").DIALECT
    return dialect
