"""Following a kernel's arguments and names to every function and class that it can reach."""

import builtins
import functools
import inspect
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

from neuron_mlir.diagnostics import is_internal
from neuron_mlir.portability import Restriction
from neuron_mlir.sources import SourceLine, Stack
from neuron_mlir.tracing.arguments import NKIObject
from neuron_mlir.tracing.subset import rules
from neuron_mlir.tracing.subset.syntax import Path, Use, outline_of

Finding = tuple[Restriction, Stack]

_SCALARS = (type(None), int, float, str, Enum, slice, range)
_BINDINGS: dict[type, str] = {functools.partial: "func", MethodType: "__func__", property: "fget"}
_PACKAGES = {"site-packages", "dist-packages"}
_IMPLIED_METHODS = ("__init__", "__post_init__", "__call__", "__getitem__")


def findings(
    kernel: Callable[..., Any], call: inspect.BoundArguments, home: Stack
) -> list[Finding]:
    """What the vendor's compiler would refuse of this call of the kernel defined at `home`."""
    search = _Search()
    for name, parameter in call.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            search.found.append((rules.KEYWORDS_PARAMETER, home))
        if (value := call.arguments.get(name, parameter.default)) is not parameter.empty:
            search.argument(value, home)
    if isinstance(function := _unwrapped(kernel), FunctionType):
        search.function(function, (), is_certain=True)
    else:
        search.value(function, home)
    if isinstance(kernel, MethodType):
        search.value(kernel.__self__, home)
    search.finish()
    return sorted(search.found, key=lambda finding: (len(finding[1]), finding[1]))


class _Search:
    """Each value comes with the stack of lines that name it."""

    def __init__(self) -> None:
        self.found: list[Finding] = []
        self._pending: deque[Callable[[], None]] = deque()
        self._values: dict[int, object] = {}
        self._functions: dict[FunctionType, bool] = {}
        self._attributes = set(_IMPLIED_METHODS)
        self._members: dict[str, list[tuple[object, Stack]]] = {}
        """What objects and classes hold under the names that no function has used yet."""

    def finish(self) -> None:
        while self._pending:
            self._pending.popleft()()

    def argument(self, value: object, stack: Stack) -> None:
        if isinstance(value, list) and not _is_replica_groups(value):
            self.found.append((rules.LIST_ARGUMENT, stack))
        elif isinstance(value, tuple):
            for item in value:
                self.argument(item, stack)
        elif not (isinstance(value, (*_SCALARS, list, dict, set, frozenset)) or callable(value)):
            self._class(type(value), stack)
        self.value(value, stack)

    def value(self, value: Any, stack: Stack) -> None:
        if type(value) in _SCALARS or id(value) in self._values:
            return
        self._values[id(value)] = value
        self._pending.append(lambda: self._follow(_unwrapped(value), stack))

    def _follow(self, value: Any, stack: Stack) -> None:
        if isinstance(value, FunctionType):
            if value.__code__.co_name == "<lambda>" and _is_authored(value):
                self.found.append((rules.LAMBDA, stack))
            self.function(value, stack, is_certain=False)
        elif isinstance(value, type):
            for base in filter(_is_authored, value.__mro__):
                self._hold(vars(base), stack)
        elif _is_authored(type(value)):
            self._class(type(value), stack)
            self._hold(getattr(value, "__dict__", {}), stack)
            self.value(type(value), stack)
        elif isinstance(value, set | frozenset):
            self.found.append((rules.BUILTINS[set], stack))
        elif isinstance(value, dict | list | tuple):
            if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
                self.found.append((rules.KEY, stack))
            for item in value.values() if isinstance(value, dict) else value:
                self.value(item, stack)

    def _class(self, kind: type, stack: Stack) -> None:
        if _is_authored(kind):
            is_plain = kind.__bases__ == (NKIObject,) and not getattr(kind, "__slots__", ())
            if not (is_plain or issubclass(kind, Enum | Exception)):
                self.found.append((rules.foreign_class(kind), stack))
        elif not (_is_ours(kind) or kind is ModuleType):
            self.found.append((rules.foreign_value(kind), stack))

    def _hold(self, members: Mapping[str, object], stack: Stack) -> None:
        for name, member in members.items():
            if name in self._attributes:
                self.value(member, stack)
            else:
                self._members.setdefault(name, []).append((member, stack))

    def function(self, function: FunctionType, callers: Stack, *, is_certain: bool) -> None:
        """A function is read again if it turns out to run for certain."""
        if self._functions.get(function, -1) >= is_certain or not _is_authored(function):
            return
        self._functions[function] = is_certain
        code = function.__code__
        outline = outline_of(code, function.__globals__)

        def at(line: int) -> Stack:
            return (SourceLine(code.co_filename, line), *callers)

        self.found += [(restriction, at(line)) for line, restriction in outline.findings]
        self._attributes |= outline.attributes
        for name in sorted(outline.attributes & self._members.keys()):
            for member, stack in self._members.pop(name):
                self.value(member, stack)
        for default in function.__defaults__ or () if callers else ():
            self.value(default, at(code.co_firstlineno))
        scope, makes_constants = _scope(function), "shared_constant" in outline.attributes
        for use, line in outline.uses.items():
            value, module = _resolved(use.path, scope)
            if module is not None and _is_ours(module):
                continue
            self.value(value, at(line))
            if use.is_call:
                runs = is_certain and use.is_certain
                self._call(value, use, at(line), is_certain=runs)
                if runs and not makes_constants and (lack := _lack(value, module, use.path)):
                    self.found.append((lack, at(line)))

    def _call(self, callee: Any, use: Use, stack: Stack, *, is_certain: bool) -> None:
        callee = _unwrapped(callee)
        if isinstance(callee, type) and _is_authored(callee):
            self._class(callee, stack)
        elif isinstance(callee, FunctionType) and _is_authored(callee):
            code = callee.__code__
            named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            if code.co_flags & inspect.CO_VARKEYWORDS and set(use.keywords).difference(named):
                self.found.append((rules.KEYWORDS_PARAMETER, stack))
            self._pending.appendleft(lambda: self.function(callee, stack, is_certain=is_certain))


def _lack(callee: Any, module: ModuleType | None, path: Path) -> Restriction | None:
    """Why the vendor's compiler cannot make a call, if it is one into Python or a library."""
    if getattr(callee, "__module__", None) in (*rules.LIBRARIES, open.__module__):
        return rules.BUILTINS.get(callee)
    owner = module or _module_of(_unwrapped(callee))
    is_lacking = owner and owner.__name__ not in rules.LIBRARIES and _is_library(owner)
    return rules.library_call(".".join(path)) if is_lacking else None


def _is_replica_groups(value: list[object]) -> bool:
    """nki-library passes these as a list of lists."""
    return bool(value) and all(isinstance(group, list) for group in value)


def _unwrapped(value: Any) -> Any:
    """The function under decorators and bindings, which the vendor's compiler looks through too."""
    while attribute := _BINDINGS.get(type(value)):
        value = getattr(value, attribute)
    is_wrapper = inspect.getattr_static(value, "__wrapped__", None) is not None
    return inspect.unwrap(value) if is_wrapper and not isinstance(value, type) else value


def _scope(function: FunctionType) -> list[Mapping[str, object]]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not assigned yet
            cells[name] = cell.cell_contents
    return [cells, function.__globals__, vars(builtins)]


def _resolved(path: Path, scope: list[Mapping[str, object]]) -> tuple[Any, ModuleType | None]:
    """What a path names, and the module on its way that is not the author's. No code is run."""
    value = next((names[path[0]] for names in scope if path[0] in names), None)
    for name in path[1:]:
        if not isinstance(value, ModuleType):
            return inspect.getattr_static(value, name, None) if _is_authored(value) else None, None
        if not _is_authored(value):
            return vars(value).get(name), value
        value = vars(value).get(name)
    return value, None


def _module_of(value: object) -> ModuleType | None:
    if isinstance(value, ModuleType):
        return value
    owner = value if isinstance(value, type) or inspect.isroutine(value) else type(value)
    return sys.modules.get(getattr(owner, "__module__", None) or "")


def _is_ours(value: object) -> bool:
    return (module := _module_of(value)) is not None and is_internal(vars(module))


def _is_authored(value: object) -> bool:
    """Whether it is the user's, and not part of Python, of a library or of this package."""
    return (module := _module_of(value)) is None or not (_is_ours(module) or _is_library(module))


@functools.lru_cache(1024)
def _is_library(module: ModuleType) -> bool:
    """An installed package that imports NKI holds kernels, and so is read like the user's own."""
    package, file = module.__name__.partition(".")[0], PurePath(vars(module).get("__file__") or "")
    if package == "__main__":  # under a profiler, that is the profiler's file
        return False
    if _PACKAGES.isdisjoint(file.parts):
        is_standard = file.is_relative_to(sysconfig.get_path("stdlib"))
        return is_standard or package in sys.builtin_module_names
    loaded = (each for name, each in list(sys.modules.items()) if name.partition(".")[0] == package)
    imported = (value for each in loaded for value in list(getattr(each, "__dict__", {}).values()))
    return not any(type(value) is ModuleType and _is_ours(value) for value in imported)
