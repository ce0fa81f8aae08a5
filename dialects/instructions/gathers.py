"""GpSimd's gathers."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.arch import COMMON, Arch
from neuron_mlir.chip import gathers as chip
from neuron_mlir.chip.gathers import LOCAL_COUNTS, LOCAL_RUNS
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.instructions.base import ChipInstruction, named
from neuron_mlir.dialects.instructions.encode import Bundles, Fields, dense_address, slots
from neuron_mlir.dialects.instructions.restrictions import Dtypes
from neuron_mlir.dialects.instructions.rules import require_dtype, require_size, require_tag
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import EngineState
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import SBUF_ONLY, Shape, destination, source
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.wire.addresses import AddressMode, with_mode
from neuron_mlir.wire.descriptors import MAX_COUNT
from neuron_mlir.wire.enums import GatherMiss, input_tag

POOL_BUFFER = EngineState("GpSimd's gather buffer")
OTHER_INDICES = dict.fromkeys((DType.int32, DType.uint16, DType.uint8), DType.uint32)


class Gather(ChipInstruction):
    """dst[i] = data[indices[i]] in each partition, or 0 if data has no such element.

    With `first_index`, data is a later part of a table, and other indices leave dst alone.
    """

    NAMES: ClassVar = named("gather")
    SLOTS: ClassVar = slots(chip.GATHER, dst="dst", indices="src") | slots(
        chip.POOL_BUFFER_LOAD, data="src"
    )
    MOVES_BITS: ClassVar[bool] = True
    RESTRICTIONS: ClassVar = (Dtypes(("indices",), without=OTHER_INDICES),)
    STATE: ClassVar = (POOL_BUFFER,)
    PARTIAL: ClassVar = ("dst",)
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(memories=SBUF_ONLY)
    data = source(Shape.TALL, SBUF_ONLY)
    indices = source(memories=SBUF_ONLY)
    first_index = opt_prop_def(IntegerAttr)

    @property
    def start(self) -> int:
        return 0 if self.first_index is None else self.first_index.value.data

    def verify_operands(self, refs: Refs) -> None:
        self.require_same_dtype(refs, "data")
        if self.start < 0 or self.start % (part := COMMON.pool.gather_buffer_elements):
            raise InvalidIR(
                f"first_index counts whole parts of {part} elements, unlike {self.start}"
            )

    def check_target(self, refs: Refs, arch: Arch) -> None:
        require_dtype(refs, "indices", (DType.uint32, DType.int32, DType.uint16, DType.uint8))

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        miss = GatherMiss.skip if self.start else GatherMiss.immediate
        return {
            "in_dtype": input_tag(refs["indices"].dtype.bits),
            "miss": miss,
            "free_pool_buffer": 1,
        }

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        part = {"start_index": self.start, "mask": arch.core.pool.gather_buffer_elements - 1}
        (opcode, load), gather = super().bundles(refs, arch)
        return [(opcode, load | part), gather]


class LocalGather(ChipInstruction):
    """dst = `num_elem_per_idx` elements of src_buffer from each offset in index, until it is full.

    Every 16 partitions share one list of offsets, which runs down their columns.
    """

    NAMES: ClassVar = named("local_gather", bir="indirect_copy")
    SLOTS: ClassVar = slots(chip.INDIRECT_COPY, dst="dst")
    MOVES_BITS: ClassVar[bool] = True
    DENSE: ClassVar = ("src_buffer", "index")
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN, SBUF_ONLY)
    src_buffer = source(Shape.TALL, SBUF_ONLY)
    index = source(Shape.TALL, SBUF_ONLY)
    num_elem_per_idx = prop_def(IntegerAttr)

    @property
    def run(self) -> int:
        return self.num_elem_per_idx.value.data

    def verify_operands(self, refs: Refs) -> None:
        self.require_whole_cores(refs["dst"])
        self.require_same_dtype(refs, "src_buffer")
        if self.run not in LOCAL_RUNS:
            message = f"num_elem_per_idx is {one_of(LOCAL_RUNS)}, not {self.run}"
            raise InvalidIR(message, "bad-argument")
        elements = refs["dst"].pattern.elements
        listed = refs["index"].pattern.elements * COMMON.pool.partitions_per_core
        if elements % self.run or elements > listed * self.run:
            message = f"dst of {self.name} has {elements} elements per partition, but index lists"
            raise InvalidIR(f"{message} {listed} runs of {self.run}", "shape-mismatch")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        require_tag(refs, "index", [chip.LOCAL_INDEX_TAG])
        require_size(self, refs, "src_buffer", range(2, MAX_COUNT + 1))
        if (count := refs["dst"].pattern.elements // self.run) not in LOCAL_COUNTS:
            message = f"{self.name} takes up to {LOCAL_COUNTS[-1]} indices, not {count}"
            raise Error(f"{message}; nisa.nc_n_gather has no such limit", "tile-too-large")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return {
            "index_addr": with_mode(AddressMode.INDIRECT, dense_address(self, refs, "index")),
            "data_addr": dense_address(self, refs, "src_buffer"),
            "count": refs["dst"].pattern.elements // self.run,
            "elems_per_index": self.run,
            "src_buffer_size": refs["src_buffer"].pattern.elements,
            "in_dtype": input_tag(refs["dst"].dtype),
        }
