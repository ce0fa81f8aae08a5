"""Calls as NKI 0.2 and 0.3 wrote them, turned into today's."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from neuron_mlir.nki.isa.constants import dge_mode, oob_mode
from neuron_mlir.nki.isa.movement import dma_compute, dma_copy, dma_transpose
from neuron_mlir.nki.isa.registers import register_move
from neuron_mlir.nki.isa.selection import affine_select
from neuron_mlir.nki.operands import Operator, tensor
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.nki.tracing import NkiInstruction

Call = Callable[..., Any]

_KEYWORDS: dict[type, str] = {oob_mode: "oob_mode", dge_mode: "dge_mode", Operator: "dst_rmw_op"}


def _dma_copy(*args: Any, **kwargs: Any) -> NkiInstruction:
    args, kwargs = _by_name(args, kwargs)
    is_unique = kwargs.pop("unique_indices", True)
    if (operator := kwargs.pop("dst_rmw_op", None)) is None:
        return dma_copy(*args, **kwargs)
    given = dict(zip(("dst", "src"), args, strict=False)) | kwargs
    dst, src = (tensor(given.get(role), role) for role in ("dst", "src"))
    return dma_compute(dst, [dst, src], operator, None, is_unique, given.get("oob_mode"))


def _dma_transpose(*args: Any, **kwargs: Any) -> NkiInstruction:
    args, kwargs = _by_name(args, kwargs)
    return dma_transpose(*args, **kwargs)


def _by_name(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], Any]:
    """These arguments have changed places between versions, but their types tell them apart."""
    if len(args) <= 2:
        return args, kwargs
    first = next((i for i, arg in enumerate(args) if type(arg) in _KEYWORDS), len(args))
    if any(arg is not None and type(arg) not in _KEYWORDS for arg in args[first:]):
        return args, kwargs  # today's order, with more after them
    return args[:first], {_KEYWORDS[type(a)]: a for a in args[first:] if a is not None} | kwargs


def _affine_select(*args: Any, **kwargs: Any) -> NkiInstruction:
    """NKI 0.2 had the offset third; that order is told by where the tile stands."""
    is_number_fourth = len(args) > 3 and not isinstance(args[3], NkiTensor)
    is_third_taken = len(args) > 2 and "channel_multiplier" in kwargs
    if "offset" not in kwargs and (is_number_fourth or is_third_taken):
        return affine_select(*args[:2], *args[3:], **kwargs | {"offset": args[2]})
    return affine_select(*args, **kwargs)


def _register_move(*args: Any, **kwargs: Any) -> NkiInstruction:
    return register_move(*args, **{"src" if k == "imm" else k: v for k, v in kwargs.items()})


_ADAPTERS: dict[Call, Call] = {
    affine_select: _affine_select,
    dma_copy: _dma_copy,
    dma_transpose: _dma_transpose,
    register_move: _register_move,
}


def accepting_older_calls(members: dict[str, Any]) -> dict[str, Call]:
    """The instructions among the members of a module, each taking its older forms too."""
    return {
        name: _adapted(member)
        for name, member in members.items()
        if inspect.isfunction(member) and member.__annotations__.get("return") is NkiInstruction
    }


def _adapted(function: Call) -> Call:
    adapter = _ADAPTERS.get(function, function)

    @functools.wraps(function)
    def call(*args: Any, dtype: Any = None, **kwargs: Any) -> Any:
        """The dtype of an instruction's destination overrules `dtype`."""
        return adapter(*args, **kwargs)

    return call
