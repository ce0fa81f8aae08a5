"""Instructions of the sequencers."""

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Ref, ViewAttr
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.dialects.neuron.instruction import Registers
from neuron_mlir.tracing.operands import ref
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, active_trace, emit
from neuron_mlir.tracing.values import VirtualRegister, assigned_register, register
from neuron_mlir.tracing.views import whole_number

__all__ = ["register_alloc", "register_load", "register_move", "register_store"]


def register_alloc(x: int | VirtualRegister | NkiTensor | None = None) -> VirtualRegister:
    """A new register, which holds `x` if that is given: a number, a register or one element."""
    result = VirtualRegister()
    if isinstance(x, NkiTensor):
        register_load(result, x)
    elif x is not None:
        register_move(result, x)
    return result


def register_move(dst: VirtualRegister, src: int | VirtualRegister) -> NkiInstruction:
    """dst = a constant or another register."""
    target = assigned_register(dst)
    if isinstance(src, VirtualRegister):
        return emit(nki.RegisterMoveOp, registers=Registers([target, src.as_value()]))
    if (number := whole_number(src, "src")).bit_length() >= 64:  # too long even for an attribute
        raise Error(f"{number} does not fit a register", "bad-argument")
    return emit(nki.RegisterMoveOp, registers=Registers([target]), value=integer(number))


def register_load(dst: VirtualRegister, src: NkiTensor) -> NkiInstruction:
    """dst = the one integer that `src` holds, in SBUF or HBM, or the bits of a float."""
    registers = Registers([assigned_register(dst)])
    return emit(nki.RegisterLoadOp, registers=registers, src=_as_integer(src, "src"))


def register_store(dst: NkiTensor, src: VirtualRegister) -> NkiInstruction:
    """The one integer of `dst`, in SBUF or HBM, = src."""
    registers = Registers([register(src, "src")])
    return emit(nki.RegisterStoreOp, registers=registers, dst=_as_integer(dst, "dst"))


def _as_integer(cell: NkiTensor, role: str) -> Ref:
    if not (found := ref(cell, role)).dtype.is_float:
        return found
    message = f"{found.describe(role)} is {found.dtype}, so the register stands for its bits"
    active_trace().warn(f"{message}; convert it with nisa.tensor_copy for its value", "float-bits")
    return Ref(found.buffer, ViewAttr.of(found.pattern.data._replace(dtype=found.dtype.bits)))
