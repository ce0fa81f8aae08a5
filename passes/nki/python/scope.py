"""What the cores of a printed program share: names, arguments, shared buffers and constants."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from math import prod

from xdsl.ir import SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import Buffer, ConstantOp, GetSharedOp, Instruction, buffer_of
from neuron_mlir.dialects.neuron.cores import Cores, shared_name
from neuron_mlir.dialects.neuron.kernels import hbm_buffers, interface_of
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.casts import numpy_dtype
from neuron_mlir.passes.nki.python import text
from neuron_mlir.passes.nki.python.text import INDENT, Code, Names
from neuron_mlir.portability import NO_CONSTANTS

_DIGITS_PER_LINE = 88


class Scope:
    def __init__(self, cores: Cores, names: Names) -> None:
        self.names, self._cores = names, cores
        self.constants: list[str] = []
        """The lines that define arrays, ahead of the kernel."""
        self._tensors: dict[SSAValue, tuple[Code, Buffer]] = {}
        self._shared: dict[int | str | None, tuple[Code, Buffer]] = {}
        variables = interface_of(cores[0], hbm_buffers(cores[0])).variables
        for argument in cores[0].args:
            name = names.fresh(variables[argument.index + 1].name)
            self._shared[argument.index] = name, _as_carried(argument)
        self.parameters = list(self._shared.values())
        for op in (op for core in cores for op in core.walk() if isinstance(op, GetSharedOp)):
            if (symbol := shared_name(op.result)) not in self._shared:
                name = names.fresh(op.result.name_hint or "shared")
                self._shared[symbol] = name, buffer_of(op.result)

    def name(self, buffer: SSAValue, hint: str) -> Code:
        """Name a buffer that one core makes."""
        made = buffer_of(buffer) if buffer not in self._tensors else self._tensors[buffer][1]
        if made.memory is not Memory.HBM and len(made.shape) == 1:  # the vendor wants two
            made = made._replace(shape=(*made.shape, 1))
        self._tensors[buffer] = (name := self.names.fresh(hint)), made
        return name

    def tensor(self, buffer: SSAValue) -> tuple[Code, Buffer]:
        """Its variable, and what that holds in Python."""
        return self._tensors.get(buffer) or self._shared[shared_name(buffer)]

    def shared_allocations(self) -> Iterator[str]:
        for name, (_, dtype, shape) in list(self._shared.values())[len(self.parameters) :]:
            given = text.arguments(shape, dtype=dtype, buffer=Code("nl.shared_hbm"), name=str(name))
            yield from text.wrapped(f"{name} = nl.ndarray", given, INDENT)

    def constant(self, buffer: SSAValue) -> Code:
        """Define the array that a constant or an identity starts as."""
        array, carried = self.names.fresh("DATA"), _as_carried(buffer)
        if isinstance(buffer.owner, ConstantOp) and carried.dtype in NO_CONSTANTS:
            carried = carried._replace(dtype=carried.dtype.bits)
        self._tensors[buffer] = array, carried
        carrier = numpy_dtype(carried.dtype)
        dtype = f"{'np' if carrier.type.__module__ == 'numpy' else 'ml_dtypes'}.{carrier.name}"
        if not isinstance(buffer.owner, ConstantOp):
            self.constants.append(f"{array} = np.eye({carried.shape[0]}).astype({dtype})")
            return array
        digits, inner = buffer.owner.contents.hex(), 2 * INDENT
        repeat = f".repeat({prod(carried.shape)})" if buffer.owner.splat else ""
        starts = range(0, len(digits), _DIGITS_PER_LINE)
        self.constants += [
            f"{array} = np.frombuffer(",
            f"{INDENT}bytes.fromhex(",
            *(f'{inner}"{digits[start : start + _DIGITS_PER_LINE]}"' for start in starts),
            f"{INDENT}),",
            f"{INDENT}{dtype},",
            f"){repeat}.reshape({carried.shape})",
        ]
        return array

    def exchanged(self) -> list[Code]:
        """What a barrier is for: the tensors that both cores touch and one writes, or else any."""
        if not self._shared:
            raise Error("a barrier in NKI Python needs a tensor in shared HBM", "unsupported")
        return [self._shared[key][0] for key in self._exchanged or list(self._shared)[:1]]

    @cached_property
    def _exchanged(self) -> list[int | str | None]:
        users, written = defaultdict(set), set()
        for core in self._cores:
            for op in core.walk():
                for ref, writes in op.accesses() if isinstance(op, Instruction) else ():
                    users[key := shared_name(ref.buffer)].add(core)
                    written.update([key] * writes)
        return [key for key in self._shared if key in written and len(users[key]) > 1]


def _as_carried(buffer: SSAValue) -> Buffer:
    """An array cannot say that it holds tfloat32 or packed elements, so its views have to."""
    declared = buffer_of(buffer)
    return declared._replace(dtype=dtype_of(numpy_dtype(declared.dtype)))
