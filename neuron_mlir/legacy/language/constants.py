"""What the host's side of a kernel can ask about dtypes."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from neuron_mlir.arch import COMMON
from neuron_mlir.legacy.dtypes import dtype_of
from neuron_mlir.numerics.casts import float_limits, numpy_dtype
from neuron_mlir.numerics.dtypes import DType

__all__ = ["bfp16", "finfo", "fp32", "sizeinbytes", "static_cast"]

sbuf_min_align, psum_min_align = COMMON.statebuf.min_align, COMMON.psumbuf.min_align
fp32 = SimpleNamespace(min=float_limits(DType.float32).min)
bfp16 = SimpleNamespace(min=-np.inf)  # the bit pattern 0xff80, as documented


def finfo(dtype: Any) -> Any:
    """The limits of a floating-point type, as `numpy.finfo` gives them."""
    return float_limits(dtype_of(dtype))


def sizeinbytes(dtype: Any) -> int:
    """The size of one element."""
    return dtype_of(dtype).size


def static_cast(input_data: Any, dtype: Any) -> Any:
    """A number or an array of the host, rounded to another dtype."""
    return np.asarray(input_data).astype(numpy_dtype(dtype_of(dtype)))[()]
