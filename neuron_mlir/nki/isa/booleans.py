"""Keeping `bool_` tensors at 0 or 1. The chip knows them only as bytes, and would store any."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeGuard

from neuron_mlir.diagnostics import Error
from neuron_mlir.nki.isa.compute import tensor_scalar, tensor_tensor
from neuron_mlir.nki.isa.movement import dma_copy
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.memory import MemoryRegion, is_hbm, is_psum
from neuron_mlir.tracing.operands import Operator, number, tensor
from neuron_mlir.tracing.pieces import by_tile
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction

Call = Callable[..., Any]
Arguments = dict[str, Any]

TESTS = (
    *("equal", "not_equal", "greater", "greater_equal", "less", "less_equal"),
    *("logical_and", "logical_or", "logical_xor"),
)
"""The operators that give 0 or 1."""

_ELEMENTWISE = ("tensor_tensor", "tensor_scalar", "scalar_tensor_tensor")
_COPIES = ("memset", "tensor_copy", "tensor_copy_predicated")
_BYTE_WRITERS = (
    *("dma_transpose", "nc_transpose", "nc_stream_shuffle", "nc_n_gather", "local_gather"),
    *("sendrecv", "register_store", "rng", "dropout", "nc_match_replace8"),
)
"""These do not convert, so a byte that they write is zero only if its value was."""


def keeping_booleans(instruction: Call) -> Call:
    """The instruction, made to store 1 in a `bool_` tensor for any value but 0."""
    signature = inspect.signature(instruction)

    @functools.wraps(instruction)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            given = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError:  # the call itself reports it in the words that `misuse` knows
            return instruction(*args, **kwargs)
        return _write(instruction, given)

    return call


def narrowed(x: NkiTensor) -> NkiTensor:
    """A tile that is zero where `x` is, and that float32 holds exactly."""
    if not (x.dtype.is_integer and x.dtype.size == DType.int32.size):
        return x
    low, folded = NkiTensor(x.shape, x.dtype), NkiTensor(x.shape, x.dtype)
    tensor_scalar(low, x, Operator(AluOp.bitwise_and), 0xFFFF)
    tensor_scalar(folded, x, Operator(AluOp.right_shift), 16)
    tensor_tensor(folded, folded, low, Operator(AluOp.bitwise_or))
    return folded


def is_boolean(value: object) -> TypeGuard[NkiTensor]:
    return isinstance(value, NkiTensor) and value.dtype is DType.bool_


def _write(instruction: Call, given: Arguments) -> Any:
    name = instruction.__name__
    if is_boolean(total := given.get("reduce_res")):
        _write(instruction, given | {"reduce_res": (sums := NkiTensor(total.shape, DType.float32))})
        return _test(total, sums)
    if not is_boolean(dst := given.get("dst")) or is_psum(dst.buffer):
        return instruction(**given)
    if name in ("dma_copy", "dma_compute"):
        return _transfer(instruction, given)
    source = next((given[role] for role in ("src", "data") if role in given), None)
    operators = [given[role] for role in ("op", "op0", "op1") if given.get(role) is not None]
    names = [getattr(operator, "name", "") for operator in operators]
    if is_hbm(dst.buffer) or (name in _ELEMENTWISE and names[-1:] and names[-1] in TESTS):
        return instruction(**given)
    if name in _COPIES:
        role = "value" if name == "memset" else "src"
        return instruction(**given | {role: _as_boolean(given[role], role)})
    if name == "tensor_scalar" and names[:1] == [AluOp.invert] and is_boolean(source):
        given |= {"op0": Operator(AluOp.bitwise_xor), "operand0": 1}
    if name in _BYTE_WRITERS or any(AluOp[n].is_bitvec for n in names if n in AluOp.__members__):
        written = instruction(**given)
        return written if is_boolean(source) and not operators else _test(dst, dst)
    instruction(**given | {"dst": (values := NkiTensor(dst.shape, DType.float32))})
    return _test(dst, values)


def _transfer(instruction: Call, given: Arguments) -> Any:
    """No DMA can compare, so the values stop over where an engine can."""
    dst, src = given["dst"], given.get("src")
    if is_boolean(src):
        return instruction(**given)
    if dst.is_indirect():
        if src is None:
            message = "a DMA cannot add into bool_ through a dynamic offset or an index"
            raise Error(f"{message}; add into an integer tensor, and compare that", "bad-dtype")
        dma_copy(values := _beside(tensor(src, "src"), src.dtype), src)
        return instruction(**given | {"src": _as_boolean(values, "src")})
    values = _beside(dst, DType.float32 if src is None else tensor(src, "src").dtype)
    if src is not None and src.is_indirect():  # it may skip elements
        dma_copy(values, dst)
    instruction(**given | {"dst": values})
    return dma_copy(dst, _as_boolean(values, "src"))


def _beside(x: NkiTensor, dtype: DType) -> NkiTensor:
    region = MemoryRegion.private_hbm if is_hbm(x.buffer) else MemoryRegion.sbuf
    return NkiTensor(x.shape, dtype, region)


def _as_boolean(value: Any, role: str) -> Any:
    """A constant, a tile or a dense tensor in HBM."""
    if not isinstance(value, NkiTensor):
        return int(number(value, role) != 0)
    if is_boolean(value):
        return value
    result = _beside(value, DType.bool_)
    if not is_hbm(value.buffer):
        _test(result, value)
        return result
    for dst, src in zip(by_tile(result), by_tile(value), strict=True):
        dma_copy(tile := NkiTensor(src.shape, src.dtype), src)
        dma_copy(dst, _as_boolean(tile, role))
    return result


def _test(dst: NkiTensor, values: NkiTensor) -> NkiInstruction:
    return tensor_scalar(dst, narrowed(values), Operator(AluOp.not_equal), 0)
