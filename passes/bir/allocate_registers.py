"""allocate-registers: a number for each engine's registers, by linear scan.

A register is live from the first instruction that names it to the last, directly or through a
`bir.at_register`. One that has its number already keeps it for the whole kernel.
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, EngineType
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import RegisterOp
from neuron_mlir.dialects.neuron.attributes import engine_name, integer
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.registers import register_of
from neuron_mlir.passes.base import KernelPass


@dataclass(frozen=True)
class AllocateRegistersPass(KernelPass):
    """Give every register that an instruction names an `id`."""

    name = "allocate-registers"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops = self.ops_of(kernel, "bir", bir.BirOp)
        if not any(type(op) is RegisterOp for op in kernel.body.block.ops):
            return
        uses: defaultdict[EngineType, dict[RegisterOp, list[int]]] = defaultdict(dict)
        for index, op in enumerate(ops):
            aliases = (ref.alias for _, ref in op.refs())
            addresses = (alias.register for alias in aliases if type(alias) is bir.AtRegisterOp)
            for register in map(register_of, (*op.registers, *addresses)):
                if register.engine is None:
                    raise self.not_ready(op, "names a virtual register", "lower-address-kinds")
                uses[register.engine.data].setdefault(register, []).append(index)
        for engine, registers in uses.items():
            _scan(engine, registers, ops, arch.core.max_registers_per_engine)


def _scan(
    engine: EngineType, uses: dict[RegisterOp, list[int]], ops: list[bir.BirOp], count: int
) -> None:
    free = sorted(
        set(range(count)) - {register.id.value.data for register in uses if register.id is not None}
    )
    expiry: list[tuple[int, int]] = []
    for register, indices in uses.items():
        if register.id is not None:
            continue
        while expiry and expiry[0][0] < indices[0]:
            heapq.heappush(free, heapq.heappop(expiry)[1])
        if not free:
            message = f"the {engine_name(engine)} engine has {count} registers, and all are live"
            fix = "load each value closer to its use"
            raise error_at(ops[indices[0]], f"{message} here; {fix}", "out-of-registers")
        register.id = integer(number := heapq.heappop(free))
        heapq.heappush(expiry, (indices[-1], number))
