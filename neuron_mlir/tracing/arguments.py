"""Finding the arrays among a kernel's arguments, however they are nested."""

import copy
import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.driver.frameworks import as_array
from neuron_mlir.numerics.arrays import Array, dtype_of

Reader = Callable[[Any, str], Any]
"""It gives the array that a named value stands for, or else that value."""


class NKIObject:
    """A base for the configuration objects that kernels take and pass around.

    Without `@dataclass`, a subclass still takes its annotated fields, by position or name.
    With it, a subclass also takes undeclared keywords, and a field that is left out is None.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # `@dataclass` adds its `__init__` after `__init_subclass__` has run, so it is found here.
        code = getattr(cls.__init__, "__code__", None)
        if dataclasses.is_dataclass(cls) and code and code.co_filename == "<string>":
            cls.__init__ = _lenient(cls.__init__)
        return super().__new__(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        bases = reversed(type(self).__mro__)
        fields = dict.fromkeys(n for base in bases for n in vars(base).get("__annotations__", ()))
        if len(args) > len(fields):
            raise TypeError(f"{type(self).__name__} has {len(fields)} fields, not {len(args)}")
        vars(self).update(zip(fields, args, strict=False), **kwargs)
        if finish := getattr(self, "__post_init__", None):
            finish()


def _lenient(generated: Callable[..., None]) -> Callable[..., None]:
    _, *parameters = inspect.signature(generated).parameters.values()
    declared = {parameter.name for parameter in parameters}

    @functools.wraps(generated)
    def initialise(self: NKIObject, /, *args: Any, **kwargs: Any) -> None:
        vars(self).update({name: kwargs.pop(name) for name in list(kwargs) if name not in declared})
        required = (p.name for p in parameters[len(args) :] if p.default is p.empty)
        generated(self, *args, **dict.fromkeys(required) | kwargs)

    return initialise


def _is_foreign_dtype(value: object) -> bool:
    """Whether it is a dtype of NumPy, ml_dtypes, JAX or PyTorch."""
    if isinstance(value, type):  # JAX's scalar types each carry a dtype
        return issubclass(value, np.generic) or isinstance(getattr(value, "dtype", 0), np.dtype)
    return isinstance(value, (np.dtype, getattr(sys.modules.get("torch"), "dtype", np.dtype)))


def map_arrays(
    value: Any, name: str, convert: Callable[[Array, str], Any], read: Reader = as_array
) -> Any:
    """`value` with each array converted, and each framework's dtype as NKI's.

    Containers that hold neither are passed on as they are.
    """

    def converted(leaf: Any, path: str) -> Any:
        if _is_foreign_dtype(leaf):
            try:
                return dtype_of(leaf)
            except Error as error:
                raise Error(f"argument {path!r}: {error.message}", error.code) from None
        return convert(array, path) if isinstance(array := read(leaf, path), np.ndarray) else leaf

    return map_leaves(value, name, converted)


def map_leaves(value: Any, name: str, convert: Reader) -> Any:
    """`convert` sees every value, and a container that it leaves alone is looked into."""
    if (new := convert(value, name)) is not value:
        return new
    if isinstance(value, tuple | list):
        items = [map_leaves(item, f"{name}[{i}]", convert) for i, item in enumerate(value)]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return getattr(value, "_make", type(value))(items)
    is_record = isinstance(value, NKIObject) or dataclasses.is_dataclass(type(value))
    members = (
        value if isinstance(value, dict) else getattr(value, "__dict__", {}) if is_record else {}
    )
    mapped = {key: map_leaves(item, f"{name}.{key}", convert) for key, item in members.items()}
    if all(mapped[key] is item for key, item in members.items()):
        return value
    changed = copy.copy(value)
    (changed if isinstance(changed, dict) else vars(changed)).update(mapped)
    return changed
