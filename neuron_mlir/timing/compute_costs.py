"""What the cost of a compute instruction is made of. It depends on the elements per partition."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from neuron_mlir.arch import COMMON, EngineType, Memory
from neuron_mlir.machine.core import Runnable
from neuron_mlir.timing.cost import Cost, Unit
from neuron_mlir.timing.speeds import Speeds
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import TAG_SIZES, Tag
from neuron_mlir.wire.opcode import Decoded

HALVES = (Tag.bf16, Tag.fp16)


class _Access(NamedTuple):
    size: int
    tag: int
    memory: Memory | None
    """None if its address is in a register."""
    stride: int
    """The innermost step, in elements."""
    writes: bool


class Work(NamedTuple):
    """An instruction, as its cost sees it."""

    i: Decoded
    engine: EngineType
    accesses: list[_Access]
    speeds: Speeds

    @property
    def elements(self) -> int:
        return max((access.size for access in self.accesses), default=0)

    @property
    def inputs(self) -> list[_Access]:
        return [access for access in self.accesses if not access.writes]

    def is_all(self, *tags: int) -> bool:
        return all(access.tag in tags for access in self.accesses)

    @property
    def is_contiguous_in_sbuf(self) -> bool:
        return all(a.stride == 1 and a.memory is Memory.SBUF for a in self.accesses)

    @property
    def name(self) -> str:
        i = self.i
        name = i.opcode.name.removesuffix("_arith")
        detail = next((field for field in ("func", "op", "op0") if field in vars(i)), None)
        return f"{name} {i.show(detail)}" if detail and i[detail] else name

    @property
    def two_input_cycles(self) -> float:
        is_one_memory = len({access.memory for access in self.inputs}) == 1
        return self.elements * (self.speeds.two_input_cycles if is_one_memory else 1)

    def packed_cycles(self, packing: int) -> float:
        if not self.is_all(*HALVES):
            return self.elements
        return self.elements / (packing if self.is_contiguous_in_sbuf else min(packing, 2))

    def taking(self, cycles: float) -> Cost:
        """So many cycles beyond the pipeline's opening, or twice that over a wide stride."""
        pipeline, widest = self.speeds.engines[self.engine], self.speeds.widest_fast_stride
        if widest and any(a.stride * TAG_SIZES.get(a.tag, 1) > widest for a in self.accesses):
            cycles *= 2
        busy, tail = (pipeline.opening + cycles) / pipeline.ghz, pipeline.drain / pipeline.ghz
        return Cost(self.name, Unit.DATAPATH, busy=busy, pitch=busy, tail=tail)


Formula = Callable[[Work], Cost]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Datapath(Runnable):
    """An opcode of an engine's datapath, whole: its layout, rules, execution and cost."""

    cost: Formula


def compute_cost(i: Decoded, engine: EngineType, speeds: Speeds) -> Cost:
    assert isinstance(i.opcode, Datapath)
    return i.opcode.cost(Work(i, engine, [_access(i, slot) for slot in i.opcode.slots], speeds))


def _access(i: Decoded, name: str) -> _Access:
    slot, descriptor = i.opcode.slots[name], i[name]
    dims = (
        zip(descriptor.steps, descriptor.counts, strict=True) if type(descriptor) is Tensor else ()
    )
    stride = next((abs(step) for step, count in dims if count > 1), 1)
    place = place_of(descriptor.address)
    memory = place.memory if place else None
    return _Access(descriptor.size, i[slot.dtype], memory, stride, slot.writes)


def each(cycles: float) -> Formula:
    return lambda work: work.taking(cycles * work.elements)


def one_input(work: Work) -> Cost:
    if work.engine is EngineType.POOL:
        return guess(work)
    on_vector = work.engine is EngineType.DVE
    packing = work.speeds.vector_packing if on_vector else work.speeds.scalar_packing
    return work.taking(work.packed_cycles(packing))


def two_inputs(work: Work) -> Cost:
    return work.taking(work.two_input_cycles)


def guess(work: Work, lanes: int = 1) -> Cost:
    """A cycle for each element; on GpSimd, what its one measured arithmetic instruction takes."""
    cycles = work.speeds.gpsimd_two_input_cycles if work.engine is EngineType.POOL else 1
    return work.taking(work.elements * lanes * cycles)._replace(is_guess=True)


def guess_across_partitions(work: Work) -> Cost:
    return guess(work, min(work.i.num_active_channels, COMMON.pool.partitions_per_core))
