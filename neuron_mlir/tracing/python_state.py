"""What a kernel's Python can reach and change: variables, containers and attributes."""

import copy
import gc
import marshal
import os
import pickle
import random
import sys
from collections import OrderedDict, defaultdict, deque
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import _lru_cache_wrapper, cached_property, partial
from itertools import count
from operator import length_hint
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MappingProxyType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

import numpy as np

_MOST_OBJECTS = 50_000
_MOST_ENTRIES = 1000
"""A longer table of plain data is compared as a whole."""
_MOST_COPIED_BYTES = 1 << 20
_MISSING = object()

_Contents = dict[Any, Any]


@dataclass
class _Digest:
    """It stands for more than is worth looking at one by one."""

    value: object
    entries: Any = field(default=None, compare=False)


_VALUES = (int, float, complex, str, bytes, type(None), range, slice, np.generic, Enum, _Digest)
_SEQUENCES = (list, tuple, deque, bytearray)
_MAPPINGS = (dict, OrderedDict, defaultdict, type(os.environ))
_TRANSPARENT = (object, SimpleNamespace, set, frozenset, np.ndarray, *_SEQUENCES, *_MAPPINGS)
_INERT = frozenset(
    {
        "neuron_mlir",
        "xdsl",
        "numpy",
        "jax",
        "jaxlib",
        "ml_dtypes",
        "logging",
        "re",
        "typing",
        "_abc",
    }
)
"""Packages whose objects hold nothing that a kernel carries from one iteration to the next."""
_OUTSIDE = frozenset({"time", "datetime", "uuid", "secrets", "pathlib"})
"""Packages that answer from outside the process."""
_NOT_THE_KERNELS = _INERT | sys.stdlib_module_names | {"torch", "pytest", "_pytest"}


class Change(NamedTuple):
    path: str
    old: object
    new: object


class _Look(NamedTuple):
    """How to see into one object."""

    contents: _Contents
    can_refill: bool = False
    is_whole: bool = True


class Snapshot:
    def __init__(self, roots: Iterable[object]) -> None:
        self.unseen: str | None = None
        """Something that keeps its state out of sight, as an object of an extension module may."""
        self._held: dict[int, tuple[str, object, _Look]] = {}
        pending = deque([*(("", root) for root in roots), *_ambient()])
        while pending:
            path, value = pending.popleft()
            if isinstance(value, _VALUES) or id(value) in self._held:
                continue
            self._held[id(value)] = path, value, (look := _look_into(value))
            if not look.is_whole:
                self.unseen = self.unseen or path or f"a {type(value).__name__}"
            if len(self._held) + len(pending) + len(look.contents) > _MOST_OBJECTS:
                self.unseen = self.unseen or path or "its variables"
                continue
            pending += (
                (_step(path, value, key), item)
                for key, item in look.contents.items()
                if not isinstance(item, _VALUES)
            )
            if isinstance(value, FrameType | FunctionType):
                pending += self._globals_of(value)
            elif isinstance(value, _TRANSPARENT[2:]) and type(value) not in _TRANSPARENT:
                pending += (path, type(value)), (path, getattr(value, "__dict__", None))

    def _globals_of(self, user: FrameType | FunctionType) -> Iterator[tuple[str, object]]:
        """All are watched, but only those that its code names are looked into."""
        is_frame = isinstance(user, FrameType)
        scope = getattr(user, "f_globals" if is_frame else "__globals__")
        if _package(scope.get("__name__")) not in _NOT_THE_KERNELS:
            if id(scope) not in self._held:
                self._held[id(scope)] = "", scope, _look_into(scope)
            names = set(_names_in(getattr(user, "f_code" if is_frame else "__code__")))
            yield from ((name, scope[name]) for name in sorted(names & scope.keys()))
            if "open" in names:
                self.unseen = self.unseen or "a file"

    def changes(self) -> Iterator[Change]:
        """A function's variables that were unset before do not count."""
        compared: set[tuple[int, int]] = set()
        for path, holder, look in self._held.values():
            yield from self._between(path, holder, look.contents, compared)

    def _between(
        self, path: str, holder: object, old: _Contents, compared: set[tuple[int, int]]
    ) -> Iterator[Change]:
        """A new object that replaces one of its kind counts only for how their contents differ."""
        new = _look_into(holder).contents
        if _are_same(old, new):
            return
        if isinstance(holder, _MAPPINGS) and old.keys() == new.keys() and list(old) != list(new):
            yield Change(path, None, None)
        for key in old if isinstance(holder, FrameType) else old | new:
            before, after = old.get(key, _MISSING), new.get(key, _MISSING)
            if _is_same(before, after) or (id(before), id(after)) in compared:
                continue
            held = self._held.get(id(before))
            is_new = type(before) is type(after) and id(after) not in self._held
            if held and is_new and held[2].is_whole and not _is_inert(after):
                compared.add((id(before), id(after)))
                yield from self._between(
                    _step(path, holder, key), after, held[2].contents, compared
                )
            else:
                yield Change(_step(path, holder, key), before, after)

    def retaken(self) -> "Snapshot":
        """The same objects, as they are now."""
        later = copy.copy(self)
        later._held = {key: (p, each, _look_into(each)) for key, (p, each, _) in self._held.items()}
        return later

    def can_restore(self) -> bool:
        """Whether `restore` would surely undo all that has changed by now."""
        return self.unseen is None and all(
            look.can_refill and not isinstance(look.contents.get(""), _Digest)
            for _, look in self._changed()
        )

    def restore(self) -> None:
        for holder, look in self._changed():
            if look.can_refill:
                _refill(holder, look.contents)

    def _changed(self) -> Iterator[tuple[object, _Look]]:
        """But for running functions, whose variables end with them."""
        for _, holder, look in self._held.values():
            if not isinstance(holder, FrameType) and not _are_same(
                look.contents, _look_into(holder).contents
            ):
                yield holder, look


def _ambient() -> Iterator[tuple[str, object]]:
    """The state behind libraries' plain functions."""
    yield "the state of `random`", vars(random)["_inst"]
    yield "the state of `numpy.random`", vars(np.random.mtrand)["_rand"]
    yield "os.environ", os.environ
    if torch := sys.modules.get("torch"):
        yield "the state of `torch.random`", torch.default_generator


def _look_into(value: Any) -> _Look:
    if isinstance(value, list | tuple | dict) and len(value) > _MOST_ENTRIES:
        with suppress(ValueError):  # it holds more than plain data
            return _Look({"": _Digest(marshal.dumps(value, 2), copy.copy(value))}, True)
    if (state := _state_of_generator(value)) is not None:
        return _Look({"": pickle.dumps(state)}, True)
    match value:
        case FrameType():
            return _Look(dict(value.f_locals))
        case _ if isinstance(value, _MAPPINGS):
            return _Look(dict(value.items()), True)
        case list() | tuple() | deque() | bytearray():
            return _Look(dict(enumerate(value)), True)
        case set() | frozenset():
            return _Look(dict.fromkeys(value), True)
        case np.ndarray() if value.dtype == object:
            return _Look(dict(enumerate(value.flat)), True)
        case np.ndarray():
            is_small, data = value.nbytes <= _MOST_COPIED_BYTES, value.tobytes()
            form = _Digest((value.shape, value.dtype))
            return _Look({"": data if is_small else hash(data), "shape": form}, is_small)
        case CellType():
            with suppress(ValueError):  # not assigned yet
                return _Look({"": value.cell_contents}, True)
            return _Look({}, True)
        case FunctionType() | ModuleType() | type():
            return _look_into_definition(value)
    if _is_inert(value):
        return _Look({"": value.func} if hasattr(type(value), "with_schedule") else {})  # a kernel
    if (parts := _parts_of_builtin(value)) is not None:
        return _Look(dict(enumerate(parts)))
    kinds = type(value).__mro__
    slots = (name for kind in kinds for name in vars(kind).get("__slots__", ()))
    members = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    members |= {"__class__": type(value), **getattr(value, "__dict__", {})}
    return _Look(members, True, all(map(_has_only_attributes, kinds)))


def _look_into_definition(value: FunctionType | ModuleType | type) -> _Look:
    home = _package(value.__name__ if isinstance(value, ModuleType) else value.__module__)
    if home in _NOT_THE_KERNELS:
        return _Look({"": _Digest(value)}, is_whole=home not in _OUTSIDE)
    members = {
        name: item
        for name, item in vars(value).items()
        if not name.startswith("__") or isinstance(item, FunctionType | classmethod | staticmethod)
    }
    if isinstance(value, FunctionType):
        members |= zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        members |= {"__defaults__": value.__defaults__, "__kwdefaults__": value.__kwdefaults__}
        members["__code__"] = value.__code__
    return _Look(
        members | {"__bases__": value.__bases__} if isinstance(value, type) else members, True
    )


def _parts_of_builtin(value: Any) -> list[object] | None:
    """None unless they are all that it has."""
    kind = type(value)
    match value:
        case BuiltinMethodType() | MethodWrapperType():
            return [value.__self__, value.__name__]
        case count():
            return [repr(value)]
        case _lru_cache_wrapper():
            parts = gc.get_referents(value)  # a cache itself must not be refilled
            entries = (part.values() if isinstance(part, dict) else [part] for part in parts)
            return [entry for each in entries for entry in each if not _is_link(entry)]
        case cached_property():
            return [value.func]
        case MethodType() | partial() | property() | staticmethod() | classmethod():
            return gc.get_referents(value)
        case MappingProxyType() | KeysView() | ValuesView() | ItemsView():
            return gc.get_referents(value)
        case Iterator() if kind.__module__ == "builtins" and kind is not enumerate:
            place = getattr(getattr(value, "gi_frame", None), "f_lasti", None)
            return [place, length_hint(value), *gc.get_referents(value)]
    is_accessor = kind.__module__ in ("builtins", "_collections", "collections") and hasattr(
        kind, "__get__"
    )
    return [] if is_accessor else None


def _is_link(part: object) -> bool:
    """Such objects only keep the order of a cache's entries."""
    return type(part).__name__ == "_lru_list_elem"


def _state_of_generator(value: Any) -> object:
    """That of a source of random numbers, or else None."""
    if type(value) is random.Random:
        return value.getstate()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    return value.get_state().numpy() if _is_torch_generator(value) else None


def _is_torch_generator(value: object) -> bool:
    return type(value) is getattr(sys.modules.get("torch"), "Generator", None)


def _is_inert(value: object) -> bool:
    module = str(type(value).__module__)
    if isinstance(value, tuple | np.ndarray | Iterator) or module.startswith("numpy.random"):
        return value is sys.stdout or value is sys.stderr
    is_constant = isinstance(value, CodeType) or value is ... or type(value) is object
    is_type = module == "types" and hasattr(value, "__args__")
    is_dtype = module == "torch" and type(value).__name__ == "dtype"
    return is_constant or is_type or is_dtype or _package(module) in _INERT


def _has_only_attributes(kind: type) -> bool:
    """As a class that is written in Python has."""
    is_native = isinstance(
        vars(kind).get("__new__"), BuiltinMethodType
    ) or "__module__" not in vars(kind)
    return kind in _TRANSPARENT or not (is_native or _package(kind.__module__) in _OUTSIDE)


def _refill(holder: Any, contents: _Contents) -> None:
    if isinstance(whole := contents.get(""), _Digest):
        entries = whole.entries
        contents = entries if isinstance(entries, dict) else dict(enumerate(entries))
    if isinstance(holder, _MAPPINGS):
        for key in holder.keys() - contents.keys():
            del holder[key]
        for key, item in contents.items():
            holder[key] = item
        for key in contents if list(holder) != list(contents) else ():
            holder[key] = holder.pop(key)
    elif isinstance(holder, set):
        holder.clear()
        holder.update(contents)
    elif isinstance(holder, list | deque | bytearray):
        holder.clear()
        holder.extend(contents.values())
    elif isinstance(holder, np.ndarray) and holder.dtype == object:
        for index, item in contents.items():
            holder[np.unravel_index(index, holder.shape)] = item
    elif isinstance(holder, np.ndarray):
        if holder.flags.writeable:  # or else it has changed through another array
            holder[...] = np.frombuffer(contents[""], holder.dtype).reshape(holder.shape)
    elif isinstance(holder, CellType):
        holder.cell_contents = contents.get("")
    elif _state_of_generator(holder) is not None:
        _set_state_of_generator(holder, pickle.loads(contents[""]))
    elif not isinstance(holder, tuple):
        now = _look_into(holder).contents
        put = setattr if isinstance(holder, type) else _set_attribute
        drop = delattr if isinstance(holder, type) else _drop_attribute
        for name in now.keys() - contents.keys():
            drop(holder, name)
        for name, item in contents.items():
            if now.get(name, _MISSING) is not item:
                put(holder, name, item)


def _set_attribute(holder: object, name: str, item: object) -> None:
    """Past any `__setattr__` of its own, such as a frozen dataclass has."""
    if name in getattr(holder, "__dict__", ()):
        vars(holder)[name] = item
    else:
        object.__setattr__(holder, name, item)


def _drop_attribute(holder: object, name: str) -> None:
    if getattr(holder, "__dict__", {}).pop(name, _MISSING) is _MISSING:
        object.__delattr__(holder, name)


def _set_state_of_generator(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        is_torch = _is_torch_generator(generator)
        generator.set_state(sys.modules["torch"].from_numpy(state) if is_torch else state)


def _are_same(old: _Contents, new: _Contents) -> bool:
    return (
        len(old) == len(new)
        and all(map(_is_same, old, new))
        and all(map(_is_same, old.values(), new.values()))
    )


def _is_same(old: object, new: object) -> bool:
    return old is new or (type(old) is type(new) and isinstance(old, _VALUES) and old == new)


def _step(path: str, holder: object, key: object) -> str:
    """How the author would write the member."""
    if isinstance(holder, FrameType | FunctionType) or (isinstance(holder, Mapping) and not path):
        return str(key)
    if isinstance(holder, dict | list | tuple | deque):
        return f"{path}[{key!r}]" if isinstance(key, int | str) and key != "" else path
    return f"{path}.{key}" if isinstance(key, str) and key.isidentifier() else path


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _package(module: object) -> str:
    return str(module).partition(".")[0]
