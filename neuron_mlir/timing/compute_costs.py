"""What the cost of a compute instruction is made of. It depends on the elements per partition."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from neuron_mlir.arch import COMMON, EngineType, Memory
from neuron_mlir.machine.core import Runnable
from neuron_mlir.timing.cost import WORD_BYTES, Cost, Unit
from neuron_mlir.timing.speeds import Speeds
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import TAG_SIZES, Tag
from neuron_mlir.wire.formats import immediate_of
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
    def is_contiguous(self) -> bool:
        return all(access.stride == 1 for access in self.accesses)

    @property
    def is_in_sbuf(self) -> bool:
        return all(access.memory is Memory.SBUF for access in self.accesses)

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

    @property
    def pointers(self) -> int:
        """How many of its operands have one value for each partition."""
        fields = self.i.opcode.format.fields.values()
        return sum(self.i.show(field.name) == "pointer" for field in fields if immediate_of(field))

    def taking(self, cycles: float) -> Cost:
        """So many cycles beyond the pipeline's opening, or several times that over wide strides."""
        pipeline = self.speeds.engines[self.engine]
        strided = cycles * (max(map(self._slowdown, self.accesses), default=1) - 1)
        cycles += strided + pipeline.opening + pipeline.pointer * self.pointers
        cycles += pipeline.sbuf_read * any(a.memory is Memory.SBUF for a in self.inputs)
        busy, tail = cycles / pipeline.ghz, pipeline.drain / pipeline.ghz
        cost = Cost(self.name, Unit.DATAPATH, busy=busy, pitch=busy, tail=tail)
        return cost._replace(strided=strided / pipeline.ghz)

    def _slowdown(self, access: _Access) -> int:
        size = TAG_SIZES.get(access.tag, WORD_BYTES)
        if access.stride * size <= self.speeds.widest_fast_stride:
            return 1
        is_narrow_scatter = access.writes and size < WORD_BYTES
        return self.speeds.engines[self.engine].narrow_scatter if is_narrow_scatter else 2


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
    speeds, on_vector = work.speeds, work.engine is EngineType.DVE
    rate = speeds.vector_ports if on_vector and work.is_in_sbuf else 1
    if work.is_all(*HALVES) and work.is_contiguous:
        rate *= speeds.vector_packing if on_vector else speeds.scalar_packing
    return work.taking(work.elements / rate)


def two_inputs(work: Work) -> Cost:
    return work.taking(work.two_input_cycles)


def guess(work: Work, lanes: int = 1) -> Cost:
    """A cycle for each element; on GpSimd, what its one measured arithmetic instruction takes."""
    cycles = work.speeds.gpsimd_two_input_cycles if work.engine is EngineType.POOL else 1
    return work.taking(work.elements * lanes * cycles)._replace(is_guess=True)


def guess_across_partitions(work: Work) -> Cost:
    return guess(work, min(work.i.num_active_channels, COMMON.pool.partitions_per_core))
