"""Running a kernel of `nki` ops."""

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp

from neuron_mlir.arch import Arch
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron.kernels import hbm_buffers, interface_of
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.machine import Hbm
from neuron_mlir.reference.semantics import MEANINGS
from neuron_mlir.reference.state import State


class Reference:
    """A kernel that has passed `verify-target`, ready to run."""

    def __init__(self, kernel: FuncOp, arch: Arch) -> None:
        self._arch = arch
        self._ops: list[nki.NkiOp] = []
        for op in kernel.body.block.ops:
            if isinstance(op, nki.NkiOp):
                self._ops.append(op)
            elif op.dialect_name() != "neuron" and not isinstance(op, ReturnOp):
                message = f"the reference executor runs nki ops, and this is {op.name}"
                raise error_at(op, message, "wrong-level")
        buffers = hbm_buffers(kernel)
        self._ids = {buffer: id for id, buffer in enumerate(buffers, 1)}
        self.interface = interface_of(kernel, buffers)

    def run(self, hbm: Hbm) -> None:
        state = State(self._arch, {buffer: hbm.variables[id] for buffer, id in self._ids.items()})
        last_use = {buffer: op for op in self._ops for buffer in op.operands}
        with np.errstate(all="ignore"):  # kernels compute on unwritten data and discard it
            for op in self._ops:
                refs = dict(op.refs())
                try:
                    MEANINGS[type(op)](op, refs, state)
                except Error as error:
                    raise error.at(stack_of(op)) from None
                if (written := self._ids.get(refs["dst"].buffer)) is not None:
                    hbm.written.add(written)
                for buffer in op.operands:
                    if last_use[buffer] is op:
                        state.release(buffer)
