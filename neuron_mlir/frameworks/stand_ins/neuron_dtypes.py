"""`neuron_dtypes`: NumPy types for the chip's dtypes, and conversions between them."""

from typing import Any

import ml_dtypes
import numpy as np

from neuron_mlir.diagnostics import Error, caller
from neuron_mlir.frameworks.stand_ins import only
from neuron_mlir.numerics.arrays import Array, dtype_of
from neuron_mlir.numerics.casts import from_float, numpy_dtype
from neuron_mlir.numerics.dtypes import DType, Kind

_LANES = 4
_NAMED = ("bfloat16", "float8_e3m4", "float8_e4m3", "float8_e4m3fn", "float8_e5m2")


def _carrier(dtype: DType) -> np.dtype[Any]:
    """A record of one field tells a packed type from the integer that holds it."""
    plain = numpy_dtype(dtype)
    return np.dtype([(dtype.value, plain)]) if dtype.kind is Kind.PACKED else plain


_TYPES = {t.value: _carrier(t) for t in DType if t.kind is Kind.PACKED or t in _NAMED}
globals().update(_TYPES)

__all__ = ["finfo", "is_float_type", "sizeinbytes", "static_cast"]
__all__ += list(_TYPES)


def _ours(spec: Any) -> DType | None:
    """None for a type that only the host has."""
    try:
        return dtype_of(spec)
    except Error:
        return None


def _lane_of(packed: DType) -> np.dtype[Any]:
    lane: np.dtype[Any] = np.dtype(getattr(ml_dtypes, packed.removesuffix("_x4")))
    return lane


def finfo(dtype: Any) -> Any:
    if ours := _ours(dtype):
        dtype = _lane_of(ours) if ours.kind is Kind.PACKED else numpy_dtype(ours)
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def sizeinbytes(dtype: Any) -> int:
    return ours.size if (ours := _ours(dtype)) else int(np.dtype(dtype).itemsize)


def is_float_type(dtype: Any) -> bool:
    return not ours.is_integer if (ours := _ours(dtype)) else np.dtype(dtype).kind == "f"


def static_cast(input_data: Any, dtype: Any) -> Any:
    """A packed type takes four neighbours along the last axis into one element, lowest first."""
    array, wanted = np.asarray(input_data), _ours(dtype)
    if (given := _ours(array.dtype)) and given.kind is Kind.PACKED:
        array = _unpacked(array, given)
    if wanted and wanted.kind is Kind.PACKED:
        return _packed(array, wanted)
    if wanted is DType.tfloat32:
        return from_float(array.astype(np.float32), wanted).view(np.float32)
    return array.astype(numpy_dtype(wanted) if wanted else dtype)[()]


def _shifts(dtype: DType) -> Array:
    return np.array(range(0, 8 * dtype.size, 8 * dtype.size // _LANES), numpy_dtype(dtype))


def _unpacked(array: Array, dtype: DType) -> Array:
    words, shifts = array.view(numpy_dtype(dtype))[..., None], _shifts(dtype)
    lanes = ((words >> shifts) % (1 << int(shifts[1]))).astype(np.uint8)
    return np.asarray(lanes.view(_lane_of(dtype)).reshape(*array.shape[:-1], -1), np.float32)


def _packed(array: Array, dtype: DType) -> Array:
    if not array.ndim or array.shape[-1] % _LANES:
        message = (
            f"{dtype} packs the last axis in fours, which the shape {array.shape} does not allow"
        )
        raise Error(message, "bad-shape", caller())
    lanes = array.astype(np.float32).astype(_lane_of(dtype)).view(np.uint8)
    fours = lanes.astype(numpy_dtype(dtype)).reshape(*array.shape[:-1], -1, _LANES)
    return np.asarray(np.bitwise_or.reduce(fours << _shifts(dtype), axis=-1)).view(_carrier(dtype))


__getattr__ = only("neuron_dtypes", __all__)
