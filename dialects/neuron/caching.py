"""Shortcuts past what is slow in xDSL: structural hashes of attributes, and abstract classes."""

from abc import ABCMeta
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from xdsl.ir import Operation

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_CAPACITY = 16384


class NominalMeta(ABCMeta):
    """For abstract classes with no virtual subclasses: `isinstance` is several times faster."""

    __instancecheck__ = type.__instancecheck__


def identity_cache(function: Callable[[_Key], _Value]) -> Callable[[_Key], _Value]:
    """Remember results by the identity of an immutable argument."""
    entries: dict[int, tuple[_Key, _Value]] = {}  # holding the key keeps its id from being reused

    @wraps(function)
    def cached(key: _Key) -> _Value:
        if (entry := entries.get(id(key))) is None:
            if len(entries) >= _CAPACITY:
                entries.clear()
            entry = entries[id(key)] = key, function(key)
        return entry[1]

    return cached


def signature(op: Operation) -> tuple[object, ...]:
    """Equal for ops of one kind with the very same properties and types, while those are alive.

    Unrolled loops repeat a few signatures many times, and one check serves them all.
    """
    types = [id(value.type) for value in (*op.operands, *op.results)]
    return type(op), len(op.results), *op.properties, *map(id, op.properties.values()), *types
