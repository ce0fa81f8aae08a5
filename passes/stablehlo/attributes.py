"""The attributes of StableHLO's ops. xDSL has no such dialect, so it keeps their text."""

import re
from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import (
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    StringAttr,
    TensorType,
    UnregisteredAttr,
)
from xdsl.ir import Attribute, Operation

from neuron_mlir.diagnostics import Error
from neuron_mlir.passes.linalg.building.values import ELEMENTS

_FIELD = re.compile(r"(\w+)\s*=\s*(\[[^\]]*\]|\d+)")


def unsupported(what: str) -> Error:
    return Error(f"convert-stablehlo-to-linalg does not support {what}", "unsupported")


def settings_of(op: Operation) -> dict[str, Any]:
    """As integers, lists of them, or words. The fields of dimension numbers stand by themselves."""
    found: dict[str, Any] = {}
    for name, value in (op.attributes | op.properties).items():
        if isinstance(value, UnregisteredAttr):
            found[name] = value.value.data.strip()
            for field, text in _FIELD.findall(value.value.data):
                numbers = list(map(int, re.findall(r"\d+", text)))
                found[field] = numbers if text.startswith("[") else numbers[0]
        elif isinstance(value, DenseArrayBase | DenseIntOrFPElementsAttr) and name != "value":
            found[name] = list(map(int, value.get_values()))
        else:
            found[name] = (
                value.value.data
                if isinstance(value, IntegerAttr)
                else value.data
                if isinstance(value, StringAttr)
                else value
            )
    return found


def dtype_of(type: Attribute) -> str:
    if not isinstance(type, TensorType) or min(type.get_shape(), default=0) < 0:
        raise unsupported(f"{type}; each value must be a tensor of static sizes")
    element = type.element_type
    if (text := str(element)).startswith("ui") and f"uint{text[2:]}" in ELEMENTS:
        return f"uint{text[2:]}"
    if not (name := next((name for name, known in ELEMENTS.items() if known == element), None)):
        raise unsupported(f"tensors of {element}")
    return name


def pairs(flat: Sequence[int] | None, count: int) -> list[tuple[int, int]]:
    return list(zip(flat[::2], flat[1::2], strict=True)) if flat else [(0, 0)] * count
