"""Gathering what the files of a package define, so that no list of them can fall behind."""

import pkgutil
from importlib import import_module
from types import ModuleType


def members_of(package: str) -> list[object]:
    """All that its modules hold at their top level, each once."""
    modules = _modules_of(package)
    return list({id(each): each for module in modules for each in vars(module).values()}.values())


def names_exported_within(package: str) -> list[str]:
    return [name for module in _modules_of(package) for name in vars(module).get("__all__", ())]


def _modules_of(package: str) -> list[ModuleType]:
    found = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return [import_module(each.name) for each in found]
