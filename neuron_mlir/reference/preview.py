"""Running a kernel that is still being traced, to show its values."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, SSAValue

from neuron_mlir.arch import Arch
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.cores import Meeting
from neuron_mlir.dialects.neuron import LoopOp, Ref
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.ops import initial_bits
from neuron_mlir.machine.hbm import bytes_of
from neuron_mlir.numerics.arrays import Array, as_dtype, dtype_of, to_host
from neuron_mlir.reference import unrounded
from neuron_mlir.reference.executor import run_ops, tile_ends
from neuron_mlir.reference.state import State

_SWEEP_INTERVAL = 2000  # ops; finding the reachable buffers costs as much as running hundreds


class Unknown(Exception):
    """Why a value cannot be shown."""


class Preview:
    """Each op of a growing block runs once, when a value after it is first asked for."""

    def __init__(
        self,
        arch: Arch,
        block: Block,
        arguments: Sequence[Array],
        reachable: Callable[[], set[SSAValue]],
    ) -> None:
        """`reachable` gives the buffers that ops yet to be traced can name."""
        self._block, self._reachable = block, reachable
        self._state = (
            unrounded.UnroundedState(arch, {}, unrounded.Planes())
            if unrounded.is_requested()
            else State(arch, {})
        )
        for value, array in zip(block.args, arguments, strict=True):
            native = as_dtype(array, dtype_of(array.dtype))
            assert native is not None
            self._state.preset(value, bytes_of(native))
        self._last: Operation | None = None
        self._failure: str | None = None
        self._held: set[SSAValue] = set()
        self._unswept = 0

    def values(self, ref: Ref) -> Array:
        self._catch_up()
        operand = self._state.operand(ref)
        return to_host(operand.cells.copy(), operand.dtype).reshape(ref.shape)

    def register(self, register: SSAValue) -> int:
        self._catch_up()
        try:
            return self._state.register(register)
        except Error:
            raise Unknown("nothing has set it") from None

    def _catch_up(self) -> None:
        pending, op = [], self._block.first_op if self._last is None else self._last.next_op
        while op is not None and self._failure is None:
            pending.append(op)
            self._last, op = op, op.next_op
        dying = self._last_uses(pending)
        with np.errstate(all="ignore"):
            for op in pending:
                self._failure = self._failure or self._run(op)
                for buffer in dying.get(op, ()):
                    self._state.release(buffer)
        if self._failure:
            raise Unknown(self._failure)

    def _last_uses(self, pending: list[Operation]) -> dict[Operation, list[SSAValue]]:
        """Now and then, when to drop the buffers that nothing can ask for afterwards."""
        inner = [(each, op) for op in pending for each in op.walk()]
        used = {storage_of(value): op for each, op in inner for value in each.operands}
        self._held.update(value for value in used if isinstance(value.type, MemRefType))
        self._unswept += len(pending)
        dying: dict[Operation, list[SSAValue]] = {}
        if self._unswept >= _SWEEP_INTERVAL:
            # An alias reads its index when an instruction uses it, so that use is the last.
            for each, op in inner:
                if isinstance(each, nki.NkiOp):
                    used.update((storage_of(touch.buffer), op) for touch in each.touches)
            for buffer in (dead := self._held - self._reachable()):
                dying.setdefault(used.get(buffer, pending[0]), []).append(buffer)
            self._held, self._unswept = self._held - dead, 0
        return dying

    def _run(self, op: Operation) -> str | None:
        """Run one op, or say why nothing after it is known."""
        if op.results and (bits := initial_bits(op.results[0])) is not None:
            self._state.preset(op.results[0], bytes_of(bits))
        try:
            ends = tile_ends(op.body.block) if isinstance(op, LoopOp) else {}
            for meeting in run_ops([op], self._state, ends):
                others = "core" if isinstance(meeting, Meeting) else "ranks"
                return f"{_named(meeting)} needs the other {others}"
        except Error as error:
            return f"{_named(op)} fails: {error.message}"
        except Exception:  # the checks that the executor relies on follow the trace
            return f"{_named(op)} is not valid"
        return None


def _named(op: Operation) -> str:
    return " at ".join([op.name, *map(str, stack_of(op)[:1])])
