"""Programs of two cores: a kernel for each, numbered by its attribute `neuron.core`.

The cores share their arguments and what the module declares with `neuron.shared`. The program's
name and results are those of core 0.
"""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue

from neuron_mlir.arch import Feature
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.dialects.neuron.kernels import arch_of, interface_of, kernels_of
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.shared import GetSharedOp
from neuron_mlir.wire.image import Interface

_CORE = "neuron.core"

Cores = list[FuncOp]


def set_core(kernel: FuncOp, number: int) -> None:
    kernel.attributes[_CORE] = integer(number)


def programs_of(module: ModuleOp) -> list[Cores]:
    """Each kernel without a number is a program by itself, and those with one form another."""
    kernels = kernels_of(module)
    programs = [[kernel] for kernel in kernels if _CORE not in kernel.attributes]
    if not (cores := [kernel for kernel in kernels if _CORE in kernel.attributes]):
        return programs
    arch = arch_of(module)
    numbers = [n.value.data for k in cores if isinstance(n := k.attributes[_CORE], IntegerAttr)]
    count = arch.board.device.num_cores
    if numbers != [*range(count)] or len({kernel.function_type.inputs for kernel in cores}) > 1:
        message = f"{_CORE} numbers {count} kernels in order from 0, which take the same arguments"
        raise error_at(cores[-1], message, "invalid-ir")
    if not arch.has(Feature.CORE_PAIRS):
        raise error_at(
            cores[0], f"{arch} lacks {Feature.CORE_PAIRS.description}", "unsupported-on-target"
        )
    return [*programs, cores]


def only_program(module: ModuleOp) -> Cores:
    programs = programs_of(module)
    if len(programs) != 1:
        message = f"a program is made of one kernel function, but this module has {len(programs)}"
        raise error_at(programs[1][0] if programs else module, message, "invalid-ir")
    return programs[0]


def cores_beside(kernel: FuncOp) -> Cores:
    """All the cores of the program that `kernel` belongs to."""
    module = kernel.parent_op()
    if _CORE not in kernel.attributes or not isinstance(module, ModuleOp):
        return [kernel]
    return programs_of(module)[-1]


def shared_name(buffer: SSAValue) -> int | str | None:
    """What every core knows a buffer by: its place among the arguments, or its symbol."""
    if isinstance(buffer, BlockArgument):
        return buffer.index
    return buffer.owner.symbol.string_value() if isinstance(buffer.owner, GetSharedOp) else None


def joint_interface(
    cores: Cores, variables: Sequence[Sequence[SSAValue]]
) -> tuple[Interface, list[tuple[int, ...]]]:
    """The program as the host sees it, and the id there of each variable of each core."""
    parts = list(map(interface_of, cores, variables))
    known: dict[object, int] = {}
    ids = [
        tuple(
            known.setdefault(
                value if (name := shared_name(value)) is None else name, len(known) + 1
            )
            for value in values
        )
        for values in variables
    ]
    pairs = list(zip(parts, ids, strict=True))
    described = {to[id - 1]: v for part, to in reversed(pairs) for id, v in part.variables.items()}
    constants = {to[id - 1]: bits for part, to in pairs for id, bits in part.constants.items()}
    prints = {
        to[id - 1]: heading + f" (core {core})" * (len(cores) > 1)
        for core, (part, to) in enumerate(pairs)
        for id, heading in part.prints.items()
    }
    sources = {to[id - 1]: stack for part, to in pairs for id, stack in part.sources.items()}
    described = dict(sorted(described.items()))
    return replace(
        parts[0], variables=described, constants=constants, prints=prints, sources=sources
    ), ids
