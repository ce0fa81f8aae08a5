"""PyTorch's tensors as arguments and results. Whoever passes one has imported torch; we do not."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.arrays import Array, dtype_of
from neuron_mlir.numerics.casts import numpy_dtype
from neuron_mlir.numerics.dtypes import DType


class _FromTorch(np.ndarray[Any, Any]):
    """An array on the memory of a tensor, so that writing one updates the other."""


def as_array(value: Any, name: str) -> Any:
    """A tensor as an array, and anything else as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    if value.device.type != "cpu" or value.layout is not torch.strided:
        found = f"a {value.layout} tensor on {value.device}"
        raise Error(f"argument {name!r} is {found}; pass a dense one on the CPU", "bad-argument")
    try:
        dtype = dtype_of(value.dtype)
    except Error as error:
        raise Error(f"argument {name!r}: {error.message}", error.code) from None
    # NumPy's own types are all that torch converts, so the bits cross as integers.
    integers = value.detach().resolve_neg().view(getattr(torch, f"int{8 * dtype.size}"))
    array = integers.numpy().view(numpy_dtype(dtype)).view(_FromTorch)
    steps = zip(array.shape, array.strides, strict=True)
    array.flags.writeable = all(size == 1 or stride for size, stride in steps)  # not if expanded
    return array


def like_arguments(results: Sequence[Array], arguments: Iterable[object]) -> Sequence[object]:
    """The results as tensors, if any argument was one."""
    if any(isinstance(argument, _FromTorch) for argument in arguments):
        return list(map(_as_tensor, results))
    return results


def _as_tensor(array: Array) -> object:
    torch, dtype = sys.modules["torch"], dtype_of(array.dtype)
    if not hasattr(torch, dtype):  # take the nearest type that holds every finite value
        dtype = DType.float8_e4m3fn if dtype is DType.float8_e4m3 else DType.float32
        array = array.astype(np.float32).astype(numpy_dtype(dtype))
    return torch.from_numpy(array.view(f"i{dtype.size}")).view(getattr(torch, dtype))
