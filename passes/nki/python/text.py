"""Pieces of Python source. Whatever a user named reaches it only through these."""

import builtins
import keyword
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from neuron_mlir.dialects.neuron.attributes import show_number
from neuron_mlir.numerics.dtypes import DType

WIDTH = 100
INDENT = "    "

_IMPORTED = ("nki", "nl", "nisa", "ncc", "np", "ml_dtypes")


class Code(str):
    """Source text, as opposed to a string that is to be quoted."""


class Names:
    """Hands out identifiers that differ from each other, and from all that the source relies on."""

    def __init__(self) -> None:
        self._taken = {*_IMPORTED, *keyword.kwlist, *dir(builtins)}
        self._counts: Counter[str] = Counter()

    def fresh(self, hint: str) -> Code:
        stem = re.sub(r"\W+", "_", hint, flags=re.ASCII).strip("_")
        name = stem = stem if stem[:1].isalpha() else f"t{stem}"
        while name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return Code(name)


def literal(value: object) -> str:
    """An expression for plain data, which may have `Code` in it."""
    match value:
        case Code():
            return value
        case DType() if value is DType.float8_e3m4:  # `nki.language` has no name for it
            return f'"{value}"'
        case DType():
            return f"nl.{value.name}"
        case str():
            return f'"{_escaped(value)}"'
        case float() if not math.isfinite(value):
            return f'float("{value}")'
        case tuple():
            return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return f"{{{', '.join(f'{literal(k)}: {literal(v)}' for k, v in value.items())}}}"
    return repr(value)


def number(value: float) -> float:
    """An int, or the float that stands for a float32 in the fewest digits."""
    return type(value)(show_number(value))


def comment(text: str) -> str:
    return f"# {_escaped(text)}"


def _escaped(text: str) -> str:
    return text.encode("unicode_escape").decode().replace('"', r"\"")


def arguments(*positional: object, **named: object) -> list[str]:
    return [*map(literal, positional), *keywords(named)]


def keywords(named: Mapping[str, object]) -> list[str]:
    return [f"{name}={literal(value)}" for name, value in named.items()]


def call(function: str, *positional: object, **named: object) -> Code:
    return Code(f"{function}({', '.join(arguments(*positional, **named))})")


def wrapped(head: str, items: Iterable[str], indent: str, tail: str = "") -> Iterator[str]:
    """The lines of `head(items)tail`, broken as Python's formatters would."""
    items = list(items)
    joined, inner = ", ".join(items), indent + INDENT
    if len(line := f"{indent}{head}({joined}){tail}") <= WIDTH:
        yield line
        return
    yield f"{indent}{head}("
    if len(inner + joined) <= WIDTH:
        yield inner + joined
    else:
        yield from (f"{inner}{item}," for item in items)
    yield f"{indent}){tail}"
