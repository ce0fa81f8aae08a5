"""`nki.typing`: annotations for kernel arguments. They have no effect."""

from contextlib import suppress
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.casts import numpy_dtype

__all__ = ["mutable_tensor", "tensor"]


class tensor:
    """`x: tensor` or `x: tensor[128, 512]`. `tensor[[128, 512], dtype]` is an array of zeros."""

    def __class_getitem__(cls, key: Any) -> Any:
        if isinstance(key, tuple) and len(key) == 2 and isinstance(key[0], list | tuple):
            with suppress(Error, TypeError, ValueError):  # then it is only an annotation
                return np.zeros(key[0], numpy_dtype(dtype_of(key[1])))
        return cls


class mutable_tensor(tensor):
    """An argument that the kernel writes."""
