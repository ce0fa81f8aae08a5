"""allocate-registers: a number for each engine's registers, by linear scan.

A register is live from the first instruction that names it to the last, directly or through a
`bir.at_register`. One that has its number already keeps it for the whole kernel.
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from neuron_mlir.arch import Arch, EngineType
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import LoopOp, NextOp, RegisterOp
from neuron_mlir.dialects.neuron.attributes import engine_name, integer
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.dialects.neuron.registers import register_of
from neuron_mlir.passes.analysis.lifetimes import Periods
from neuron_mlir.passes.base import KernelPass, Step


@dataclass(frozen=True)
class AllocateRegistersPass(KernelPass):
    """Give every register that an instruction names an `id`."""

    name = "allocate-registers"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        steps = self.steps_of(kernel)
        uses: defaultdict[EngineType, dict[RegisterOp, list[int]]] = defaultdict(dict)
        if RegisterOp not in set(map(type, in_order(kernel.body.block))):
            return
        for index, op in enumerate(steps):
            for register in map(register_of, registers_of(op)):
                if register.engine is None:
                    raise self.not_ready(op, "names a virtual register", "lower-address-kinds")
                uses[register.engine.data].setdefault(register, []).append(index)
        periods = Periods(steps)
        for engine, registers in uses.items():
            live = {r: periods.widened(r, used[0], used[-1]) for r, used in registers.items()}
            _scan(engine, live, steps, arch.core.max_registers_per_engine)


def registers_of(op: Step) -> list[SSAValue]:
    """Those that an op names, or has an address in. The end of a loop tests them again."""
    if isinstance(op, NextOp | LoopOp):
        loop = op if isinstance(op, LoopOp) else op.parent_op()
        return list(loop.operands if loop else ())
    aliases = (ref.alias for _, ref in op.refs())
    return [*op.registers, *(a.register for a in aliases if type(a) is bir.AtRegisterOp)]


def _scan(
    engine: EngineType, live: dict[RegisterOp, tuple[int, int]], steps: list[Step], count: int
) -> None:
    reserved = {register.id.value.data for register in live if register.id is not None}
    free = sorted(set(range(count)) - reserved)
    expiry: list[tuple[int, int]] = []
    taken_until: dict[int, int] = {}
    for register, (first, last) in sorted(live.items(), key=lambda item: item[1]):
        if register.id is not None:
            if taken_until.get(number := register.id.value.data, -1) >= first:
                message = f"two registers of the {engine_name(engine)} engine are live as {number}"
                raise error_at(register, message, "invalid-ir")
            taken_until[number] = last
            continue
        while expiry and expiry[0][0] < first:
            heapq.heappush(free, heapq.heappop(expiry)[1])
        if not free:
            message = f"the {engine_name(engine)} engine has {count} registers, and all are live"
            fix = "load each value closer to its use"
            raise error_at(steps[first], f"{message} here; {fix}", "out-of-registers")
        register.id = integer(number := heapq.heappop(free))
        heapq.heappush(expiry, (last, number))
