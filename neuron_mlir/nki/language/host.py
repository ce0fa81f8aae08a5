"""Data that comes with the program, and data that it shows to the host."""

from os import PathLike
from typing import Any

import numpy as np
from xdsl.dialects.builtin import StringAttr

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import AllocOp, Buffer, ConstantOp, IdentityOp, buffer_type
from neuron_mlir.nki import isa
from neuron_mlir.nki.language import restrictions, tiles
from neuron_mlir.numerics.arrays import Array, as_dtype, dtype_of, load_arrays
from neuron_mlir.numerics.casts import numpy_dtype
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.tracing import operands
from neuron_mlir.tracing.memory import MemoryRegion, is_psum
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace
from neuron_mlir.tracing.views import whole_number

__all__ = ["device_print", "shared_constant", "shared_identity_matrix"]


def shared_constant(constant: Any, dtype: Any = None) -> NkiTensor:
    """A tensor in HBM that the program brings with it, from an array or the path of a `.npy`."""
    array = _read(constant) if isinstance(constant, str | PathLike) else constant
    if not isinstance(array, np.ndarray):
        message = "a constant is a NumPy array made while tracing, or the path of a .npy file"
        raise Error(f"{message}, not a {type(array).__name__}", "bad-argument")
    if not array.size:
        raise Error(f"a constant cannot have the empty shape {array.shape}", "bad-shape")
    # A file keeps only the width of a type that NumPy lacks, and one such type has two bytes.
    array = array.view(numpy_dtype(DType.bfloat16)) if array.dtype == "V2" else array
    element, trace = dtype_of(array.dtype if dtype is None else dtype), active_trace()
    if (native := as_dtype(array, element)) is None:
        native = array.astype(numpy_dtype(element))
    for restriction in restrictions.constant(element, has_dtype=dtype is not None):
        trace.warn_of(restriction)
    buffer = Buffer(Memory.HBM, element, array.shape)
    trace.add_outside_loops(op := ConstantOp.of(buffer, native.tobytes(), trace.location()))
    return NkiTensor.over(op.result, MemoryRegion.shared_hbm, "")


def _read(path: str | PathLike[str]) -> Array:
    try:
        array = load_arrays(path).get("")
    except Error as error:
        raise Error(f"{path}: {error.message}", error.code) from None
    if array is None:
        raise Error(f"{path}: a constant comes from a .npy file, not a .npz", "bad-array-file")
    if array.dtype == "V1":
        message = "the file does not say which FP8 type it holds; pass np.load(path).view(dtype)"
        raise Error(f"{path}: {message}", "bad-dtype")
    return array


def shared_identity_matrix(
    n: int, dtype: Any = DType.uint8, dst: NkiTensor | None = None
) -> NkiTensor:
    """The n x n identity, in `dst` or a new SBUF tile. Equal ones load from one constant."""
    shape = (whole_number(n, "n"),) * 2
    tile = NkiTensor(shape, dtype) if dst is None else operands.tensor(dst, "dst")
    if tile.shape != shape:
        raise Error(f"dst must have the shape {shape}, not {tile.shape}", "shape-mismatch")
    if tile.dtype.kind is Kind.PACKED:
        raise Error(f"there is no identity of the packed type {tile.dtype}", "bad-dtype")
    trace, buffer = active_trace(), Buffer(Memory.HBM, tile.dtype, shape)
    if buffer not in trace.identities:
        op = IdentityOp.create(result_types=[buffer_type(buffer)], location=trace.location())
        trace.add_outside_loops(op)
        trace.identities[buffer] = op.result
    isa.dma_copy(tile, NkiTensor.over(trace.identities[buffer], MemoryRegion.shared_hbm, "eye"))
    return tile


@operands.restricted(restrictions.device_print)
def device_print(print_prefix: str, tensor: NkiTensor) -> None:
    """Copy the tensor's present values to HBM, from where the host prints them after the run."""
    if not isinstance(print_prefix, str):
        message = f"print_prefix must be a string, not a {type(print_prefix).__name__}"
        raise Error(message, "bad-argument")
    source = tiles.copy(tensor) if is_psum(operands.tensor(tensor, "tensor").buffer) else tensor
    trace = active_trace()
    alloc = AllocOp.of(Buffer(Memory.HBM, source.dtype, source.shape), trace.location())
    alloc.prefix = StringAttr(print_prefix)
    trace.add_outside_loops(alloc)
    isa.dma_copy(NkiTensor.over(alloc.result, MemoryRegion.private_hbm, "printed"), source)
