"""The immutable object model of a chip: Arch -> Board -> Device -> Core -> six engine objects.

A field with a default has that value on every generation.
"""

from dataclasses import dataclass
from enum import Enum
from pkgutil import resolve_name

from neuron_mlir.arch.engines import PSUM, EngineType, Memory
from neuron_mlir.numerics.dtypes import DType

KIB = 1024


@dataclass(frozen=True)
class PeDimensions:
    """The systolic array, as one element type sees it."""

    num_cols: int
    num_rows: int = 128
    max_weight_step: int = 2
    min_wave: int = 128


@dataclass(frozen=True)
class Pe:
    """The Tensor engine."""

    dimensions: PeDimensions
    dtypes: tuple[DType, ...]
    """What a dense matmul multiplies."""
    max_result_banks: int
    """How many PSUM banks one matmul may write."""
    reorder_window: int = 64

    def dimensions_for(self, dtype: DType) -> PeDimensions:
        """Only the 16-bit dimensions are public; they serve every type the array takes."""
        if dtype not in self.dtypes:
            raise ValueError(f"the Tensor engine does not multiply {dtype}")
        return self.dimensions


@dataclass(frozen=True)
class Pool:
    """The GpSimd engine."""

    num_channels: int
    reorder_window: int = 8
    partitions_per_core: int = 16
    """Each of its cores is wired to this many partitions."""
    gather_buffer_elements: int = 512
    random_state_words: int = 6


@dataclass(frozen=True)
class Act:
    """The Scalar engine."""

    num_channels: int
    reorder_window: int


@dataclass(frozen=True)
class Dve:
    """The Vector engine."""

    reorder_window: int
    bn_stats_max_elements: int = 512
    random_state_words: int = 24


@dataclass(frozen=True)
class Psumbuf:
    """PSUM, where matmuls accumulate."""

    num_banks: int
    num_partitions: int
    bank_size: int = 2 * KIB
    """Bytes of one bank in one partition."""
    base_address: int = 0x200_0000
    partition_step: int = 32 * KIB
    min_align: int = 4

    @property
    def partition_size(self) -> int:
        return self.num_banks * self.bank_size

    @property
    def buf_len32(self) -> int:
        return self.bank_size // 4

    @property
    def buf_len64(self) -> int:
        return self.bank_size // 8


@dataclass(frozen=True)
class Statebuf:
    """SBUF, the working memory."""

    partition_size: int
    partition_step: int
    """The distance between two partitions in the address map."""
    reserved_size: int
    """Bytes of each partition that kernels cannot use; all but `first_usable` lie at the top."""
    first_usable: int = 16 * KIB
    num_partitions: int = 128
    base_address: int = 0
    min_align: int = 1

    @property
    def mid_partition(self) -> int:
        return self.num_partitions // 2

    @property
    def usable_size(self) -> int:
        return self.partition_size - self.reserved_size


@dataclass(frozen=True)
class Core:
    """One NeuronCore."""

    pe: Pe
    pool: Pool
    act: Act
    dve: Dve
    psumbuf: Psumbuf
    statebuf: Statebuf
    dram_size_gb: int
    """The HBM that one core's program may use; not derived from the device's."""
    num_semaphores: int = 256
    num_registers: int = 64
    max_registers_per_engine: int = 62
    max_act_tables: int = 8
    partitions_per_quadrant: int = 32
    indirect_partition_group_size: int = 16
    num_dma_engines: int = 16
    dma_max_descriptors_per_packet: int = 64
    small_descriptor_size: int = 64 * KIB
    max_dma_engine_tile: int = 4 * KIB
    max_cce_dma_sources: int = 16
    runtime_reserved_semaphores: int = 3
    runtime_reserved_events: int = 12
    runtime_dma_queue_limit: int = 176
    runtime_hwdge_queue_limit: int = 2
    shared_ports: tuple[tuple[Memory, EngineType, EngineType], ...] = ()
    """Pairs of engines that cannot use a memory at the same time, at any addresses."""
    engine_counts: tuple[int, ...] = (1,) * len(EngineType)

    def engine_count(self, engine: EngineType) -> int:
        return self.engine_counts[engine]

    def reorder_window(self, engine: EngineType) -> int:
        """The window of a compute engine; the others hold one instruction at a time."""
        windows = {
            EngineType.PE: self.pe.reorder_window,
            EngineType.POOL: self.pool.reorder_window,
            EngineType.ACTIVATION: self.act.reorder_window,
            EngineType.DVE: self.dve.reorder_window,
        }
        return windows.get(engine, 1)

    def rival(self, engine: EngineType, memory: Memory) -> EngineType | None:
        """The engine that must keep out of `memory` while this one uses it."""
        for shared, *pair in self.shared_ports:
            if shared is memory and engine in pair:
                return EngineType(sum(pair) - engine)
        return None

    def index_group(self, engine: EngineType) -> int:
        """How many partitions share one list of indices, for an indirect operand."""
        is_pe = engine is EngineType.PE
        return self.partitions_per_quadrant if is_pe else self.indirect_partition_group_size

    def random_state_words(self, engine: EngineType) -> int:
        """The size of the random state in each lane of the Vector or the GpSimd engine."""
        return (self.pool if engine is EngineType.POOL else self.dve).random_state_words

    def on_chip(self, memory: Memory) -> Statebuf | Psumbuf:
        return self.psumbuf if memory is PSUM else self.statebuf

    def start_partitions(self, count: int) -> range:
        """Where a compute operand of `count` partitions may start."""
        band = self.partitions_per_quadrant
        while band < count:
            band *= 2
        return range(0, self.statebuf.num_partitions - band + 1, band)


@dataclass(frozen=True)
class Device:
    core: Core
    num_cores: int
    dram_size_gb: int


@dataclass(frozen=True)
class Board:
    device: Device
    num_devices: int = 2


class Feature(Enum):
    """Something that older chips lack, and the generation that brought it."""

    HARDWARE_DGE = "hardware descriptor generation (dge_mode.hwdge)", 3
    TRANSPOSE_MODE = "the Tensor engine's bit-exact transpose mode", 3
    SCALAR_ENGINE_COPY = "tensor_copy on the Scalar engine", 3
    INLINE_BIAS = "a constant activation bias", 3
    BIAS_BEFORE_ANY_FUNCTION = "a bias with the activations copy and reciprocal", 3
    ACCUMULATE_ONTO_PRESET = "accumulating onto PSUM that no matmul wrote", 4
    BFLOAT16_MATMUL_RESULT = "a bfloat16 matmul result", 4
    SCALAR_ENGINE_ALU = "tensor_scalar on the Scalar engine beyond multiply, then add", 4
    DMA_PRIORITY = "DMA priority", 4
    SBUF_COLLECTIVES = "a collective on tensors in SBUF", 3
    RECEIVE_OFFSETS = "all_to_all_v with has_rdispls", 4
    CORE_PAIRS = "a launch on two cores", 3
    DMA_TRANSPOSE = "dma_transpose", 3
    QUARTER_TILES = "a Tensor engine tile of 32 rows or columns", 3
    FP8_DOUBLE_ROW = "perf_mode double_row_gen3", 3
    SPARSE_MATMUL = "nc_matmul_sparse", 3
    MX = "MX arithmetic", 4
    VECTOR_EXPONENTIAL = "nisa.exponential", 4
    GPSIMD_RNG = "nisa.rng on the GpSimd engine", 3
    VECTOR_RANDOM_STATE = "reading or setting the Vector engine's random state", 4
    INDIRECT_OPERANDS = "an .indirect() operand", 4

    def __init__(self, description: str, generation: int) -> None:
        self.description = description
        self.generation = generation


@dataclass(frozen=True, eq=False, repr=False)
class Arch:
    """A chip generation. There is one instance of each, so `is` compares them."""

    generation: int
    name: str
    """The product name, which IR and messages use."""
    canonical_name: str
    """The vendor compiler's name."""
    aliases: tuple[str, ...]
    """Every accepted name, the two above included."""
    board: Board

    @property
    def level(self) -> int:
        """The vendor's ArchLevel."""
        return 10 * self.generation

    @property
    def psum_write_size(self) -> int:
        """The narrowest element that Vector or Scalar can write to PSUM, in bytes."""
        return 2 if self.has(Feature.BFLOAT16_MATMUL_RESULT) else self.core.psumbuf.min_align

    @property
    def core(self) -> Core:
        return self.board.device.core

    def has(self, feature: Feature) -> bool:
        return self.generation >= feature.generation

    def __reduce__(self) -> tuple[object, ...]:
        """A copy is the one instance again."""
        return resolve_name("neuron_mlir.arch:get_arch"), (self.name,)

    def __repr__(self) -> str:
        return self.name
