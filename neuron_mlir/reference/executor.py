"""Running a kernel of `nki` ops."""

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp

from neuron_mlir.arch import Arch
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import OffsetOp, placement
from neuron_mlir.dialects.neuron.kernels import hbm_buffers, interface_of
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.machine import Hbm
from neuron_mlir.reference.semantics import MEANINGS
from neuron_mlir.reference.state import State
from neuron_mlir.reference.unrounded import UnroundedHbm, UnroundedState


class Reference:
    """A kernel that has passed the checks of the `nki` level, ready to run."""

    def __init__(self, kernel: FuncOp, arch: Arch) -> None:
        self._arch = arch
        self._ops: list[nki.NkiOp | OffsetOp] = []
        for op in kernel.body.block.ops:
            if isinstance(op, nki.NkiOp | OffsetOp):
                self._ops.append(op)
            elif op.dialect_name() != "neuron" and not isinstance(op, ReturnOp):
                message = f"the reference executor runs nki ops, and this is {op.name}"
                raise error_at(op, message, "wrong-level")
        buffers = hbm_buffers(kernel)
        self._ids = {buffer: id for id, buffer in enumerate(buffers, 1)}
        self.interface = interface_of(kernel, buffers)

    def run(self, hbm: Hbm) -> None:
        memories = {buffer: hbm.variables[id] for buffer, id in self._ids.items()}
        state = State(self._arch, memories)
        if isinstance(hbm, UnroundedHbm):
            state = UnroundedState(self._arch, memories, hbm.planes)
        accesses = {op: op.accesses() for op in self._ops if isinstance(op, nki.NkiOp)}
        last_use = {ref.buffer: op for op, touched in accesses.items() for ref, _ in touched}
        with np.errstate(all="ignore"):  # kernels compute on unwritten data and discard it
            for op in self._ops:
                try:
                    execute(op, state)
                except Error as error:
                    raise error.at(stack_of(op)) from None
                for ref, writes in accesses[op] if isinstance(op, nki.NkiOp) else ():
                    if writes and ref.buffer in self._ids:
                        hbm.written.add(self._ids[ref.buffer])
                    if last_use[ref.buffer] is op:
                        state.release(ref.buffer)


def execute(op: nki.NkiOp | OffsetOp, state: State) -> None:
    if isinstance(op, OffsetOp):
        state.take_offset(op)
    else:
        state.index_group = placement.index_group(op, state.arch)
        MEANINGS[type(op)](op, dict(op.refs()), state)
