"""Checked values out of JSON. They raise what the containers report as a malformed file."""

from typing import Any, TypeVar

Json = dict[str, Any]
_T = TypeVar("_T")


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def of(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r} stands where {kind.__name__} belongs")
    return value


def ints(values: Any) -> tuple[int, ...]:
    return tuple(of(int, value) for value in of(list, values))


def sizes(values: Any) -> tuple[int, ...]:
    found = ints(values)
    require(min(found, default=1) > 0, f"{values} holds a size below one")
    return found
