"""Calls as NKI 0.2 and 0.3 wrote them, turned into today's with a warning."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from neuron_mlir.nki.isa.booleans import is_boolean, keeping_booleans
from neuron_mlir.nki.isa.constants import dge_mode, oob_mode
from neuron_mlir.nki.isa.movement import dma_compute
from neuron_mlir.portability import MIGRATION_GUIDE, RELEASE_NOTES, Restriction
from neuron_mlir.tracing.operands import Operator, tensor
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, active_trace, nameable

Call = Callable[..., Any]

_KEYWORDS: dict[type, str] = {oob_mode: "oob_mode", dge_mode: "dge_mode", Operator: "dst_rmw_op"}


def _warn(problem: str, instead: str, source: str = MIGRATION_GUIDE) -> None:
    active_trace().warn_of(Restriction(problem, source, instead))


def _dma_copy(dma_copy: Call, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = _by_name(dma_copy, args, kwargs)
    if removed := sorted(kwargs.keys() & {"dst_rmw_op", "unique_indices"}):
        _warn(f"NKI 0.3 removed {removed[0]} from dma_copy", "to add, use nisa.dma_compute")
    is_unique = kwargs.pop("unique_indices", True)
    if (operator := kwargs.pop("dst_rmw_op", None)) is None:
        return dma_copy(*args, **kwargs)
    given = dict(zip(("dst", "src"), args, strict=False)) | kwargs
    dst, src = (tensor(given.get(role), role) for role in ("dst", "src"))
    add = keeping_booleans(dma_compute)
    return add(dst, [dst, src], operator, None, is_unique, given.get("oob_mode"))


def _dma_transpose(dma_transpose: Call, /, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = _by_name(dma_transpose, args, kwargs)
    return dma_transpose(*args, **kwargs)


def _by_name(
    function: Call, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """These arguments have changed places between versions, but their types tell them apart."""
    if len(args) <= 2:
        return args, kwargs
    first = next((i for i, arg in enumerate(args) if type(arg) in _KEYWORDS), len(args))
    if any(arg is not None and type(arg) not in _KEYWORDS for arg in args[first:]):
        return args, kwargs  # today's order, with more after them
    named = {_KEYWORDS[type(arg)]: arg for arg in args[first:] if arg is not None}
    today = dict(zip(inspect.signature(function).parameters, args, strict=False))
    if moved := [name for name, arg in named.items() if today.get(name) is not arg]:
        _warn(f"{moved[0]} no longer has this position", "pass it by keyword", RELEASE_NOTES)
    return args[:first], named | kwargs


def _dma_compute(dma_compute: Call, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) > 2 and isinstance(args[2], list | tuple):
        _warn("NKI 0.3 put reduce_op before scales", "pass both by keyword")
    return dma_compute(*args, **kwargs)


def _affine_select(affine_select: Call, /, *args: Any, **kwargs: Any) -> Any:
    """NKI 0.2 had the offset third; that order is told by where the tile stands."""
    is_number_fourth = len(args) > 3 and not isinstance(args[3], NkiTensor)
    is_third_taken = len(args) > 2 and "channel_multiplier" in kwargs
    if "offset" not in kwargs and (is_number_fourth or is_third_taken):
        _warn("NKI 0.3 moved offset from the third position", "write offset= at the end")
        return affine_select(*args[:2], *args[3:], **kwargs | {"offset": args[2]})
    return affine_select(*args, **kwargs)


def _register_move(register_move: Call, /, *args: Any, **kwargs: Any) -> Any:
    if "imm" in kwargs:
        _warn("NKI 0.3 renamed imm", "write src=nisa.register_alloc(value)")
    return register_move(*args, **{"src" if k == "imm" else k: v for k, v in kwargs.items()})


def _memset(memset: Call, /, *args: Any, **kwargs: Any) -> Any:
    instruction = memset(*args, **kwargs)
    given = dict(zip(("dst", "value"), args, strict=False)) | kwargs
    is_float = isinstance(given["value"], float) and given["value"] != 0  # nki-library passes 0.0
    if (dtype := given["dst"].dtype).is_integer and is_float:
        _warn(f"since NKI 0.3, a float cannot fill a tile of {dtype}", "pass an int")
    return instruction


_ADAPTERS: dict[str, Call] = {
    "affine_select": _affine_select,
    "dma_compute": _dma_compute,
    "dma_copy": _dma_copy,
    "dma_transpose": _dma_transpose,
    "memset": _memset,
    "register_move": _register_move,
}


def accepting_older_calls(members: dict[str, Any]) -> dict[str, Call]:
    """The instructions among the members of a module, each taking its older forms too."""
    return {
        name: nameable(_adapted(member))
        for name, member in members.items()
        if inspect.isfunction(member) and member.__annotations__.get("return") is NkiInstruction
    }


def _adapted(function: Call) -> Call:
    name, on_booleans = function.__name__, keeping_booleans(function)
    adapter = _ADAPTERS.get(name)

    @functools.wraps(function)
    def call(*args: Any, dtype: Any = None, **kwargs: Any) -> Any:
        """The dtype of an instruction's destination overrules `dtype`."""
        if dtype is not None and name != "scalar_tensor_tensor":  # nki-library passes it one
            problem = "NKI 0.2 removed dtype from the instructions, so it has no effect"
            _warn(problem, "allocate dst with that dtype", RELEASE_NOTES)
        today = on_booleans if any(map(is_boolean, (*args, *kwargs.values()))) else function
        return adapter(today, *args, **kwargs) if adapter else today(*args, **kwargs)

    call.__module__ = str(__package__)  # where pickle must look for it
    return call


def as_removed(name: str, tensor_copy: Call) -> Call:
    """One of the names under which `tensor_copy` took a dynamic offset."""

    @functools.wraps(tensor_copy)
    def call(*args: Any, **kwargs: Any) -> Any:
        _warn(f"NKI 0.4 removed {name}", "use nisa.tensor_copy on a view with a scalar_offset")
        return tensor_copy(*args, **kwargs)

    call.__qualname__ = name
    return call
