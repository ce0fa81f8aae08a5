"""Copies, fills, shuffles and transposes within a core."""

from math import lcm
from typing import ClassVar

from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr
from xdsl.irdl import base, prop_def

from neuron_mlir.arch import COMMON, Arch, EngineType, Feature, Memory
from neuron_mlir.chip import movement as chip
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.instructions import rules
from neuron_mlir.dialects.instructions.base import ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.encode import (
    QUADRANT,
    Bundles,
    Fields,
    descriptor,
    immediate_field,
    slots,
)
from neuron_mlir.dialects.instructions.matmul import check_pe_transpose
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.refs import Ref, Refs
from neuron_mlir.dialects.neuron.roles import Shape, destination, source
from neuron_mlir.numerics.operations import KEEP_LANE
from neuron_mlir.portability import API_REFERENCE, Restriction
from neuron_mlir.wire.enums import input_tag
from neuron_mlir.wire.opcode import Opcode


class Copy(ChipInstruction):
    """dst = src: bit for bit between equal dtypes, else through float32."""

    NAMES: ClassVar = named("tensor_copy", penguin="copy")
    SLOTS: ClassVar = slots(chip.COPY, dst="dst", src="src")
    INDEXABLE: ClassVar = ("dst", "src")
    dst = destination()
    src = source()

    def check_target(self, refs: Refs, arch: Arch) -> None:
        if self.engine and self.engine.data is EngineType.ACTIVATION:
            rules.require(arch, Feature.SCALAR_ENGINE_COPY, "use nisa.activation with op=nl.copy")

    def opcode(self, refs: Refs) -> Opcode:
        return chip.COPY if refs["dst"].dtype is refs["src"].dtype else chip.CAST

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return {"out_dtype": input_tag(refs["dst"].dtype)} if self.opcode(refs) is chip.COPY else {}

    def copied(self) -> Ref | None:
        src = self.ref("src")
        return src if src.dtype is self.ref("dst").dtype else None


class Fill(ChipInstruction):
    """dst = value."""

    NAMES: ClassVar = named("memset", penguin="fill")
    SLOTS: ClassVar = slots(chip.MEMSET, dst="dst")
    MOVES_BITS: ClassVar[bool] = True
    dst = destination()
    value = prop_def(base(IntegerAttr) | base(FloatAttr))

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.check_fill_value(self, refs, arch)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return {"set_value": immediate_field(self, refs, "value", refs["dst"].dtype)[1]}


class Shuffle(ChipInstruction):
    """In each quadrant, partition i of dst takes partition mask[i] of src; 255 leaves it alone.

    The two tiles may have any numbers of partitions. A lane whose source is missing stays as it is.
    After `legalize-shapes`, the mask by itself keeps every quadrant inside the two tiles.
    """

    NAMES: ClassVar = named("nc_stream_shuffle", penguin="shuffle", bir="stream_shuffle")
    SLOTS: ClassVar = slots(chip.STREAM_SHUFFLE, dst="dst", src="src")
    MOVES_BITS: ClassVar[bool] = True
    PARTIAL: ClassVar = ("dst",)
    dst = destination(Shape.OWN)
    src = source(Shape.OWN)
    mask = prop_def(DenseArrayBase)

    def verify_operands(self, refs: Refs) -> None:
        dst, src, lanes = refs["dst"], refs["src"], COMMON.partitions_per_quadrant
        mask = integers_of(self.mask)
        if len(mask) != lanes or not set(mask) <= {*range(lanes), KEEP_LANE}:
            message = f"a shuffle mask has {lanes} entries, each 0 to {lanes - 1} or {KEEP_LANE}"
            raise InvalidIR(f"{message}, unlike {list(mask)}", "bad-mask")
        if src.pattern.elements != dst.pattern.elements:
            wanted = src.pattern.partitions, dst.pattern.elements
            raise self.shape_error("src", src, wanted, "to go with dst")
        if src.dtype is not dst.dtype:
            raise InvalidIR(f"a shuffle cannot turn {src.dtype} into {dst.dtype}", "bad-dtype")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        rules.require_common_starts(refs, arch, "a shuffle")

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        partitions = max(ref.pattern.partitions for ref in refs.values())
        fields = self.carried(refs) | {"num_active_channels": partitions + -partitions % QUADRANT}
        load_mask = (chip.LOAD_MASK_SELECT, {"mask": integers_of(self.mask)})
        return [load_mask, (chip.STREAM_SHUFFLE, fields)]


class Transpose(ChipInstruction):
    """dst[f, p] = data[p, f], with the free dimensions of each flattened.

    One on the Tensor engine lasts only until `transpose-via-identity`.
    """

    NAMES: ClassVar = named("nc_transpose", penguin="transpose", bir="stream_transpose")
    SLOTS: ClassVar = slots(chip.STREAM_TRANSPOSE, dst="dst", data="src")
    MOVES_BITS: ClassVar[bool] = True
    ENGINES: ClassVar[tuple[EngineType, ...]] = (EngineType.PE, EngineType.DVE)
    INDIVISIBLE: ClassVar[bool] = True
    dst = destination(Shape.OWN)
    data = source(Shape.OWN)

    @property
    def runs_on(self) -> EngineType:
        """Vector for a small tile that it can write; else the Tensor engine."""
        if self.engine:
            return self.engine.data
        dst, data = self.ref("dst"), self.ref("data")
        if dst.memory is not Memory.PSUM or data.memory is not Memory.SBUF:
            return EngineType.DVE
        is_small = (
            max(data.pattern.partitions, data.pattern.elements) <= COMMON.partitions_per_quadrant
        )
        fills_cells = dst.dtype is data.dtype and dst.dtype.size == COMMON.psumbuf.min_align
        return EngineType.DVE if is_small and fills_cells else EngineType.PE

    def verify_operands(self, refs: Refs) -> None:
        dst, data = refs["dst"], refs["data"].pattern
        if (dst.pattern.elements, dst.pattern.partitions) != (data.partitions, data.elements):
            raise self.shape_error("dst", dst, (data.elements, data.partitions), "for data.T")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        dst, data = refs["dst"], refs["data"]
        if self.runs_on is EngineType.PE:
            if (data.memory, dst.memory) != (Memory.SBUF, Memory.PSUM):
                found = f"{data.memory.name} to {dst.memory.name}"
                message = f"the Tensor engine transposes from SBUF to PSUM, not from {found}"
                raise Error(message, "wrong-memory")
            check_pe_transpose(refs, "data", arch)
            return
        edge, shape = (
            arch.core.partitions_per_quadrant,
            (dst.pattern.elements, data.pattern.elements),
        )
        if max(shape) > edge:
            raise Error(
                f"the Vector engine transposes at most {edge} x {edge}, not {shape[0]} x "
                f"{shape[1]}; for the Tensor engine, put data in SBUF and dst in PSUM",
                "tile-too-large",
            )
        rules.require_dtype(refs, "dst", (data.dtype,), " like data")

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        """Without the transpose mode, the result is a matmul's, so nki-library makes it float32."""
        dst, data = refs["dst"], refs["data"]
        if dst.dtype is not data.dtype and arch.has(Feature.TRANSPOSE_MODE):
            problem = f"on {arch} a transpose keeps its dtype, but this turns {data.dtype}"
            instead = "give dst the dtype of data, and convert it with nisa.tensor_copy"
            yield Restriction(f"{problem} into {dst.dtype}", API_REFERENCE, instead)

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        """It moves whole blocks. Narrower data is read repeatedly, with spare lanes masked."""
        data = refs["data"].tile.free
        if max(refs["data"].pattern.partitions, data.size) > QUADRANT:
            raise Error(f"{self.name} moves at most {QUADRANT} x {QUADRANT}", "tile-too-large")
        fields = self.carried(refs) | {"num_active_channels": QUADRANT}
        if data.size == QUADRANT:
            return [(chip.STREAM_TRANSPOSE, fields)]
        repeated = data.with_dims([(lcm(data.size, QUADRANT) // data.size, 0), *data.dims])
        fields |= {"src": descriptor(self, refs, "data", repeated), "mask_enable": 1}
        mask = (*range(data.size), *[KEEP_LANE] * (QUADRANT - data.size))
        return [(chip.LOAD_MASK_SELECT, {"mask": mask}), (chip.STREAM_TRANSPOSE, fields)]
