"""Warnings about values that NumPy handles and the chip does not."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.casts import Bits, Floats, integer_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.wire.opcode import Decoded

Finding = tuple[str, str]
"""A message and its code."""

_EXACT_INTEGERS = 2.0**24
_INEXACT = (np.add, np.subtract, np.multiply, np.square)
_ADVICE = (
    "only integers up to 2**24 are safe. Use a bitwise operator, or tensor_tensor on two tiles of "
    "32-bit integers in SBUF"
)
_MOST_LISTED = 6


def activation_range(function: Activation, inputs: Floats) -> Finding | None:
    """Zero, infinities and NaN are special cases that the chip knows."""
    assert function.accurate_range
    (low, high), sizes = function.accurate_range, np.abs(inputs)
    outside = inputs[((sizes < low) & (sizes > 0)) | ((sizes > high) & (sizes < np.inf))]
    if not outside.size:
        return None
    found = outside[np.abs(np.log(np.abs(outside))).argmax()]
    message = (
        f"{function} gets {found:.6g}, but the Scalar engine computes it only for magnitudes from "
        f"{low:.6g} to {high:.6g}; bring the input into that range first"
    )
    return message, "activation-range"


def rounded_integer(bits: Bits, dtype: DType, values: Floats) -> Finding | None:
    if np.abs(values).max() < _EXACT_INTEGERS:
        return None
    integers = bits.view(integer_dtype(dtype))
    if not (is_rounded := integers != values.astype(np.float64)).any():
        return None
    message = (
        f"the {dtype} value {integers[is_rounded][0]} passes through float32 and becomes "
        f"{values[is_rounded][0]:.0f}; {_ADVICE}"
    )
    return message, "rounded-integer"


class Integers(np.ndarray[Any, Any]):
    """Integers held in float32, which notice when a sum or a product of theirs is rounded."""

    __array_priority__ = 1.0  # so that `np.concatenate` keeps the class
    report: ClassVar[Callable[[Finding], None]]

    @classmethod
    def reporting_to(cls, report: Callable[[Finding], None]) -> type["Integers"]:
        return type(cls.__name__, (cls,), {"report": staticmethod(report)})

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        function, outs = getattr(ufunc, method), options.pop("out", ())
        plain = [np.asarray(x) if isinstance(x, Integers) else x for x in inputs]
        result = function(*plain, **options)
        is_single = isinstance(result, np.ndarray) and result.dtype == np.float32
        may_round = is_single and ufunc in _INEXACT
        if may_round and (method != "__call__" or not np.abs(result).max() < _EXACT_INTEGERS):
            exact = function(*(np.asarray(x, np.float64) for x in plain), **options)
            if finding := _rounded_result(exact, result):
                type(self).report(finding)
        for out in outs:
            np.copyto(out, result, where=options.get("where", True))
            result = out
        return result.view(type(self)) if is_single else result


def _rounded_result(exact: NDArray[np.float64], got: Floats) -> Finding | None:
    if not (is_rounded := (exact != got) & (exact == np.rint(exact)) & np.isfinite(got)).any():
        return None
    message = (
        f"the result {exact[is_rounded][0]:.0f} is computed in float32 and becomes "
        f"{got[is_rounded][0]:.0f}; {_ADVICE}"
    )
    return message, "rounded-integer"


def stray_index(offsets: Bits, missed: NDArray[np.bool_]) -> Finding | None:
    if not missed.any():
        return None
    partition, position = np.argwhere(missed)[0]
    message = (
        f"element {position} of partition {partition} is gathered from index "
        f"{offsets[partition, position].astype(np.int32)}, outside the data; the chip leaves that "
        "undefined, and here it gives 0"
    )
    return message, "stray-index"


def picked_rows(i: Decoded, side: str, indices: Bits, rows: Operand) -> Finding | None:
    """`rows` is one side of an indirect transfer, with the indexed dimension in the middle."""
    assert rows.inside is not None
    is_valid = rows.inside.all(axis=(0, 2))
    if side == "dst":
        values, counts = np.unique(indices[is_valid], return_counts=True)
        if (repeated := values[counts > 1]).size:
            positions = _listed(np.flatnonzero(indices == repeated[0]))
            message = (
                f"indices {positions} of this scatter are all {repeated[0]}; the chip writes them "
                "in no set order, so make them distinct"
            )
            return message, "duplicate-index"
    elif _is_transpose(i) and is_valid.any() and not is_valid.all():
        message = (
            f"this dma_transpose skips indices {_listed(np.flatnonzero(~is_valid))} but not the "
            "others; on the chip that is undefined, so point the unwanted ones at a valid row"
        )
        return message, "mixed-skips"
    return None


def _is_transpose(i: Decoded) -> bool:
    """Each gathered row goes down the partitions, so the next one lies an element further on."""
    return bool(i.dst_step_elem[0] < i.dst_step_elem[1] and i.dst_num_elem[1] > 1)


def _listed(positions: np.ndarray) -> str:
    more = f" and {len(positions) - _MOST_LISTED} more" * (len(positions) > _MOST_LISTED)
    return ", ".join(map(str, positions[:_MOST_LISTED])) + more
