"""Warnings about values that NumPy handles and the chip does not."""

import numpy as np

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.casts import Bits, Floats, integer_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.wire.codec import Instruction

Finding = tuple[str, str]
"""A message and its code."""

_EXACT_INTEGERS = 2.0**24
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
        f"{values[is_rounded][0]:.0f}; only integers up to 2**24 are safe. Use a bitwise "
        "operator, or tensor_tensor on the GpSimd engine"
    )
    return message, "rounded-integer"


def picked_rows(i: Instruction, side: str, indices: Bits, rows: Operand) -> Finding | None:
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


def _is_transpose(i: Instruction) -> bool:
    """Each gathered row goes down the partitions, so the next one lies an element further on."""
    return bool(i.dst_step_elem[0] < i.dst_step_elem[1] and i.dst_num_elem[1] > 1)


def _listed(positions: np.ndarray) -> str:
    more = f" and {len(positions) - _MOST_LISTED} more" * (len(positions) > _MOST_LISTED)
    return ", ".join(map(str, positions[:_MOST_LISTED])) + more
