"""What a kernel's Python can reach and change: variables, containers and attributes."""

import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MutableSequence
from contextlib import suppress
from enum import Enum
from functools import partial
from types import CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

_VALUES = (int, float, complex, str, bytes, type(None), range, slice, np.generic, Enum)
_OPAQUE = frozenset({"neuron_mlir", "xdsl", "numpy", "torch", "jax", "logging", "_io"})
"""Packages whose objects hold nothing that a kernel carries from one pass to the next."""
_NOT_THE_KERNELS = _OPAQUE | sys.stdlib_module_names
_MOST_ARRAY_BYTES = 1 << 20
_MISSING = object()

_Contents = dict[Any, Any]


class Change(NamedTuple):
    path: str
    old: object
    new: object


class Snapshot:
    def __init__(self, roots: Iterable[object]) -> None:
        self.is_complete = True
        """False if something keeps its state out of sight, as iterators do."""
        self._held: dict[int, tuple[str, object, _Contents]] = {}
        self._random = random.getstate()
        pending = deque(("", root) for root in roots)
        while pending:
            path, value = pending.popleft()
            if isinstance(value, _VALUES) or id(value) in self._held:
                continue
            self.is_complete &= not _hides_state(value)
            self._held[id(value)] = path, value, (contents := _contents(value))
            pending += ((_step(path, value, key), item) for key, item in contents.items())
            if isinstance(value, FrameType | FunctionType):
                pending += self._globals_of(value)

    def _globals_of(self, user: FrameType | FunctionType) -> Iterator[tuple[str, object]]:
        """All are watched, but only those that its code names are looked into."""
        is_frame = isinstance(user, FrameType)
        scope = getattr(user, "f_globals" if is_frame else "__globals__")
        if _package(scope.get("__name__")) not in _NOT_THE_KERNELS:
            self._held.setdefault(id(scope), ("", scope, dict(scope)))
            names = _names_in(getattr(user, "f_code" if is_frame else "__code__"))
            yield from ((name, scope[name]) for name in names if name in scope)

    def changes(self) -> Iterator[Change]:
        """A function's variables that were unset before do not count."""
        for path, holder, old in self._held.values():
            new = _contents(holder)
            for key in old if isinstance(holder, FrameType) else old | new:
                before, after = old.get(key, _MISSING), new.get(key, _MISSING)
                if not _is_same(before, after):
                    yield Change(_step(path, holder, key), before, after)
        if random.getstate() != self._random:
            yield Change("the state of `random`", None, None)

    def restore(self) -> None:
        for _, holder, old in self._held.values():
            new = _contents(holder)
            if new.keys() != old.keys() or not all(map(_is_same, old.values(), new.values())):
                _refill(holder, old)
        random.setstate(self._random)


def _contents(value: Any) -> _Contents:
    match value:
        case FrameType():
            return dict(value.f_locals)
        case dict():
            return dict(value)
        case list() | tuple() | deque() | bytearray():
            return dict(enumerate(value))
        case set() | frozenset():
            return dict.fromkeys(value)
        case np.ndarray():
            return {"": value.tobytes()} if value.nbytes <= _MOST_ARRAY_BYTES else {}
        case CellType():
            with suppress(ValueError):  # not assigned yet
                return {"": value.cell_contents}
            return {}
        case MethodType():
            return {"": value.__self__, "__func__": value.__func__}
        case partial():
            return {"": value.func, "args": value.args, "keywords": value.keywords}
        case FunctionType() | ModuleType() | type():
            return _contents_of_definition(value)
    if _package(type(value).__module__) in _OPAQUE:
        return {"": value.func} if hasattr(type(value), "with_schedule") else {}  # a kernel
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    members = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return {"__class__": type(value), **members, **getattr(value, "__dict__", {})}


def _contents_of_definition(value: FunctionType | ModuleType | type) -> _Contents:
    home = value.__name__ if isinstance(value, ModuleType) else value.__module__
    if _package(home) in _NOT_THE_KERNELS:
        return {}
    members = {name: item for name, item in vars(value).items() if not name.startswith("__")}
    if isinstance(value, FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        return {**members, **dict(cells), "__defaults__": value.__defaults__}
    return members | {"__bases__": value.__bases__} if isinstance(value, type) else members


def _refill(holder: Any, contents: _Contents) -> None:
    if isinstance(holder, dict):
        for key in holder.keys() - contents.keys():
            del holder[key]
        for key, item in contents.items():
            holder[key] = item
    elif isinstance(holder, set):
        holder.clear()
        holder.update(contents)
    elif isinstance(holder, MutableSequence):
        holder.clear()
        holder.extend(contents.values())
    elif isinstance(holder, np.ndarray):
        holder[...] = np.frombuffer(contents[""], holder.dtype).reshape(holder.shape)
    elif isinstance(holder, CellType):
        holder.cell_contents = contents.get("")
    else:
        now = _contents(holder)
        put = setattr if isinstance(holder, type) else object.__setattr__
        for name in now.keys() - contents.keys():
            delattr(holder, name)
        for name, item in contents.items():
            if now.get(name, _MISSING) is not item:
                put(holder, name, item)


def _hides_state(value: object) -> bool:
    is_large = isinstance(value, np.ndarray) and value.nbytes > _MOST_ARRAY_BYTES
    is_generator = isinstance(value, random.Random) or "numpy.random" in str(type(value).__module__)
    is_iterator = isinstance(value, Iterator) and _package(type(value).__module__) != "_io"
    return is_large or is_generator or is_iterator


def _is_same(old: object, new: object) -> bool:
    return old is new or (type(old) is type(new) and isinstance(old, _VALUES) and old == new)


def _step(path: str, holder: object, key: object) -> str:
    """How the author would write the member."""
    if isinstance(holder, FrameType | FunctionType) or (isinstance(holder, Mapping) and not path):
        return str(key)
    if isinstance(holder, dict | list | tuple | deque):
        return f"{path}[{key!r}]" if isinstance(key, int | str) else path
    return f"{path}.{key}" if isinstance(key, str) and key.isidentifier() else path


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _package(module: object) -> str:
    return str(module).partition(".")[0]
