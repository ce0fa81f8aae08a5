"""The arrays of PyTorch and JAX as arguments and results. The caller imports those; we do not."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.arrays import HOST_TYPES, Array, dtype_of
from neuron_mlir.numerics.casts import numpy_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.sources import Stack


class _FromTorch(np.ndarray[Any, Any]):
    """An array on the memory of a tensor, so that writing one updates the other.

    Of a tensor on an XLA device, it is a copy.
    """

    tensor: Any


class _FromJax(np.ndarray[Any, Any]):
    """A read-only array with the values of one of JAX's."""


def _blank(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    return np.broadcast_to(np.zeros((), dtype), shape)


def as_blank(value: Any, name: str) -> Any:
    """Whatever has a shape and a dtype, with data or not, as an array that takes no memory."""
    jax, torch = sys.modules.get("jax"), sys.modules.get("torch")
    if isinstance(value, np.ndarray) or (
        jax and isinstance(value, jax.Array | jax.ShapeDtypeStruct)
    ):
        return _blank(value.shape, value.dtype)
    if torch and isinstance(value, torch.Tensor):
        return _blank(value.shape, _numpy_dtype(value, name))
    return value


def _numpy_dtype(tensor: Any, name: str) -> np.dtype[Any]:
    if (kind := str(tensor.dtype).removeprefix("torch.")) in HOST_TYPES:
        return np.dtype(kind)
    try:
        return numpy_dtype(dtype_of(tensor.dtype))
    except Error as error:
        raise Error(f"argument {name!r}: {error.message}", error.code) from None


def as_array(value: Any, name: str) -> Any:
    """A tensor as an array, and anything else as it is."""
    if (jax := sys.modules.get("jax")) and isinstance(value, jax.Array):
        if isinstance(value, jax.core.Tracer):
            message = f"argument {name!r} is being traced by JAX, and so has no values"
            raise Error(f"{message}; call the kernel itself, not its Program", "bad-argument")
        return np.asarray(value).view(_FromJax)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    if value.device.type not in ("cpu", "xla") or value.layout is not torch.strided:
        found = f"a {value.layout} tensor on {value.device}"
        raise Error(f"argument {name!r} is {found}; pass a dense one on the CPU", "bad-argument")
    kind = _numpy_dtype(value, name)
    try:  # NumPy's own types are all that torch converts, so the bits cross as integers
        here = value.detach().cpu().resolve_neg()
        bits = here.view(getattr(torch, f"int{8 * kind.itemsize}")).numpy()
    except RuntimeError:
        message = f"argument {name!r} has no plain values, as under torch.func or torch.export"
        raise Error(f"{message}; pass an ordinary tensor", "bad-argument") from None
    array = bits.view(kind).view(_FromTorch)
    array.tensor = value
    array.flags.writeable = not value.is_neg()  # resolving that made a copy
    return array


def tracks_gradient(argument: Array) -> bool:
    """Whether autograd would record an operation on it, in either mode."""
    if not isinstance(argument, _FromTorch):
        return False
    torch, tensor = sys.modules["torch"], argument.tensor
    has_tangent = torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    return has_tangent or bool(tensor.requires_grad and torch.is_grad_enabled())


def note_write(argument: Array, name: str, where: Stack) -> None:
    """Make a backward pass fail if it would take the tensor to be what it was before."""
    if not isinstance(argument, _FromTorch):
        return
    torch, tensor = sys.modules["torch"], argument.tensor
    if tensor.device.type == "xla":
        tensor.detach().copy_(as_tensor(np.asarray(argument)))
    if tensor.is_inference():
        return
    torch.autograd.graph.increment_version(tensor)

    def refuse(gradient: object) -> None:
        message = f"a gradient has reached {name!r}, which this kernel overwrote"
        raise Error(f"{message}; call it within a torch.autograd.Function", "bad-argument", where)

    whole = tensor if tensor._base is None else tensor._base
    if torch.is_grad_enabled() and not whole.is_leaf:
        whole[None][:0].zero_()  # a step of history that changes nothing, and earlier uses bypass
        whole.register_hook(refuse)


def like_arguments(results: Sequence[Array], arguments: Sequence[object]) -> Sequence[object]:
    """The results as a framework's arrays, if any argument was one."""
    if devices := [each.tensor.device for each in arguments if isinstance(each, _FromTorch)]:
        device = next((each for each in devices if each.type == "xla"), devices[0])
        return [as_tensor(result).to(device) for result in results]
    if any(isinstance(each, _FromJax) for each in arguments):
        return list(map(sys.modules["jax"].numpy.asarray, results))
    return results


def as_tensor(array: Array) -> Any:
    torch = sys.modules["torch"]
    if torch.is_tensor(array):
        return array
    if array.dtype.name in HOST_TYPES:
        return torch.from_numpy(array)
    dtype = dtype_of(array.dtype)
    if not hasattr(torch, dtype):  # take the nearest type that holds every finite value
        dtype = DType.float8_e4m3fn if dtype is DType.float8_e4m3 else DType.float32
        array = array.astype(np.float32).astype(numpy_dtype(dtype))
    return torch.from_numpy(array.view(f"i{dtype.size}")).view(getattr(torch, dtype))


def is_exporting() -> bool:
    compiler = sys.modules.get("torch.compiler")
    return bool(compiler and compiler.is_exporting())


def optional(name: str) -> Any:
    """The framework, for what cannot do without it."""
    if name not in sys.modules and not find_spec(name):
        raise Error(
            f"this needs {name}; install it with `pip install neuron-mlir[{name}]`", "usage"
        )
    return import_module(name)
