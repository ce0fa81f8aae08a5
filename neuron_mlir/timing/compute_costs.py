"""The cost of each compute instruction. It depends on the elements per partition alone."""

from collections.abc import Callable
from typing import NamedTuple

from neuron_mlir.arch import COMMON, EngineType, Memory
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.timing.cost import ARRAY_EDGE, FIRST_ARRAY_LANE, Cost, Unit
from neuron_mlir.timing.speeds import Speeds
from neuron_mlir.wire import opcodes as o
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import TAG_SIZES, Alu, Source, Tag
from neuron_mlir.wire.opcodes import Opcode
from neuron_mlir.wire.pe_tiles import values_per_cell

_HALVES = (Tag.bf16, Tag.fp16)
_MATMULS = (o.MATMUL, o.MATMUL_MX, o.MATMUL_SPARSE)
_ONE_INPUT = (
    o.COPY,
    o.CAST,
    o.TENSOR_SCALAR_ARITH,
    *o.TENSOR_SCALAR_ON_BITS,
    o.TENSOR_SCALAR_PTR_ARITH,
)
_TENSOR_TENSOR = (o.TENSOR_TENSOR_ARITH, o.TENSOR_TENSOR_BITVEC)


class _Access(NamedTuple):
    size: int
    tag: int
    memory: Memory | None
    """None if its address is in a register."""
    stride: int
    """The innermost step, in elements."""
    writes: bool


class _Work(NamedTuple):
    i: Instruction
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


def compute_cost(i: Instruction, engine: EngineType, speeds: Speeds) -> Cost:
    if engine is EngineType.PE:
        return _tensor_cost(i, speeds)
    pipeline, name = speeds.engines[engine], _name(i)
    if i.opcode is o.ACTIVATION_TABLE_LOAD:
        return Cost(name, Unit.DATAPATH, busy=speeds.table_load_ns, pitch=speeds.table_load_ns)
    work = _Work(i, [_access(i, slot) for slot in i.opcode.slots], speeds)
    formula = _FORMULAS[engine].get(i.opcode)
    cycles = formula(work) if formula else _guess(work, engine)
    if _has_wide_stride(work):
        cycles *= 2
    if i.opcode in (o.COPY, o.CAST) and any(a.memory is None for a in work.accesses):
        cycles = max(cycles, speeds.dynamic_copy_cycles)
    busy = (pipeline.opening + cycles) / pipeline.ghz
    return Cost(
        name,
        Unit.DATAPATH,
        busy=busy,
        pitch=busy,
        tail=pipeline.drain / pipeline.ghz,
        is_guess=formula is None,
    )


def _name(i: Instruction) -> str:
    name = i.opcode.name.removesuffix("_arith")
    detail = next((field for field in ("func", "op", "op0") if field in vars(i)), None)
    return f"{name} {i.show(detail)}" if detail and i[detail] else name


def _access(i: Instruction, name: str) -> _Access:
    slot, descriptor = i.opcode.slots[name], i[name]
    dims = (
        zip(descriptor.steps, descriptor.counts, strict=True) if type(descriptor) is Tensor else ()
    )
    stride = next((abs(step) for step, count in dims if count > 1), 1)
    place = place_of(descriptor.address)
    memory = place.memory if place else None
    return _Access(descriptor.size, i[slot.dtype], memory, stride, slot.writes)


def _has_wide_stride(work: _Work) -> bool:
    if (widest := work.speeds.widest_fast_stride) is None:
        return False
    return any(a.stride * TAG_SIZES.get(a.tag, 1) > widest for a in work.accesses)


# The Tensor engine


def _tensor_cost(i: Instruction, speeds: Speeds) -> Cost:
    """Weights load in the background, so they delay a matmul only when the array is idle."""
    if i.opcode not in _MATMULS:
        return Cost(i.opcode.name, Unit.DATAPATH, lead=speeds.weights_ns)
    pipeline, array = speeds.engines[EngineType.PE], COMMON.pe.dimensions
    is_transpose = bool(vars(i).get("transpose_mode"))
    is_float32 = vars(i).get("fp32_mode") in (Fp32Mode.low, Fp32Mode.low_high)
    cycle = (2 if is_float32 else 1) / pipeline.ghz  # and a product of float32s has two passes
    shortest = min(speeds.shortest_matmul_cycles, i.num_active_cols)
    products = 0 if is_transpose else i.num_active_rows * i.num_active_cols * i.dst.size
    return Cost(
        "transpose" if is_transpose else i.opcode.name,
        Unit.DATAPATH,
        busy=max(shortest, i.dst.size) * cycle,
        tail=pipeline.drain / pipeline.ghz,
        lanes=_array_lanes(i.row_grp, i.col_grp),
        work=products * values_per_cell(i) * (1 if is_float32 else 2),
        ideal=products / (array.num_rows * array.num_cols) * cycle,
    )


def _array_lanes(rows: int, columns: int) -> int:
    """Matmuls on different tiles of the array run side by side."""
    cells = sum(columns << row * ARRAY_EDGE for row in range(ARRAY_EDGE) if rows >> row & 1)
    return cells << FIRST_ARRAY_LANE


# The other engines, in cycles beyond the pipeline's opening

_Formula = Callable[[_Work], float]


def _each(cycles: float) -> _Formula:
    return lambda work: cycles * work.elements


def _packed(work: _Work, packing: int) -> float:
    if not work.is_all(*_HALVES):
        return work.elements
    return work.elements / (packing if work.is_contiguous_in_sbuf else min(packing, 2))


def _two_inputs(work: _Work) -> float:
    is_one_memory = len({access.memory for access in work.inputs}) == 1
    return work.elements * (work.speeds.two_input_cycles if is_one_memory else 1)


def _tensor_tensor(work: _Work) -> float:
    if work.speeds.vector_packing > 1:
        in_sbuf = all(access.memory is Memory.SBUF for access in work.inputs)
        is_packed = in_sbuf and work.is_all(*_HALVES)
    else:
        is_simple = work.i.op in (Alu.add, Alu.subtract, Alu.multiply)
        is_packed = is_simple and work.is_all(Tag.bf16) and work.is_contiguous_in_sbuf
    return _two_inputs(work) / (2 if is_packed else 1)


def _scalar_tensor_tensor(work: _Work) -> float:
    is_normalising = (work.i.op0, work.i.op1) == (Alu.subtract, Alu.multiply)
    is_packed = is_normalising and work.is_all(Tag.bf16) and work.elements % 2 == 0
    return work.elements if is_packed else _two_inputs(work)


def _reduce(work: _Work) -> float:
    is_packed = work.is_all(Tag.bf16) and work.i.op in (Alu.add, Alu.maximum)
    return work.elements / (2 if is_packed else 1)


def _memset(work: _Work) -> float:
    return work.elements / (2 if work.is_all(*_HALVES) and not work.i.set_value else 1)


def _activate(work: _Work) -> float:
    has_pointer: bool = work.i.scale_src != Source.inline
    return work.elements + work.speeds.scalar_pointer_cycles * has_pointer


def _guess(work: _Work, engine: EngineType) -> float:
    """A cycle for each element; on GpSimd, what its one measured arithmetic instruction takes."""
    if engine is not EngineType.POOL:
        return work.elements
    crosses = work.i.opcode in (o.CROSS_LANE_REDUCE_ARITH, o.CROSS_LANE_REDUCE_BITVEC, o.TOPK)
    lanes: int = min(work.i.num_active_channels, COMMON.pool.partitions_per_core) if crosses else 1
    return work.elements * lanes * work.speeds.gpsimd_two_input_cycles


_FORMULAS: dict[EngineType, dict[Opcode, _Formula]] = {
    EngineType.DVE: {
        **dict.fromkeys(_ONE_INPUT, lambda work: _packed(work, work.speeds.vector_packing)),
        **dict.fromkeys(_TENSOR_TENSOR, _tensor_tensor),
        **dict.fromkeys((o.COPY_PREDICATED, o.SELECT_REDUCE), _two_inputs),
        **dict.fromkeys((o.TENSOR_REDUCE_ARITH, o.TENSOR_REDUCE_BITVEC), _reduce),
        **dict.fromkeys((o.QUANTIZE_MX, o.EXPONENTIAL), _each(1 / 4)),
        **dict.fromkeys(
            (
                o.TENSOR_SCALAR_CACHE_REDUCE,
                o.COPY_PREDICATED_SCALAR,
                o.BATCH_NORM_STATS,
                o.DROPOUT,
                o.RANGE_SELECT,
                o.LOAD_MASK_SELECT,
                o.STREAM_SHUFFLE,
                o.STREAM_TRANSPOSE,
                o.MAX8,
                o.MATCH_VALUE_LOAD,
                o.FIND_INDEX8,
                o.MATCH_REPLACE8,
            ),
            _each(1),
        ),
        o.SCALAR_TENSOR_TENSOR_ARITH: _scalar_tensor_tensor,
        o.SCALAR_TENSOR_TENSOR_BITVEC: _two_inputs,
        o.TENSOR_TENSOR_SCAN: _each(2),
        o.MEMSET: _memset,
        o.RECIPROCAL: _each(8),
        o.BATCH_NORM_AGGREGATE: _each(13 / 3),
        o.DVE_READ_ACCUMULATOR: lambda work: work.speeds.vector_accumulator_cycles,
    },
    EngineType.ACTIVATION: {
        **dict.fromkeys(_ONE_INPUT, lambda work: _packed(work, work.speeds.scalar_packing)),
        o.ACTIVATE: _activate,
        o.ACTIVATE2: _each(1),
        o.ACTIVATION_READ_ACCUMULATOR: lambda work: work.speeds.scalar_accumulator_cycles,
    },
    EngineType.POOL: {
        **dict.fromkeys((o.IOTA, o.AFFINE_SELECT, o.COPY), _each(1)),
        **dict.fromkeys(_TENSOR_TENSOR, lambda w: w.elements * w.speeds.gpsimd_two_input_cycles),
    },
    EngineType.SP: {},
}
