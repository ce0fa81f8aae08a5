"""Noticing that a flag of ours went to a script that takes no arguments."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from typing import Any

_FRAMEWORKS = ("jax", "torch")


def _watched(name: str) -> Any:
    def method(self: "Arguments", *args: Any) -> Any:
        if not (name == "__getitem__" and args == (0,)) and not _is_for_a_library():
            self.is_read = True
        return getattr(list, name)(self, *args)

    return method


def _is_for_a_library() -> bool:
    """Some look at the arguments while they are imported, and the frameworks at any time."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(2))]
    return str(frames[0].f_globals.get("__name__")).partition(".")[0] in _FRAMEWORKS or any(
        each.f_code.co_name == "<module>" and "-packages" in each.f_code.co_filename
        for each in frames
    )


class Arguments(list[str]):
    """A `sys.argv` that knows whether more than its first entry was asked for."""

    is_read = False

    __getitem__, __iter__, __len__ = map(_watched, ("__getitem__", "__iter__", "__len__"))
    __contains__, index, pop, copy = map(_watched, ("__contains__", "index", "pop", "copy"))
    __repr__ = _watched("__repr__")

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list.copy(self),)


def flags_among(arguments: Sequence[str], parser: argparse.ArgumentParser) -> list[str]:
    known = parser._option_string_actions
    return [flag for each in arguments if (flag := each.partition("=")[0]) in known]
