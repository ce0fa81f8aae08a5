"""The forms of GpSimd's gathers."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.arch import COMMON
from neuron_mlir.chip.gathers import GATHER, INDIRECT_COPY, LOCAL_RUNS
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import (
    SBUF_ONLY,
    EngineState,
    Instruction,
    Ref,
    Shape,
    destination,
    source,
)

POOL_BUFFER = EngineState("GpSimd's gather buffer")


class Gather(Instruction, ABC):
    """dst[i] = data[indices[i]] in each partition, or 0 if data has no such element.

    With `first_index`, data is a later part of a table, and other indices leave dst alone.
    """

    ENGINES: ClassVar = GATHER.engines
    STATE: ClassVar = (POOL_BUFFER,)
    PARTIAL: ClassVar = ("dst",)
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(memories=SBUF_ONLY)
    data = source(Shape.OWN, SBUF_ONLY)
    indices = source(memories=SBUF_ONLY)
    first_index = opt_prop_def(IntegerAttr)

    @property
    def start(self) -> int:
        return 0 if self.first_index is None else self.first_index.value.data

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        self.require_elements(refs, "data", None, "to go with dst")
        self.require_same_dtype(refs, "data")
        if self.start < 0 or self.start % (part := COMMON.pool.gather_buffer_elements):
            raise InvalidIR(
                f"first_index counts whole parts of {part} elements, unlike {self.start}"
            )


class LocalGather(Instruction, ABC):
    """dst = `num_elem_per_idx` elements of src_buffer from each offset in index, until it is full.

    Every 16 partitions share one list of offsets, which runs down their columns.
    """

    ENGINES: ClassVar = INDIRECT_COPY.engines
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN, SBUF_ONLY)
    src_buffer = source(Shape.OWN, SBUF_ONLY)
    index = source(Shape.OWN, SBUF_ONLY)
    num_elem_per_idx = prop_def(IntegerAttr)

    @property
    def run(self) -> int:
        return self.num_elem_per_idx.value.data

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        for role in ("src_buffer", "index"):
            self.require_elements(refs, role, None, "to go with dst")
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
